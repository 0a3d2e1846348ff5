package rollup

import (
	"slices"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
)

var (
	date        = tree.TypeOf(schema.Of(schema.Date))
	timestamp   = tree.TypeOf(schema.Of(schema.Timestamp))
	timestampTZ = tree.TypeOf(schema.Of(schema.TimestampTZ))
	interval    = tree.TypeOf(schema.Of(schema.Interval))
	float4      = tree.TypeOf(schema.Of(schema.Float4))
)

func isFloat(t tree.Type) bool  { return t == tree.Double || t == float4 }
func isMoment(t tree.Type) bool { return t == timestamp || t == timestampTZ }

// groupable reports whether values that the engine puts in one group can be told apart by nothing, or can be made so.
func groupable(t tree.Type) bool { return t != tree.Type{} && t != interval && !t.List }

// fromKeys returns an expression of the table's columns as one of the summary's keys, which it adds as needed.
func (b *block) fromKeys(own tree.Scalar) tree.Scalar {
	return tree.Rewrite(own, func(n tree.Node) tree.Node {
		s := n.(tree.Scalar)
		if !tree.HasColumns(s) {
			return s
		}
		if bucketed := b.overBuckets(s); bucketed != nil {
			return bucketed
		}
		if c := testedColumn(s); c != nil && !b.isDocument(c) && (!b.byExpression || !b.isAmount(c)) {
			return tree.ReplaceColumns(s, func(c *tree.Column) tree.Scalar { return b.key(c) })
		}
		if b.isKey(s) {
			return b.key(s)
		}
		return nil
	})
}

// testedColumn returns the column that a condition compares with constants, perhaps after a cast, or nil.
func testedColumn(s tree.Scalar) *tree.Column {
	if !isTest(s) {
		return nil
	}
	operands := slices.DeleteFunc(tree.Children(s), func(n tree.Node) bool { return !tree.HasColumns(n) })
	if len(operands) != 1 {
		return nil
	}
	operand := operands[0]
	if cast, ok := operand.(*tree.Cast); ok {
		operand = cast.Arg
	}
	c, _ := operand.(*tree.Column)
	return c
}

func isTest(s tree.Scalar) bool {
	switch s.(type) {
	case *tree.Compare, *tree.Between, *tree.In, *tree.Is:
		return true
	}
	return false
}

// isKey decides whether to group by an expression, or else by its parts.
func (b *block) isKey(s tree.Scalar) bool {
	switch s.(type) {
	case *tree.Column:
		return true
	case *tree.And, *tree.Or, *tree.Not:
		return false
	}
	switch {
	case !groupable(s.Type()) || !selfContained(s) || readsTime(s):
		return false
	case isTest(s):
		return testedColumn(s) != nil
	case b.byExpression:
		return true
	}
	return slices.ContainsFunc(tree.Children(s), func(n tree.Node) bool {
		c, ok := n.(*tree.Column)
		return ok && b.isDocument(c)
	})
}

// readsTime reports whether an expression reads a column of the sort whose filters differ from one query to the next.
func readsTime(s tree.Scalar) bool {
	return slices.ContainsFunc(tree.Columns(s), func(c *tree.Column) bool { return c.Typ == date || isMoment(c.Typ) })
}

func (b *block) definition(c *tree.Column) schema.Column {
	return b.table.Columns[slices.IndexFunc(b.table.Columns, func(d schema.Column) bool { return d.ID.Physical() == c.Name })]
}

// isDocument reports whether a column is of a type whose values are looked into, and seldom repeat.
func (b *block) isDocument(c *tree.Column) bool {
	kind := b.definition(c).Type.Kind
	return !groupable(c.Typ) || kind == schema.JSON || kind == schema.JSONB
}

func (b *block) isAmount(c *tree.Column) bool {
	return isFloat(c.Typ) || b.definition(c).Type.Kind == schema.Numeric
}

// key groups by an expression, and returns what gives its value in the summary.
func (b *block) key(own tree.Scalar) tree.Scalar {
	t := own.Type()
	b.failed = b.failed || !groupable(t)
	if isFloat(t) { // as text, -0 is not 0
		return tree.CastTo(b.keyColumn(b.addKey(tree.CastTo(own, tree.Varchar), own)), t)
	}
	i := b.addKey(own, own)
	b.shape.Keys[i].Grain = 0
	return b.keyColumn(i)
}

// addKey returns the position of the key that stores a value. A new timestamp starts with the coarsest grain.
func (b *block) addKey(stored, value tree.Scalar) int {
	key := Key{SQL: b.print(stored), Type: stored.Type()}
	if i := slices.IndexFunc(b.shape.Keys, func(k Key) bool { return k.SQL == key.SQL }); i >= 0 {
		return i
	}
	for _, c := range tree.Columns(value) {
		key.Columns = append(key.Columns, b.definition(c).ID)
	}
	_, isColumn := value.(*tree.Column)
	key.Computed = !isColumn
	if isColumn && isMoment(key.Type) {
		key.Grain = day
	}
	b.shape.Keys = append(b.shape.Keys, key)
	return len(b.shape.Keys) - 1
}

func (b *block) keyColumn(i int) tree.Scalar {
	column := &tree.Column{Name: keyName(i), Typ: b.shape.Keys[i].Type}
	if !b.pushing {
		b.above[i] = true
		column.Table = b.qualifier
	}
	return column
}

// isGroupedBy reports whether every column of an expression is a key already.
func (b *block) isGroupedBy(own tree.Scalar) bool {
	return !slices.ContainsFunc(tree.Columns(own), func(c *tree.Column) bool {
		return !slices.ContainsFunc(b.shape.Keys, func(k Key) bool { return k.SQL == c.Name && k.Grain == 0 })
	})
}

// print returns the SQL of a key or of a measure's argument, and notes its columns and whether the session's zone may matter to it.
func (b *block) print(own tree.Scalar) string {
	_, isColumn := own.(*tree.Column)
	zoned := func(n tree.Node) bool { return n.(tree.Scalar).Type().Name == timestampTZ.Name }
	if !isColumn && contains(own, zoned) {
		b.shape.TimeZone = b.TimeZone
	}
	for _, c := range tree.Columns(own) {
		b.shape.Columns = lists.Set(append(b.shape.Columns, b.definition(c).ID))
	}
	return tree.SQL(b.withValues(own))
}

func (b *block) withValues(s tree.Scalar) tree.Scalar {
	return tree.ReplaceParams(s, func(p *tree.Param) tree.Scalar { return b.Args[p.Index] })
}
