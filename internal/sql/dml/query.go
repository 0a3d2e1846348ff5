package dml

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/exec"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/query/sqltext"
)

// queryBuilder makes the FROM items of one query, and notes what they read.
type queryBuilder struct {
	snapshot *catalog.Snapshot
	tables   []*schema.Table
	input    *inputRows // if it is read as a table
}

// inputID is the id of input rows as a table of this node's, below that of any system table.
const inputID schema.RelationID = math.MinInt32

func (r *queryBuilder) table(t *schema.Table) string {
	r.tables = append(r.tables, t)
	return parse.Hole(t.ID.Hole())
}

func (r *queryBuilder) rows(g *inputRows) string {
	if !g.few.many {
		return g.few.from(g.columns)
	}
	r.input = g
	return r.table(&schema.Table{ID: inputID, Name: schema.Name{Name: "rows"}, Columns: g.columns})
}

// where returns the rows of t that meet some conditions. They are bracketed as
// the dialect's are, so that the executor finds constant keys without planning.
func (r *queryBuilder) where(t *schema.Table, conditions ...string) string {
	return fmt.Sprintf("(SELECT * FROM %s AS t WHERE ((%s)))", r.table(t), strings.Join(conditions, ") AND ("))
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
func among(columns []schema.Column, k *keys) []string {
	conditions := make([]string, len(columns))
	for i, c := range columns {
		values := lists.Set(lists.Map(k.rows, func(row []string) string { return bind.Key(row[i], k.types[i], c.Type) }))
		column := "t." + c.ID.Physical()
		if len(values) > 0 {
			column = bind.Key(column, c.Type, k.types[i])
		}
		switch {
		case k.many:
			conditions[i] = column + " IS NOT NULL"
		case len(values) == 0:
			conditions[i] = "false"
		case len(values) == 1:
			conditions[i] = column + " = " + values[0]
		default:
			conditions[i] = column + " IN (" + commas(values) + ")"
		}
	}
	return conditions
}

// keysOf returns at least those values of some of t's columns that are among k.
func (r *queryBuilder) keysOf(t *schema.Table, columns []schema.ColumnID, k *keys, more ...string) string {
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

// read runs SQL whose FROM items r wrote.
func (s *Set) read(ctx context.Context, r *queryBuilder, timeZone, query string) (batch.Reader, error) {
	return s.query(ctx, r.snapshot, r.request(timeZone, query))
}

func (r *queryBuilder) request(timeZone, query string) exec.Request {
	return r.into(exec.Request{SQL: sqltext.Decode(query), TimeZone: timeZone})
}
