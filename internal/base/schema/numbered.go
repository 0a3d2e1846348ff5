package schema

// The hidden columns of a numbered table, which its commit fills in. Until then a row's offset
// is -1 less its number among those that its transaction appends.
var (
	Offset   = Column{ID: 1<<30 + 1, Name: "_offset", Type: Of(Int8), Hidden: true}
	Appended = Column{ID: 1<<30 + 2, Name: "_appended", Type: Of(TimestampTZ), Hidden: true}
)

// Visible returns the columns that * stands for, which come first.
func (t *Table) Visible() []Column {
	if t.Kind.Numbered() {
		return t.Columns[: len(t.Columns)-2 : len(t.Columns)-2]
	}
	return t.Columns
}
