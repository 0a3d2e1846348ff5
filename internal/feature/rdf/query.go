package rdf

import (
	"context"
	"crypto/sha256"
	"slices"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/feature/rdf/syntax"
	"hyades/internal/feature/rdf/term"
	"hyades/internal/sql/stmt"
)

func (s *Service) read(ctx context.Context, call *stmt.Context, work func(*store) error) error {
	release, err := call.Read(ctx)
	if err != nil {
		return err
	}
	defer release()
	st, err := s.open(call, schema.Select)
	if err != nil {
		return err
	}
	return work(st)
}

func (s *Service) answer(ctx context.Context, call *stmt.Context, q *syntax.Query, o options) error {
	out := buffered(call)
	err := s.read(ctx, call, func(st *store) error {
		if q.Form == syntax.Construct || q.Form == syntax.Describe {
			w, err := newGraphWriter(out, o.format, false)
			if err == nil {
				err = st.construct(ctx, asConstruct(q), w.write)
			}
			return w.end(err)
		}
		w, err := newResultWriter(out, o)
		if err != nil {
			return err
		}
		if q.Form == syntax.Ask {
			found, err := st.ask(ctx, q)
			if err == nil {
				w.boolean(found)
			}
			return err
		}
		all, err := st.solve(ctx, q, "", false)
		if err != nil {
			return err
		}
		w.start(lists.Map(all.Vars, term.Term.Value))
		err = all.each(ctx, w.row)
		if err == nil {
			w.end()
		}
		return err
	})
	if err != nil {
		return err
	}
	return out.Flush()
}

func (st *store) ask(ctx context.Context, q *syntax.Query) (found bool, err error) {
	if q.Limit != 0 {
		q.Limit = 1
	}
	all, err := st.solve(ctx, q, "", false)
	if err == nil {
		err = all.each(ctx, func([]term.Term) error { found = true; return nil })
	}
	return found, err
}

// asConstruct turns a DESCRIBE into the triples of the default graph that have its resources as their subjects.
func asConstruct(q *syntax.Query) *syntax.Query {
	if q.Form == syntax.Construct {
		return q
	}
	const subject, predicate, object = "?#subject", "?#predicate", "?#object"
	resources := syntax.Union{{Parts: []syntax.Part{&syntax.Values{Vars: []term.Term{subject}, Rows: append([][]term.Term(nil), lists.Map(q.Described, func(t term.Term) []term.Term { return []term.Term{t} })...)}}}}
	for _, c := range q.Columns {
		v := &syntax.Expr{Term: c.Var}
		resources = append(resources, &syntax.Group{Parts: []syntax.Part{q, syntax.Bind{Var: subject, Expr: v}}, Filters: []*syntax.Expr{{Op: "BOUND", Args: []*syntax.Expr{v}}}})
	}
	// The compiler cannot tell that each is bound, so a condition gives a better join than a shared variable.
	described := &syntax.Query{Columns: []syntax.Bind{{Var: subject}}, Distinct: true, Limit: -1, Where: &syntax.Group{Parts: []syntax.Part{resources}}}
	return &syntax.Query{Dataset: q.Dataset, Limit: -1, Template: []term.Quad{{S: subject, P: predicate, O: object}}, Where: &syntax.Group{
		Parts:   []syntax.Part{described, syntax.Triples{{S: "?#owner", P: predicate, O: object}}},
		Filters: []*syntax.Expr{{Op: "SAMETERM", Args: []*syntax.Expr{{Term: subject}, {Term: "?#owner"}}}},
	}}
}

func columnsOf(templates ...[]term.Quad) (columns []syntax.Bind) {
	for _, q := range slices.Concat(templates...) {
		for _, t := range [...]term.Term{q.S, q.P, q.O, q.G} {
			if t.IsVariable() && !slices.Contains(columns, syntax.Bind{Var: t}) {
				columns = append(columns, syntax.Bind{Var: t})
			}
		}
	}
	return columns
}

