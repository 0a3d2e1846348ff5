package bind

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
)

// returning keeps the first columns of a write's rows, and adds those of
// RETURNING, which sees the sources that are made from all of r's.
func (b *binder) returning(w *Write, r *relation, list []*pg.Node, width int, sources func(inner []column) []*source) *relation {
	if len(list) == 0 {
		return r
	}
	alias := b.level.alias()
	inner := r.under(alias)
	b.level.visible = sources(inner)
	b.level.clause = "RETURNING"
	q := &selection{}
	b.listTargets(q, list)
	b.bindTargets(q)
	columns := inner[:width:width]
	for _, t := range q.targets {
		columns = append(columns, column{t.name, b.forClient(b.column(t.bound))})
	}
	out := selectFrom(r.as(alias), columns)
	w.Returning = out.fields()[width:]
	return out
}

// forClient adds what the encoder cannot know: the name of a regclass, and the padding of a CHAR without a length.
func (b *binder) forClient(e expr) expr {
	if e.Kind.IsReg() {
		return b.withName(e)
	}
	if e.Length == 0 {
		e.node = b.withPadding(e).node
	}
	return e
}

// passThrough selects the columns of some sources if there is a RETURNING list to see
// them, and returns what makes the same sources outside q.
func (b *binder) passThrough(q *selection, sources []*source, returning []*pg.Node) func(inner []column) []*source {
	if len(returning) == 0 {
		return nil
	}
	next := len(q.targets)
	for _, s := range sources {
		q.add(exprsOf(s.columns)...)
	}
	return func(inner []column) []*source {
		return lists.Map(sources, func(s *source) *source {
			outside := &source{name: s.name, merged: s.merged, scalar: s.scalar, nullable: s.nullable, guard: s.guard}
			for _, c := range s.columns {
				outside.columns = append(outside.columns, column{c.name, inner[next].expr})
				next++
			}
			return outside
		})
	}
}

// writtenRow returns the row that a table is given, under the statement's name for it.
func (b *binder) writtenRow(t *schema.Table, name *pg.RangeVar, values []column) *source {
	s := (&source{name: t.Name}).guarded(t)
	if name.Alias != nil {
		s.name = schema.Name{Name: name.Alias.Aliasname}
	}
	for i, c := range t.Columns {
		e := values[i].as(stored(c.Type))
		if c.Type.TakesDigits() { // the column may yet be stored in another way
			e.held = decimal{}
			e.node = asWide(e.node, c.Type)
		}
		if !c.Hidden { // which only the commit fills in
			s.columns = append(s.columns, column{c.Name, e})
		}
	}
	return s
}
