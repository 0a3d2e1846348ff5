package dml

import (
	"context"
	"math"
	"slices"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/exec"
	"hyades/internal/query/bind"
	"hyades/internal/query/tree"
)

// queryBuilder makes the scans of one query, and records what they read.
type queryBuilder struct {
	snapshot *catalog.Snapshot
	tables   []*schema.Table
	input    *inputRows // if it is read as a table
}

// inputID is the id of input rows as a table of this node's, below that of any system table.
const inputID schema.RelationID = math.MinInt32

// scanAlias qualifies the columns of a scan, and of the conditions that are given to where.
const scanAlias = "t"

func (r *queryBuilder) scan(t *schema.Table) tree.Relation {
	r.tables = append(r.tables, t)
	return &tree.Scan{Table: t, Alias: scanAlias}
}

// rows returns input rows under an alias.
func (r *queryBuilder) rows(in *inputRows, alias string) tree.Relation {
	if !in.few.many {
		return in.few.values(in.columns, alias)
	}
	r.input = in
	return tree.As(r.scan(&schema.Table{ID: inputID, Name: schema.Name{Name: "rows"}, Columns: in.columns}), alias)
}

// where returns the rows of t that meet some conditions. The filter is right above
// the scan, where the executor finds its constant keys without planning.
func (r *queryBuilder) where(t *schema.Table, conditions ...tree.Scalar) tree.Relation {
	return tree.Where(r.scan(t), conditions...)
}

// bestTable returns t, or one of its indexes that has some columns and is placed by them if t is not.
func (r *queryBuilder) bestTable(t *schema.Table, columns []schema.ColumnID) *schema.Table {
	within := func(some, all []schema.ColumnID) bool {
		return !slices.ContainsFunc(some, func(id schema.ColumnID) bool { return !slices.Contains(all, id) })
	}
	for _, candidate := range append([]*schema.Table{t}, r.snapshot.Indexes(t.ID)...) {
		has := lists.Map(candidate.Columns, func(c schema.Column) schema.ColumnID { return c.ID })
		if len(candidate.HashKey) > 0 && within(candidate.HashKey, columns) && within(columns, has) {
			return candidate
		}
	}
	return t
}

// among returns conditions that hold for any row with one of the keys, and for none with a NULL in its key.
func among(columns []schema.Column, k *keys) []tree.Scalar {
	conditions := make([]tree.Scalar, len(columns))
	for i, c := range columns {
		column := tree.StoredColumn(scanAlias, c)
		switch values := k.distinct(i, c.Type); {
		case k.many:
			conditions[i] = &tree.Is{Arg: column, Test: tree.IsNotNull}
		case len(values) == 0:
			conditions[i] = tree.Bool(false)
		case len(values) == 1:
			conditions[i] = tree.Cmp(bind.Key(column, c.Type, k.types[i]), tree.Eq, values[0])
		default:
			conditions[i] = &tree.In{Arg: bind.Key(column, c.Type, k.types[i]), List: values}
		}
	}
	return conditions
}

// keysOf returns at least those values of some of t's columns that are among k.
func (r *queryBuilder) keysOf(t *schema.Table, columns []schema.ColumnID, k *keys, more ...tree.Scalar) tree.Relation {
	return r.where(r.bestTable(t, columns), append(among(t.ColumnsByID(columns), k), more...)...)
}

// into adds what has been read to a request.
func (r *queryBuilder) into(req exec.Request) exec.Request {
	for _, t := range r.tables {
		if !slices.ContainsFunc(req.Tables, func(listed *schema.Table) bool { return listed.ID == t.ID }) {
			req.Tables = append(req.Tables, t)
		}
	}
	if r.input != nil {
		if req.Local == nil {
			req.Local = map[schema.RelationID]func(context.Context) (batch.Reader, error){}
		}
		req.Local[inputID] = func(context.Context) (batch.Reader, error) { return r.input.all.Reader(), nil }
	}
	return req
}

// read runs a query whose scans r made.
func (s *WriteSet) read(ctx context.Context, r *queryBuilder, timeZone string, query tree.Relation) (batch.Reader, error) {
	return s.query(ctx, r.snapshot, r.request(timeZone, query))
}

func (r *queryBuilder) request(timeZone string, query tree.Relation) exec.Request {
	return r.into(exec.Request{Tree: query, SQL: tree.Print(query), TimeZone: timeZone})
}
