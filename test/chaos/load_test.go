package chaos

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	_ "github.com/mattn/go-sqlite3"

	"hyades/test/cluster"
)

const (
	accounts = 20
	loadRows = 6000 // too many for a commit record, so they are staged
)

var definitions = []string{
	"CREATE TABLE accounts (id int PRIMARY KEY, balance bigint) WITH (hash = 'id')",
	fmt.Sprintf("INSERT INTO accounts SELECT id, 0 FROM generate_series(1, %d) id", accounts),
	"CREATE TABLE transfers (id bigint, account int, amount int) WITH (hash = 'id')",
	"CREATE INDEX ON transfers (account)",
	"CREATE TABLE appends (id bigint)",
	"CREATE TABLE loads (id bigint, n int, filler text) WITH (hash = 'n')",
	"CREATE STREAM events (id bigint, k int)",
	"CREATE TABLE counted (k int, id bigint, n bigint) WITH (hash = 'id')",
	"CREATE ENGINE counter ON events INTO counted WITH (key = 'k') AS SELECT id, cumcount(id)",
	"CREATE SOURCE app WITH (url = 'sqlite:app.db')",
	"CREATE EXTRACT whole FROM app AS 'select id, n from a'",
	"CREATE EXTRACT keyed FROM app WITH (key = 'n', watermark = 'id') AS 'select id, n from b'",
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

// load is the clients, and what they have found.
type load struct {
	w         *world
	histories []*history
	stop      context.CancelFunc
	running   sync.WaitGroup

	mu            sync.Mutex
	found         []string
	refusals      map[string]string // the last message of each SQLSTATE
	writes, reads pulse
}

// pulse measures the longest time in which nothing succeeded.
type pulse struct {
	last    time.Time
	longest time.Duration
}

func (l *load) beat(p *pulse) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p.last, p.longest = time.Now(), max(p.longest, time.Since(p.last))
}

// outages waits for a write and a read, and returns the longest gaps since the last call.
func (l *load) outages() (writes, reads time.Duration) {
	asked := time.Now()
	cluster.Eventually(l.w.t, "writes and reads to resume", func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.writes.last.Before(asked) || l.reads.last.Before(asked) {
			return fmt.Errorf("%w: %v", errNotYet, l.refusals)
		}
		writes, reads, l.writes.longest, l.reads.longest = l.writes.longest, l.reads.longest, 0, 0
		return nil
	})
	return writes, reads
}

func (l *load) violations() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.found)
}

func (l *load) report(violation error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if violation != nil && len(l.found) < 10 {
		l.found = append(l.found, time.Now().Format("15:04:05.000 ")+violation.Error())
	}
}

// client is a connection that notes whether it has been told that an answer is dated.
type client struct {
	*pgconn.PgConn
	dated bool
}

func connect(ctx context.Context, n *cluster.Node) (*client, error) {
	config, err := pgconn.ParseConfig(n.URL() + "?connect_timeout=3")
	if err != nil {
		return nil, err
	}
	c := new(client)
	config.OnNotice = func(*pgconn.PgConn, *pgconn.Notice) { c.dated = true }
	c.PgConn, err = pgconn.ConnectConfig(ctx, config)
	return c, err
}

func (c *client) close() { _ = c.Conn().Close() }

func (c *client) run(ctx context.Context, statements string) ([][][]byte, error) {
	c.dated = false
	results, err := c.Exec(ctx, statements).ReadAll()
	if err != nil {
		return nil, err
	}
	return results[len(results)-1].Rows, nil
}

// repeat runs a step again and again, through the member at an index.
func (l *load) repeat(ctx context.Context, index int, pause time.Duration, step func(context.Context, *client) error) {
	l.running.Go(func() {
		var c *client
		for ; ctx.Err() == nil; time.Sleep(pause) {
			try, cancel := context.WithTimeout(l.w.t.Context(), 15*time.Second)
			var err error
			if members := l.w.members(); c == nil || c.IsClosed() {
				c, err = connect(try, members[index%len(members)])
			}
			if err != nil {
				c = nil
			} else {
				err = step(try, c)
			}
			cancel()
			if e, ok := errors.AsType[*pgconn.PgError](err); ok {
				l.refused(e)
			}
		}
		if c != nil {
			c.close()
		}
	})
}

