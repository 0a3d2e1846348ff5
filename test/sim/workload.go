package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/rpc"
	"hyades/internal/replica"
	"hyades/internal/txn/commit"
	"hyades/test/testnode"
)

// Work is something that clients got done, which shows that a run was not idle.
type Work string

// The kinds of work.
const (
	Commits        Work = "acknowledged commits"
	Conflicts      Work = "conflicts"
	UnknownCommits Work = "commits of unknown outcome"
	Reads          Work = "checked reads"
	SortedRows     Work = "rows moved into order"
)

const (
	zones = 3
	// thinkTime is the longest between a client's operations, and between its statements.
	thinkTime = 2 * time.Second
	// Half of the commits wait for the next multiple of rushInterval, so that they meet in groups and race in etcd.
	rushInterval = 500 * time.Millisecond
	// statementTimeout is past every timeout of a node's own.
	statementTimeout = 2 * time.Minute
)

// scanCall stands for the executor: it reads some zones of a table on one node.
var scanCall = rpc.Call[replica.Scan, []testnode.Row]("sim.scan")

var errGaveUp = errors.New("the client gave up")

// createTables makes a table of each layout, with an order that writes keep spoiling.
// The hashed one has a primary key, and the zoned one is too wide for its rows to go in a record.
func (w *world) createTables() {
	p := w.serving()[0]
	w.check(p.Committer.Run(p.ctx, func(set *commit.WriteSet) error {
		table := func(name string, layout schema.Layout) *schema.Table {
			return testnode.NewTable(set.NewID(), name, layout)
		}
		hashed := table("hashed", schema.Layout{Zones: zones, Copies: 2})
		hashed.HashKey = []schema.ColumnID{1}
		hashed.Keys = []schema.Key{{Name: "id", Columns: hashed.HashKey, Primary: true}}
		replicated := table("replicated", schema.Layout{Zones: zones, Copies: schema.AllCopies})
		zoned := table("zoned", schema.Layout{Copies: 2})
		zoned.Layout.Owner, zoned.ZoneBy = zoned.ID, "zone"
		zoned.Columns = append(zoned.Columns, schema.Column{ID: 3, Name: "zone", Type: schema.Of(schema.Int4)})
		hashed.OrderBy, replicated.OrderBy, zoned.OrderBy = []schema.ColumnID{2}, []schema.ColumnID{2, 1}, []schema.ColumnID{3, 2}
		set.Define(catalog.Delta{PutTables: []*schema.Table{hashed, replicated, zoned}})
		w.tables = []schema.RelationID{hashed.ID, replicated.ID, zoned.ID}
		return nil
	}))
}

// use runs a client's statement on a process, which keeps its engine open until that has returned.
func (p *process) use(timeout time.Duration, statement func(context.Context, *process)) {
	p.goroutines.Add(1)
	defer p.goroutines.Done()
	ctx, cancel := context.WithTimeoutCause(p.ctx, timeout, errGaveUp)
	defer cancel()
	statement(ctx, p)
}

// runClient runs transactions, each through any node.
func (w *world) runClient(number int, until time.Time) {
	name := fmt.Sprint("client ", number)
	for time.Now().Before(until) {
		dice := w.park(nil, name, thinkTime)
		if w.ctx.Err() != nil {
			return
		}
		serving := w.serving()
		if len(serving) == 0 {
			continue
		}
		timeout := statementTimeout
		if oneIn(dice, 8) {
			timeout = time.Duration(dice.Int64N(int64(time.Second)))
		}
		pick(dice, serving).use(timeout, func(ctx context.Context, p *process) {
			c := &client{process: p, name: name, dice: dice}
			var err error
			if oneIn(dice, 5) {
				err = c.readAll(ctx)
			} else {
				err = c.transact(ctx, c.mixedStatements)
			}
			if err != nil && !p.crashed() && !expected(err) {
				w.violate(NoInternalError, "%s got %v", name, err)
			}
		})
	}
}

// expected reports whether faults or other clients can explain an error.
func expected(err error) bool {
	return errors.Is(err, errGaveUp) ||
		sqlerr.Is(err, sqlerr.SerializationFailure, sqlerr.Unavailable, sqlerr.TransactionResolutionUnknown, sqlerr.OutOfMemory)
}

