package database

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgcopy"
)

// standard is what the drivers behind database/sql have in common.
type standard struct {
	pool    *sql.DB
	conn    *sql.Conn
	session *Session
	// afterRows, if set, is called when a query has given its last row, and may yet fail it.
	afterRows func(ctx context.Context, query string) error
}

// start takes over a pool, and runs some statements on its one connection.
func (d *standard) start(ctx context.Context, pool *sql.DB, s *Session, statements ...string) (err error) {
	d.pool, d.session = pool, s
	connecting, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	d.conn, err = pool.Conn(connecting)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("it did not answer in %v", connectTimeout)
	}
	for _, statement := range statements {
		if err == nil {
			_, err = d.conn.ExecContext(ctx, statement)
		}
	}
	if err != nil {
		d.close()
	}
	return err
}

func (d *standard) close() {
	if d.conn != nil {
		_ = d.conn.Close()
	}
	_ = d.pool.Close()
}

func (*standard) hold(context.Context, []string) error    { return nil }
func (*standard) list(buckets []int64) string             { return List(buckets) }
func (*standard) confirm(context.Context) error           { return nil }
func (*standard) atLeast(c Column, literal string) string { return c.ref + " >= " + literal }

func (*standard) quotient(dividend string, divisor int64) string {
	return fmt.Sprintf("(%s / %d)", dividend, divisor)
}

// columns describes a query by running it for no rows. quote spells a name, and complete sets the type.
func (d *standard) columns(ctx context.Context, query string, quote func(string) string, complete func(*Column, *sql.ColumnType)) ([]Column, error) {
	rows, err := d.conn.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	return lists.Map(types, func(t *sql.ColumnType) Column {
		c := columnNamed(t.Name(), quote)
		complete(&c, t)
		return c
	}), errors.Join(err, rows.Err())
}

func columnNamed(name string, quote func(string) string) Column {
	ref := "q." + quote(name)
	return Column{Field: schema.Field{Name: strings.ToLower(name)}, ref: ref, read: ref}
}

// checkAlone has the source parse a query by itself.
func (d *standard) checkAlone(ctx context.Context, query string) error {
	statement, err := d.conn.PrepareContext(ctx, query)
	if err != nil {
		return err
	}
	return statement.Close()
}

func decimalOf(t *sql.ColumnType) schema.Type {
	precision, scale, _ := t.DecimalSize()
	return decimal(int(precision), int(scale))
}

func (d *standard) rows(ctx context.Context, query string, columns []Column, _ bool) (batch.Reader, error) {
	reading, cancel := context.WithCancel(ctx)
	result, err := d.conn.QueryContext(reading, query)
	if err != nil {
		cancel()
		return nil, err
	}
	end := func() {
		cancel() // or else the driver would read the rest
		_ = result.Close()
	}
	cells, targets, texts := make([]cell, len(columns)), make([]any, len(columns)), make([][]byte, len(columns))
	for i := range cells {
		cells[i].column, targets[i] = &columns[i], &cells[i]
	}
	var row int64
	rows, err := pgcopy.NewTextReader(ctx, stored(columns), func() ([][]byte, error) {
		if !result.Next() {
			err := result.Err()
			if err == nil && d.afterRows != nil {
				err = d.afterRows(ctx, query)
			}
			return nil, cmp.Or(failure(ctx, sqlerr.SourceError, err), io.EOF)
		}
		row++
		if err := result.Scan(targets...); err != nil {
			return nil, failure(ctx, sqlerr.SourceError, err)
		}
		for i := range cells {
			var err error
			texts[i], err = cells[i].checked(d.session)
			if err != nil {
				e := *sqlerr.From(err)
				e.Column, e.Row = columns[i].Name, row
				return nil, &e
			}
		}
		return texts, nil
	})
	if err != nil {
		end()
		return nil, err
	}
	return batch.OnClose(rows, end), nil
}

// cell takes a driver's value as PostgreSQL's input text.
type cell struct {
	column *Column
	text   []byte
	null   bool
}

func (c *cell) checked(s *Session) ([]byte, error) {
	if c.null {
		return nil, nil
	}
	if c.column.check == nil {
		return c.text, nil
	}
	kept, err := c.column.check(c.text)
	switch {
	case err != nil:
	case kept == nil:
		s.Nulled++
	case len(kept) < len(c.text):
		s.Cut++
	}
	return kept, err
}

// timeLayouts keep every digit, so that check can see those that would not fit.
var timeLayouts = map[schema.Kind]string{
	schema.Date: time.DateOnly, schema.Time: "15:04:05.999999999",
	schema.Timestamp: "2006-01-02 15:04:05.999999999", schema.TimestampTZ: "2006-01-02 15:04:05.999999999-07:00",
}

// Scan implements sql.Scanner.
func (c *cell) Scan(value any) error {
	if c.text == nil {
		c.text = []byte{} // nil would be NULL
	}
	kind := c.column.Type.Kind
	c.text = c.text[:0]
	c.null = value == nil
	switch v := value.(type) {
	case nil:
	case []byte:
		c.text = append(c.text, v...)
	case string:
		c.text = append(c.text, v...)
	case int64:
		c.text = strconv.AppendInt(c.text, v, 10)
	case float64:
		format := byte('g')
		if kind != schema.Float4 && kind != schema.Float8 {
			format = 'f'
		}
		c.text = strconv.AppendFloat(c.text, v, format, -1, 64)
	case time.Time:
		c.text = v.AppendFormat(c.text, timeLayouts[kind])
	default:
		c.text = fmt.Append(c.text, v)
	}
	if kind == schema.Bytea {
		c.text = fmt.Appendf(nil, `\x%x`, c.text)
	}
	return nil
}

// misfit is the error of a value that its column's type cannot hold as it is.
func misfit(text []byte, why string) error {
	return sqlerr.New(sqlerr.DataException, "%.60q %s", text, why).WithHint("Cast the column in the extract's query, for instance to text.")
}
