package test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"hyades/test/cluster"
)

// The races that two sessions can play out in turns are in statements/hyades/races.txt.
func TestConcurrentTransactions(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3)
	for _, test := range []struct {
		name string
		run  func(*testing.T, *cluster.Cluster)
	}{
		{"transfers keep the total", transfersKeepTheTotal},
		{"opposite orders", oppositeOrders},
		{"upserts lose no update", upsertsLoseNoUpdate},
		{"one insert of a key wins", oneInsertWins},
		{"no orphans", racesLeaveNoOrphans},
		{"grouped inserts", groupedInserts},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, c) })
	}
}

// together runs work in some sessions at once, spread over the nodes.
func together(t *testing.T, nodes []*cluster.Node, sessions int, work func(session int, conn *pgx.Conn) error) {
	t.Helper()
	conns := make([]*pgx.Conn, sessions)
	for i := range conns {
		conns[i] = nodes[i%len(nodes)].Connect(t)
	}
	failures := make([]error, sessions)
	var group sync.WaitGroup
	for i, conn := range conns {
		group.Go(func() { failures[i] = work(i, conn) })
	}
	group.Wait()
	if err := errors.Join(failures...); err != nil {
		t.Fatal(err)
	}
}

// transfer writes balances that the client computed, so a lost update would change the total.
func transfer(ctx context.Context, conn *pgx.Conn, from, to, amount int) error {
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		for _, move := range [][2]int{{from, -amount}, {to, amount}} {
			var balance int
			if err := tx.QueryRow(ctx, "SELECT balance FROM accounts WHERE id = $1", move[0]).Scan(&balance); err != nil {
				return err
			}
			if _, err := tx.Exec(ctx, "UPDATE accounts SET balance = $2 WHERE id = $1", move[0], balance+move[1]); err != nil {
				return err
			}
		}
		_, err := tx.Exec(ctx, "INSERT INTO transfers VALUES ($1, $2, $3)", from, to, amount)
		return err
	})
}

func transfersKeepTheTotal(t *testing.T, c *cluster.Cluster) {
	const accounts, writers, each, total = 8, 6, 8, "800"
	conn := c.Nodes[0].Connect(t)
	mustExec(t, conn,
		"CREATE TABLE accounts (id int PRIMARY KEY, balance int CHECK (balance >= 0)) WITH (hash = 'id', copies = 1)",
		"CREATE TABLE transfers (payer int REFERENCES accounts, payee int REFERENCES accounts, amount int) WITH (hash = 'payer')",
		"INSERT INTO accounts SELECT g, 100 FROM generate_series(0, 7) g")
	var writing atomic.Int64
	writing.Store(writers)
	together(t, c.Nodes, writers+len(c.Nodes), func(session int, conn *pgx.Conn) error {
		for session >= writers {
			// Once in one query, and once in two that share a snapshot.
			last := writing.Load() == 0
			whole, err := tryText(t.Context(), conn, "SELECT sum(balance) FROM accounts")
			if err != nil {
				return err
			}
			parts, err := conn.PgConn().Exec(t.Context(), "SELECT sum(balance) FROM accounts WHERE id < 4; SELECT sum(balance) FROM accounts WHERE id >= 4").ReadAll()
			if err != nil {
				return err
			}
			low, _ := strconv.Atoi(string(parts[0].Rows[0][0]))
			high, _ := strconv.Atoi(string(parts[1].Rows[0][0]))
			if whole != total || strconv.Itoa(low+high) != total {
				return fmt.Errorf("a reader saw the totals %s and %d + %d", whole, low, high)
			} else if last {
				return nil
			}
		}
		defer writing.Add(-1)
		random := rand.New(rand.NewPCG(1, uint64(session)))
		for done := 0; done < each; {
			from := random.IntN(accounts)
			err := transfer(t.Context(), conn, from, (from+1+random.IntN(accounts-1))%accounts, 1+random.IntN(60))
			if err == nil {
				done++
			} else if state := sqlState(err); state != "40001" && state != "23514" {
				return err
			}
		}
		return nil
	})
	wantText(t, conn, "SELECT count(*) FROM transfers", fmt.Sprint(writers*each))
	wantText(t, conn, `SELECT count(*) FROM accounts WHERE balance = 100 +
		(SELECT coalesce(sum(amount * ((payee = id)::int - (payer = id)::int)), 0) FROM transfers)`, fmt.Sprint(accounts))
}

