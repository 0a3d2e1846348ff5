package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"hyades/test/cluster"
)

// clientTimeout is when a client gives up on a statement, and connects again.
const clientTimeout = 15 * time.Second

// load is the clients, and what they have found.
type load struct {
	w *world
	// histories are read through three nodes. Those that are also written through three are steady: only their writes have outages.
	histories, steady []*history
	wide              *history
	// rollupReads counts the reads whose plans, just before, had rollups.
	rollupReads atomic.Int64

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	found    []string
	reported map[string]bool   // the violations in found, without their numbers
	refusals map[string]string // the last message of each SQLSTATE
	// shortUntil is when the last round with a shortage ended, or far ahead during one.
	shortUntil time.Time
}

func newLoad(w *world, steady, occasional []*history) *load {
	l := &load{w: w, histories: slices.Concat(steady, occasional), steady: steady, reported: map[string]bool{}, refusals: map[string]string{}}
	l.ctx, l.stop = context.WithCancel(w.t.Context())
	w.t.Cleanup(l.running.Wait)
	return l
}

// awaitService waits until every table has been read, and every steady one written.
func (l *load) awaitService() {
	asked := time.Now()
	cluster.Eventually(l.w.t, "writes and reads to resume", func() error {
		if len(l.violations()) > 0 {
			return nil // the round's end reports them, and they say more
		}
		for _, h := range l.histories {
			if !h.reads.succeededSince(asked) || slices.Contains(l.steady, h) && !h.writes.succeededSince(asked) {
				l.mu.Lock()
				defer l.mu.Unlock()
				return fmt.Errorf("%s is not served: %v", h.name, l.refusals)
			}
		}
		return nil
	})
}

// outages returns the longest since the last call.
func (l *load) outages() (longest outages) {
	l.awaitService()
	for _, h := range l.histories {
		longest.reads = longer(longest.reads, outage{h.reads.takeLongest(), h.name})
	}
	for _, h := range l.steady {
		longest.writes = longer(longest.writes, outage{h.writes.takeLongest(), h.name})
	}
	return longest
}

// excuseOutages has them count from now.
func (l *load) excuseOutages() {
	for _, h := range l.histories {
		h.reads.excuse(time.Now())
	}
	l.excuseWrites()
}

func (l *load) excuseWrites() {
	for _, h := range l.histories {
		h.writes.excuse(time.Now())
	}
}

// expectShortage lets statements be refused for want of resources, if they begin before a time.
func (l *load) expectShortage(until time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.shortUntil = until
}

func (l *load) violations() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.found)
}

// report keeps the first violation of each form.
func (l *load) report(violation error) {
	if violation == nil {
		return
	}
	form := strings.Join(strings.FieldsFunc(violation.Error(), func(r rune) bool { return '0' <= r && r <= '9' }), "")
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.reported[form] {
		l.reported[form] = true
		l.w.t.Log("found:", violation) // at once, since the round may take long to end
		l.found = append(l.found, time.Now().Format("15:04:05.000 ")+violation.Error())
	}
}

// client is a connection that notes whether it has been told that an answer is dated.
type client struct {
	*pgconn.PgConn
	dated bool
}

func connect(ctx context.Context, n *cluster.Node, user string) (*client, error) {
	config, err := pgconn.ParseConfig(n.URL() + "?sslmode=require&connect_timeout=3")
	if err != nil {
		return nil, err
	}
	if user != admin {
		config.User, config.Password = user, password
	}
	c := new(client)
	config.OnNotice = func(*pgconn.PgConn, *pgconn.Notice) { c.dated = true }
	c.PgConn, err = pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (c *client) close() {
	if c != nil {
		_ = c.Conn().Close()
	}
}

func (c *client) run(ctx context.Context, statements string) ([][][]byte, error) {
	c.dated = false
	results, err := c.Exec(ctx, statements).ReadAll()
	if err != nil {
		return nil, err
	}
	return results[len(results)-1].Rows, nil
}

// step is one read or write.
type step func(context.Context, *client) error

// repeat runs a step again and again, through the member at an index. The three clients of a table start apart.
func (l *load) repeat(index int, user string, pause time.Duration, s step) {
	l.running.Go(func() {
		var c *client
		for wait := pause * time.Duration(index) / 3; l.sleep(wait); {
			members := l.w.members()
			c = l.try(c, members[index%len(members)], user, s)
			wait = pause
			if c == nil {
				wait = min(pause, 500*time.Millisecond)
			}
		}
		c.close()
	})
}

// sleep reports whether the clients are still to run.
func (l *load) sleep(d time.Duration) bool {
	select {
	case <-l.ctx.Done():
	case <-time.After(d):
	}
	return l.ctx.Err() == nil
}

// try runs a step, connecting first if it must. It returns the connection, or nil if there is none.
func (l *load) try(c *client, n *cluster.Node, user string, s step) *client {
	ctx, cancel := context.WithTimeout(l.w.t.Context(), clientTimeout)
	defer cancel()
	began := time.Now()
	var err error
	if c == nil {
		c, err = connect(ctx, n, user)
	}
	if err == nil {
		err = s(ctx, c)
	}
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		l.refused(e, began)
	}
	if c == nil || c.IsClosed() {
		return nil
	}
	return c
}

func (l *load) refused(e *pgconn.PgError, began time.Time) {
	l.mu.Lock()
	l.refusals[e.Code] = e.Message
	explained := strings.Fields("08007 40001 53100 57P01 57P03 72000 XX001")
	if began.Before(l.shortUntil) {
		explained = append(explained, "53000", "53200", "53300")
	}
	l.mu.Unlock()
	if !slices.Contains(explained, e.Code) {
		l.report(fmt.Errorf("an error that no fault explains: %w %s", e, e.Detail))
	}
}

// sender makes the write with a number.
type sender func(ctx context.Context, c *client, id int64) error

func statements(text func(id int64) string) sender {
	return func(ctx context.Context, c *client, id int64) error {
		_, err := c.run(ctx, text(id))
		return err
	}
}

func (l *load) write(h *history, rows int64, send sender) step {
	return func(ctx context.Context, c *client) error {
		id := h.begin(rows)
		h.writes.attempt(time.Now())
		err := send(ctx, c, id)
		l.report(h.end(id, err))
		if err == nil {
			h.writes.succeed(time.Now())
		}
		return err
	}
}

func (l *load) read(ctx context.Context, c *client, h *history) error {
	expected := h.expected()
	h.reads.attempt(time.Now())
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
		h.reads.succeed(time.Now())
	}
	l.report(h.judge(expected, seen))
	return nil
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
		c, err := connect(l.w.t.Context(), n, app)
		must(l.w.t, err)
		for _, h := range l.histories {
			must(l.w.t, l.read(l.w.t.Context(), c, h))
		}
		c.close()
	}
}
