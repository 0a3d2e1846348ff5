package ddl

import (
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/query/functions"
	"hyades/internal/sql/settings"
)

// OrderOption names the columns by which each copy keeps a table's rows. Changing it rewrites nothing at once.
const OrderOption = "order_by"

// maxOrderColumns is more than can help: a later column matters only among rows that are equal in all the earlier ones.
const maxOrderColumns = 8

// SetOrder gives a table the order that a value of OrderOption declares. An empty one takes it away.
func (d *Definer) SetOrder(id schema.RelationID, list string) error {
	return d.order(d.edit(id), list)
}

func (d *Definer) order(t *schema.Table, list string) error {
	t.OrderBy = nil
	if list == "" {
		return nil
	}
	if d.Snapshot.Format < catalog.OrderFormat {
		return sqlerr.Unsupported("option %q, until every node has been upgraded,", OrderOption)
	}
	names, ok := settings.SplitNames(list)
	if !ok || len(names) == 0 || len(names) > maxOrderColumns {
		return InvalidOption(OrderOption, list).WithDetail("It takes up to %d column names with commas between them, and no ASC or DESC.", maxOrderColumns)
	}
	ids, err := resolveColumns(&schema.Table{Columns: t.Visible()}, names, OrderOption)
	if err != nil {
		return err
	}
	for i, id := range ids {
		if slices.Contains(ids[:i], id) {
			return sqlerr.New(sqlerr.DuplicateColumn, "column %q appears twice in %s", names[i], OrderOption)
		}
	}
	t.OrderBy = ids
	return checkOrder(t)
}

func checkOrder(t *schema.Table) error {
	for _, c := range t.ColumnsByID(t.OrderBy) {
		if !c.Type.Orderable() {
			return sqlerr.New(sqlerr.DatatypeMismatch, "column %q named in %s cannot have type %s", c.Name, OrderOption, c.Type).
				WithDetail("A scan cannot skip blocks by JSON or by an array.")
		}
	}
	return nil
}

// orderOf returns the value of OrderOption that gives a table its present order.
func orderOf(t *schema.Table) string {
	return strings.Join(lists.Map(ColumnNames(t, t.OrderBy), functions.QuoteIdent), ", ")
}

// alterOrder does the part of SET or RESET that concerns the order, and returns the other options.
func (d *Definer) alterOrder(t *schema.Table, nodes []*pg_query.Node, reset bool) (others []*pg_query.Node, err error) {
	var own []*pg_query.Node
	for _, node := range nodes {
		if option := node.GetDefElem(); option.Defname == OrderOption && option.Defnamespace == "" {
			own = append(own, node)
		} else {
			others = append(others, node)
		}
	}
	if len(own) == 0 {
		return others, nil
	}
	var o tableOptions
	if reset {
		o, err = o.without(own)
	} else {
		o, err = readOptions(own)
	}
	if err != nil {
		return nil, err
	}
	return others, d.order(t, o.orderBy)
}

// dropFromOrder takes a column that is being dropped out of the table's order.
func (d *Definer) dropFromOrder(t *schema.Table, c schema.Column) {
	if i := slices.Index(t.OrderBy, c.ID); i >= 0 {
		t.OrderBy = slices.Delete(t.OrderBy, i, i+1)
		d.notice("removing column %q from %s of table %q", c.Name, OrderOption, t.Name.Name)
	}
}
