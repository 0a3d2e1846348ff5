package exec

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/query/plan"
)

// trace is what EXPLAIN ANALYZE measures of a query's last attempt. A nil trace measures nothing.
type trace struct {
	mu        sync.Mutex
	route     *route
	fragments map[*plan.Fragment]measure
}

type measure struct {
	rows, moved int64
	time        time.Duration
}

func (t *trace) begin(r *route) {
	if t != nil {
		t.route = r
		t.fragments = map[*plan.Fragment]measure{}
	}
}

func (t *trace) add(f *plan.Fragment, done produceReply, elapsed time.Duration) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	m := t.fragments[f]
	t.fragments[f] = measure{m.rows + done.Rows, m.moved + done.Moved, max(m.time, elapsed)}
}

// Explain describes how a query runs, in the user's names. With analyze it runs the query and adds what it measured.
func (x *Executor) Explain(ctx context.Context, req Request, analyze bool) ([]string, error) {
	if analyze {
		return withFallback(ctx, req, x.analyze)
	}
	q := &query{Executor: x, Request: req, user: userOf(ctx)}
	var r *route
	_, err := batch.Detach(ctx, func(ctx context.Context) (batch.Reader, error) {
		return batch.Of(nil), q.retry(ctx, func(a *attempts) (err error) {
			r, err = q.with(req).route(ctx, a)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return r.query.describe(r), nil
}

func (x *Executor) analyze(ctx context.Context, req Request) ([]string, error) {
	q := &query{Executor: x, Request: req, user: userOf(ctx)}
	q.trace = &trace{}
	started := time.Now()
	rows, err := batch.Detach(ctx, q.run)
	if err != nil {
		return nil, err
	}
	var total measure
	err = batch.Each(rows, func(rec arrow.RecordBatch) error {
		total.rows += rec.NumRows()
		if q.trace.route.home() != x.Self && !q.trace.route.streamsByZone() {
			total.moved += batch.Size(rec)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, m := range q.trace.fragments {
		total.moved += m.moved
	}
	total.time = time.Since(started)
	return append(q.trace.route.query.describe(q.trace.route), "Result: "+total.String()), nil
}

func (m measure) String() string {
	return fmt.Sprintf("rows=%d bytes moved=%d time=%.1f ms", m.rows, m.moved, m.time.Seconds()*1000)
}

func (q *query) describe(r *route) []string {
	if r.plan == nil {
		return slices.Concat([]string{"Runs whole on " + q.nodeName(r.home())}, q.describeRollups(r), q.describeZones(r, q.Tables, r.Nodes))
	}
	var lines []string
	if r.plan.Fallback != nil {
		lines = append(lines, "Falls back to gathering, because of "+r.plan.Fallback.Shape)
	}
	for _, f := range r.plan.Fragments {
		lines = append(lines, fmt.Sprintf("Fragment %d on %s: %s", f.ID, q.nodeNames(r.nodesOf(f)), q.describeMove(r, f)))
		if len(f.Inputs) > 0 {
			lines = append(lines, "  Reads fragments: "+listed(f.Inputs, func(in *plan.Fragment) string { return fmt.Sprint(in.ID) }))
		}
		if len(f.Steps) > 0 {
			lines = append(lines, "  Steps: "+strings.Join(f.Steps, ", "))
		}
		lines = append(lines, q.describeZones(r, f.Tables, r.nodesOf(f))...)
		if f.Move == plan.Gather && len(f.Raw) > 0 {
			lines = append(lines, "  Gathers unaggregated rows of: "+listed(f.Raw, func(t *schema.Table) string { return t.Name.String() }))
		}
		if f.Move == plan.Result {
			continue
		}
		lines = append(lines, fmt.Sprintf("  Estimated: rows=%.0f", f.Rows))
		if q.trace != nil {
			lines = append(lines, "  Actual: "+q.trace.fragments[f].String())
		}
	}
	return lines
}

func (q *query) describeRollups(r *route) (lines []string) {
	for _, s := range r.summarized {
		joined := ""
		if s.joined {
			joined = ", joined there"
		}
		for _, at := range s.sites {
			lines = append(lines, fmt.Sprintf("  Rollup %s of %s (zones %s on %s): rows=%d%s",
				at.offer.Name, s.use.Table.Name, zoneRanges(at.want.Zones), q.nodeName(at.node), at.offer.Rows, joined))
		}
	}
	return lines
}

func (q *query) describeMove(r *route, f *plan.Fragment) string {
	switch {
	case f.Move == plan.Result:
		return "result"
	case r.streamsByZone():
		return "stream to " + q.nodeName(q.Self) + " zone by zone"
	case f.Move == plan.Gather:
		return "gather to " + q.nodeName(r.home())
	case f.Move == plan.Broadcast:
		return "broadcast"
	case f.Move == plan.Materialize:
		return "keep in place"
	case f.Layout != nil:
		return "shuffle to the zones of its join partner"
	}
	return "shuffle"
}

func (q *query) describeZones(r *route, tables []*schema.Table, nodes []schema.NodeID) []string {
	var lines []string
	for _, t := range tables {
		for _, n := range r.needs {
			if n.Table.ID != t.ID {
				continue
			}
			if found, ok := q.found[t.ID]; ok {
				lines = append(lines, fmt.Sprintf("  Looks %s up in index %s (zones %s): rows=%d", t.Name, found.index.Name, zoneRanges(found.zones), found.rows))
			}
			var places []string
			if r.Distributions[t.ID] != plan.Partitioned {
				places = []string{zoneRanges(n.Zones) + " on " + q.nodeNames(nodes)}
			} else {
				for _, node := range nodes {
					if zones := r.Zones(n, node); len(zones) > 0 {
						places = append(places, zoneRanges(zones)+" on "+q.nodeName(node))
					}
				}
			}
			if len(n.Zones) == 0 {
				places = []string{"none"}
			}
			name := t.Name.String()
			if t.Kind == schema.IndexTable {
				name = "index " + name
			}
			lines = append(lines, fmt.Sprintf("  Zones of %s (%d of %d): %s", name, len(n.Zones), len(q.Snapshot.Placement(t)), strings.Join(places, "; ")))
		}
	}
	return lines
}

func (q *query) nodeNames(nodes []schema.NodeID) string { return listed(nodes, q.nodeName) }

func listed[T any](items []T, name func(T) string) string {
	return strings.Join(lists.Map(items, name), ", ")
}

// zoneRanges writes sorted zones as "1-3, 7".
func zoneRanges(zones []schema.Zone) string {
	var ranges []string
	for len(zones) > 0 {
		n := 1
		for n < len(zones) && zones[n] == zones[n-1]+1 {
			n++
		}
		text := fmt.Sprint(zones[0])
		if n > 1 {
			text += fmt.Sprint("-", zones[n-1])
		}
		ranges = append(ranges, text)
		zones = zones[n:]
	}
	return strings.Join(ranges, ", ")
}
