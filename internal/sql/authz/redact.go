package authz

import (
	"strings"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
)

// Redactor removes from a statement's error the values that its role may not read. The zero value removes nothing.
type Redactor struct {
	Rights catalog.Rights
	// ThroughView is set if the statement reads, with the privileges of a view's owner, a table that the role may not.
	ThroughView bool
}

// Redact hides the values of a row that broke a constraint, and those that the engine met beneath a view's filter.
func (r Redactor) Redact(e *sqlerr.Error) *sqlerr.Error {
	if r.ThroughView && mayQuoteValue(e) {
		return sqlerr.New(e.Code, "an expression failed on one of the values that it was given").
			WithDetail("The value is not shown, because the statement reads a view of a table that you may not read.")
	}
	if e.Table == "" || r.Rights.Role == nil || r.Rights.Superuser() {
		return e
	}
	t := r.Rights.Seen().Table(schema.Name{Schema: e.Schema, Name: e.Table})
	if t != nil && !r.Rights.Has(schema.Object{Relation: t.ID}, schema.Select) {
		return e.WithDetail("")
	}
	return e
}

// mayQuoteValue recognizes a data exception (class 22) that came from a row, and not from the client's own text or data.
func mayQuoteValue(e *sqlerr.Error) bool {
	return strings.HasPrefix(string(e.Code), "22") && e.Code != sqlerr.DivisionByZero && e.Position == 0 && e.Where == ""
}
