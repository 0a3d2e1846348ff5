package testnode

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/replica"
	"hyades/internal/storage/store"
)

// NewTable returns a table whose rows have an id and a payload. number is an id that nothing else has.
func NewTable(number int64, name string, layout schema.Layout) *schema.Table {
	return &schema.Table{
		ID: schema.RelationID(number), Generation: schema.GenerationID(number), Name: schema.Name{Schema: schema.PublicSchema, Name: name}, Layout: layout,
		Columns: []schema.Column{{ID: 1, Name: "id", Type: schema.Of(schema.Int8)}, {ID: 2, Name: "payload", Type: schema.Of(schema.Text)}},
	}
}

// Row is a row's identity, its id and the size of its payload.
type Row struct {
	catalog.RowID
	ID, Size int64
}

// Rows returns rows for WriteSet.Insert, with payloads of a size, and perhaps more columns.
func Rows(ids []int64, size int, more ...arrow.Array) batch.Reader {
	payloads := array.NewStringBuilder(memory.DefaultAllocator)
	payloads.AppendValues(slices.Repeat([]string{strings.Repeat("x", size)}, len(ids)), nil)
	id := batch.Integers(int64(len(ids)), func(i int64) int64 { return ids[i] })
	rec := batch.RecordOf(append([]arrow.Array{id, payloads.NewArray()}, more...))
	return batch.Of(rec.Schema(), rec)
}

// Identities returns the identities of rows, for WriteSet.Delete.
func Identities(rows ...Row) batch.Reader {
	return batch.Of(store.Identity, store.Identities(lists.Map(rows, func(r Row) catalog.RowID { return r.RowID })))
}

// Scan stands for the executor: it reads this node's own copies.
func (n *Node) Scan(ctx context.Context, scan replica.Scan) ([]Row, error) {
	pin, err := n.Replica.Open(ctx, []replica.Scan{scan})
	if err != nil {
		return nil, err
	}
	defer pin.Release()
	conn, err := n.Engine.Conn()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	id, payload := scan.Table.Columns[0].ID.Physical(), scan.Table.Columns[1].ID.Physical()
	values, err := conn.Integers(pin.Context(), fmt.Sprintf("SELECT %s::BIGINT, %s, %s, %s, strlen(%s) FROM %s t",
		schema.ZoneColumn, schema.CommitColumn, schema.OrdinalColumn, id, payload, pin.SQL(0)))
	return lists.Map(values, func(v []int64) Row {
		return Row{catalog.RowID{Zone: schema.Zone(v[0]), Commit: schema.CommitID(v[1]), Ordinal: v[2]}, v[3], v[4]}
	}), err
}
