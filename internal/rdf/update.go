package rdf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/url"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"hyades/internal/rdf/syntax"
	"hyades/internal/rdf/term"
	"hyades/internal/schema"
	"hyades/internal/session"
	"hyades/internal/sql"
	"hyades/internal/sqlerr"
)

func (s *Service) update(ctx context.Context, call session.Statement, operations []syntax.Operation, o options) error {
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
	} else if all, err = w.solve(ctx, &syntax.Query{Columns: columnsOf(op.Delete, op.Insert), Dataset: op.Dataset, Where: op.Where, Limit: -1}, op.With, false); err == nil {
		vars = all.Vars
		err = all.each(ctx, see)
	}
	if err == nil {
		err = w.remove(ctx, old)
	}
	if err == nil {
		err = w.add(ctx, fresh)
	}
	return err
}

// load reads documents from the client: one or, without the option format, the parts of a multipart stream.
func (s *Service) load(ctx context.Context, call session.Statement, o options) error {
	needs := []schema.Privileges{schema.Insert}
	if o.replace {
		needs = append(needs, schema.Delete)
	}
	err := s.create(ctx, call)
	if err == nil {
		err = call.Read(ctx, func(w session.Workspace) error { _, err := s.open(w, needs...); return err })
	}
	if err != nil {
		return err
	}
	in, err := call.CopyIn(ctx)
	if err != nil {
		return err
	}
	fresh := s.newChanges()
	defer fresh.close()
	if o.format != "" {
		err = fresh.read(in, o)
	} else {
		err = fresh.readParts(in, o)
	}
	if err == nil {
		// The client may yet give up after the last document.
		_, err = io.Copy(io.Discard, io.LimitReader(in, 1<<20))
	}
	if err != nil {
		return err
	}
	existed, scope := true, "ALL"
	if o.inGraph {
		scope = ""
	}
	w, err := s.write(ctx, call, needs, func(w *writing) (err error) {
		if o.graph != "" {
			existed, err = w.has(ctx, o.graph)
		}
		if err == nil && o.replace {
			err = w.clear(ctx, o.graph, scope)
		}
		if err != nil {
			return err
		}
		return w.add(ctx, fresh)
	})
	if err != nil {
		return err
	}
	code := sqlerr.SuccessfulCompletion
	if !existed {
		code = sqlerr.NewGraph
	}
	call.Notice(sqlerr.New(code, "read %d quads, of which %d were new", fresh.quads.rows, w.added))
	return nil
}

func (c *changes) readParts(in io.Reader, o options) error {
	for parts := multipart.NewReader(in, sql.RDFBoundary); ; {
		part, err := parts.NextRawPart()
		if err == io.EOF { //nolint:errorlint // a stream that is cut short wraps it
			return nil
		} else if _, classed := errors.AsType[*sqlerr.Error](err); classed {
			return err
		} else if err != nil {
			return sqlerr.New(sqlerr.BadCopyFileFormat, "without the option format, the data must be multipart: %v", err)
		}
		own := o
		own.format, own.base = part.Header.Get("Format"), cmp.Or(part.Header.Get("Base"), o.base)
		if err := c.read(part, own); err != nil {
			e := *sqlerr.From(err)
			name, _ := url.PathUnescape(part.Header.Get("Name"))
			e.Message = fmt.Sprintf("%s, %s", name, e.Message)
			return &e
		}
	}
}

// read puts a document's default graph into the one that is asked for.
func (c *changes) read(in io.Reader, o options) error {
	if _, known := GraphTypes[syntax.Format(o.format)]; !known || !term.ValidIRI(o.base) {
		return sqlerr.New(sqlerr.InvalidParameterValue, "the format must be ntriples, nquads, turtle or trig, and the base an absolute IRI")
	}
	return syntax.Read(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), syntax.Format(o.format), o.base, func(q term.Quad) error {
		q.G = cmp.Or(q.G, o.graph)
		return c.add(q)
	})
}
