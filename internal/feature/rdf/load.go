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

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/feature/rdf/syntax"
	"hyades/internal/feature/rdf/term"
	"hyades/internal/sql/stmt"
)

// load reads documents from the client: one or, without the option format, the parts of a multipart stream.
func (s *Service) load(ctx context.Context, call *stmt.Context, o options) error {
	needs := []schema.Privileges{schema.Insert}
	if o.replace {
		needs = append(needs, schema.Delete)
	}
	err := s.create(ctx, call)
	if err == nil {
		err = s.checkPrivileges(ctx, call, needs)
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
	for parts := multipart.NewReader(in, Boundary); ; {
		part, err := parts.NextRawPart()
		if err == io.EOF { //nolint:errorlint // a stream that is cut short wraps it
			return nil
		} else if _, classed := errors.AsType[*sqlerr.Error](err); classed {
			return err
		} else if err != nil {
			return sqlerr.New(sqlerr.BadCopyFileFormat, "without the option format, the data must be multipart: %v", err)
		}
		own := o
		own.format = part.Header.Get("Format")
		own.base = cmp.Or(part.Header.Get("Base"), o.base)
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

// checkPrivileges refuses a load before the client has sent its data.
func (s *Service) checkPrivileges(ctx context.Context, call *stmt.Context, needs []schema.Privileges) error {
	release, err := call.Read(ctx)
	if err != nil {
		return err
	}
	defer release()
	_, err = s.open(call, needs...)
	return err
}
