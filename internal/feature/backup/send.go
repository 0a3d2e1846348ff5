package backup

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"mime/multipart"
	"time"

	"github.com/apache/arrow-go/v18/arrow/ipc"

	"hyades/internal/base/batch"
	"hyades/internal/base/certs"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/exec"
	"hyades/internal/feature/extract"
	"hyades/internal/feature/stream"
	"hyades/internal/query/tree"
	"hyades/internal/sql/stmt"
)

// sender is one BACKUP.
type sender struct {
	service
	snapshot *catalog.Snapshot
	base     Snapshot
	out      *multipart.Writer
}

func (s service) send(ctx context.Context, st *stmt.Context, req Request) error {
	sealer, err := certs.NewSealer(req.Key)
	if err != nil {
		return errRequest
	}
	snapshot, release, err := s.Catalog.Acquire(ctx)
	if err != nil {
		return err
	}
	defer release()
	snapshot = snapshot.WithoutTemporary()
	contents := Contents{Format: Format, Taken: time.Now().UTC(), Snapshot: Snapshot{s.Cluster, snapshot.Revision, map[schema.RelationID]Holds{}}}
	contents.Definitions, err = s.definitions(snapshot, sealer)
	if err != nil {
		return err
	}
	out, err := st.CopyOut()
	if err != nil {
		return err
	}
	b := sender{service: s, snapshot: snapshot, out: multipart.NewWriter(out)}
	if b.out.SetBoundary(req.Boundary) != nil {
		return errRequest
	}
	// Revisions mean nothing in another cluster.
	if req.Base != nil && req.Base.Cluster == s.Cluster && req.Base.Revision <= snapshot.Revision {
		b.base = *req.Base
	}
	for _, t := range snapshot.Tables() {
		if t.Kind == schema.IndexTable {
			continue
		}
		contents.Tables[t.ID], err = b.table(ctx, t.ShowChecksum())
		if err != nil {
			return err
		}
	}
	part, err := b.out.CreateFormField(PartName(ContentsPart, 0))
	if err != nil {
		return err
	}
	if err := json.NewEncoder(part).Encode(contents); err != nil {
		return err
	}
	return b.out.Close()
}

func (s service) definitions(snapshot *catalog.Snapshot, sealer certs.Sealer) (Definitions, error) {
	d := Definitions{Schemas: snapshot.Schemas(), Views: snapshot.Views(), Roles: snapshot.Roles(), Access: snapshot.Accesses(), Subscriptions: stream.Subscriptions(snapshot)}
	for _, t := range snapshot.Tables() {
		saved := Table{t, tableState{Freshness: extract.FreshnessOf(snapshot, t.ID), Tail: snapshot.Tail(t.ID)}}
		if t.Kind == stream.EngineKind {
			saved.Progress = new(stream.ProgressOf(snapshot, t))
		}
		d.Tables = append(d.Tables, saved)
	}
	for _, q := range snapshot.Sequences() {
		d.Sequences = append(d.Sequences, Sequence{q, snapshot.Counter(q)})
	}
	for _, source := range extract.Sources.All(snapshot) {
		plain, err := s.Sealer.Open(source.ID, source.Sealed)
		if err != nil {
			return d, sqlerr.New(sqlerr.DataCorrupted, "the options of source %q cannot be decrypted with this cluster's secret", source.Name)
		}
		source = new(*source)
		source.Sealed = sealer.Seal(source.ID, plain)
		d.Sources = append(d.Sources, source)
	}
	return d, nil
}

// table sends the rows that the base lacks. Vacuum leaves no trace of a deleted row, so if
// the counts show that there has been one, it sends the identities of all that are left.
func (b sender) table(ctx context.Context, t *schema.Table) (h Holds, err error) {
	shape := fmt.Append(nil, t.Generation)
	for _, c := range t.Columns {
		shape = fmt.Append(shape, " ", c.ID, " ", c.Type.Physical())
	}
	head, was := b.snapshot.Head(t.Generation), b.base.Tables[t.ID]
	h = Holds{Shape: fmt.Sprintf("%.12x", sha256.Sum256(shape)), Rows: head.Rows}
	var since schema.Revision
	h.Continues = h.Shape == was.Shape && h.Rows > 0
	if h.Continues {
		since = b.base.Revision
	}
	if h.Rows == 0 || head.Revision <= since {
		return h, nil
	}
	n, err := b.query(ctx, RowsPart, t, since, allRows(t))
	if err == nil && h.Continues && was.Rows+n != h.Rows {
		_, err = b.query(ctx, SurvivorsPart, t, 0, survivors(t))
	} else if err == nil && !h.Continues && n != h.Rows {
		err = sqlerr.New(sqlerr.DataCorrupted, "table %s gave %d rows, and should have %d", t.Name, n, h.Rows).WithHint("Run CHECK TABLE.")
	}
	return h, err
}

const scanAlias = "t"

// allRows is the query for a table's rows, each after its commit and ordinal.
func allRows(t *schema.Table) tree.Relation {
	identity := tree.RowIdentity(scanAlias)[1:]
	return tree.Pick(&tree.Scan{Table: t, Alias: scanAlias}, append(identity, tree.StoredColumns(scanAlias, t.Columns)...)...)
}

// ordinalBit is an ordinal's bit within its word, given the bits in a word.
var ordinalBit = tree.Template("", "(CAST(1 AS BIGINT) << ($1 % $2))")

// survivors is the query for a bitmap of each commit's ordinals, a word to a row, in order.
func survivors(t *schema.Table) tree.Relation {
	identity := tree.RowIdentity(scanAlias)
	commit, ordinal := identity[1], identity[2]
	words := &tree.Aggregate{
		Input: &tree.Scan{Table: t, Alias: scanAlias},
		Keys:  []tree.Output{tree.Out(commit.Name, commit), tree.Out("word", tree.Quotient.Call(tree.Bigint, ordinal, tree.Num(WordBits)))},
		Calls: []tree.Output{tree.Out("bits", tree.Agg("bit_or", tree.Bigint, ordinalBit.Call(tree.Bigint, ordinal, tree.Num(WordBits))))},
	}
	return tree.OrderBy(words, tree.Scalars(words.Columns()[:len(words.Keys)])...)
}

func (b sender) query(ctx context.Context, kind string, t *schema.Table, since schema.Revision, query tree.Relation) (int64, error) {
	part, err := b.out.CreateFormField(PartName(kind, t.ID))
	if err != nil {
		return 0, err
	}
	rows, err := b.Executor.Query(ctx, exec.Request{
		Snapshot: b.snapshot, Tree: query, SQL: tree.Print(query), Tables: []*schema.Table{t}, TimeZone: "UTC", BeganAfter: since,
	})
	if err != nil {
		return 0, err
	}
	return batch.Write(part, rows, ipc.WithZstd())
}
