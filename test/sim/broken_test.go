package sim

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/kv"
	"hyades/internal/cluster/rpc"
	"hyades/internal/replica"
)

// Each protocol is broken from outside the node, by a connection that leaves out what the
// node asks of it. So a node's own code has no switch that weakens it.
func TestBrokenProtocolsAreCaught(t *testing.T) {
	for _, broken := range []struct {
		name string
		cfg  Config
		want Invariant
	}{
		{"no race for the outcome", Config{WrapStore: func(s kv.Store) kv.Store { return noOutcomeRace{s} }}, AtMostOnce},
		{"snapshots from the mirror", Config{WrapStore: func(s kv.Store) kv.Store { return localReads{s} }}, Fresh},
		{"one holder of staged rows", Config{WrapConn: func(c rpc.Conn) rpc.Conn { return oneHolder{c} }}, Durable},
		{"early truncation", Config{WrapConn: func(c rpc.Conn) rpc.Conn { return neverBehind{c} }}, Durable},
		{"a copy that answers while behind", Config{WrapConn: func(c rpc.Conn) rpc.Conn { return staleScans{c} }}, SnapshotReads},
	} {
		t.Run(broken.name, func(t *testing.T) {
			t.Parallel()
			// Any change to the write path deals each seed another history, so no one seed is relied on.
			const maxSeeds = 40
			cfg := broken.cfg
			cfg.Duration = time.Minute
			for cfg.Seed = 1; cfg.Seed <= maxSeeds; cfg.Seed++ {
				violation := run(t, cfg).Violation
				if violation == nil {
					continue
				}
				t.Logf("seed %d %s", cfg.Seed, violation)
				if violation.Invariant == broken.want {
					return
				}
			}
			t.Errorf("none of %d seeds violated %q", maxSeeds, broken.want)
		})
	}
}

// noOutcomeRace takes a commit that has no outcome yet for aborted, without making sure that it never commits.
type noOutcomeRace struct{ kv.Store }

const aborted = "aborted"

func (s noOutcomeRace) Commit(ctx context.Context, t *kv.Txn) (schema.Revision, bool, error) {
	if slices.ContainsFunc(t.Ops(), func(op kv.Op) bool { return string(op.Value) == aborted }) {
		return 0, false, nil
	}
	return s.Store.Commit(ctx, t)
}

func (s noOutcomeRace) Get(ctx context.Context, key string) (kv.KV, schema.Revision, error) {
	got, revision, err := s.Store.Get(ctx, key)
	if strings.HasPrefix(key, "outcome/") && got.Modified == 0 {
		got.Value = []byte(aborted)
	}
	return got, revision, err
}

// localReads takes the mirror for a snapshot without waiting for it to reach the cluster's revision.
type localReads struct{ kv.Store }

func (s localReads) Get(ctx context.Context, key string) (kv.KV, schema.Revision, error) {
	got, revision, err := s.Store.Get(ctx, key)
	if key == "swept" {
		revision = 0
	}
	return got, revision, err
}

// oneHolder counts a peer as a holder of rows that it was never sent.
type oneHolder struct{ rpc.Conn }

func (c oneHolder) Send(_ context.Context, _ string, _ []byte, rows batch.Reader) ([]byte, error) {
	n, err := batch.Count(rows)
	if err != nil {
		return nil, err
	}
	return json.Marshal(n)
}

// neverBehind tells the controller that every peer has applied everything.
type neverBehind struct{ rpc.Conn }

func (c neverBehind) Call(ctx context.Context, name string, request []byte) ([]byte, error) {
	reply, err := c.Conn.Call(ctx, name, request)
	if name == string(replica.ProgressCall) {
		return json.Marshal(replica.Progress{})
	}
	return reply, err
}

// staleScans has a peer answer at whatever revision its copy has reached.
type staleScans struct{ rpc.Conn }

func (c staleScans) Call(ctx context.Context, name string, request []byte) ([]byte, error) {
	var scan replica.Scan
	if name != string(scanCall) || json.Unmarshal(request, &scan) != nil {
		return c.Conn.Call(ctx, name, request)
	}
	var progress replica.Progress
	reply, err := c.Conn.Call(ctx, string(replica.ProgressCall), []byte("{}"))
	if err == nil {
		err = json.Unmarshal(reply, &progress)
	}
	if err != nil {
		return nil, err
	}
	for _, behind := range progress.Behind {
		if behind.Generation == scan.Table.Generation && behind.Applied > 0 {
			scan.Head = min(scan.Head, behind.Applied)
		}
	}
	request, err = json.Marshal(scan)
	if err != nil {
		return nil, err
	}
	return c.Conn.Call(ctx, name, request)
}
