package sqltext

import (
	"slices"
	"strings"
)

// Builder makes a Text from left to right. The zero value is ready for use.
type Builder struct {
	sql          strings.Builder
	placeholders []placeholder
}

// WriteString adds SQL.
func (b *Builder) WriteString(sql string) { b.sql.WriteString(sql) }

// WriteRelation adds a placeholder for a FROM item. See Relation.
func (b *Builder) WriteRelation(name string) {
	b.placeholders = append(b.placeholders, placeholder{offset: b.sql.Len(), relation: name})
}

// WriteParam adds a placeholder for the value of a parameter.
func (b *Builder) WriteParam(param int) {
	b.placeholders = append(b.placeholders, placeholder{offset: b.sql.Len(), param: param})
}

// WriteText adds SQL with its placeholders.
func (b *Builder) WriteText(t Text) {
	for _, p := range t.placeholders {
		p.offset += b.sql.Len()
		b.placeholders = append(b.placeholders, p)
	}
	b.sql.WriteString(t.sql)
}

// Len returns the bytes of SQL so far.
func (b *Builder) Len() int { return b.sql.Len() }

// Text returns what has been written.
func (b *Builder) Text() Text { return Text{b.sql.String(), slices.Clip(b.placeholders)} }

// Concat returns the texts one after another.
func Concat(texts ...Text) Text {
	var b Builder
	for _, t := range texts {
		b.WriteText(t)
	}
	return b.Text()
}
