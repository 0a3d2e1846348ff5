// Package rewrite holds transformations of a whole query tree. Each is a pure
// function from one tree to another. The package knows nothing of PostgreSQL's
// syntax, of sessions, or of where rows live.
package rewrite

import (
	"slices"

	"hyades/internal/query/tree"
)

// The engine evaluates a correlated subquery once for each distinct set of the outer values that it reads.
// But values may be equal and yet differ, as 0 and -0 do, or '1 mon' and '30 days', and then the
// subquery sees one for the other.
//
// So the FROM item that has such a column gets another, its image, which is equal only for values
// that are the same. The subquery is made to read the image too, and the engine then keeps them
// apart. The image must be computed outside: within the subquery the damage is already done.

// EqualMayDiffer reports whether two values of a type can be equal, and yet be told apart. That is assumed of a struct.
func EqualMayDiffer(t tree.Type) bool { return hasFloats(t) || t.Name == "INTERVAL" || t.Name == "" }

func hasFloats(t tree.Type) bool { return t.Name == "FLOAT" || t.Name == "DOUBLE" }

// ExactCorrelations returns a query in which every subquery, lateral item and table function sees the very values of its outer row.
func ExactCorrelations(root tree.Relation) tree.Relation {
	c := &correlations{needed: map[tree.Relation][]*tree.Column{}}
	for _, column := range tree.Columns(root) {
		c.read.Set(column, true)
	}
	return c.relation(root, nil)
}

type correlations struct {
	// needed has, for each FROM item that is still to be rewritten, the columns whose images are read.
	needed map[tree.Relation][]*tree.Column
	// read has every column that the query reads anywhere.
	read tree.Map[bool]
}

// scope is the FROM items that an operator's scalars read directly. Those of enclosing scopes are outer to it.
type scope struct {
	items []tree.Relation
	outer *scope
}

// outerItem returns the item that a column comes from, if that is in an enclosing scope.
func (s *scope) outerItem(column *tree.Column) tree.Relation {
	for at := s; at != nil && column.Table != ""; at = at.outer {
		i := slices.IndexFunc(at.items, func(item tree.Relation) bool { return tree.AliasOf(item) == column.Table })
		switch {
		case i >= 0 && at == s:
			return nil
		case i >= 0:
			return at.items[i]
		}
	}
	return nil
}

// appendItems adds the FROM items whose columns r passes on.
func appendItems(items []tree.Relation, r tree.Relation) []tree.Relation {
	switch r.(type) {
	case *tree.Scan, *tree.Input, *tree.CTEScan, *tree.Values, *tree.TableFunction, *tree.Alias:
		return append(items, r)
	case *tree.Join, *tree.Filter, *tree.Window, *tree.Sort, *tree.Distinct, *tree.Limit, *tree.Barrier:
		return appendInputItems(items, r)
	}
	return items
}

func appendInputItems(items []tree.Relation, r tree.Relation) []tree.Relation {
	for _, child := range tree.Children(r) {
		if input, ok := child.(tree.Relation); ok {
			items = appendItems(items, input)
		}
	}
	return items
}

// relation rewrites all that can read a FROM item before the item itself: an
// operator's scalars before its inputs, and the right of a join before the left.
func (c *correlations) relation(r tree.Relation, outer *scope) tree.Relation {
	images := c.needed[r]
	delete(c.needed, r)

	own := &scope{items: appendInputItems(nil, r), outer: outer}
	r = tree.MapChildren(r, func(child tree.Node) tree.Node {
		if _, isInput := child.(tree.Relation); isInput {
			return child
		}
		return c.scalar(child, own)
	})
	if join, ok := r.(*tree.Join); ok {
		right := c.relation(join.Right, &scope{items: appendItems(nil, join.Left), outer: outer})
		return &tree.Join{Kind: join.Kind, Left: c.relation(join.Left, outer), Right: right, On: join.On}
	}
	r = tree.MapChildren(r, func(child tree.Node) tree.Node {
		if input, isInput := child.(tree.Relation); isInput {
			return c.relation(input, outer)
		}
		return child
	})
	if len(images) > 0 {
		return c.withImages(r, images)
	}
	return r
}

func (c *correlations) scalar(n tree.Node, in *scope) tree.Node {
	switch n := n.(type) {
	case tree.Relation:
		return c.relation(n, in)
	case *tree.Column:
		return c.column(n, in)
	}
	return tree.MapChildren(n, func(child tree.Node) tree.Node {
		// A comparison gives the same for equal values. It stays as it is, so that it can become a join's condition.
		if compares(n) && isPlainColumn(child) {
			return child
		}
		return c.scalar(child, in)
	})
}

func compares(n tree.Node) bool {
	switch n.(type) {
	case *tree.Compare, *tree.Between, *tree.In, *tree.Is, *tree.Quantified:
		return true
	}
	return false
}

// isPlainColumn recognizes a column, alone or converted to a float.
func isPlainColumn(n tree.Node) bool {
	if cast, ok := n.(*tree.Cast); ok && hasFloats(cast.To) {
		n = cast.Arg
	}
	_, ok := n.(*tree.Column)
	return ok
}

// column returns what a subquery reads in place of an outer column. An image is NULL only if its value is.
func (c *correlations) column(column *tree.Column, in *scope) tree.Scalar {
	if !EqualMayDiffer(column.Typ) {
		return column
	}
	item := in.outerItem(column)
	if item == nil {
		return column
	}
	if !slices.ContainsFunc(c.needed[item], func(other *tree.Column) bool { return other.Name == column.Name }) {
		c.needed[item] = append(c.needed[item], column)
	}
	image := imageOf(column)
	known := &tree.Is{Arg: &tree.Column{Table: column.Table, Name: image.Name, Typ: image.Value.Type()}, Test: tree.IsNotNull}
	return &tree.Case{Arms: []tree.Arm{{When: known, Then: column}}, Typ: column.Typ}
}

var signBit = tree.Named("signbit")

func imageOf(column *tree.Column) tree.Output {
	name := column.Name + "_image"
	if hasFloats(column.Typ) && !column.Typ.List {
		return tree.Output{Name: name, Value: signBit.Call(tree.Boolean, column)}
	}
	return tree.Output{Name: name, Value: &tree.Cast{Arg: column, To: tree.Varchar}}
}

// withImages returns a FROM item of the same alias that also has the images of some columns.
func (c *correlations) withImages(item tree.Relation, columns []*tree.Column) tree.Relation {
	outputs := tree.Keep(slices.DeleteFunc(item.Columns(), func(column *tree.Column) bool {
		_, isRead := c.read.Get(column)
		return !isRead
	})...)
	for _, column := range columns {
		outputs = append(outputs, imageOf(column))
	}
	alias := &tree.Alias{Name: tree.AliasOf(item)}
	switch n := item.(type) {
	case *tree.TableFunction:
		alias.Lateral = true
	case *tree.Alias:
		alias.Lateral = n.Lateral
		item = &tree.Alias{Input: n.Input, Name: n.Name}
	}
	alias.Input = tree.Select(item, outputs...)
	return alias
}
