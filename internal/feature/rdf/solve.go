package rdf

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/feature/rdf/compile"
	"hyades/internal/feature/rdf/syntax"
	"hyades/internal/feature/rdf/term"
	"hyades/internal/query/bind"
	"hyades/internal/query/tree"
)

// cached names a term of one store.
type cached struct {
	dictionary schema.GenerationID
	id         term.ID
}

const (
	maxCachedTerm = 4096
	// pageCells is how many values wait for one look-up, and maxListed how many ids it spells out.
	pageCells = 1 << 16
	maxListed = 500
)

// lookUp returns the terms of some ids. It makes sure that no other term has the id of one of some constants.
func (st *store) lookUp(ctx context.Context, ids []term.ID, constants map[term.ID]term.Term) (map[term.ID]term.Term, error) {
	found, missing := map[term.ID]term.Term{}, newLocalTable(st.TempDir, 3, termFields)
	defer missing.close()
	if st.dictionary == nil {
		return found, nil
	}
	var listed []tree.Scalar
	for _, id := range slices.AppendSeq(ids, maps.Keys(constants)) {
		if _, asked := found[id]; asked {
			continue
		}
		found[id], _ = st.terms.Get(cached{st.dictionary.Generation, id})
		if found[id] == "" {
			if err := missing.add("", id); err != nil {
				return nil, err
			} else if missing.rows <= maxListed {
				listed = append(listed, tree.Num(id))
			}
		}
	}
	if listed != nil {
		rows, err := st.Query(ctx, bind.QueryOf(st.termsOf(listed, missing)), localRows([]*localTable{missing}))
		if err == nil {
			err = batch.Each(rows, func(rec arrow.RecordBatch) error {
				for i, id := range rec.Column(0).(*array.Int64).Values() {
					t := term.Term(strings.Clone(rec.Column(1).ValueStr(i)))
					found[term.ID(id)] = t
					if len(t) < maxCachedTerm && st.Set == nil {
						st.terms.Add(cached{st.dictionary.Generation, term.ID(id)}, t)
					}
				}
				return nil
			})
		}
		if err != nil {
			return nil, err
		}
	}
	for id, t := range constants {
		if found[id] != "" && found[id] != t {
			return nil, compile.Collision(t, found[id])
		}
	}
	return found, nil
}

// termsOf is the query for the ids in a local table. If they are few, they are all listed too.
func (st *store) termsOf(listed []tree.Scalar, ids *localTable) tree.Relation {
	id := column("t", "id")
	var wanted tree.Scalar = &tree.In{Arg: id, List: listed}
	if ids.rows > maxListed {
		wanted = &tree.Quantified{Row: []tree.Scalar{id}, Op: tree.Eq, Query: tree.Pick(ids.scan("m"), column("m", "id"))}
	}
	return tree.Pick(tree.Where(tree.As(scan(st.dictionary), "t"), wanted), id, column("t", "term"))
}

// solutions are those of a query that has started.
type solutions struct {
	*store
	*compile.Query
	rows batch.Reader
}

// solve starts a query. Close its rows, or call each.
func (st *store) solve(ctx context.Context, q *syntax.Query, with term.Term, whole bool) (*solutions, error) {
	compiled, err := compile.Compile(q, with, st.forCompiler(), whole)
	if err != nil {
		return nil, err
	}
	rows, err := st.Query(ctx, bind.QueryOf(compiled.Tree), nil)
	return &solutions{st, compiled, rows}, err
}

// each calls see with each solution, which has a term or none for each of Vars.
func (s *solutions) each(ctx context.Context, see func([]term.Term) error) error {
	defer s.rows.Close()
	for constants, ended := s.Constants, false; !ended; constants = nil {
		var cells []term.Term
		var ids []term.ID
		var places []int
		count, bytes := 0, 0
		for count+len(cells) < pageCells && bytes < 16<<20 && !ended {
			rec, err := s.rows.Next()
			ended = errors.Is(err, io.EOF)
			if ended {
				break
			} else if err != nil {
				return err
			}
			for row := range int(rec.NumRows()) {
				for i := range s.Vars {
					t, id := cell(rec, i, row)
					if t == "" && id != 0 {
						ids = append(ids, id)
						places = append(places, len(cells))
					}
					cells = append(cells, t)
					bytes += len(t)
				}
			}
			count += int(rec.NumRows())
		}
		found, err := s.lookUp(ctx, ids, constants)
		for i := 0; err == nil && i < len(ids); i++ {
			cells[places[i]] = found[ids[i]]
			if cells[places[i]] == "" {
				err = fmt.Errorf("the dictionary lacks the term %d", ids[i])
			}
		}
		for i := 0; err == nil && i < count; i++ {
			err = see(cells[i*len(s.Vars):][:len(s.Vars)])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// cell returns a variable's id, and its term if that is at hand.
func cell(rec arrow.RecordBatch, variable, row int) (term.Term, term.ID) {
	ids, texts := rec.Column(2*variable).(*array.Int64), rec.Column(2*variable+1)
	if ids.IsNull(row) {
		return "", 0
	}
	id := term.ID(ids.Value(row))
	if texts.IsValid(row) {
		t, _, _ := term.Token(strings.Clone(texts.ValueStr(row)))
		return t, id
	}
	return id.Inline(), id
}
