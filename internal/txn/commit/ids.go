package commit

import (
	"context"
	"fmt"
	"slices"

	"hyades/internal/base/fault"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
)

// A commit id is part of the identity of the rows that are added under it, and labels the piece
// that is staged under it. A write set uses one id until it has staged something, and then takes the
// next, so a piece never changes once it has been read.
//
// Ids come in blocks, with one intent for a block. Each block is 16 times the last, so a million
// pieces need six intents, and their labels are a few spans.

const (
	blockGrowthBits = 4
	maxBlockBits    = 20
)

// ids is the commit ids of a write set.
type ids struct {
	// first is the earliest that the write set has had, and latest the one that it took last.
	first, latest schema.CommitID
	// needNext is set if the next subtransaction cannot use latest: it labels a piece, or there is none yet.
	needNext bool
	// ordinals has the ordinal of the next row that each generation gets under latest.
	ordinals map[schema.GenerationID]int64
	// block has latest, unless it has been abandoned.
	block catalog.Intent
	// Every id from spanFloor up to latest is the write set's, and none labels a piece that was rolled back.
	// So a span of labels that ends there or later may be extended to latest.
	spanFloor schema.CommitID
	// lastLabel is the id of the latest piece.
	lastLabel schema.CommitID
}

// intent is one that the write set's commit must consume.
type intent struct {
	catalog.Intent
	written bool
	// lent says that it belongs to a loan, and so outlives the write set.
	lent bool
}

// joinsPieces is false while a member may know neither blocks nor runs. Each piece then has an
// intent of its own, and is a run, and so a change in the record, by itself.
func (s *WriteSet) joinsPieces() bool { return s.base.Format >= catalog.RunsFormat }

// subtxnID returns the id for a new subtransaction.
func (s *WriteSet) subtxnID() schema.CommitID {
	ids := &s.ids
	if !ids.needNext {
		return ids.latest
	}
	if ids.latest < ids.block.Last {
		ids.latest++
	} else {
		ids.block = s.newBlock()
		ids.latest, ids.spanFloor = ids.block.Commit, ids.block.Commit
	}
	if ids.first == 0 {
		ids.first = ids.latest
	}
	ids.needNext = false
	ids.ordinals = map[schema.GenerationID]int64{}
	return ids.latest
}

func (s *WriteSet) newBlock() catalog.Intent {
	if loan := s.loan; loan != nil {
		if loan.Next > loan.Last {
			panic(fmt.Sprint("a set has used up its loan, which ends at ", loan.Last))
		}
		loan.Next++
		return catalog.Intent{Commit: loan.Next - 1, Node: loan.Node}
	}
	cfg, size := s.committer.cfg, 1
	if s.joinsPieces() {
		size = 1 << min(blockGrowthBits*len(s.intents), maxBlockBits)
	}
	block := catalog.Intent{Commit: schema.CommitID(cfg.Catalog.NewIDs(size)), Node: cfg.Self}
	if size > 1 {
		block.Last = block.Commit + schema.CommitID(size) - 1
	}
	return block
}

// writeIntent writes the intent of the subtransaction's block, which must precede its first staged row.
func (sub *subtxn) writeIntent(ctx context.Context) error {
	if sub.staged {
		return nil
	}
	s, c := sub.set, sub.set.committer
	i := slices.IndexFunc(s.intents, func(in intent) bool { return in.Covers(sub.id) })
	if i < 0 {
		i = len(s.intents)
		s.intents = append(s.intents, intent{Intent: s.ids.block, lent: s.loan != nil})
	}
	if in := &s.intents[i]; !in.written {
		if !in.lent {
			c.retain(int64(in.Commit))
		}
		txn := c.cfg.Catalog.Begin(s.base)
		txn.PutIntent(in.Intent)
		if _, err := c.cfg.Catalog.Apply(ctx, txn); err != nil {
			return err
		}
		in.written = true
	}
	sub.staged = true
	s.ids.needNext = true
	s.ids.lastLabel = sub.id
	return fault.At(fault.IntentWritten)
}

// releaseIntents gives up all but the first few intents, so that what was staged under the others is garbage.
func (s *WriteSet) releaseIntents(keep int) {
	for _, in := range s.intents[keep:] {
		if !in.lent {
			s.committer.release(int64(in.Commit))
		}
		if in.Commit == s.ids.block.Commit {
			s.ids.block, s.ids.needNext = catalog.Intent{}, true
		}
	}
	s.intents = s.intents[:keep]
}
