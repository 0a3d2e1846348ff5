package rdf

import (
	"context"
	"math/rand/v2"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/feature/rdf/compile"
	"hyades/internal/feature/rdf/term"
	"hyades/internal/query/bind"
	"hyades/internal/query/tree"
	"hyades/internal/sql/dml"
	"hyades/internal/sql/stmt"
)

// writing is a statement that changes the store.
type writing struct {
	*store
	added, removed int64
}

// write runs work in the statement's transaction. That conflicts with any other that changes the store, so a quad is never added twice.
func (s *Service) write(ctx context.Context, call *stmt.Context, needs []schema.Privileges, work func(*writing) error) (w *writing, err error) {
	if err := s.create(ctx, call); err != nil {
		return nil, err
	}
	err = call.Write(ctx, func() error {
		st, err := s.open(call, needs...)
		if err != nil {
			return err
		} else if st.bySubject == nil {
			return sqlerr.New(sqlerr.SerializationFailure, "the RDF store was created after the transaction began")
		}
		w = &writing{store: st}
		w.Writer().Set.Inner().Rewrites(st.bySubject)
		if err := work(w); err != nil {
			return err
		}
		return w.sweep(ctx)
	})
	return w, err
}

// The aliases in a write's queries: of the table that it changes, and of the changes.
const (
	stored  = "q"
	changed = "c"
)

func (w *writing) modify(ctx context.Context, kind dml.Kind, t *schema.Table, rows tree.Relation, locals ...*localTable) (int64, error) {
	outcome, err := w.Writer().With(localRows(locals)).Modify(ctx, kind, &bind.Write{Table: t, Query: bind.QueryOf(rows)})
	return outcome.Rows, err
}

// deleteWhere deletes the rows of a table that meet a condition, or all if that is nil.
func (w *writing) deleteWhere(ctx context.Context, t *schema.Table, condition tree.Scalar, locals ...*localTable) (int64, error) {
	list := tree.RowIdentity(stored)
	for _, i := range w.Env.Watched(t) {
		list = append(list, column(stored, t.Columns[i].Name))
	}
	return w.modify(ctx, dml.Delete, t, tree.Pick(tree.Where(tree.As(scan(t), stored), condition), list...), locals...)
}

func (w *writing) deleteQuads(ctx context.Context, condition tree.Scalar, locals ...*localTable) error {
	n, err := w.deleteWhere(ctx, w.bySubject, condition, locals...)
	w.removed += n
	if err == nil && n > 0 {
		_, err = w.deleteWhere(ctx, w.byObject, condition, locals...)
	}
	return err
}

// same is the condition that a stored row and a change agree in some columns.
func same(names ...string) tree.Scalar {
	return tree.All(lists.Map(names, func(name string) tree.Scalar {
		return tree.Cmp(column(stored, name), tree.Eq, column(changed, name))
	})...)
}

var quadIDs = []string{"s", "p", "o", "g"}

// checkTerms refuses a term whose id is another's, in the store or among the changes.
func (w *writing) checkTerms(ctx context.Context, c *changes) error {
	id, text := column(changed, "id"), column(changed, "term")
	pairs := tree.JoinOn(c.terms.scan(changed), tree.InnerJoin, tree.As(scan(w.dictionary), stored), same("id"), tree.Cmp(column(stored, "term"), tree.Ne, text))
	inStore := tree.Select(pairs, tree.Out("one", text), tree.Out("other", column(stored, "term")))

	// Counting ids first spares most terms the comparison of their texts.
	counts := &tree.Aggregate{Input: c.terms.scan("d"), Keys: tree.Keep(column("d", "id")), Calls: []tree.Output{tree.Out("copies", tree.CountRows())}}
	repeated := tree.Pick(tree.Where(counts, tree.Cmp(column("", "copies"), tree.Gt, tree.Num(1))), column("", "id"))
	extremes := &tree.Aggregate{
		Input: tree.Where(c.terms.scan(changed), &tree.Quantified{Row: []tree.Scalar{id}, Op: tree.Eq, Query: repeated}),
		Keys:  tree.Keep(id),
		Calls: []tree.Output{tree.Out("one", tree.Min(text)), tree.Out("other", tree.Max(text))},
	}
	pair := inStore.Columns()
	inChanges := tree.Pick(tree.Where(extremes, tree.Cmp(pair[0], tree.Ne, pair[1])), pair...)

	rows, err := w.Query(ctx, bind.QueryOf(tree.Unite(inStore, inChanges)), localRows([]*localTable{c.terms}))
	if err != nil {
		return err
	}
	return batch.Each(rows, collisionIn)
}

