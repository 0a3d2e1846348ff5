package node

import (
	"context"
	"time"

	"hyades/internal/replica"
)

// unserved has an error for each table that no node can answer for, because of a copy that is failing here.
func (n *node) unserved(ctx context.Context, copies *replica.Replica) []error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	return copies.Unserved(ctx, n.catalog.Latest())
}
