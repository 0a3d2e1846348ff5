package duckdb

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"hyades/internal/base/scratch"
	"hyades/internal/base/udf"
)

// suffixer appends its setting to its operand, or gives NULL for an empty one, and counts its work.
type suffixer struct {
	prepared, called atomic.Int64
	onCall           func()
}

func (s *suffixer) open(t *testing.T) *Conn {
	f := udf.Function{Takes: []udf.Type{udf.Text}, Prepare: func(_ *scratch.Account, settings []string) (udf.Kernel, error) {
		s.prepared.Add(1)
		suffix := settings[0]
		return func(in []udf.Value, out *udf.Result) error {
			s.called.Add(1)
			if s.onCall != nil {
				s.onCall()
			}
			out.Null = in[0].Text == ""
			out.SetBytes(append(append(out.Buffer(), in[0].Text...), suffix...))
			return nil
		}, nil
	}}
	_, c := open(t, Config{Threads: 1, Functions: map[string]Function{"suffixed": f}})
	return c
}

func TestAKernelIsPreparedAndCalledNoMoreThanItMustBe(t *testing.T) {
	const rows, chunks = 10_240, 5
	for name, c := range map[string]struct {
		operand, setting    string
		prepares, mostCalls int64
	}{
		"every length":     {"repeat('x', i % 2500) || i", "'a long constant suffix'", chunks, rows},
		"few values":       {"['a', '', NULL, 'b'][1 + i % 4]", "'a long constant suffix'", chunks, 3 * chunks},
		"NULL at first":    {"CASE WHEN i % 2048 > 9 THEN 'v' || i END", "'!'", chunks, rows},
		"settings in runs": {"'value number ' || i", "CAST(i // 1024 AS VARCHAR)", 2 * chunks, rows},
		"NULL settings":    {"'value number ' || i", "CASE WHEN i % 3 > 0 THEN 's' END", chunks, rows},
	} {
		var s suffixer
		query := "SELECT error('wrong at ' || i) FROM (SELECT i, " + c.operand + " AS x, " + c.setting + " AS s FROM range(10240) t(i)) " +
			"WHERE suffixed(x, s) IS DISTINCT FROM nullif(x, '') || s"
		if err := drain(s.open(t).Query(t.Context(), query)); err != nil {
			t.Errorf("%s: %s", name, Explain(err))
		}
		if prepared, called := s.prepared.Load(), s.called.Load(); prepared != c.prepares || called > c.mostCalls {
			t.Errorf("%s: prepared %d times and called %d, want %d and at most %d", name, prepared, called, c.prepares, c.mostCalls)
		}
	}
}

func TestAKernelStopsWithinAChunk(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := suffixer{onCall: cancel}
	err := drain(s.open(t).Query(ctx, "SELECT max(suffixed('v' || i, '')) FROM range(2048) t(i)"))
	if called := s.called.Load(); !errors.Is(err, context.Canceled) || called > workBetweenLooks/workOfARow {
		t.Errorf("got %v after %d calls", err, called)
	}
}
