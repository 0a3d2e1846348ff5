package stream

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/stmt"
)

const null = stmt.Null

func number(n int64) string { return strconv.FormatInt(n, 10) }

// SystemTables returns those of streams, subscriptions and engines.
func SystemTables() []stmt.SystemTable {
	table := func(name, columns string, rows func(*stmt.Context, *schema.Table) [][]string) stmt.SystemTable {
		return stmt.SystemTable{Name: name, Fields: stmt.Fields(columns), Rows: func(_ context.Context, v *stmt.Context) ([][]string, error) {
			var all [][]string
			for _, t := range v.Snapshot.NumberedTables() {
				if v.Rights().SeesRelation(t.ID) {
					all = append(all, rows(v, t)...)
				}
			}
			return all, nil
		}}
	}
	return []stmt.SystemTable{
		table("streams", "name text, oldest_offset int8, next_offset int8, last_append timestamptz, key text, retention_age interval, retention_rows int8", streamRows),
		table("subscriptions", "stream text, name text, user_name text, next_offset int8, lag int8", subscriptionRows),
		table("engines", "name text, input text, output text, key text, query text, state text, node text, lag int8, next_offset int8, rows_emitted int8, "+
			"keys int8, state_bytes int8, sqlstate text, error text", engineRows),
	}
}

func (s *Service) registerMetrics() {
	gauge := func(name, help string, value func(*catalog.Snapshot, *schema.Table) int64) {
		promauto.With(s.Metrics).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() (sum float64) {
			latest := s.Catalog.Latest()
			for _, t := range latest.NumberedTables() {
				if t.Kind == EngineKind {
					sum += float64(value(latest, t))
				}
			}
			return sum
		})
	}
	gauge("hyades_engine_lag_rows", "Rows that wait for the cluster's engines.", lag)
	gauge("hyades_engines_stopped", "Engines that an error has stopped.", func(s *catalog.Snapshot, t *schema.Table) int64 {
		if ProgressOf(s, t).Error != nil {
			return 1
		}
		return 0
	})
}

func when(known bool, value string) string {
	if known {
		return value
	}
	return null
}

func streamRows(v *stmt.Context, t *schema.Table) [][]string {
	if t.Kind == EngineKind {
		return nil
	}
	key, tail := null, v.Snapshot.Tail(t.ID)
	if t.Keys != nil {
		key = strings.Join(ddl.ColumnNames(t, t.Keys[0].Columns), ", ")
	}
	days, rest := retentionOf(t).KeepFor/(24*time.Hour), retentionOf(t).KeepFor%(24*time.Hour)
	return [][]string{{
		t.Name.String(), number(v.Snapshot.OldestOffset(t)), number(tail.Next), stmt.Instant(tail.Time), key,
		when(retentionOf(t).KeepFor > 0, number(int64(days))+" days "+number(rest.Microseconds())+" microseconds"), when(retentionOf(t).KeepRows > 0, number(retentionOf(t).KeepRows)),
	}}
}

func subscriptionRows(v *stmt.Context, t *schema.Table) (rows [][]string) {
	s := v.Snapshot
	for _, sub := range Subscriptions(s) {
		if role := s.RoleByID(sub.Role); sub.Stream == t.ID && role != nil && v.Rights().Inherits(sub.Role) {
			rows = append(rows, []string{t.Name.String(), sub.Name, role.Name, number(sub.Next), number(s.Tail(t.ID).Next - sub.Next)})
		}
	}
	return rows
}

func engineRows(v *stmt.Context, t *schema.Table) [][]string {
	e, s := engineOf(t), v.Snapshot
	if e == nil {
		return nil
	}
	claim, claimed := s.Claim(int64(t.ID))
	node, _ := s.Node(claim.Node)
	p, state, code, message := ProgressOf(s, t), "running", null, null
	if p.Error != nil {
		// The message may quote a row.
		state, code, message = "stopped", string(p.Error.Code), when(v.Rights().Owns(schema.Object{Relation: t.ID}), p.Error.Message)
	} else if !claimed {
		state = "starting"
	}
	next := p.Next[fromStream]
	if e.Input == 0 {
		next = p.Next[fromOwnStream]
	}
	return [][]string{{
		t.Name.String(), when(e.Input != 0, s.NameOf(e.Input).String()), s.NameOf(e.Output).String(), when(e.Key != nil, strings.Join(ddl.ColumnNames(t, e.Key), ", ")), e.Query,
		state, when(claimed, node.Name), number(lag(s, t)), number(next), number(p.Emitted), number(p.Keys), number(p.Bytes), code, message,
	}}
}
