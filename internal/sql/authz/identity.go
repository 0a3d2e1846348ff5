// Package authz decides what a role may do, and works out the changes that statements make to roles and privileges.
// It reads snapshots of the catalog and does no I/O. It knows nothing of sessions, of search paths or of rows.
package authz

import (
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
)

// ErrRoleDropped refuses work whose login role no longer exists.
var ErrRoleDropped = sqlerr.New(sqlerr.InvalidAuthorizationSpecification, "the role that this runs as has been dropped")

// CheckConnect refuses a user who may not open a session.
func CheckConnect(snapshot *catalog.Snapshot, user string) error {
	r := snapshot.Role(user)
	switch {
	case r == nil || r.NoLogin:
		return sqlerr.New(sqlerr.InvalidAuthorizationSpecification, "role %q is not permitted to log in", user)
	case !snapshot.Rights(r.ID).Has(schema.Object{}, schema.Connect):
		return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied for database %q", schema.Database).WithDetail("User does not have CONNECT privilege.")
	}
	return nil
}

// Effective returns the rights that a statement runs with: those of its login role or, after SET ROLE, of the role named.
// It is asked for every statement, so a membership that is revoked ends the use of that role at once.
func Effective(login catalog.Rights, setRole string) (catalog.Rights, error) {
	if login.Role == nil {
		return login, ErrRoleDropped
	}
	if setRole == "" {
		return login, nil
	}
	role := login.Seen().Role(setRole)
	switch {
	case role == nil || login.As(role.ID).Role == nil:
		return login, sqlerr.New(sqlerr.InvalidParameterValue, "role %q does not exist", setRole)
	case !login.MayBecome(role.ID):
		return login, sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied to set role %q", setRole)
	}
	return login.As(role.ID), nil
}

// CheckSignal refuses a role that may not cancel or end the sessions of another.
func CheckSignal(by catalog.Rights, target schema.RoleID) error {
	if !by.Inherits(target) || !by.Superuser() && by.As(target).Superuser() {
		return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied to stop another user's session")
	}
	return nil
}
