package database

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"strconv"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgvalue"
)

// Value is a value as PostgreSQL's text. An argument without a type takes the one that its place needs.
type Value struct {
	Type schema.Type
	Text string
	Null bool
}

// Question is a query with the source's own marks for its arguments. Blank is the same with NULL for each.
type Question struct {
	Text, Blank string
	Args        []Value
}

// Ask runs a query whose arguments are bound. It calls row with each, which must not keep the slice.
func (s *Session) Ask(ctx context.Context, q Question, row func([]Value) error) ([]schema.Field, error) {
	q.Text, q.Blank = trimmed(q.Text), trimmed(q.Blank)
	fields, err := s.driver.ask(ctx, q, row)
	return fields, failure(ctx, sqlerr.SourceError, err)
}

func (p *postgres) ask(ctx context.Context, q Question, row func([]Value) error) ([]schema.Field, error) {
	args, types := make([][]byte, len(q.Args)), make([]uint32, len(q.Args))
	for i, arg := range q.Args {
		if !arg.Null {
			args[i] = append([]byte{}, arg.Text...)
		}
		if arg.Type.Kind != "" {
			types[i] = pgvalue.OID(arg.Type)
		}
	}
	if _, err := p.conn.Prepare(ctx, "", "SELECT FROM "+nested(q.Text), types); err != nil { // which only a query can be
		return nil, err
	}
	rows := p.conn.ExecParams(ctx, q.Text, args, types, nil, nil)
	var fields []schema.Field
	for _, field := range rows.FieldDescriptions() {
		t, known := pgvalue.TypeOf(field.DataTypeOID)
		if !known {
			t = schema.Of(schema.Text)
		}
		fields = append(fields, schema.Field{Name: field.Name, Type: t})
	}
	for values := make([]Value, len(fields)); rows.NextRow(); {
		for i, text := range rows.Values() {
			values[i] = Value{fields[i].Type, string(text), text == nil}
		}
		if err := row(values); err != nil {
			return nil, err
		}
	}
	_, err := rows.Close()
	return fields, err
}

// ask takes the types from describe, which also makes sure that the text is a query.
func (d *standard) ask(ctx context.Context, q Question, row func([]Value) error) ([]schema.Field, error) {
	described, err := d.session.driver.describe(ctx, q.Blank)
	if err != nil {
		return nil, err
	}
	return d.answer(ctx, q, described.Columns, row)
}

// ask reads a result that it cannot wrap without losing its order. So the session is in UTC, in which a TIMESTAMP's text is exact.
func (d *mySQL) ask(ctx context.Context, q Question, row func([]Value) error) ([]schema.Field, error) {
	if _, err := d.conn.ExecContext(ctx, "SET time_zone = '+00:00'"); err != nil {
		return nil, err
	}
	if err := d.prepareAll(ctx, []string{q.Blank}); err != nil {
		return nil, err
	}
	if err := d.unheld[q.Blank]; err != nil {
		return nil, err
	}
	columns, err := d.columnsOf(ctx, "*", nested(q.Blank))
	if err != nil {
		return nil, err
	}
	fields, err := d.answer(ctx, q, columns, row)
	if err != nil {
		return nil, err
	}
	return fields, d.checkWarnings(ctx, q.Text)
}

func (d *standard) answer(ctx context.Context, q Question, columns []Column, row func([]Value) error) ([]schema.Field, error) {
	rows, err := d.conn.QueryContext(ctx, q.Text, lists.Map(q.Args, Value.native)...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	cells, values := make([]looseCell, len(columns)), make([]Value, len(columns))
	targets := make([]any, len(columns))
	for i := range cells {
		cells[i].column, targets[i] = &columns[i], &cells[i]
	}
	for rows.Next() && err == nil {
		err = rows.Scan(targets...)
		if err == nil {
			for i, c := range cells {
				values[i] = Value{schema.Of(c.kind), string(c.text), c.null}
			}
			err = row(values)
		}
	}
	fields := lists.Map(cells, func(c looseCell) schema.Field {
		return schema.Field{Name: c.column.Name, Type: schema.Of(cmp.Or(c.column.Type.Kind, c.kind, schema.Text))}
	})
	return fields, errors.Join(err, rows.Err())
}

// looseCell goes by each value's own type, because a column's may depend on the arguments or, in SQLite, on the row.
type looseCell struct {
	cell
	kind schema.Kind
}

var _ sql.Scanner = (*looseCell)(nil)

func (c *looseCell) Scan(value any) error {
	c.kind = cmp.Or(c.column.Type.Kind, schema.Text)
	switch value.(type) {
	case int64:
		c.kind = schema.Int8
	case float32, float64:
		c.kind = schema.Float8
	case uint64:
		c.kind = schema.Numeric
	case string:
		c.kind = schema.Text
	}
	return c.cell.Scan(value)
}

func (v Value) native() any {
	switch n, err := strconv.ParseInt(v.Text, 10, 64); {
	case v.Null:
		return nil
	case v.Type.Kind == schema.Bool:
		return v.Text == "t"
	case v.Type.Kind == schema.Bytea:
		data, _ := hex.DecodeString(v.Text[len(`\x`):])
		return data
	case v.Type.Kind == schema.Float8:
		f, _ := strconv.ParseFloat(v.Text, 64)
		return f
	case isExactNumber(v.Type) && err == nil:
		return n
	}
	return v.Text
}
