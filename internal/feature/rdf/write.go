package rdf

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/feature/rdf/compile"
	"hyades/internal/feature/rdf/term"
	"hyades/internal/query/bind"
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

func (w *writing) modify(ctx context.Context, kind dml.Kind, t *schema.Table, text string, spools ...*spool) (int64, error) {
	outcome, err := w.Writer().With(localRows(spools)).Modify(ctx, kind, &bind.Write{Table: t, Query: w.statement(text, spools...)})
	return outcome.Rows, err
}

// end deletes the rows of a table that meet a condition.
func (w *writing) end(ctx context.Context, t *schema.Table, condition string, spools ...*spool) (int64, error) {
	list := identity
	for _, i := range w.Env.Watched(t) {
		list += ", " + t.Columns[i].Name
	}
	return w.modify(ctx, dml.Delete, t, "SELECT "+list+" FROM "+from(t, nil)+" q WHERE "+condition, spools...)
}

func (w *writing) endQuads(ctx context.Context, condition string, spools ...*spool) error {
	n, err := w.end(ctx, w.bySubject, condition, spools...)
	w.removed += n
	if err == nil && n > 0 {
		_, err = w.end(ctx, w.byObject, condition, spools...)
	}
	return err
}

const sameQuad = "q.s = c.s AND q.p = c.p AND q.o = c.o AND q.g = c.g"

// checkTerms refuses a term whose id is another's, in the store or among the changes.
func (w *writing) checkTerms(ctx context.Context, c *changes) error {
	rows, err := w.Query(ctx, w.statement(fmt.Sprintf(`SELECT c.term, t.term FROM %s c JOIN %s t ON t.id = c.id AND t.term <> c.term
		UNION ALL SELECT min(term), max(term) FROM %[1]s c WHERE id IN (SELECT id FROM %[1]s d GROUP BY id HAVING count(*) > 1) GROUP BY id HAVING min(term) <> max(term)`,
		c.terms.from(), from(w.dictionary, nil)), c.terms), localRows([]*spool{c.terms}))
	if err != nil {
		return err
	}
	return batch.Each(rows, collisionIn)
}

func (w *writing) remove(ctx context.Context, c *changes) error {
	if c.quads.rows == 0 {
		return nil
	} else if err := w.checkTerms(ctx, c); err != nil {
		return err
	}
	return w.endQuads(ctx, "EXISTS (SELECT 1 FROM "+c.quads.from()+" c WHERE "+sameQuad+")", c.quads)
}

// add writes each copy in the order of its look-ups.
func (w *writing) add(ctx context.Context, c *changes) error {
	if c.quads.rows == 0 {
		return nil
	} else if err := w.checkTerms(ctx, c); err != nil {
		return err
	}
	for _, target := range []struct {
		table *schema.Table
		order string
	}{{w.bySubject, "p, s, o, g"}, {w.byObject, "p, o, g, s"}} {
		n, err := w.modify(ctx, dml.Insert, target.table, fmt.Sprintf("SELECT DISTINCT s, p, o, g, v FROM %s c WHERE NOT EXISTS (SELECT 1 FROM %s q WHERE %s) ORDER BY %s",
			c.quads.from(), from(target.table, nil), sameQuad, target.order), c.quads)
		if err != nil || n == 0 {
			return err
		} else if target.table == w.bySubject {
			w.added += n
		}
	}
	distinct := ""
	if c.terms.rows > maxKnown {
		// Only then can a term have been spooled twice.
		distinct = "DISTINCT"
	}
	// Terms of one class and like length compress together, and a look-up by id need not read past the long ones.
	_, err := w.modify(ctx, dml.Insert, w.dictionary, fmt.Sprintf("SELECT %s id, term FROM %s c WHERE NOT EXISTS (SELECT 1 FROM %s t WHERE t.id = c.id) ORDER BY length(term) > 200, id",
		distinct, c.terms.from(), from(w.dictionary, nil)), c.terms)
	return err
}

// clear removes a graph or, with a scope, NAMED or ALL.
func (w *writing) clear(ctx context.Context, graph term.Term, scope string) error {
	condition := map[string]string{"": fmt.Sprint("q.g = ", graph.ID()), "NAMED": "q.g <> 0", "ALL": "true"}[scope]
	if scope == "" && graph != "" {
		if _, err := w.lookUp(ctx, nil, map[term.ID]term.Term{graph.ID(): graph}); err != nil {
			return err
		}
	}
	return w.endQuads(ctx, condition)
}

// sweep deletes the terms that no quad has. It reads the whole store, so it runs about once for each tenth of that which is removed.
func (w *writing) sweep(ctx context.Context) error {
	if w.removed*10 <= rand.Int64N(1+w.Snapshot.Head(w.bySubject.Generation).Rows) {
		return nil
	}
	used := lists.Map([]string{"s", "p", "o", "g"}, func(column string) string { return "SELECT " + column + " AS id FROM " + from(w.bySubject, nil) + " u" })
	_, err := w.end(ctx, w.dictionary, "NOT EXISTS (SELECT 1 FROM ("+strings.Join(used, " UNION ")+") used WHERE used.id = q.id)")
	return err
}

// collisionIn reads the first of some pairs of terms that have one id.
func collisionIn(rec arrow.RecordBatch) error {
	if rec.NumRows() == 0 {
		return nil
	}
	return compile.Collision(term.Term(rec.Column(0).ValueStr(0)), term.Term(rec.Column(1).ValueStr(0)))
}
