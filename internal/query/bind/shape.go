package bind

import (
	"slices"

	"hyades/internal/query/tree"
)

// The engine takes kilobytes to read each token of an expression. A long VALUES list mostly
// repeats a few expressions with other constants in them, as in (lower('A')), (lower('B')).
// This file evaluates each such shape once, over packed columns of the constants that differ.

// maxShapes is the most that one column is made of.
const maxShapes = 8

// shape is the cells of a column that are the same but for some constants.
type shape struct {
	// pattern is any of the cells, with the texts of those constants left out.
	pattern   tree.Scalar
	rows      []int
	constants [][]*tree.Constant // for each of rows
}

// mapConstants replaces, from left to right, those constants of a cell for which a column could stand.
func mapConstants(cell tree.Scalar, f func(*tree.Constant) tree.Scalar) tree.Scalar {
	return tree.Rewrite(cell, func(n tree.Node) tree.Node {
		switch n := n.(type) {
		case *tree.Constant:
			if !n.Null && !n.Typ.List {
				return f(n)
			}
		case *tree.Call:
			args := slices.Clone(n.Args)
			for i, arg := range args {
				if !isOption(n, i) {
					args[i] = mapConstants(arg, f)
				}
			}
			return n.Function.Call(n.Typ, args...)
		}
		return nil
	})
}

// isOption reports whether the engine may want a call's argument as a constant, as it does a unit or a field's name.
func isOption(call *tree.Call, i int) bool {
	c, ok := call.Args[i].(*tree.Constant)
	return ok && (c.Typ == tree.Varchar || c.Typ == tree.Integer || c.Typ == tree.Boolean) && call.Function.IsLaterArgument(i)
}

// shapesOf sorts a long column's cells by shape. It returns nil if they have too many, or a subquery.
func shapesOf(cells []tree.Scalar) (shapes []*shape) {
	if len(cells) <= shortList {
		return nil
	}
	for row, cell := range cells {
		var constants []*tree.Constant
		pattern := mapConstants(cell, func(c *tree.Constant) tree.Scalar {
			constants = append(constants, c)
			return &tree.Constant{Typ: c.Typ}
		})
		i := slices.IndexFunc(shapes, func(s *shape) bool { return tree.Equal(s.pattern, pattern) })
		if i < 0 {
			if len(shapes) == maxShapes || tree.HasSubquery(pattern) {
				return nil
			}
			i = len(shapes)
			shapes = append(shapes, &shape{pattern: pattern})
		}
		shapes[i].rows = append(shapes[i].rows, row)
		shapes[i].constants = append(shapes[i].constants, constants)
	}
	return shapes
}

// addShapes returns an expression for a column's cells, over columns that it adds. It returns false if shapes do not help.
func (z *zippedLists) addShapes(cells []tree.Scalar) (tree.Scalar, bool) {
	shapes := shapesOf(cells)
	if shapes == nil {
		return nil, false
	}
	choice := &tree.Case{Typ: cells[0].Type()}
	numbers := make([]tree.Scalar, len(cells))
	for i, s := range shapes {
		number := tree.Int(int64(i), tree.Integer)
		for _, row := range s.rows {
			numbers[row] = number
		}
		choice.Arms = append(choice.Arms, tree.Arm{When: number, Then: z.addShape(s, len(cells))})
	}
	choice.Subject, _ = z.addConstants(numbers)
	return choice, true
}

// addShape returns a shape's expression, with a new column for each constant that differs among its rows.
func (z *zippedLists) addShape(s *shape, rows int) tree.Scalar {
	position := -1
	return mapConstants(s.pattern, func(*tree.Constant) tree.Scalar {
		position++
		first := s.constants[0][position]
		if !slices.ContainsFunc(s.constants, func(row []*tree.Constant) bool { return row[position].Text != first.Text }) {
			return first
		}
		cells := slices.Repeat([]tree.Scalar{tree.Null(first.Typ)}, rows)
		for i, row := range s.rows {
			cells[row] = s.constants[i][position]
		}
		column, _ := z.addConstants(cells)
		return column
	})
}