// instantiate calls see with each quad that a template gives for a solution, apart from those that are not RDF.
func instantiate(template []term.Quad, graph term.Term, vars, values []term.Term, see func(term.Quad) error) error {
	var blank func(string) term.Term
	fill := func(t term.Term) term.Term {
		switch {
		case t.IsVariable():
			return values[slices.Index(vars, t)]
		case !t.IsBlank():
			return t
		case blank == nil:
			blank = syntax.Scope()
		}
		return blank(t.Value())
	}
	for _, pattern := range template {
		q := term.Quad{S: fill(pattern.S), P: fill(pattern.P), O: fill(pattern.O), G: graph}
		if pattern.G != "" {
			q.G = fill(pattern.G)
			if !q.G.IsIRI() && !q.G.IsBlank() {
				continue
			}
		}
		if (q.S.IsIRI() || q.S.IsBlank()) && q.P.IsIRI() && q.O != "" {
			if err := see(q); err != nil {
				return err
			}
		}
	}
	return nil
}

// maxRemembered bounds the triples that are kept to leave out repeats, which mean nothing in a graph.
const maxRemembered = 1 << 18

func (st *store) construct(ctx context.Context, q *syntax.Query, see func(term.Quad) error) error {
	q.Columns = columnsOf(q.Template)
	all, err := st.solve(ctx, q, "", false)
	if err != nil {
		return err
	}
	sent := map[[sha256.Size]byte]bool{}
	return all.each(ctx, func(values []term.Term) error {
		return instantiate(q.Template, "", all.Vars, values, func(q term.Quad) error {
			if key := sha256.Sum256(q.AppendTo(nil)); sent[key] {
				return nil
			} else if len(sent) < maxRemembered {
				sent[key] = true
			}
			return see(q)
		})
	})
}

var everything = syntax.Triples{{S: "?s", P: "?p", O: "?o"}}

// within returns the pattern for all the triples of a graph, or of each named one for a variable.
func within(graph term.Term) *syntax.Group {
	all := &syntax.Group{Parts: []syntax.Part{everything}}
	if graph == "" {
		return all
	}
	return &syntax.Group{Parts: []syntax.Part{syntax.Graph{Name: graph, Group: all}}}
}

func (st *store) has(ctx context.Context, graph term.Term) (bool, error) {
	return st.ask(ctx, &syntax.Query{Where: within(graph), Limit: 1})
}

func noGraph(graph term.Term) error {
	return sqlerr.New(sqlerr.UndefinedObject, "graph %s does not exist", graph)
}

// export writes one graph or, in a format that has graphs, all of them.
func (s *Service) export(ctx context.Context, call *stmt.Context, o options) error {
	out := buffered(call)
	w, err := newGraphWriter(out, o.format, !o.inGraph)
	if err != nil {
		return err
	}
	q := &syntax.Query{Columns: []syntax.Bind{{Var: "?s"}, {Var: "?p"}, {Var: "?o"}, {Var: "?g"}}, Where: within(o.graph), Limit: -1}
	err = s.read(ctx, call, func(st *store) (err error) {
		var found bool
		switch {
		case !o.inGraph && w.graphs:
			q.Where = &syntax.Group{Parts: []syntax.Part{syntax.Union{within(""), within("?g")}}}
		case !o.inGraph:
			found, err = st.has(ctx, "?g")
			if found {
				return sqlerr.New(sqlerr.InvalidParameterValue, "the store has named graphs, which this format cannot hold").WithHint("Choose N-Quads or TriG, or one graph.")
			}
		case o.graph != "":
			found, err = st.has(ctx, o.graph)
			if !found && err == nil {
				return noGraph(o.graph)
			}
		}
		if err != nil {
			return err
		}
		all, err := st.solve(ctx, q, "", true)
		if err != nil {
			return err
		}
		return all.each(ctx, func(t []term.Term) error { return w.write(term.Quad{S: t[0], P: t[1], O: t[2], G: t[3]}) })
	})
	err = w.end(err)
	if err != nil {
		return err
	}
	return out.Flush()
}
