package exchange

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"

	"hyades/internal/base/batch"
	"hyades/internal/base/sqlerr"
	"hyades/internal/storage/duckdb"
)

var numbers = Input{Placeholder: "f1", Columns: Columns{{"n", "BIGINT"}}}

func openReceiver(t *testing.T) *Receiver {
	engine, err := duckdb.Open(duckdb.Config{Threads: 1})
	if err != nil {
		t.Fatal(err)
	}
	r := NewReceiver(engine, 1<<30, slog.New(slog.DiscardHandler))
	t.Cleanup(func() {
		r.Close()
		if r.OpenRuns() != 0 || r.pending.Load() != 0 {
			t.Errorf("%d runs and %d bytes are left", r.OpenRuns(), r.pending.Load())
		}
		engine.Close()
	})
	return r
}

func integers(t *testing.T, r *Receiver, query string) []int64 {
	t.Helper()
	conn, err := r.engine.Conn()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	rows, err := conn.Integers(t.Context(), query)
	if err != nil {
		t.Fatal(duckdb.Explain(err))
	}
	return rows[0]
}

func TestEveryRowArrives(t *testing.T) {
	const targets = 3
	for name, c := range map[string]struct {
		rows, copies int64
		query        string
		routing      Routing
	}{
		"broadcast":        {1000, targets, "SELECT n FROM range(%d) r(n)", Routing{}},
		"shuffled by hash": {4 * directRows, 1, "SELECT n, hash(n) FROM range(%d) r(n)", Routing{Keys: 1}},
		"shuffled by zone": {1000, 1, "SELECT n, n AS key FROM range(%d) r(n)", Routing{Keys: 1, ByZone: []int{0, 1, 1, 2}}},
	} {
		t.Run(name, func(t *testing.T) {
			r := openReceiver(t)
			var runs []*Run
			for range targets {
				run := r.Open(NewRunID())
				defer run.Release()
				runs = append(runs, run)
			}
			sender := Sender{Targets: targets, Routing: c.routing, Deliver: func(ctx context.Context, target int, rows batch.Reader) error {
				return runs[target].Buffer(numbers).Fill(ctx, rows)
			}}
			sent, err := sender.Send(t.Context(), func(ctx context.Context) (batch.Reader, error) {
				return r.engine.Query(ctx, "UTC", fmt.Sprintf(c.query, c.rows))
			})
			if err != nil || sent.Rows != c.rows || slices.Contains(sent.Bytes, 0) {
				t.Fatalf("sent %+v: %v", sent, err)
			}
			var count, sum int64
			for _, run := range runs {
				from, release, err := run.Buffer(numbers).Relation(t.Context())
				if err != nil {
					t.Fatal(err)
				}
				got := integers(t, r, "SELECT count(*), CAST(sum(n) AS BIGINT) FROM "+from+" AS t")
				release()
				count += got[0]
				sum += got[1]
			}
			if count != c.copies*c.rows || sum != c.copies*c.rows*(c.rows-1)/2 {
				t.Errorf("%d rows arrived, whose sum is %d", count, sum)
			}
		})
	}
}

func TestNoTargetSeesAnEndAfterAFailure(t *testing.T) {
	r := openReceiver(t)
	failure := errors.New("the target is gone")
	var other error
	sender := Sender{Targets: 2, Deliver: func(_ context.Context, target int, rows batch.Reader) error {
		if target == 0 {
			return failure
		}
		for other == nil {
			_, other = rows.Next()
		}
		rows.Close()
		return other
	}}
	_, err := sender.Send(t.Context(), func(ctx context.Context) (batch.Reader, error) { return r.engine.Query(ctx, "UTC", "SELECT 1") })
	if !errors.Is(err, failure) || !errors.Is(other, failure) {
		t.Errorf("the sender got %v, and the other target %v", err, other)
	}
}

func TestRunEndsWithItsHold(t *testing.T) {
	r, id := openReceiver(t), NewRunID()
	hold := r.Hold(t.Context(), id)
	run, err := r.Find(id)
	if err != nil {
		t.Fatal(err)
	}
	stored, err := run.Buffer(numbers).Materialize(func(table string) (batch.Reader, error) {
		return r.engine.Run(t.Context(), duckdb.Statement{SQL: "SELECT n FROM range(5) r(n)", TimeZone: "UTC", Into: table})
	})
	if stored != 5 || err != nil {
		t.Errorf("stored %d rows: %v", stored, err)
	}
	run.Release()
	hold.Close()
	if _, err := r.Find(id); !sqlerr.Is(err, sqlerr.Unavailable) {
		t.Errorf("finding a run that has ended: %v", err)
	}
	r.Close()
	if tables := integers(t, r, "SELECT count(*) FROM duckdb_tables()")[0]; tables != 0 {
		t.Errorf("%d tables are left", tables)
	}
}
