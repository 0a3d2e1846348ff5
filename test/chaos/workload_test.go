package chaos

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	_ "github.com/mattn/go-sqlite3"

	"hyades/test/cluster"
)

const (
	accounts    = 20
	loadRows    = 6000 // too many for a commit record, so they are staged
	wideColumns = 21
	largeInsert = 20_000  // rows of the wide table
	tallyRows   = 300_000 // of which an update changes a third
)

// The users. The workload does not run as admin, who is let in ahead of others.
const (
	admin    = "admin"
	app      = "app"
	guest    = "guest"
	password = "chaos"
)

// eachWideColumn joins a format's text for each of the wide table's text columns.
func eachWideColumn(format string) string {
	parts := make([]string, wideColumns)
	for i := range parts {
		parts[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(parts, ", ")
}

var definitions = []string{
	"CREATE TABLE accounts (id int PRIMARY KEY, balance bigint) WITH (hash = 'id')",
	fmt.Sprintf("INSERT INTO accounts SELECT id, 0 FROM generate_series(1, %d) id", accounts),
	"CREATE TABLE transfers (id bigint, account int, amount int) WITH (hash = 'id')",
	"CREATE INDEX ON transfers (account)",
	"CREATE TABLE appends (id bigint)",
	"CREATE TABLE loads (id bigint, n int, filler text) WITH (hash = 'n')",
	"CREATE TABLE wide (id bigint, " + eachWideColumn("c%d text") + ")",
	"CREATE TABLE deletes (id bigint, source text, write bigint, n bigint)",
	fmt.Sprintf("CREATE TABLE tallies WITH (hash = 'n') AS SELECT n, 0::bigint AS total FROM generate_series(1, %d) n", tallyRows),
	"CREATE TABLE updates (id bigint)",
	"CREATE TABLE big AS SELECT id, md5(id::text) AS v FROM generate_series(1, 600000) id",
	"CREATE STREAM events (id bigint, k int)",
	"CREATE TABLE counted (k int, id bigint, n bigint) WITH (hash = 'id')",
	"CREATE ENGINE counter ON events INTO counted WITH (key = 'k') AS SELECT id, cumcount(id)",
	"CREATE SOURCE app WITH (url = 'sqlite:app.db')",
	"CREATE EXTRACT whole FROM app AS 'select id, n from a'",
	"CREATE EXTRACT keyed FROM app WITH (key = 'n', watermark = 'id') AS 'select id, n from b'",
	fmt.Sprintf("CREATE USER %s PASSWORD '%s'; CREATE USER %s PASSWORD '%[2]s'", app, password, guest),
	fmt.Sprintf("GRANT ALL ON ALL TABLES IN SCHEMA public TO %s, %s", app, guest),
}

// An account that disagrees with the transfers, or is not there, shows as a write that was never made.
var transfersQuery = fmt.Sprintf(`SELECT id, count(*) FROM transfers GROUP BY 1
	UNION ALL SELECT -id, 1 FROM accounts a WHERE balance <> (SELECT coalesce(sum(amount), 0) FROM transfers WHERE account = a.id)
	UNION ALL SELECT 0, 1 FROM accounts HAVING count(*) <> %d OR sum(balance) <> 0`, accounts)

// So does a gap in the offsets, or an engine's output that is not that of the first rows of the stream, each once.
const eventsQuery = `SELECT id, count(*) FROM events GROUP BY 1
	UNION ALL SELECT -1, 1 FROM events HAVING count(*) <> max(_offset) + 1 OR count(*) <> count(DISTINCT _offset)
	UNION ALL SELECT -2, 1 FROM (TABLE counted EXCEPT ALL
		SELECT k, id, row_number() OVER (PARTITION BY k ORDER BY _offset) FROM events WHERE _offset < (SELECT count(*) FROM counted)) wrong`

// So does a tally that is missing, doubled, or not the sum of the updates to its third.
var updatesQuery = fmt.Sprintf(`SELECT id, count(*) FROM updates GROUP BY 1
	UNION ALL SELECT -1, 1 FROM (SELECT n %% 3 AS third, total, count(*) AS size FROM tallies GROUP BY 1, 2) t
		FULL JOIN (SELECT third, coalesce(sum(id), 0) AS total FROM generate_series(0, 2) third LEFT JOIN updates ON id %% 3 = third GROUP BY 1) u USING (third, total)
		WHERE size IS DISTINCT FROM %d OR u.third IS NULL`, tallyRows/3)

// deleteFrom deletes most of a table's writes, and notes how many rows each had.
func deleteFrom(table string, id int64) string {
	return fmt.Sprintf(`INSERT INTO deletes SELECT %[2]d, '%[1]s', id, count(*) FROM %[1]s WHERE id %% 16 <> 1 GROUP BY id; DELETE FROM %[1]s WHERE id %% 16 <> 1;`, table, id)
}

// keptOrDeleted counts each write's rows, with those that were deleted. A delete that misses a row, or takes another, changes a count.
func keptOrDeleted(table string) string {
	return fmt.Sprintf("SELECT id, count(*) FROM %s GROUP BY 1 UNION ALL SELECT write, n FROM deletes WHERE source = '%[1]s'", table)
}

func loadText(id int64) string {
	var data strings.Builder
	for n := range loadRows {
		fmt.Fprintf(&data, "%d\t%d\tsome text to fill the row\n", id, n)
	}
	return data.String()
}

func wideInsert(id, rows int64) string {
	return fmt.Sprintf("INSERT INTO wide SELECT %d, %s FROM (SELECT md5(n::text) AS v FROM generate_series(1, %d) n) t", id, eachWideColumn("v || '%d'"), rows)
}

// insertWide makes one write to the wide table, which may fail like any other.
func (l *load) insertWide(n *cluster.Node, rows int64) {
	insert := l.write(l.wide, rows, statements(func(id int64) string { return wideInsert(id, rows) }))
	l.try(nil, n, app, insert).close()
}

func startLoad(w *world) *load {
	source := openSource(w)
	for _, statement := range definitions {
		w.define(statement)
	}
	var (
		transfers = newHistory("transfers", transfersQuery)
		appends   = newHistory("appends", "SELECT id, count(*) FROM appends GROUP BY 1")
		loads     = newHistory("loads", keptOrDeleted("loads"))
		wide      = newHistory("wide", keptOrDeleted("wide"))
		events    = newHistory("events", eventsQuery)
		updates   = newHistory("updates", updatesQuery)
		deletes   = newHistory("deletes", "SELECT id, count(*) FROM deletes WHERE source IS NULL GROUP BY 1")
		refreshes = newHistory("refreshes", "SELECT id, count(*) FROM (TABLE whole UNION ALL TABLE keyed) pair GROUP BY 1")
	)
	l := newLoad(w, []*history{transfers, appends, loads, wide, events}, []*history{updates, deletes, refreshes})
	l.wide = wide
	l.insertWide(w.members()[0], 5000)

	for i := range 3 {
		l.repeat(i, app, 500*time.Millisecond, l.write(appends, 1, statements(func(id int64) string {
			return fmt.Sprintf("INSERT INTO appends VALUES (%d)", id)
		})))
		l.repeat(i, app, 2*time.Second, l.write(events, 2, statements(func(id int64) string {
			return fmt.Sprintf("INSERT INTO events VALUES (%[1]d, %[1]d %% 3), (%[1]d, 3)", id)
		})))
		l.repeat(i, app, 1500*time.Millisecond, l.write(transfers, 2, statements(func(id int64) string {
			return fmt.Sprintf(`UPDATE accounts SET balance = balance - %[4]d WHERE id = %[2]d; UPDATE accounts SET balance = balance + %[4]d WHERE id = %[3]d;
				INSERT INTO transfers VALUES (%[1]d, %[2]d, -%[4]d), (%[1]d, %[3]d, %[4]d)`, id, 1+id*7%accounts, 1+id/3%accounts, 1+id%9)
		})))
		l.repeat(i, app, 3*time.Second, l.write(wide, 10, statements(func(id int64) string { return wideInsert(id, 10) })))
		l.repeat(i, app, 4*time.Second, l.write(loads, loadRows, func(ctx context.Context, c *client, id int64) error {
			_, err := c.CopyFrom(ctx, strings.NewReader(loadText(id)), "COPY loads FROM STDIN")
			return err
		}))
		turn := 3 * i
		l.repeat(i, app, 400*time.Millisecond, func(ctx context.Context, c *client) error {
			// A table that another client is waiting for goes first, so that an outage is seen to end when it does.
			overdue := slices.IndexFunc(l.histories, func(h *history) bool { return h.reads.waitedFor(time.Second) })
			if overdue >= 0 {
				return l.read(ctx, c, l.histories[overdue])
			}
			turn++
			return l.read(ctx, c, l.histories[turn%len(l.histories)])
		})
	}
	l.repeat(0, app, 10*time.Second, l.write(updates, 1, statements(func(id int64) string {
		return fmt.Sprintf("UPDATE tallies SET total = total + %[1]d WHERE n %% 3 = %[1]d %% 3; INSERT INTO updates VALUES (%[1]d)", id)
	})))
	// Without the result cache, the tallies are read often enough to keep rollups on each node.
	l.repeat(2, app, time.Second, func(ctx context.Context, c *client) error {
		plan, err := c.run(ctx, "SET hyades.cache = off; EXPLAIN "+updatesQuery)
		if err == nil {
			err = l.read(ctx, c, updates)
		}
		if err == nil && slices.ContainsFunc(plan, func(line [][]byte) bool { return bytes.Contains(line[0], []byte("Rollup")) }) {
			l.rollupReads.Add(1)
		}
		return err
	})
	l.repeat(1, app, 15*time.Second, l.write(deletes, 1, statements(func(id int64) string {
		return deleteFrom("loads", id) + deleteFrom("wide", id) + fmt.Sprintf("INSERT INTO deletes (id) VALUES (%d)", id)
	})))
	// What a failed refresh missed, a later one brings, so a failure says nothing.
	l.repeat(1, admin, 3*time.Second, func(ctx context.Context, c *client) error {
		id := refreshes.begin(2)
		if _, err := source.ExecContext(ctx, fmt.Sprintf("BEGIN; INSERT INTO a (id) VALUES (%[1]d); INSERT INTO b (id) VALUES (%[1]d); COMMIT", id)); err != nil {
			l.report(err)
			return nil
		}
		_, err := c.run(ctx, "REFRESH SOURCE app")
		if err == nil {
			l.report(refreshes.end(id, nil))
		}
		return err
	})
	cluster.Eventually(w.t, "the tallies to be read from rollups", func() error {
		if l.rollupReads.Load() == 0 {
			return errNotYet
		}
		return nil
	})
	return l
}

// openSource makes the database that the extracts copy.
func openSource(w *world) *sql.DB {
	source, err := sql.Open("sqlite3", filepath.Join(w.sources, "app.db?_journal_mode=WAL&_sync=0"))
	must(w.t, err)
	w.t.Cleanup(func() { _ = source.Close() })
	_, err = source.ExecContext(w.t.Context(), "CREATE TABLE a (id integer, n integer primary key); CREATE TABLE b (id integer, n integer primary key)")
	must(w.t, err)
	return source
}
