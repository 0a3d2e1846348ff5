package session

import (
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/sql/ddl"
)

// sequences is the dialect's way to the sequences of a scope.
type sequences struct {
	scope *ddl.Scope
	call  *call
}

func (s sequences) Find(name schema.Name) (*schema.Sequence, error) { return s.scope.Sequence(name) }

func (s sequences) Handle(q *schema.Sequence, function string) (string, error) {
	if s.call.drawn == nil {
		return "", sqlerr.Unsupported("%s() in background work", function)
	}
	if q.Pending {
		q = new(*q)
		q.DrawnBy = s.call.login
	}
	return s.call.drawn.Handle(q, s.call.alone), s.call.checkReadWrite(function + "()")
}

func (s sequences) Current(q *schema.Sequence) (int64, bool) {
	if s.call.drawn == nil {
		return 0, false
	}
	return s.call.drawn.Current(q.ID)
}

func (s sequences) Last() *schema.Sequence {
	if s.call.drawn == nil {
		return nil
	}
	return s.scope.Snapshot.SequenceByID(s.call.drawn.Last())
}