// client is one transaction's client, connected to a process.
type client struct {
	*process
	name string
	dice *rand.Rand
	// txn is the attempt that is under way, and set is its write set, unless it only reads.
	txn *transaction
	set *commit.WriteSet
}

// pause lets other clients go on. It fails if the client's statement has ended meanwhile.
func (c *client) pause(ctx context.Context, within time.Duration) error {
	c.world.park(c.process, c.name, within)
	return context.Cause(ctx)
}

// readAll reads every table at one snapshot, which may be old by the last.
func (c *client) readAll(ctx context.Context) error {
	model := c.world.model
	floor := model.latestAcknowledged()
	s, release, err := c.Catalog.Acquire(ctx)
	if err != nil {
		return err
	}
	defer release()
	if err := c.pause(ctx, instant); err != nil {
		return err
	}
	c.txn = model.begin(s.Revision, floor)
	for _, id := range c.world.tables {
		if err := c.pause(ctx, thinkTime); err != nil {
			return err
		}
		if _, err := c.read(ctx, s, s.TableByID(id)); err != nil {
			return err
		}
	}
	return nil
}

// transact runs statements in a transaction, and tells the model what the client is told.
func (c *client) transact(ctx context.Context, statements func(context.Context) error) error {
	w, model := c.world, c.world.model
	floor := model.latestAcknowledged()
	err := c.Committer.Run(ctx, func(set *commit.WriteSet) error {
		if err := c.pause(ctx, instant); err != nil {
			return err
		}
		if c.txn != nil {
			w.count(Conflicts)
			model.refuse(c.txn)
		}
		c.txn, c.set = model.begin(set.Snapshot().Revision, floor), set
		set.Also(c.txn.tag)
		return statements(ctx)
	})
	switch {
	case c.txn == nil || c.crashed():
	case err == nil:
		w.count(Commits)
		model.acknowledge(c.txn)
		w.auditStaged(ctx)
	case sqlerr.Is(err, sqlerr.TransactionResolutionUnknown):
		w.count(UnknownCommits)
	default:
		if sqlerr.Is(err, sqlerr.SerializationFailure) {
			w.count(Conflicts)
		}
		model.refuse(c.txn)
	}
	return err
}

// mixedStatements writes to some tables. The last statement is an insert, so there is always something to commit.
func (c *client) mixedStatements(ctx context.Context) error {
	if oneIn(c.dice, 2) {
		c.set.DisableRetry()
	}
	if oneIn(c.dice, 4) {
		c.set.AckBeforeApply()
	}
	for range c.dice.IntN(3) {
		statement := pick(c.dice, []func(context.Context, *schema.Table) error{c.insert, c.delete, c.delete, c.delete, c.insertKey, c.insertAndRollBack})
		if oneIn(c.dice, 30) {
			statement = c.truncate
		}
		if err := statement(ctx, c.anyTable()); err != nil {
			return err
		}
		if err := c.pause(ctx, thinkTime/2); err != nil {
			return err
		}
	}
	if err := c.insert(ctx, c.anyTable()); err != nil {
		return err
	}
	if oneIn(c.dice, 2) {
		if err := catalog.Sleep(ctx, time.Until(time.Now().Truncate(rushInterval).Add(rushInterval))); err != nil {
			return err
		}
	}
	return c.pause(ctx, latency)
}

// anyTable favours the hashed table, so that writers meet there.
func (c *client) anyTable() *schema.Table {
	tables := c.world.tables
	return c.set.Snapshot().TableByID(pick(c.dice, append(tables[:1:1], tables...)))
}

// insert adds a few small rows. Now and then they are large enough to be staged, or so many that they are also applied in pieces.
func (c *client) insert(ctx context.Context, t *schema.Table) error {
	const manyRows = 2100
	count, size := 1+c.dice.IntN(4), c.dice.IntN(20)
	switch {
	case oneIn(c.dice, 10):
		count, size = 70, 2000
	case oneIn(c.dice, 60) && c.set.Snapshot().Head(t.Generation).Rows < manyRows:
		count, size = manyRows, 50
	}
	return c.insertRows(ctx, t, c.txn.newIDs(count), size)
}

