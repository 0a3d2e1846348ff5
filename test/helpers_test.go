package test

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"hyades/test/cluster"
)

func mustExec(t testing.TB, conn *pgx.Conn, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		if _, err := tryText(t.Context(), conn, statement); err != nil {
			t.Fatalf("%.200s: %v", statement, err)
		}
	}
}

// tryText returns a statement's rows as psql -At prints them, with NULL spelled out.
func tryText(ctx context.Context, conn *pgx.Conn, statement string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, cluster.Timeout)
	defer cancel()
	results, err := conn.PgConn().Exec(ctx, statement).ReadAll()
	if err != nil {
		return "", err
	}
	return rowsText(results[len(results)-1].Rows), nil
}

func rowsText(rows [][][]byte) string {
	var lines []string
	for _, row := range rows {
		values := make([]string, len(row))
		for i, value := range row {
			values[i] = string(value)
			if value == nil {
				values[i] = "NULL"
			}
		}
		lines = append(lines, strings.Join(values, "|"))
	}
	return strings.Join(lines, "\n")
}

func queryText(t testing.TB, conn *pgx.Conn, query string) string {
	t.Helper()
	text, err := tryText(t.Context(), conn, query)
	if err != nil {
		t.Fatalf("%.200s: %v", query, err)
	}
	return text
}

func wantText(t testing.TB, conn *pgx.Conn, query, want string) {
	t.Helper()
	if got := queryText(t, conn, query); got != want {
		t.Fatalf("%.200s\n got: %.2000s\nwant: %.2000s", query, got, want)
	}
}

// awaitText waits until a query gives the wanted rows.
func awaitText(t testing.TB, conn *pgx.Conn, query, want string) {
	t.Helper()
	cluster.Eventually(t, query+" to give "+want, func() error {
		got, err := tryText(t.Context(), conn, query)
		if err == nil && got != want {
			err = errors.New("got " + got)
		}
		return err
	})
}

// pgError returns the server's error, or an empty one.
func pgError(err error) *pgconn.PgError {
	e, _ := errors.AsType[*pgconn.PgError](err)
	return cmp.Or(e, &pgconn.PgError{})
}

// sqlState returns an error's SQLSTATE, or "" if it did not come from the server.
func sqlState(err error) string { return pgError(err).Code }

// wantError runs a statement that must fail with a SQLSTATE and a message that has some text.
func wantError(t testing.TB, conn *pgx.Conn, statement, state, text string) {
	t.Helper()
	if _, err := tryText(t.Context(), conn, statement); sqlState(err) != state || !strings.Contains(err.Error(), text) {
		t.Fatalf("%.200s: got %v, want %s with %q", statement, err, state, text)
	}
}
