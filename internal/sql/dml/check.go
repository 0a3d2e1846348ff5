package dml

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/exec"
	"hyades/internal/format/pgvalue"
	"hyades/internal/query/bind"
	"hyades/internal/query/tree"
)

// Keys are checked by queries, since no table has an index in the engine. A statement checks the keys that it
// touched once all its rows are in the write set, at the transaction's snapshot. That leaves the commits between
// the snapshot and its own, which the committer covers by comparing hashes of the keys. Where hashes
// cannot decide, it calls recheck, which runs the same queries at the latest snapshot.

// checker looks for broken keys in a snapshot with a set's rows on top. Every
// constraint held before those rows, so it may look at more keys than they have.
type checker struct {
	set      *WriteSet
	snapshot *catalog.Snapshot
	values   pgvalue.Settings
	// rowsIntact means that every row whose keys were recorded is still there.
	rowsIntact bool
}

// probe is a query for the keys that break a constraint.
type probe struct {
	queryBuilder
	query   tree.Relation
	columns []schema.Column
	// heavy is set if it may read whole tables.
	heavy bool
	// failure lacks its detail, which is the key and then problem.
	failure *sqlerr.Error
	problem string
}

func violation(code sqlerr.Code, t *schema.Table, constraint, format string, args ...any) *sqlerr.Error {
	e := sqlerr.New(code, format, args...)
	e.Schema = t.Name.Schema
	e.Table = t.Name.Name
	e.Constraint = constraint
	return e
}

// probes returns a probe for each site that still needs a check, in the order of PostgreSQL's errors.
func (c checker) probes(touched sites) []*probe {
	var ids []schema.RelationID
	for at := range touched {
		ids = append(ids, at.table)
	}
	slices.Sort(ids)
	unchecked := func(at site) bool { return touched[at] != nil && !touched[at].verified && !touched[at].none() }
	var unique, children, parents []*probe
	for _, id := range slices.Compact(ids) {
		t := c.snapshot.TableByID(id)
		if t == nil {
			continue
		}
		for _, key := range t.Keys {
			if at := uniqueSite(t, key); unchecked(at) {
				k := touched[at].in(t)
				unique = append(unique, c.duplicates(t, key, k, k.many && (k.wroteBefore || c.snapshot.Head(t.Generation).Rows > 0)))
			}
		}
		for _, key := range t.ForeignKeys {
			if at := foreignSite(referring, t, key); unchecked(at) {
				children = append(children, c.missingParents(t, key, touched[at].in(t)))
			}
			if at := foreignSite(removing, t, key); unchecked(at) {
				parents = append(parents, c.removedParents(t, key, touched[at].in(c.snapshot.TableByID(key.Parent))))
			}
		}
	}
	return slices.Concat(unique, parents, children)
}

// ownRows returns a condition that holds for the rows that the set has added since k began, and for their entries in
// indexes. At a later snapshot it may hold for some that others have added.
func (c checker) ownRows(k *keys) tree.Scalar {
	first, last := c.set.inner.IDs()
	identity := tree.RowIdentity(scanAlias)
	commit, ordinal := identity[1], identity[2]
	return tree.All(
		tree.InRange(commit, max(first, k.since.Commit), last),
		tree.Any(tree.Cmp(commit, tree.Ne, tree.Num(k.since.Commit)), tree.Cmp(ordinal, tree.Ge, tree.Num(k.since.Ordinal))),
	)
}

func (c checker) newProbe(t *schema.Table, columns []schema.ColumnID, k *keys) *probe {
	return &probe{queryBuilder: queryBuilder{snapshot: c.snapshot}, columns: t.ColumnsByID(columns), heavy: k.many}
}

// probeAlias qualifies the rows among which a probe looks for a key.
const probeAlias = "a"

// join keeps the rows that have, or lack, their key in some columns of other rows.
func (p *probe) join(rows tree.Relation, kind tree.JoinKind, others tree.Relation, columns []schema.Column) tree.Relation {
	const otherAlias = "b"
	return tree.JoinOn(tree.As(rows, probeAlias), kind, tree.As(others, otherAlias), bind.EqualKeys(probeAlias, p.columns, otherAlias, columns))
}

// repeatedIn returns a query for the keys that several rows have.
func (p *probe) repeatedIn(rows tree.Relation) tree.Relation {
	copies := &tree.Column{Name: "copies", Typ: tree.Bigint}
	groups := &tree.Aggregate{Input: rows, Calls: []tree.Output{tree.Out(copies.Name, tree.CountRows())}}
	var reported []*tree.Column
	for i, key := range bind.Keys(probeAlias, p.columns) {
		name := "key" + strconv.Itoa(i)
		groups.Keys = append(groups.Keys, tree.Out(name, key))
		if c := p.columns[i]; c.Type.IsWide() { // its key lacks the zeros at its end
			name = "value" + strconv.Itoa(i)
			groups.Calls = append(groups.Calls, tree.Out(name, tree.Min(tree.StoredColumn(probeAlias, c))))
		}
		reported = append(reported, &tree.Column{Name: name, Typ: key.Type()})
	}
	return tree.Pick(tree.Where(groups, tree.Cmp(copies, tree.Gt, tree.Num(1))), reported...)
}

