package bind

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The engine takes kilobytes to read each token of an expression. A long VALUES list mostly
// repeats a few expressions with other constants in them, as in (lower('A')), (lower('B')).
// This file writes each such **shape** once, over packed columns of the constants that differ.

// maxShapes is the most that one column is written as.
const maxShapes = 8

// shape is the cells of a column that are the same but for some constants.
type shape struct {
	// between has the SQL before, between and after the constants, and types has their types.
	between, types []string
	rows           []int
	constants      [][]string // for each of rows
}

// sqlToken matches a string, with the word that may give it a type; a DECIMAL type; a quoted name; or a word or number.
var sqlToken = regexp.MustCompile(`(?:(?:DATE|TIME\w*|INTERVAL) )?'(?:[^']|'')*'|DECIMAL\([\d, ]+\)|"[^"]*"|[\w.]+`)

// shapeOf returns the shape of one cell, without rows, and its constants.
func shapeOf(cell string) (s shape, constants []string) {
	done := 0
	for _, at := range sqlToken.FindAllStringIndex(cell, -1) {
		before, token := cell[:at[0]], cell[at[0]:at[1]]
		engineType := literalType(token)
		// A later argument may be an option that the engine wants as a constant, as it does a field's name.
		if engineType == "" || strings.HasSuffix(before, ", ") || strings.HasSuffix(before, "{") {
			continue
		}
		s.between, s.types = append(s.between, before[done:]), append(s.types, engineType)
		constants = append(constants, token)
		done = at[1]
	}
	s.between = append(s.between, cell[done:])
	return s, constants
}

// literalType returns the engine's type for a string or a whole number, and is otherwise empty.
func literalType(token string) string {
	if token[0] == '\'' {
		return "VARCHAR"
	}
	n, err := strconv.ParseInt(token, 10, 64)
	switch {
	case err != nil:
		return ""
	case n == int64(int32(n)):
		return "INTEGER"
	}
	return "BIGINT"
}

// shapesOf sorts a long column's cells by shape. It returns nil if they have too many, or a subquery.
func shapesOf(cells []string) (shapes []*shape) {
	if len(cells) <= shortList {
		return nil
	}
	for row, cell := range cells {
		if strings.Contains(cell, "\x00") {
			return nil
		}
		s, constants := shapeOf(cell)
		i := slices.IndexFunc(shapes, func(other *shape) bool {
			return slices.Equal(s.between, other.between) && slices.Equal(s.types, other.types)
		})
		if i < 0 {
			if len(shapes) == maxShapes || strings.Contains(strings.Join(s.between, " "), "SELECT ") {
				return nil
			}
			i, shapes = len(shapes), append(shapes, &s)
		}
		shapes[i].rows, shapes[i].constants = append(shapes[i].rows, row), append(shapes[i].constants, constants)
	}
	return shapes
}

// shapesSQL returns the expression for a column of so many rows. add makes a column of some constants, and returns its name.
func shapesSQL(shapes []*shape, rows int, add func(cells []string) string) string {
	which := make([]string, rows)
	for i, s := range shapes {
		for _, row := range s.rows {
			which[row] = strconv.Itoa(i)
		}
	}
	var text strings.Builder
	text.WriteString("CASE " + add(which))
	for i, s := range shapes {
		fmt.Fprintf(&text, " WHEN %d THEN %s", i, s.sql(rows, add))
	}
	return text.String() + " END"
}

func (s *shape) sql(rows int, add func(cells []string) string) string {
	var text strings.Builder
	for i, engineType := range s.types {
		value := s.constants[0][i]
		if slices.ContainsFunc(s.constants, func(constants []string) bool { return constants[i] != value }) {
			cells := slices.Repeat([]string{"CAST(NULL AS " + engineType + ")"}, rows)
			for j, row := range s.rows {
				cells[row] = "CAST(" + s.constants[j][i] + " AS " + engineType + ")"
			}
			value = add(cells)
		}
		text.WriteString(s.between[i] + value)
	}
	return text.String() + s.between[len(s.types)]
}
