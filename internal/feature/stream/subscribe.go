package stream

import (
	"cmp"
	"context"
	"io"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/query/tree"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/stmt"
	"hyades/internal/storage/store"
)

const (
	// checkEvery is how often an idle subscription checks its privilege, and a named one passes the rows that it hides.
	checkEvery = time.Second
	maxNamed   = 10_000
)

// subscription is the rows of SUBSCRIBE. It pulls a page when its client has taken the last, and holds nothing in between, so no writer waits for it.
type subscription struct {
	service *Service
	ctx     context.Context
	call    *stmt.Context
	where   *pg.Node
	schema  *arrow.Schema

	position Subscription // Next follows what has been read
	left     int64
	// sent is the offset after the last row that has been sent, or else the start.
	sent     int64
	passedAt time.Time
	started  bool
}

func streamIn(scope ddl.Scope, ref *pg.RangeVar) (*schema.Table, error) {
	t, err := scope.Table(ref)
	if err == nil && t.Kind != Kind {
		err = sqlerr.New(sqlerr.WrongObjectType, "%q is not a stream", ref.Relname)
	}
	if err != nil {
		return nil, err
	}
	return t, scope.Require(schema.Object{Relation: t.ID}, schema.Select)
}

// sentColumns has the offset first.
func sentColumns(t *schema.Table) []schema.Column {
	return append([]schema.Column{schema.Offset}, t.Visible()...)
}

func (s *Service) subscribe(ctx context.Context, call *stmt.Context, st *Subscribe, describe bool) (fields []schema.Field, _ batch.Reader, err error) {
	release, err := call.ReadLatest(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer release()
	t, err := streamIn(call.Scope, st.Stream)
	if err != nil {
		return nil, nil, err
	}
	for _, c := range sentColumns(t) {
		fields = append(fields, schema.Field{Name: c.Name, Type: ddl.Declared(c.Type)})
	}
	sub := &subscription{
		service: s, ctx: ctx, call: call, where: st.Rest.WhereClause, schema: arrow.NewSchema(store.Columns(&schema.Table{Columns: sentColumns(t)}), nil),
		position: Subscription{Stream: t.ID, Role: call.Env.Role, Name: st.Name},
	}
	_, err = sub.projection(t, call.Env)
	if err == nil {
		sub.left, err = limitOf(st.Rest)
	}
	if err == nil && !describe {
		err = sub.start(call.Snapshot, t, st)
	}
	if err != nil || describe {
		return fields, nil, err
	}
	return fields, sub, nil
}

func limitOf(rest *pg.SelectStmt) (int64, error) {
	if !proto.Equal(rest, &pg.SelectStmt{WhereClause: rest.WhereClause, LimitCount: rest.LimitCount, LimitOption: rest.LimitOption, Op: pg.SetOperation_SETOP_NONE}) {
		return 0, sqlerr.Unsupported("any clause of SUBSCRIBE but WHERE and LIMIT")
	}
	if rest.LimitCount == nil {
		return math.MaxInt64, nil
	}
	text, _ := parse.DeparseExpression(rest.LimitCount) // or else it is no number
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && n >= 0 {
		return n, nil
	}
	return 0, sqlerr.New(sqlerr.InvalidRowCountInLimit, "the LIMIT of a subscription must be a whole number")
}

func (sub *subscription) start(s *catalog.Snapshot, t *schema.Table, st *Subscribe) error {
	end := s.Tail(t.ID).Next
	saved, known := storedSubscription(s, sub.position)
	sub.position.Next = end
	switch {
	case st.Name != "" && !known && subscriptions.Len(s) >= maxNamed:
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a cluster can have at most %d named subscriptions", maxNamed).WithHint("UNSUBSCRIBE those that are no longer needed.")
	case st.Start == AtOffset && st.Offset > end:
		return noOffset(t, st.Offset, end)
	case st.Start == AtOffset:
		sub.position.Next = st.Offset
	case st.Start == AtOldest:
		sub.position.Next = s.OldestOffset(t)
	case st.Start == AtSaved && known:
		sub.position.Next = saved.Next
	}
	if err := checkKept(s, t, sub.position.Next); err != nil {
		return err
	}
	sub.sent = sub.position.Next
	if st.Name != "" {
		err := sub.service.movePosition(sub.ctx, sub.position, func(_ Subscription, known bool) bool { return !known || st.Start != AtSaved })
		if err != nil {
			return err
		}
	}
	sub.call.Notice(sqlerr.New(sqlerr.Subscribed, "subscribed from offset %d", sub.sent))
	return nil
}

func (sub *subscription) projection(t *schema.Table, env *bind.Env) (p projection, err error) {
	p.values = tree.Scalars(tree.StoredColumns("", sentColumns(t)))
	if sub.where != nil {
		condition, err := bind.ConditionOf(t, sub.where, env)
		return projection{p.values, condition.Node}, err
	}
	return p, nil
}

func (sub *subscription) Schema() *arrow.Schema { return sub.schema }

// Next gives an empty batch first, so that a header is sent at once.
func (sub *subscription) Next() (arrow.RecordBatch, error) {
	if !sub.started {
		sub.started = true
		return batch.Empty(sub.schema), nil
	}
	for {
		if sub.left == 0 {
			return nil, io.EOF
		}
		if time.Since(sub.passedAt) >= checkEvery {
			sub.passedAt = time.Now()
			if err := sub.passHidden(); err != nil {
				return nil, err
			}
		}
		if rec, err := sub.poll(); rec != nil || err != nil {
			return rec, err
		}
	}
}

// poll returns the next rows that pass the filter, or nil after a page without any or a short wait for one.
func (sub *subscription) poll() (arrow.RecordBatch, error) {
	s, id := sub.service, sub.position.Stream
	waiting, cancel := context.WithTimeout(sub.ctx, checkEvery)
	_, _ = s.Catalog.Await(waiting, func(now *catalog.Snapshot) bool { return now.Tail(id).Next != sub.position.Next })
	cancel()
	// This also ends a subscription whose node has lost its quorum, or whose user has lost the privilege.
	release, err := sub.call.ReadLatest(sub.ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	t := sub.call.Snapshot.TableByID(id)
	if t == nil {
		return nil, sqlerr.New(sqlerr.UndefinedTable, "the stream has been dropped")
	}
	if err := sub.call.Require(schema.Object{Relation: id}, schema.Select); err != nil || sub.call.Snapshot.Tail(id).Next == sub.position.Next {
		return nil, cmp.Or(err, context.Cause(sub.ctx))
	}
	p, err := sub.projection(t, sub.call.Env)
	if err != nil {
		return nil, err
	}
	page, err := s.read(sub.ctx, sub.call.Snapshot, t, sub.position.Next, pageRows/4)
	if err != nil {
		return nil, err
	}
	columns, err := p.over(sub.ctx, s.changes.Engine, sub.call.Settings().TimeZone(), page)
	if err != nil {
		return nil, err
	}
	rec := batch.RecordOf(columns)
	sub.position.Next += page.NumRows()
	if rec.NumRows() == 0 {
		return nil, nil
	}
	rec = rec.NewSlice(0, min(rec.NumRows(), sub.left))
	sub.left -= rec.NumRows()
	sub.sent = slices.Max(rec.Column(0).(*array.Int64).Values()) + 1
	return rec, nil
}

func (sub *subscription) Close() {}
