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
	found, missing := map[term.ID]term.Term{}, newSpool(st.TempDir, 3, termFields)
	defer missing.close()
	if st.dictionary == nil {
		return found, nil
	}
	var listed []string
	for _, id := range slices.AppendSeq(ids, maps.Keys(constants)) {
		if _, asked := found[id]; asked {
			continue
		}
		found[id], _ = st.terms.Get(cached{st.dictionary.Generation, id})
		if found[id] == "" {
			if err := missing.add("", id); err != nil {
				return nil, err
			} else if missing.rows <= maxListed {
				listed = append(listed, fmt.Sprint(id))
			}
		}
	}
	if missing.rows > maxListed {
		listed = []string{"SELECT id FROM " + missing.from() + " m"}
	}
	if listed != nil {
		rows, err := st.Query(ctx, st.statement("SELECT id, term FROM "+from(st.dictionary, nil)+" t WHERE id IN ("+strings.Join(listed, ", ")+")", missing), localRows([]*spool{missing}))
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
	statement := st.statement(string(compiled.SQL))
	statement.Volatile = compiled.Volatile
	rows, err := st.Query(ctx, statement, nil)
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
						ids, places = append(ids, id), append(places, len(cells))
					}
					cells, bytes = append(cells, t), bytes+len(t)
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
