package session

import (
	"strings"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/query/bind"
	"hyades/internal/sql/dml"
)

var errRoleDropped = sqlerr.New(sqlerr.InvalidAuthorizationSpecification, "the role that this runs as has been dropped")

// rightsAt returns what a statement may do, and the role that logged in.
func (c *call) rightsAt(snapshot *catalog.Snapshot, set *dml.Set) (rights catalog.Rights, login *schema.Role, err error) {
	rights = snapshot.Rights(c.login)
	if set != nil && c.latest != nil {
		rights = snapshot.RightsSince(set.Base(), c.latest, c.login)
	}
	name := c.settings.Role()
	login = rights.Role
	if login == nil {
		return rights, nil, errRoleDropped
	} else if name == "" {
		return rights, login, nil
	}
	switch taken := snapshot.Role(name); {
	case taken == nil || rights.As(taken.ID).Role == nil:
		return rights, nil, sqlerr.New(sqlerr.InvalidParameterValue, "role %q does not exist", name)
	case !rights.MayBecome(taken.ID):
		return rights, nil, sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied to set role %q", name)
	default:
		return rights.As(taken.ID), login, nil
	}
}

func (v *view) permit(use bind.Use) error {
	if use.Within != 0 && use.Any == schema.Select && !v.Rights().Has(schema.Object{Relation: use.Relation}, schema.Select) {
		v.call.borrowing = true
	}
	return v.Permit(use)
}

// discreet takes from an error the values that the user may not read: those of a row that
// broke a constraint, and those that the engine met beneath a view before its filter.
func (c *call) discreet(e *sqlerr.Error) *sqlerr.Error {
	if c.borrowing && e.Position == 0 && e.Where == "" && e.Code != sqlerr.DivisionByZero && strings.HasPrefix(string(e.Code), "22") {
		return sqlerr.New(e.Code, "an expression failed on one of the values that it was given").
			WithDetail("The value is not shown, because the statement reads a view of a table that you may not read.")
	}
	if e.Table == "" || c.rights.Role == nil || c.rights.Superuser() {
		return e
	}
	t := c.rights.Seen().Table(schema.Name{Schema: e.Schema, Name: e.Table})
	if t != nil && !c.rights.Has(schema.Object{Relation: t.ID}, schema.Select) {
		return e.WithDetail("")
	}
	return e
}
