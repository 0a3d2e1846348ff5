package replica

import (
	"context"
	"errors"

	"hyades/internal/base/batch"
	"hyades/internal/base/fault"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/rpc"
	"hyades/internal/storage/store"
)

// These calls are a holder's side of staging, which package commit explains. A holder answers a chunk
// only once it is on disk. It needs no view of the catalog for that, since the table comes with the call.

var (
	// StageCall stages a chunk of a write set on a node, and returns how many rows it wrote.
	StageCall = rpc.Send[Chunk, int64]("replica.stage")
	// AdoptCall makes a node a holder, by copying from one that is.
	AdoptCall = rpc.Call[Adoption, struct{}]("replica.adopt")

	stagedCall = rpc.Fetch[Chunk]("replica.staged")
)

// Chunk describes some rows of a write set.
type Chunk struct {
	Table  *schema.Table
	Commit schema.CommitID
	Zones  []schema.Zone // sorted
	Part   store.Part
	// Bytes is about the size of the rows that are sent with it.
	Bytes int64 `json:",omitempty"`
}

// Adoption names all that a commit has staged in one zone, and who has it.
type Adoption struct {
	Table  *schema.Table
	Commit schema.CommitID
	Zone   catalog.ZoneChange
}

func (r *Replica) handleStaging() {
	StageCall.Handle(r.cfg.Mesh, func(ctx context.Context, c Chunk, rows batch.Reader) (int64, error) {
		defer r.foreground.begin()()
		r.foreground.preemptAny() // a move holds the memory for large writes
		weight := min(c.Bytes, r.cfg.StageBytes)
		if err := r.stageBuffer.Acquire(ctx, weight); err != nil {
			return 0, context.Cause(ctx)
		}
		defer r.stageBuffer.Release(weight)
		file, err := r.cfg.Store.Ensure(ctx, c.Table)
		if err != nil {
			return 0, err
		}
		defer file.Release()
		if c.Part == store.Added {
			if err := file.AddColumns(ctx, c.Table); err != nil {
				return 0, err
			}
		}
		n, err := file.Stage(ctx, c.Commit, c.Zones, c.Part, rows)
		if err != nil {
			return 0, err
		}
		return n, fault.At(fault.ChunkStaged)
	})
	AdoptCall.Handle(r.cfg.Mesh, func(ctx context.Context, a Adoption) (struct{}, error) {
		file, err := r.cfg.Store.Ensure(ctx, a.Table)
		if err != nil {
			return struct{}{}, err
		}
		defer file.Release()
		return struct{}{}, r.adopt(ctx, file, a)
	})
	stagedCall.Handle(r.cfg.Mesh, func(ctx context.Context, c Chunk) (batch.Reader, error) {
		file := r.cfg.Store.Find(c.Table.Generation)
		if file == nil {
			return nil, sqlerr.New(sqlerr.Unavailable, "node %s has nothing of table %s", r.cfg.Name, c.Table.Name)
		}
		rows, err := file.Staged(ctx, c.Commit, c.Zones, c.Part)
		if err != nil {
			file.Release()
			return nil, err
		}
		return batch.OnClose(rows, file.Release), nil
	})
}

// adopt replaces what a file has of a commit's staged rows in one zone, by those of the first holder that has them all.
func (r *Replica) adopt(ctx context.Context, file *store.File, a Adoption) error {
	zones := []schema.Zone{a.Zone.Zone}
	var err error = sqlerr.New(sqlerr.Unavailable, "no other node holds the staged rows of table %s zone %d", a.Table.Name, a.Zone.Zone)
	for _, holder := range a.Zone.Holders {
		if holder == r.cfg.Self {
			continue
		}
		failure := file.Restage(ctx, a.Commit, a.Zone.Zone, store.Tally{a.Zone.Added, a.Zone.Ended}, func(part store.Part) (batch.Reader, error) {
			rows, err := stagedCall.Open(ctx, r.cfg.Mesh, holder, Chunk{Table: a.Table, Commit: a.Commit, Zones: zones, Part: part})
			if err != nil {
				return nil, err
			}
			return file.Accept(ctx, a.Table, rows)
		})
		if failure == nil {
			return nil
		}
		err = errors.Join(failure, err)
	}
	return err
}
