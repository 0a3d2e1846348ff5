package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/storage/mvcc"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/kv"
)

// A member's file is mapped into memory, and every compaction reads all of it. So the file
// counts as resident, and is kept small in two ways: history is compacted by size as well
// as by age, and a file that is mostly free is defragmented.
//
// A member whose file passes the quota all the same raises an alarm, after which every member
// refuses puts. The way back is Reclaim on each member, and then Disarm. Neither needs a put.

const (
	// quotaBytes is the size of a member's file at which it raises the alarm.
	quotaBytes = 2 << 30
	// historyAge is how much history is kept, for watches that fall behind, unless it is too large.
	historyAge = 20 * time.Second
)

// History decides how far to compact, from readings of how much had been written by each revision.
type History struct {
	// readings is oldest first. Compaction has been asked for up to the first.
	readings []Reading
}

// Reading is how far this node's watch had got at some time.
type Reading struct {
	Time     time.Time
	Revision schema.Revision
	// Written is the bytes of all the changes that it had seen.
	Written int64
}

// Reading returns how far this node's watch has got.
func (s *Store) Reading() Reading {
	return Reading{time.Now(), schema.Revision(s.watched.Load()), s.written.Load()}
}

// Note adds a reading, and returns the revision up to which history is now to be compacted, or 0.
// Half of budget, or historyAge, is always kept. Compaction waits until it can free as much again, or half that age.
func (h *History) Note(now Reading, budget int64) schema.Revision {
	h.readings = append(h.readings, now)
	kept := slices.IndexFunc(h.readings, func(r Reading) bool {
		return now.Written-r.Written < budget/2 && now.Time.Sub(r.Time) < historyAge
	})
	if kept < 1 {
		return 0
	}
	first, last := h.readings[0], h.readings[kept-1]
	if last.Written-first.Written < budget/2 && last.Time.Sub(first.Time) < historyAge/2 {
		return 0
	}
	h.readings = h.readings[kept-1:]
	return last.Revision
}

// Bytes returns how much has been written in the history that is kept. Call it after Note.
func (h *History) Bytes() int64 { return h.readings[len(h.readings)-1].Written - h.readings[0].Written }

// Compact forgets etcd's history before a revision, and returns when this node's member has.
func (s *Store) Compact(ctx context.Context, before schema.Revision) error {
	ctx, cancel := context.WithTimeout(ctx, kv.RequestTimeout)
	defer cancel()
	_, err := s.server().Compact(ctx, &pb.CompactionRequest{Revision: int64(before), Physical: true})
	if errors.Is(err, mvcc.ErrCompacted) {
		return nil
	}
	return err
}

// FileBytes returns the size of this node's member's file; 0 if it has no member.
func (s *Store) FileBytes() int64 {
	if !s.Embedded() {
		return 0
	}
	return s.server().Backend().Size()
}

// MostlyFree reports whether over half of this node's member's file is free, and that is more than slack.
func (s *Store) MostlyFree(slack int64) bool {
	backend := s.server().Backend()
	used := backend.SizeInUse()
	return backend.Size()-used > max(used, slack)
}

// Defragment rewrites the file of this node's member, which applies and answers nothing meanwhile.
func (s *Store) Defragment() error {
	if err := s.server().Defragment(); err != nil {
		return fmt.Errorf("defragment the cluster's state: %w", err)
	}
	return nil
}

// Reclaim makes the file of this node's member as small as it can be, with no history.
func (s *Store) Reclaim(ctx context.Context) error {
	_, revision, err := s.Get(ctx, firstKey)
	if err != nil {
		return err
	}
	if err := s.Compact(ctx, revision); err != nil {
		return err
	}
	return s.Defragment()
}

func (s *Store) spaceAlarms() []*pb.AlarmMember {
	return slices.DeleteFunc(s.server().Alarms(), func(a *pb.AlarmMember) bool { return a.Alarm != pb.AlarmType_NOSPACE })
}

// OverQuota reports whether any member has raised the alarm.
func (s *Store) OverQuota() bool { return len(s.spaceAlarms()) > 0 }

// Disarm clears every member's alarm. One whose file is still too large raises it again at its next put.
func (s *Store) Disarm(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, kv.RequestTimeout)
	defer cancel()
	for _, alarm := range s.spaceAlarms() {
		request := &pb.AlarmRequest{Action: pb.AlarmRequest_DEACTIVATE, MemberID: alarm.MemberID, Alarm: alarm.Alarm}
		if _, err := s.server().Alarm(ctx, request); err != nil {
			return err
		}
	}
	return nil
}
