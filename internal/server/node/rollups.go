package node

import (
	"context"
	"strconv"

	"hyades/internal/exec/rollups"
	"hyades/internal/sql/stmt"
)

var rollupFields = stmt.Fields("node text, table_name text, name text, keys text, zones int4, row_count int8, bytes int8, is_current bool, " +
	"built timestamptz, last_used timestamptz, uses int8, saved_ms float8")

// rollupRows lists the rollups of the nodes that answer. It shows no expression, since those come from users' queries.
func (n *node) rollupRows(ctx context.Context, viewer *stmt.Context) ([][]string, error) {
	s := viewer.Snapshot
	var rows [][]string
	for _, answer := range rollups.ListCall.DoAll(ctx, n.mesh, s.Nodes(), struct{}{}) {
		for _, r := range answer.Reply {
			t := s.TableByGeneration(r.Generation)
			if t == nil || !viewer.Rights().SeesRelation(t.ID) {
				continue
			}
			rows = append(rows, []string{
				answer.Node.Name, t.Name.String(), r.Name(), r.Shape.Describe(t), strconv.Itoa(len(r.Zones)),
				strconv.FormatInt(r.Rows, 10), strconv.FormatInt(r.Bytes, 10), strconv.FormatBool(r.Revision >= s.Head(t.Generation).Revision),
				stmt.Instant(r.Built), stmt.Instant(r.LastUsed), strconv.FormatInt(r.Uses, 10), strconv.FormatFloat(r.Saved.Seconds()*1000, 'f', 3, 64),
			})
		}
	}
	return rows, context.Cause(ctx)
}
