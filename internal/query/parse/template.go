package parse

import "strings"

// Template is engine SQL with named holes where relations go. The node that
// runs it fills each hole with whatever holds that relation's rows there. That may
// have more columns, in any order, so read them by name.
//
// A hole is its name between two NUL bytes. PostgreSQL's text cannot hold a
// NUL, so nothing that a user writes can forge one.
type Template string

const holeMark = "\x00"

// Hole returns the text that stands for a relation in a FROM clause. An alias must follow it.
func Hole(name string) string { return holeMark + name + holeMark }

// Fill replaces each hole by a table name or a parenthesized query.
func (t Template) Fill(relation func(name string) string) string {
	parts := strings.Split(string(t), holeMark)
	for i := 1; i < len(parts); i += 2 {
		parts[i] = relation(parts[i])
	}
	return strings.Join(parts, "")
}
