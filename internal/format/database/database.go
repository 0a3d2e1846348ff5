// Package database reads other databases as typed row batches, in one read-only
// snapshot. A value arrives exactly, or is an error that names its column and row.
// The package knows nothing of where the rows go.
package database

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/mattn/go-sqlite3"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

const connectTimeout = 10 * time.Second

// Config says what to open.
type Config struct {
	URL *url.URL
	// File returns the real path of a file on this node, if it may be read.
	File func(path string) (string, error)
	// Snapshot, if set, is another session's, from Share.
	Snapshot string
	// RowSecurity accepts the rows that a source's policies let through. Otherwise a table that has them is an error.
	RowSecurity bool
}

// driver is a connection, and what is particular to its kind of database.
type driver interface {
	// hold keeps the tables of some queries from being replaced, if confirm could not tell.
	hold(ctx context.Context, queries []string) error
	// describe first makes sure that the text is one query by itself, so that it cannot break out of brackets.
	describe(ctx context.Context, query string) (relation, error)
	// rows reads a query whose columns were written by describe. A summary returns far fewer rows than it reads.
	rows(ctx context.Context, query string, columns []Column, summary bool) (batch.Reader, error)
	// ask runs a query with arguments, which it first makes sure is one.
	ask(ctx context.Context, q Question, row func([]Value) error) ([]schema.Field, error)
	// hash returns an expression for a row's checksum, as a signed integer of 64 bits.
	hash([]Column) string
	// sums returns a query for what ReadSums reads, given one for each row's bucket b and checksum h.
	sums(verb, rows string) string
	// list spells any number of integers for the brackets of IN.
	list([]int64) string
	// atLeast returns a condition on a column, given a literal.
	atLeast(c Column, literal string) string
	// literal spells a value that is given as PostgreSQL prints it.
	literal(t schema.Type, text string) string
	// quotient divides integers, towards zero.
	quotient(dividend string, divisor int64) string
	// tables returns a query for the name of each table of a schema, and its spelling in FROM.
	tables(schemaName string) string
	// confirm reports whether all that was read was of the snapshot.
	confirm(ctx context.Context) error
	close()
}

var drivers = map[string]func(context.Context, Config, *Session) (driver, error){
	"postgres": openPostgres, "postgresql": openPostgres, "mysql": openMySQL, "mariadb": openMySQL, "sqlite": openSQLite, "sqlserver": openSQLServer,
}

// Knows reports whether a URL's scheme is a database's.
func Knows(scheme string) bool { return drivers[scheme] != nil }

// Shares reports whether several sessions can read one snapshot of a kind of database.
func Shares(scheme string) bool { return strings.HasPrefix(scheme, "postgres") }

// Session is a connection inside a read-only transaction. It runs one query at a time.
type Session struct {
	driver driver
	Adjusted
}

// Adjusted counts the values that no type of ours holds, and that were read as the nearest that one does.
type Adjusted struct {
	// Nulled are zero dates, and Cut are times that lost a tenth of a microsecond.
	Nulled, Cut int64
}

// Open connects, and starts the snapshot.
func Open(ctx context.Context, cfg Config) (_ *Session, err error) {
	s := new(Session)
	s.driver, err = drivers[cfg.URL.Scheme](ctx, cfg, s)
	if err != nil {
		return nil, failure(ctx, connectCode(err), fmt.Errorf("%w%s", err, tlsAdvice(cfg.URL.Scheme, err)))
	}
	return s, nil
}

// connectCode tells this node's want of descriptors from a source that cannot be reached.
func connectCode(err error) sqlerr.Code {
	if e, ok := errors.AsType[sqlite3.Error](err); ok {
		err = e.SystemErrno
	}
	if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
		return sqlerr.InsufficientResources
	}
	return sqlerr.UnableToConnect
}