// absent returns the changes that agree with no row of a table in some columns.
func absent(changes *localTable, t *schema.Table, key ...string) tree.Relation {
	return tree.Where(changes.scan(changed), &tree.Not{Arg: tree.HasRow(tree.As(scan(t), stored), same(key...))})
}

func (w *writing) remove(ctx context.Context, c *changes) error {
	if c.quads.rows == 0 {
		return nil
	}
	if err := w.checkTerms(ctx, c); err != nil {
		return err
	}
	return w.deleteQuads(ctx, tree.HasRow(c.quads.scan(changed), same(quadIDs...)), c.quads)
}

// add writes each copy in the order of its look-ups.
func (w *writing) add(ctx context.Context, c *changes) error {
	if c.quads.rows == 0 {
		return nil
	}
	if err := w.checkTerms(ctx, c); err != nil {
		return err
	}
	for _, target := range []struct {
		table *schema.Table
		order []*tree.Column
	}{{w.bySubject, columns("", "p", "s", "o", "g")}, {w.byObject, columns("", "p", "o", "g", "s")}} {
		quads := &tree.Distinct{Input: tree.Pick(absent(c.quads, target.table, quadIDs...), columns(changed, "s", "p", "o", "g", "v")...)}
		n, err := w.modify(ctx, dml.Insert, target.table, tree.OrderBy(quads, tree.Scalars(target.order)...), c.quads)
		if err != nil || n == 0 {
			return err
		} else if target.table == w.bySubject {
			w.added += n
		}
	}
	terms := tree.Pick(absent(c.terms, w.dictionary, "id"), columns(changed, "id", "term")...)
	if c.terms.rows > maxKnown {
		// Only then can a term have been spooled twice.
		terms = &tree.Distinct{Input: terms}
	}
	// Terms of one class and like length compress together, and a look-up by id need not read past the long ones.
	long := tree.Cmp(tree.Named("length").Call(tree.Bigint, column("", "term")), tree.Gt, tree.Num(200))
	_, err := w.modify(ctx, dml.Insert, w.dictionary, tree.OrderBy(terms, long, column("", "id")), c.terms)
	return err
}

// clear removes a graph or, with a scope, NAMED or ALL.
func (w *writing) clear(ctx context.Context, graph term.Term, scope string) error {
	var condition tree.Scalar
	switch scope {
	case "":
		condition = tree.Cmp(column(stored, "g"), tree.Eq, tree.Num(graph.ID()))
	case "NAMED":
		condition = tree.Cmp(column(stored, "g"), tree.Ne, tree.Num(0))
	}
	if scope == "" && graph != "" {
		if _, err := w.lookUp(ctx, nil, map[term.ID]term.Term{graph.ID(): graph}); err != nil {
			return err
		}
	}
	return w.deleteQuads(ctx, condition)
}

// sweep deletes the terms that no quad has. It reads the whole store, so it runs about once for each tenth of that which is removed.
func (w *writing) sweep(ctx context.Context) error {
	if w.removed*10 <= rand.Int64N(1+w.Snapshot.Head(w.bySubject.Generation).Rows) {
		return nil
	}
	idsIn := func(name string) tree.Relation {
		return tree.Select(tree.As(scan(w.bySubject), "u"), tree.Out("id", column("u", name)))
	}
	used := idsIn(quadIDs[0])
	for _, name := range quadIDs[1:] {
		used = &tree.SetOperation{Kind: tree.Union, Left: used, Right: idsIn(name)}
	}
	isUsed := tree.HasRow(tree.As(used, "used"), tree.Cmp(column("used", "id"), tree.Eq, column(stored, "id")))
	_, err := w.deleteWhere(ctx, w.dictionary, &tree.Not{Arg: isUsed})
	return err
}

// collisionIn reads the first of some pairs of terms that have one id.
func collisionIn(rec arrow.RecordBatch) error {
	if rec.NumRows() == 0 {
		return nil
	}
	return compile.Collision(term.Term(rec.Column(0).ValueStr(0)), term.Term(rec.Column(1).ValueStr(0)))
}
