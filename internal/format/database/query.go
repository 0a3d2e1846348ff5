package database

import (
	"context"
	"slices"
	"strings"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// Column is a column of a source's query. Its name is in lower case if the source
// ignores case. Its type has no kind if only values could tell it, and there are none.
type Column struct {
	schema.Field
	// ref names it in the source, and read is the expression that gives a value of the type.
	ref, read string
	// digest, if set, stands for the value in a checksum, in place of read.
	digest string
	// check, if set, sees each value's text, and returns what to keep of it: nil for NULL.
	check func(text []byte) ([]byte, error)
}

// relation is a query as a driver reads it.
type relation struct {
	// Columns may be put in another order, or left out, before rows are read.
	Columns []Column
	// verb starts a statement that reads it: SELECT, with any hints. from is its FROM item, named q.
	verb, from string
}

func subquery(query string, columns []Column) relation {
	return relation{Columns: columns, verb: "SELECT", from: nested(query)}
}

// Query is a query of the source that has been described.
type Query struct {
	relation
	session *Session
}

func trimmed(query string) string { return strings.TrimRight(query, "; \t\r\n") }

// Describe checks a query, and finds its columns.
func (s *Session) Describe(ctx context.Context, text string) (*Query, error) {
	described, err := s.driver.describe(ctx, trimmed(text))
	if err != nil {
		return nil, failure(ctx, sqlerr.SourceError, err)
	}
	q := &Query{relation: described, session: s}
	for i, c := range q.Columns {
		if c.Name == "" {
			return nil, sqlerr.New(sqlerr.InvalidName, "column %d of the query has no name", i+1).WithHint("Name it with AS.")
		}
		if q.Index(c.Name) != i {
			return nil, sqlerr.New(sqlerr.DuplicateColumn, "the query has two columns named %q", c.Name).WithHint("Rename one with AS.")
		}
	}
	return q, nil
}

// Index returns the position of a column, or -1.
func (q *Query) Index(name string) int {
	return slices.IndexFunc(q.Columns, func(c Column) bool { return c.Name == name })
}

// Filter is a condition in the source's SQL; empty for all rows.
type Filter string

// Since selects the rows whose value in a column is at least the given one, and perhaps those that have none.
func (q *Query) Since(column, value string, nulls bool) Filter {
	c, d := q.Columns[q.Index(column)], q.session.driver
	condition := d.atLeast(c, d.literal(c.Type, value))
	if nulls {
		condition += " OR " + c.ref + " IS NULL"
	}
	return Filter(condition)
}

// Rows reads rows as batch.InputType, perhaps followed by a BIGINT checksum of each. Read them to their end, or close the session.
func (q *Query) Rows(ctx context.Context, filter Filter, checksummed bool) (batch.Reader, error) {
	columns := slices.Clone(q.Columns)
	if checksummed {
		columns = append(columns, Column{Field: schema.Field{Name: "checksum", Type: schema.Checksum.Type}, read: q.session.driver.hash(q.Columns)})
	}
	text := q.verb + " " + strings.Join(lists.Map(columns, func(c Column) string { return c.read }), ", ") + " FROM " + q.from
	if filter != "" {
		text += " WHERE " + string(filter)
	}
	rows, err := q.session.driver.rows(ctx, text, columns, false)
	return rows, failure(ctx, sqlerr.SourceError, err)
}