// failure gives a driver's error a class. It keeps only the text, because a lost
// connection may wrap io.EOF, which a reader would take for the end of the rows.
func failure(ctx context.Context, code sqlerr.Code, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err == nil {
		return nil
	}
	if classed, ok := errors.AsType[*sqlerr.Error](err); ok {
		return classed
	}
	text := strings.ToValidUTF8(strings.Join(strings.Fields(err.Error()), " "), "?")
	switch {
	case mySQLMustRestart(err) || sqlServerMustRestart(err):
		code = sqlerr.SerializationFailure
	case isRowSecurity(err):
		text += "; give the login BYPASSRLS, or accept the rows that it may see with the source's option row_security = true"
	}
	return sqlerr.New(code, "%s", text)
}

// Hold names the queries that the session will read, before it reads any. With Confirm,
// it makes sure that a table which is swapped for another is read as it was or as it is.
func (s *Session) Hold(ctx context.Context, queries []string) error {
	return failure(ctx, sqlerr.SourceError, s.driver.hold(ctx, lists.Map(queries, trimmed)))
}

// Close ends the transaction, and with it a shared snapshot.
func (s *Session) Close() { s.driver.close() }

// Share returns a name under which other sessions can read this one's snapshot, while it is open.
func (s *Session) Share(ctx context.Context) (string, error) {
	rows, err := s.texts(ctx, "SELECT pg_catalog.pg_export_snapshot()", 1)
	if err != nil {
		return "", err
	}
	return rows[0][0], nil
}

// Confirm returns sqlerr.SerializationFailure if something that was read was not of the snapshot.
func (s *Session) Confirm(ctx context.Context) error {
	return failure(ctx, sqlerr.SourceError, s.driver.confirm(ctx))
}

// Literal spells for the source a value that is given as PostgreSQL prints it in UTC.
func (s *Session) Literal(t schema.Type, text string) string { return s.driver.literal(t, text) }

// Table is a table of the source, with the query that reads it.
type Table struct{ Name, Query string }

// Tables lists the tables of a schema, or of the connection's own if that is empty.
func (s *Session) Tables(ctx context.Context, schemaName string) ([]Table, error) {
	rows, err := s.texts(ctx, s.driver.tables(schemaName), 2)
	tables := lists.Map(rows, func(row []string) Table { return Table{row[0], "SELECT * FROM " + row[1]} })
	slices.SortFunc(tables, func(a, b Table) int { return strings.Compare(a.Name, b.Name) })
	return tables, err
}

func plain(kind schema.Kind, n int) []Column {
	return slices.Repeat([]Column{{Field: schema.Field{Type: schema.Of(kind)}}}, n)
}

// texts reads a short result of text without NULLs.
func (s *Session) texts(ctx context.Context, query string, width int) (texts [][]string, err error) {
	rows, err := s.driver.rows(ctx, query, plain(schema.Text, width), false)
	if err == nil {
		err = batch.Each(rows, func(rec arrow.RecordBatch) error {
			for row := range int(rec.NumRows()) {
				texts = append(texts, lists.Map(rec.Columns(), func(a arrow.Array) string { return strings.Clone(a.ValueStr(row)) }))
			}
			return nil
		})
	}
	return texts, failure(ctx, sqlerr.SourceError, err)
}

// nested makes a query a FROM item. The line break ends any comment.
func nested(query string) string { return fmt.Sprintf("(%s\n) q", query) }

func quoted(text, open, closing string) string {
	return open + strings.ReplaceAll(text, closing, closing+closing) + closing
}

// isExactNumber reports whether a value's text is a literal as it stands.
func isExactNumber(t schema.Type) bool {
	return slices.Contains([]schema.Kind{schema.Int2, schema.Int4, schema.Int8, schema.Numeric}, t.Kind)
}

// decimal returns the type for a source's NUMERIC(p,s). One that no DECIMAL holds is bare, and takes any value.
func decimal(precision, scale int) schema.Type {
	if precision < 1 || precision > schema.MaxPrecision || scale < 0 || scale > precision {
		return schema.Of(schema.Numeric)
	}
	return schema.Type{Kind: schema.Numeric, Precision: precision, Scale: scale}
}