func (c *client) insertRows(ctx context.Context, t *schema.Table, ids []int64, size int) error {
	for _, id := range ids {
		c.txn.inserts[rowKey{t.Generation, id}] = int64(size)
	}
	var more []arrow.Array
	if t.ZoneBy != "" {
		zone := batch.Integers(int64(len(ids)), func(int64) int32 { return 1 + c.dice.Int32N(zones) })
		more = []arrow.Array{zone, zone} // the column, and then the value of the zone's expression
	}
	_, err := c.set.Insert(ctx, t, testnode.Rows(ids, size, more...))
	return err
}

// insertKey inserts a key that other clients go for at about the same time, unless its snapshot has it.
func (c *client) insertKey(ctx context.Context, t *schema.Table) error {
	if len(t.Keys) == 0 {
		return nil
	}
	const contestTime = 5 * time.Second
	key := rowKey{t.Generation, -1 - int64(time.Since(c.world.start)/contestTime)}
	rows, err := c.read(ctx, c.set.Snapshot(), t)
	if err != nil || slices.Contains(testnode.IDs(rows), key.id) || slices.Contains(c.txn.deletes, key) {
		return err
	}
	return c.insertRows(ctx, t, []int64{key.id}, 1)
}

// truncate gives a table a new generation, with no rows.
func (c *client) truncate(_ context.Context, t *schema.Table) error {
	empty := t.Clone()
	empty.Generation = schema.GenerationID(c.set.NewID())
	c.set.Define(catalog.Delta{PutTables: []*schema.Table{empty}})
	c.txn.drop(t.Generation)
	return nil
}

// insertAndRollBack leaves rows, perhaps staged ones, that must never be seen.
func (c *client) insertAndRollBack(ctx context.Context, t *schema.Table) error {
	savepoint, err := c.set.Savepoint(ctx, c.world.cfg.Dir)
	if err != nil {
		return err
	}
	before := maps.Clone(c.txn.inserts)
	if err := c.insert(ctx, t); err != nil {
		return err
	}
	if _, err := c.set.Savepoint(ctx, c.world.cfg.Dir); err != nil {
		return err
	}
	c.set.RollBack(savepoint)
	c.txn.inserts = before
	return nil
}

// delete reads a table and deletes its oldest rows, which is what other clients go for too.
func (c *client) delete(ctx context.Context, t *schema.Table) error {
	rows, err := c.read(ctx, c.set.Snapshot(), t)
	if err != nil || len(rows) == 0 {
		return err
	}
	slices.SortFunc(rows, func(a, b testnode.Row) int { return cmp.Compare(a.ID, b.ID) })
	if oneIn(c.dice, 3) {
		rows = rows[:1+len(rows)*2/3]
	} else {
		rows = rows[c.dice.IntN(min(len(rows), 2)):][:1]
	}
	for _, r := range rows {
		c.txn.deletes = append(c.txn.deletes, rowKey{t.Generation, r.ID})
	}
	_, err = c.set.Delete(ctx, t, testnode.Identities(rows...))
	return err
}

// read reads a table from several nodes, and checks its rows. Some nodes are asked for zones of
// which the placement gives them no ready copy: whatever answers must be right.
func (c *client) read(ctx context.Context, s *catalog.Snapshot, t *schema.Table) (rows []testnode.Row, err error) {
	scan := replica.Scan{Table: t, Head: s.Head(t.Generation).Revision}
	if c.set != nil {
		scan.Overlay, err = c.set.Overlay(ctx, t)
		if err != nil {
			return nil, err
		}
		s = c.set.Snapshot()
	}
	placed, nodes := s.Placement(t), s.Nodes()
	c.dice.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	unread := placed.Zones()
	for _, n := range nodes {
		anyZone := oneIn(c.dice, 8)
		scan.Zones = slices.DeleteFunc(slices.Clone(unread), func(zone schema.Zone) bool { return !anyZone && !slices.Contains(placed.Ready(zone), n.ID) })
		if len(scan.Zones) == 0 {
			continue
		}
		part, failure := scanCall.Do(ctx, c.Mesh, n.ID, scan)
		if err := c.pause(ctx, instant); err != nil {
			return nil, err
		}
		if failure == nil {
			rows = append(rows, part...)
			unread = slices.DeleteFunc(unread, func(zone schema.Zone) bool { return slices.Contains(scan.Zones, zone) })
		}
	}
	if len(unread) > 0 || !c.world.model.checkRead(c.txn, t, rows) {
		return nil, errGaveUp
	}
	c.world.count(Reads)
	return rows, nil
}