// duplicates looks for a key that two rows have: any among k, or only one that a new row has.
func (c checker) duplicates(t *schema.Table, key schema.Key, k *keys, onlyNew bool) *probe {
	p := c.newProbe(t, key.Columns, k)
	rows := tree.As(p.keysOf(t, key.Columns, k), probeAlias)
	if onlyNew {
		rows = p.join(rows, tree.SemiJoin, p.keysOf(t, key.Columns, k, c.ownRows(k)), p.columns)
	}
	p.query = p.repeatedIn(rows)
	p.failure = violation(sqlerr.UniqueViolation, t, key.Name, "duplicate key value violates unique constraint %q", key.Name)
	p.problem = "already exists"
	return p
}

// orphans looks for rows without a parent, among those that children returns.
func (c checker) orphans(child *schema.Table, key schema.ForeignKey, k *keys, children func(*probe) tree.Relation) *probe {
	parent := c.snapshot.TableByID(key.Parent)
	p := c.newProbe(child, key.Columns, k)
	reported := bind.Keys(probeAlias, p.columns)
	for i, c := range p.columns {
		if c.Type.IsWide() { // its key lacks the zeros at its end
			reported[i] = tree.StoredColumn(probeAlias, c)
		}
	}
	orphans := p.join(children(p), tree.AntiJoin, p.keysOf(parent, key.ParentColumns, k), parent.ColumnsByID(key.ParentColumns))
	p.query = tree.Select(orphans, tree.Unnamed(reported...)...)
	p.failure = violation(sqlerr.ForeignKeyViolation, child, key.Name, "insert or update on table %q violates foreign key constraint %q", child.Name.Name, key.Name)
	p.problem = fmt.Sprintf("is not present in table %q", parent.Name.Name)
	return p
}

// missingParents looks for a new row whose parent is not there.
func (c checker) missingParents(child *schema.Table, key schema.ForeignKey, k *keys) *probe {
	return c.orphans(child, key, k, func(p *probe) tree.Relation {
		if c.rowsIntact && !k.many {
			return k.values(p.columns, probeAlias)
		}
		return p.keysOf(child, key.Columns, k, c.ownRows(k))
	})
}

// removedParents looks for a row whose parent's key, one of k, has gone.
func (c checker) removedParents(child *schema.Table, key schema.ForeignKey, k *keys) *probe {
	p := c.orphans(child, key, k, func(p *probe) tree.Relation { return p.keysOf(child, key.Columns, k) })
	parent := c.snapshot.TableByID(key.Parent)
	p.failure.Message = fmt.Sprintf("update or delete on table %q violates foreign key constraint %q on table %q", parent.Name.Name, key.Name, child.Name.Name)
	p.problem = fmt.Sprintf("is still referenced from table %q", child.Name.Name)
	for i, column := range parent.ColumnsByID(key.ParentColumns) {
		p.columns[i].Name = column.Name
	}
	return p
}

// probesAtOnce bounds the light probes that one statement has under way.
const probesAtOnce = 8

// run returns the failure of the first probe that finds a key. Each is a query of its
// own, which one node can then answer whole; in a union they would have to be planned.
func (c checker) run(ctx context.Context, probes []*probe) error {
	requests := make([]exec.Request, len(probes))
	for i, p := range probes {
		if p.heavy {
			p.query = tree.First(p.query, 1)
		}
		requests[i] = p.request("UTC", p.query)
		if err := c.set.showAt(ctx, c.snapshot, &requests[i]); err != nil {
			return err
		}
	}
	failures := make([]error, len(probes))
	var light errgroup.Group
	light.SetLimit(probesAtOnce)
	for i, p := range probes {
		try := func() error {
			failures[i] = c.runProbe(ctx, p, requests[i])
			return failures[i]
		}
		if !p.heavy && i < len(probes)-1 {
			light.Go(try)
		} else if try() != nil {
			break
		}
	}
	_ = light.Wait() // failures has them in order
	return cmp.Or(failures...)
}

func (c checker) runProbe(ctx context.Context, p *probe, req exec.Request) error {
	rows, err := c.set.cfg.Executor.Query(ctx, req)
	if err != nil {
		return err
	}
	return batch.Each(rows, func(rec arrow.RecordBatch) error {
		if rec.NumRows() == 0 {
			return nil
		}
		names := lists.Map(p.columns, func(c schema.Column) string { return c.Name })
		return p.failure.WithDetail("Key (%s)=(%s) %s.", commas(names), formatRow(p.columns, rec.Columns(), 0, c.values), p.problem)
	})
}

// formatRow lists a row's values for a message.
func formatRow(columns []schema.Column, values []arrow.Array, row int, settings pgvalue.Settings) string {
	texts := make([]string, len(columns))
	for i, c := range columns {
		texts[i] = "null"
		if values[i].IsNull(row) {
			continue
		}
		var text []byte
		encode, err := pgvalue.NewEncoder(c.Type, values[i], pgvalue.Text, settings)
		if err == nil {
			text, err = encode(nil, row)
		}
		texts[i] = pgvalue.Excerpt(text)
		if err != nil {
			texts[i] = "?"
		}
	}
	return commas(texts)
}

// recheck checks every key that the set has touched, at a snapshot later than its own.
func (s *WriteSet) recheck(ctx context.Context, snapshot *catalog.Snapshot) error {
	c := checker{set: s, snapshot: snapshot, values: pgvalue.Settings{ExtraFloatDigits: 1}}
	err := c.run(ctx, c.probes(s.touched))
	if !sqlerr.Is(err, sqlerr.UniqueViolation, sqlerr.ForeignKeyViolation) {
		return err
	}
	broken := sqlerr.From(err)
	return sqlerr.New(sqlerr.SerializationFailure, "could not serialize access due to a concurrent write of the same key in constraint %q", broken.Constraint).
		WithDetail("%s", broken.Detail).WithHint("Nothing was written. Run the transaction again.")
}
