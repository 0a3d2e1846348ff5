package stmt

import (
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/sql/ddl"
)

// sequences is the binder's way to the sequences of a scope.
type sequences struct {
	scope *ddl.Scope
	c     *Context
}

func (s sequences) Find(name schema.Name) (*schema.Sequence, error) { return s.scope.Sequence(name) }

func (s sequences) Handle(q *schema.Sequence, function string) (string, error) {
	if s.c.Session.Background() {
		return "", sqlerr.Unsupported("%s() in background work", function)
	}
	if q.Pending {
		q = new(*q)
		q.DrawnBy = s.c.Session.Login()
	}
	return s.c.Session.Sequences().Handle(q, s.c.Autocommit), s.c.CheckReadWrite(function + "()")
}

func (s sequences) Current(q *schema.Sequence) (int64, bool) {
	if s.c.Session.Background() {
		return 0, false
	}
	return s.c.Session.Sequences().Current(q.ID)
}

func (s sequences) Last() *schema.Sequence {
	if s.c.Session.Background() {
		return nil
	}
	return s.scope.Snapshot.SequenceByID(s.c.Session.Sequences().Last())
}
