package syntax

import (
	"slices"
	"strings"

	"hyades/internal/feature/rdf/term"
)

func (p *sparql) update() (operations []Operation) {
	for more := true; more && p.token.kind != end; p.prologue() {
		p.newPattern()
		operations = append(operations, p.operation())
		more = p.accept(";")
		if !more {
			break
		}
	}
	return operations
}

func (p *sparql) operation() (o Operation) {
	if p.is("INSERT") || p.is("DELETE") || p.is("WITH") {
		return p.modify()
	} else if !slices.ContainsFunc([]string{"LOAD", "CLEAR", "DROP", "CREATE", "ADD", "MOVE", "COPY"}, p.is) {
		p.want("a query or an update")
	}
	o.Verb = strings.ToUpper(p.take().text)
	o.Silent = p.accept("SILENT")
	switch o.Verb {
	case "LOAD":
		o.From = p.iri()
		if p.accept("INTO") {
			p.expect("GRAPH")
			o.To = p.iri()
		}
	case "ADD", "MOVE", "COPY":
		o.From = p.graphOrDefault()
		p.expect("TO")
		o.To = p.graphOrDefault()
	default:
		if o.Verb != "CREATE" && (p.is("NAMED") || p.is("ALL")) {
			o.Scope = strings.ToUpper(p.take().text)
		} else if o.Verb == "CREATE" || !p.accept("DEFAULT") {
			p.expect("GRAPH")
			o.To = p.iri()
		}
	}
	return o
}

func (p *sparql) graphOrDefault() term.Term {
	if p.accept("DEFAULT") {
		return ""
	}
	p.accept("GRAPH")
	return p.iri()
}

func (p *sparql) modify() Operation {
	o := Operation{Verb: "MODIFY"}
	if p.accept("WITH") {
		o.With = p.iri()
	}
	deletes := p.accept("DELETE")
	if deletes {
		if o.With == "" && p.accept("DATA") {
			o.Delete = p.template(rules{graphs: true})
			return o
		}
		short := o.With == "" && p.accept("WHERE")
		o.Delete = p.template(rules{variables: true, graphs: true})
		if short {
			o.Where = patternOf(o.Delete)
			return o
		}
	}
	if !deletes || p.is("INSERT") {
		p.expect("INSERT")
		if o.With == "" && !deletes && p.accept("DATA") {
			o.Insert = p.template(rules{blanks: true, graphs: true})
			return o
		}
		o.Insert = p.template(rules{variables: true, blanks: true, graphs: true})
	}
	o.Dataset = p.dataset("USING")
	p.expect("WHERE")
	o.Where = p.group()
	return o
}
