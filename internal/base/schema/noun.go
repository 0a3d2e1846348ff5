package schema

import "strings"

// Noun returns what messages call a table of the kind when a statement names it.
func (k RelationKind) Noun() string {
	if k == MemoryTable || k == IndexTable {
		return PlainTable.String()
	}
	return k.String()
}

// WithArticle puts "a" or "an" before the noun for a kind of object.
func WithArticle(noun string) string {
	if strings.ContainsAny(noun[:1], "aeio") {
		return "an " + noun
	}
	return "a " + noun
}
