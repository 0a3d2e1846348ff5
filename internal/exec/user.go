package exec

import (
	"context"

	"hyades/internal/base/schema"
)

// User is whom a query counts for, wherever its fragments run. The zero value is
// admin, for whom a node's own work counts too.
type User struct {
	Role schema.RoleID `json:",omitempty"`
	// Ordinary is set unless the role is a superuser.
	Ordinary bool `json:",omitempty"`
}

type userKey struct{}

// WithUser makes every query under a context count for a user, those that check a write's keys included.
func WithUser(ctx context.Context, user User) context.Context {
	return context.WithValue(ctx, userKey{}, user)
}

func userOf(ctx context.Context) User {
	user, _ := ctx.Value(userKey{}).(User)
	return user
}
