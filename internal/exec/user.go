package exec

import (
	"context"

	"hyades/internal/exec/admission"
)

// User is whom a query counts for, wherever its fragments run.
type User = admission.User

type userKey struct{}

// WithUser makes every query under a context count for a user, those that check a write's keys included.
func WithUser(ctx context.Context, user User) context.Context {
	return context.WithValue(ctx, userKey{}, user)
}

func userOf(ctx context.Context) User {
	user, _ := ctx.Value(userKey{}).(User)
	return user
}
