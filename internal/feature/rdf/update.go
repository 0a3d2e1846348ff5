package rdf

import (
	"context"
	"errors"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/feature/rdf/syntax"
	"hyades/internal/feature/rdf/term"
	"hyades/internal/sql/stmt"
)

func (s *Service) update(ctx context.Context, call *stmt.Context, operations []syntax.Operation, o options) error {
	var needs []schema.Privileges
	for i, op := range operations {
		if o.dataset != nil && (op.Dataset != nil || op.With != "") {
			return sqlerr.New(sqlerr.InvalidParameterValue, "an update with USING or WITH cannot also be given a dataset")
		} else if o.dataset != nil {
			operations[i].Dataset = o.dataset
		}
		moves := op.Verb == "ADD" || op.Verb == "COPY" || op.Verb == "MOVE"
		for privilege, needed := range map[schema.Privileges]bool{
			schema.Select: op.Where != nil || moves, schema.Insert: op.Insert != nil || moves || op.Verb == "CREATE",
			schema.Delete: op.Delete != nil || moves && op.Verb != "ADD" || op.Verb == "CLEAR" || op.Verb == "DROP",
		} {
			if needed {
				needs = append(needs, privilege)
			}
		}
	}
	_, err := s.write(ctx, call, needs, func(w *writing) (err error) {
		for i := 0; err == nil && i < len(operations); i++ {
			err = w.operate(ctx, operations[i])
		}
		return err
	})
	return err
}

// operate treats a graph as existing while it has a triple.
func (w *writing) operate(ctx context.Context, op syntax.Operation) error {
	switch op.Verb {
	case "MODIFY":
		return w.change(ctx, op)
	case "CLEAR", "DROP":
		return w.clear(ctx, op.To, op.Scope)
	case "LOAD":
		if op.Silent {
			return nil
		}
		return sqlerr.Unsupported("LOAD from a URL").WithHint("Use `hyades rdf load`, or the Graph Store Protocol.")
	case "CREATE":
		exists, err := w.has(ctx, op.To)
		if exists && !op.Silent {
			return sqlerr.New(sqlerr.DuplicateObject, "graph %s already exists", op.To)
		}
		return err
	}
	if op.From == op.To {
		return nil
	}
	switch exists, err := w.has(ctx, op.From); {
	case err != nil || !exists && op.From != "" && op.Silent:
		return err
	case !exists && op.From != "":
		return noGraph(op.From)
	case op.Verb != "ADD":
		if err := w.clear(ctx, op.To, ""); err != nil {
			return err
		}
	}
	err := w.change(ctx, syntax.Operation{Insert: []term.Quad{{S: "?s", P: "?p", O: "?o", G: op.To}}, Where: within(op.From)})
	if err == nil && op.Verb == "MOVE" {
		err = w.clear(ctx, op.From, "")
	}
	return err
}

// change finds all the solutions before it removes or adds anything.
func (w *writing) change(ctx context.Context, op syntax.Operation) (err error) {
	old, fresh := w.newChanges(), w.newChanges()
	defer old.close()
	defer fresh.close()
	var all *solutions
	var vars []term.Term
	see := func(values []term.Term) error {
		return errors.Join(instantiate(op.Delete, op.With, vars, values, old.add), instantiate(op.Insert, op.With, vars, values, fresh.add))
	}
	if op.Where == nil {
		err = see(nil)
	} else {
		all, err = w.solve(ctx, &syntax.Query{Columns: columnsOf(op.Delete, op.Insert), Dataset: op.Dataset, Where: op.Where, Limit: -1}, op.With, false)
		if err == nil {
			vars = all.Vars
			err = all.each(ctx, see)
		}
	}
	if err == nil {
		err = w.remove(ctx, old)
	}
	if err == nil {
		err = w.add(ctx, fresh)
	}
	return err
}
