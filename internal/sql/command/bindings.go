package command

import (
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/query/bind"
	"hyades/internal/sql/session"
	"hyades/internal/sql/stmt"
)

const (
	// maxBindings bounds those that a session keeps, and maxVariants those of one statement. It has
	// several if some values of its parameters need another binding than others, as NULL does.
	maxBindings = 64
	maxVariants = 4
	// maxBindingSize bounds the memory of one.
	maxBindingSize = 1 << 20
)

// bindings are those of a session's recent queries, the least recently used first.
type bindings struct{ recent []*session.Spare[binding] }

type binding struct {
	// statement is known by its address, which stays the same while it is prepared or in the parse cache.
	statement *pg_query.SelectStmt
	*bind.Prepared
}

// reuse returns a statement's query for env, if one of its bindings still holds.
func (b *bindings) reuse(st *pg_query.SelectStmt, env *bind.Env) (*bind.Query, bool) {
	for i, spare := range slices.Backward(b.recent) {
		kept := spare.Get()
		if kept == nil || kept.statement != st {
			continue
		}
		if q, ok := kept.Reuse(env); ok {
			b.recent = append(slices.Delete(b.recent, i, i+1), spare)
			return q, true
		}
	}
	return nil, false
}

// add keeps a binding of the given size, if the session has memory to spare.
func (b *bindings) add(s *session.Session, added *binding, size int64) {
	var variants []int
	for i, spare := range b.recent {
		if kept := spare.Get(); kept != nil && kept.statement == added.statement {
			variants = append(variants, i)
		}
	}
	if len(variants) == maxVariants {
		b.remove(variants[0])
	} else if len(b.recent) == maxBindings {
		b.remove(0)
	}
	if spare := session.KeepIfSpare(s, added, size); spare != nil {
		b.recent = append(b.recent, spare)
	}
}

func (b *bindings) remove(i int) {
	b.recent[i].Release()
	b.recent = slices.Delete(b.recent, i, i+1)
}

// Close frees them all.
func (b *bindings) Close() {
	for _, spare := range b.recent {
		spare.Release()
	}
}

// cacheable reports whether a statement and its parameters are small enough to keep.
func cacheable(c *stmt.Context) bool {
	tooLong := func(p bind.Param) bool { return len(p.Text) > stmt.MaxCachedText/len(c.Params) }
	return len(c.Statement.Text) <= stmt.MaxCachedText && !slices.ContainsFunc(c.Params, tooLong)
}

var sessionBindings session.Slot[*bindings]

// bindQuery is bind.Select, but a session that repeats a query binds it once.
func bindQuery(c *stmt.Context, st *pg_query.SelectStmt) (q *bind.Query, reused bool, err error) {
	kept, ok := sessionBindings.Get(c.Session)
	if !ok {
		kept = &bindings{}
		sessionBindings.Set(c.Session, kept)
	}
	q, reused = kept.reuse(st, c.Env)
	c.Runner.CountBinding(reused)
	if reused {
		return q, true, nil
	}
	if !cacheable(c) {
		q, err = bind.Select(st, c.Env)
		return q, false, err
	}
	q, prepared, err := bind.Prepare(st, c.Env)
	if prepared != nil && prepared.Size() <= maxBindingSize {
		kept.add(c.Session, &binding{st, prepared}, c.Size+prepared.Size())
	}
	return q, false, err
}
