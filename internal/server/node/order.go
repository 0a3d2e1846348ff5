package node

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"hyades/internal/base/schema"
	"hyades/internal/replica"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/stmt"
)

var orderFields = stmt.Fields("table_name text, node text, order_by text, declared bool, state text, in_order float8")

// orderRows has a row for each table and node that answers, if the node keeps its zones of the table in an order.
func (n *node) orderRows(ctx context.Context, viewer *stmt.Context) ([][]string, error) {
	tables := map[schema.GenerationID]*schema.Table{}
	for _, t := range viewer.VisibleTables() {
		tables[t.Generation] = t
	}
	var rows [][]string
	for _, answer := range replica.OrdersCall.DoAll(ctx, n.mesh, viewer.Snapshot.Nodes(), struct{}{}) {
		for _, order := range answer.Reply {
			t := tables[order.Generation]
			if t == nil || !inForce(order, t) {
				continue
			}
			inOrder := stmt.Null
			if order.InOrder != nil {
				inOrder = strconv.FormatFloat(*order.InOrder, 'f', 2, 64)
			}
			columns := strings.Join(ddl.ColumnNames(t, order.Columns), ", ")
			rows = append(rows, []string{t.Name.String(), answer.Node.Name, columns, strconv.FormatBool(!order.Chosen), string(order.State), inOrder})
		}
	}
	return rows, context.Cause(ctx)
}

// inForce reports whether a node's order suits a definition, which may have changed since the node last looked.
func inForce(order replica.Order, t *schema.Table) bool {
	if order.Chosen {
		return len(t.OrderBy) == 0 && !slices.Contains(t.Positions(order.Columns), -1)
	}
	return slices.Equal(order.Columns, t.OrderBy)
}
