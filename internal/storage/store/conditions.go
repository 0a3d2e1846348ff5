package store

import (
	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
)

// integer is a zone, a revision, a commit id or a count.
type integer interface{ ~int | ~int32 | ~int64 }

func is[N integer](column tree.Scalar, n N) tree.Scalar {
	return tree.Cmp(column, tree.Eq, tree.Num(n))
}

func below[N integer](column tree.Scalar, n N) tree.Scalar {
	return tree.Cmp(column, tree.Lt, tree.Num(n))
}

func atMost[N integer](column tree.Scalar, n N) tree.Scalar {
	return tree.Cmp(column, tree.Le, tree.Num(n))
}

func above[N integer](column tree.Scalar, n N) tree.Scalar {
	return tree.Cmp(column, tree.Gt, tree.Num(n))
}

// allOf is tree.All without the nesting, whose brackets the engine would have to parse.
func allOf(conditions ...tree.Scalar) tree.Scalar {
	flat := make([]tree.Scalar, 0, 2*len(conditions))
	for _, c := range conditions {
		if and, ok := c.(*tree.And); ok {
			flat = append(flat, and.Args...)
		} else {
			flat = append(flat, c)
		}
	}
	return tree.All(flat...)
}

// visibleAt is the condition that a version is visible at a revision.
func visibleAt(r schema.Revision) tree.Scalar {
	return tree.All(atMost(beginColumn, r), above(endColumn, r))
}

// stagedBy is the condition that a version is a provisional one of a commit.
func stagedBy(commit schema.CommitID) tree.Scalar { return is(beginColumn, provisional(commit)) }

// committedAfter is the condition that a version is not provisional, and began after a revision.
func committedAfter(r schema.Revision) tree.Scalar {
	return tree.All(above(beginColumn, r), below(beginColumn, firstProvisional))
}

// sameRow is the condition that two FROM items have the same identity.
func sameRow(left, right string) tree.Scalar {
	return tree.All(
		tree.Cmp(of(left, commitColumn), tree.Eq, of(right, commitColumn)),
		tree.Cmp(of(left, ordinalColumn), tree.Eq, of(right, ordinalColumn)),
	)
}

// inZones is the condition that a row is in one of some sorted zones.
func inZones(zones []schema.Zone) tree.Scalar { return zoneAmong(zoneColumn, zones) }

// zoneAmong gives sorted zones as ranges, which the engine prunes by better than by a list.
func zoneAmong(column tree.Scalar, zones []schema.Zone) tree.Scalar {
	var ranges []tree.Scalar
	for i := 0; i < len(zones); i++ {
		first := zones[i]
		for i+1 < len(zones) && zones[i+1] == zones[i]+1 {
			i++
		}
		ranges = append(ranges, tree.InRange(column, first, zones[i]))
	}
	return tree.Any(ranges...)
}

// of qualifies a column.
func of(alias string, c *tree.Column) *tree.Column {
	return &tree.Column{Table: alias, Name: c.Name, Typ: c.Typ}
}

// bigint gives a value the one type that File.integers reads.
func bigint(value tree.Scalar) tree.Scalar { return tree.CastTo(value, tree.Bigint) }

// byZone groups rows by zone, and gives each zone and then some aggregates.
func byZone(rows tree.Relation, aggregates ...tree.Scalar) tree.Relation {
	return &tree.Aggregate{Input: rows, Keys: tree.Unnamed(bigint(zoneColumn)), Calls: tree.Unnamed(aggregates...)}
}