func (l *load) refused(e *pgconn.PgError) {
	if !slices.Contains(strings.Fields("08007 40001 53100 57P01 57P03 72000 XX001"), e.Code) {
		l.report(fmt.Errorf("an error that no fault explains: %w %s", e, e.Detail))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refusals[e.Code] = e.Message
}

func (l *load) write(h *history, send func(context.Context, *client, int64) error) func(context.Context, *client) error {
	return func(ctx context.Context, c *client) error {
		id := h.begin()
		err := send(ctx, c, id)
		if l.report(h.end(id, err)); err == nil {
			l.beat(&l.writes)
		}
		return err
	}
}

func (l *load) read(ctx context.Context, c *client, h *history) error {
	expected := h.expected()
	rows, err := c.run(ctx, h.query)
	if err != nil {
		return err
	}
	seen := map[int64]int64{}
	for _, row := range rows {
		id, _ := strconv.ParseInt(string(row[0]), 10, 64)
		n, _ := strconv.ParseInt(string(row[1]), 10, 64)
		seen[id] += n
	}
	if c.dated && h.name == "refreshes" {
		expected = nil
	} else {
		l.beat(&l.reads)
	}
	l.report(h.judge(expected, seen))
	return nil
}

func startLoad(w *world) *load {
	t := w.t
	source, err := sql.Open("sqlite3", filepath.Join(w.sources, "app.db?_journal_mode=WAL&_sync=0"))
	must(t, err)
	t.Cleanup(func() { _ = source.Close() })
	_, err = source.ExecContext(t.Context(), "CREATE TABLE a (id integer, n integer primary key); CREATE TABLE b (id integer, n integer primary key)")
	must(t, err)
	for _, statement := range definitions {
		w.query(statement)
	}
	transfers, appends := newHistory("transfers", 2, transfersQuery), newHistory("appends", 1, "SELECT id, count(*) FROM appends GROUP BY 1")
	loads := newHistory("loads", loadRows, "SELECT id, count(*) FROM loads GROUP BY 1")
	refreshes := newHistory("refreshes", 2, "SELECT id, count(*) FROM (TABLE whole UNION ALL TABLE keyed) pair GROUP BY 1")
	events := newHistory("events", 2, eventsQuery)
	ctx, stop := context.WithCancel(t.Context())
	l := &load{w: w, histories: []*history{transfers, appends, loads, refreshes, events}, stop: stop, refusals: map[string]string{}}
	l.writes.last, l.reads.last = time.Now(), time.Now()
	t.Cleanup(l.running.Wait)

	for i := range 3 {
		l.repeat(ctx, i, 200*time.Millisecond, l.write(appends, func(ctx context.Context, c *client, id int64) error {
			_, err := c.run(ctx, fmt.Sprintf("INSERT INTO appends VALUES (%d)", id))
			return err
		}))
		l.repeat(ctx, i, 500*time.Millisecond, l.write(events, func(ctx context.Context, c *client, id int64) error {
			_, err := c.run(ctx, fmt.Sprintf("INSERT INTO events VALUES (%[1]d, %[1]d %% 3), (%[1]d, 3)", id))
			return err
		}))
		l.repeat(ctx, i, 600*time.Millisecond, l.write(transfers, func(ctx context.Context, c *client, id int64) error {
			_, err := c.run(ctx, fmt.Sprintf(`UPDATE accounts SET balance = balance - %[4]d WHERE id = %[2]d; UPDATE accounts SET balance = balance + %[4]d WHERE id = %[3]d;
				INSERT INTO transfers VALUES (%[1]d, %[2]d, -%[4]d), (%[1]d, %[3]d, %[4]d)`, id, 1+id*7%accounts, 1+id/3%accounts, 1+id%9))
			return err
		}))
		l.repeat(ctx, i, 3*time.Second, l.write(loads, func(ctx context.Context, c *client, id int64) error {
			var data strings.Builder
			for n := range loadRows {
				fmt.Fprintf(&data, "%d\t%d\tsome text to fill the row\n", id, n)
			}
			_, err := c.CopyFrom(ctx, strings.NewReader(data.String()), "COPY loads FROM STDIN")
			return err
		}))
		turn := i
		l.repeat(ctx, i, 200*time.Millisecond, func(ctx context.Context, c *client) error {
			turn++
			return l.read(ctx, c, l.histories[turn%len(l.histories)])
		})
	}
	// What a failed refresh missed, a later one brings, so a failure says nothing.
	l.repeat(ctx, 1, time.Second, func(ctx context.Context, c *client) error {
		id := refreshes.begin()
		_, err := source.ExecContext(t.Context(), fmt.Sprintf("BEGIN; INSERT INTO a (id) VALUES (%[1]d); INSERT INTO b (id) VALUES (%[1]d); COMMIT", id))
		if l.report(err); err == nil {
			if _, err = c.run(ctx, "REFRESH SOURCE app"); err == nil {
				l.report(refreshes.end(id, nil))
			}
		}
		return err
	})
	return l
}

// finish stops the clients, and reads everything through every node.
func (l *load) finish() {
	l.stop()
	l.running.Wait()
	cluster.Eventually(l.w.t, "the engine to catch up", func() error {
		if l.w.query("SELECT 1 FROM counted HAVING count(*) <> (SELECT count(*) FROM events)") != "[]" {
			return errNotYet
		}
		return nil
	})
	for _, n := range l.w.members() {
		c, err := connect(l.w.t.Context(), n)
		must(l.w.t, err)
		for _, h := range l.histories {
			must(l.w.t, l.read(l.w.t.Context(), c, h))
		}
		c.close()
	}
}
