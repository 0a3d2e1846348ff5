package bind

import "hyades/internal/query/tree"

// QueryOf returns the Query for a tree that was built by hand, and not bound from a user's statement. It has no Fields.
func QueryOf(root tree.Relation) *Query {
	return &Query{Tree: root, SQL: tree.Print(root), Tables: tree.Tables(root), Volatile: tree.VolatilityOf(root) != tree.Consistent}
}