func oppositeOrders(t *testing.T, c *cluster.Cluster) {
	conns := []*pgx.Conn{c.Nodes[0].Connect(t), c.Nodes[1].Connect(t)}
	mustExec(t, conns[0], "CREATE TABLE pair (id int PRIMARY KEY, writer int) WITH (hash = 'id'); INSERT INTO pair VALUES (0), (1)")
	for range 5 {
		for step := range 2 {
			for i, conn := range conns {
				if step == 0 {
					mustExec(t, conn, "BEGIN")
				}
				mustExec(t, conn, fmt.Sprintf("UPDATE pair SET writer = %d WHERE id = %d", i, (i+step)%2))
			}
		}
		var outcomes [2]error
		var group sync.WaitGroup
		for i, conn := range conns {
			group.Go(func() { _, outcomes[i] = tryText(t.Context(), conn, "COMMIT") })
		}
		group.Wait()
		winner := 0
		if outcomes[0] != nil {
			winner = 1
		}
		if outcomes[winner] != nil || sqlState(outcomes[1-winner]) != "40001" {
			t.Fatalf("the commits gave %v", outcomes)
		}
		wantText(t, conns[0], "SELECT DISTINCT writer FROM pair", fmt.Sprint(winner))
	}
}

func upsertsLoseNoUpdate(t *testing.T, c *cluster.Cluster) {
	conn := c.Nodes[0].Connect(t)
	mustExec(t, conn, "CREATE TABLE counters (id int PRIMARY KEY, n int) WITH (hash = 'id')", "CREATE TABLE tickets (id int, n int, PRIMARY KEY (id, n))")
	together(t, c.Nodes, 6, func(_ int, conn *pgx.Conn) error {
		for id := range 4 {
			var n int
			err := conn.QueryRow(t.Context(), "INSERT INTO counters VALUES ($1, 1) ON CONFLICT (id) DO UPDATE SET n = counters.n + 1 RETURNING n", id).Scan(&n)
			if err == nil { // a number that was returned twice would clash
				_, err = conn.Exec(t.Context(), "INSERT INTO tickets VALUES ($1, $2)", id, n)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	wantText(t, conn, "SELECT count(*), min(n), max(n) FROM counters", "4|6|6")
}

func oneInsertWins(t *testing.T, c *cluster.Cluster) {
	const keys = 8
	conn := c.Nodes[0].Connect(t)
	mustExec(t, conn, "CREATE TABLE users (id int PRIMARY KEY, name text UNIQUE) WITH (hash = 'id')")
	var wins atomic.Int64
	together(t, c.Nodes, 9, func(session int, conn *pgx.Conn) error {
		for key := range keys {
			// The clash is in the placement key and in the index, by turns.
			id, name := key, fmt.Sprint(key, "/", session)
			if key%2 == 1 {
				id, name = 100*key+session, fmt.Sprint(key)
			}
			if _, err := conn.Exec(t.Context(), "INSERT INTO users VALUES ($1, $2)", id, name); err == nil {
				wins.Add(1)
			} else if sqlState(err) != "23505" {
				return err
			}
		}
		return nil
	})
	wantText(t, conn, "SELECT count(*), count(DISTINCT split_part(name, '/', 1)) FROM users", fmt.Sprint(wins.Load(), "|", keys))
	if wins.Load() != keys {
		t.Errorf("%d inserts of %d keys succeeded", wins.Load(), keys)
	}
}

func racesLeaveNoOrphans(t *testing.T, c *cluster.Cluster) {
	const parents = 12
	conn := c.Nodes[0].Connect(t)
	mustExec(t, conn, "CREATE TABLE parents (id int PRIMARY KEY) WITH (hash = 'id')",
		"CREATE TABLE kept (n int, parent int REFERENCES parents) WITH (hash = 'n')",
		"CREATE TABLE swept (n int, parent int REFERENCES parents ON DELETE CASCADE) WITH (hash = 'n')",
		fmt.Sprintf("INSERT INTO parents SELECT generate_series(1, %d)", parents))
	statements := []string{"INSERT INTO kept VALUES (0, $1)", "INSERT INTO swept VALUES (1, $1)", "DELETE FROM parents WHERE id = $1"}
	var abreast [parents + 1]sync.WaitGroup
	for id := range abreast {
		abreast[id].Add(len(statements))
	}
	var refused atomic.Int64
	together(t, c.Nodes, len(statements), func(session int, conn *pgx.Conn) (failure error) {
		for id := 1; id <= parents; id++ {
			abreast[id].Done()
			abreast[id].Wait()
			if session == 0 && id%2 == 0 {
				continue
			}
			if _, err := conn.Exec(t.Context(), statements[session], id); sqlState(err) != "23503" {
				failure = errors.Join(failure, err)
			} else if session != 1 {
				refused.Add(1)
			}
		}
		return failure
	})
	if refused.Load() != parents/2 {
		t.Errorf("%d statements were refused, want one of each of %d pairs", refused.Load(), parents/2)
	}
	wantText(t, conn, "SELECT count(*) FROM (TABLE kept UNION ALL TABLE swept) c WHERE parent NOT IN (TABLE parents)", "0")
}

// Rows that share a statement inside the node each get their own values, errors and settings.
func groupedInserts(t *testing.T, c *cluster.Cluster) {
	const sessions, each = 24, 12
	node := c.Nodes[0]
	conn := node.Connect(t)
	mustExec(t, conn, `CREATE TABLE events (id serial PRIMARY KEY, session int, n numeric CHECK (n >= 0), note text, at timestamptz,
		tags int[], UNIQUE (session, n)) WITH (hash = 'id')`, "INSERT INTO events (n) VALUES (0.5)")
	const commits = `hyades_commits_total{outcome="committed"}`
	before := node.Metric(t, commits)
	together(t, c.Nodes[:1], sessions, func(session int, conn *pgx.Conn) error {
		if _, err := conn.Exec(t.Context(), fmt.Sprintf("SET TimeZone = %d", session%2)); err != nil {
			return err
		}
		const insert = "INSERT INTO events (session, n, note, at, tags) VALUES (%d, %d.5, '%s', '2020-01-01'::timestamp, '{%[1]d}') RETURNING note, n, tags, id"
		for n := range each {
			note := fmt.Sprintf(`%d's "%d"\`, session, n)
			statement := fmt.Sprintf(insert, session, n, strings.ReplaceAll(note, "'", "''"))
			got, err := tryText(t.Context(), conn, statement)
			id, _ := tryText(t.Context(), conn, "SELECT lastval()")
			if want := fmt.Sprintf("%s|%d.5|{%d}|%s", note, n, session, id); err != nil || got != want {
				return fmt.Errorf("got %s, want %s: %w", got, want, err)
			}
			if session != n || n > 1 {
				continue
			}
			_, duplicate := tryText(t.Context(), conn, statement)
			_, negative := tryText(t.Context(), conn, fmt.Sprintf(insert, session, -1, ""))
			if sqlState(duplicate) != "23505" || sqlState(negative) != "23514" {
				return fmt.Errorf("bad rows gave %w and %w", duplicate, negative)
			}
		}
		return nil
	})
	wantText(t, conn, "SELECT count(*) FROM events WHERE at = timestamptz '2020-01-01 00:00Z' - session % 2 * interval '1 hour'", fmt.Sprint(sessions*each))
	if used := node.Metric(t, commits) - before; used >= sessions*each {
		t.Errorf("%d rows took %v commits", sessions*each, used)
	}
}
