package session

import (
	"container/list"
	"sync"
	"sync/atomic"

	"hyades/internal/base/quota"
	"hyades/internal/base/schema"
)

// Spare is a value that a session keeps only until the kept pool is needed for something else.
// Any session may then drop it. A nil Spare has no value.
type Spare[T any] struct {
	value atomic.Pointer[T]
	entry spareEntry
}

// spareEntry is the memory of a Spare.
type spareEntry struct {
	session *Session
	size    int64
	// user, drop and place are for one that the pool counts. The list's mutex guards place.
	user  schema.RoleID
	drop  func()
	place *list.Element
}

// evictionList has the spares that a pool can evict.
type evictionList struct {
	pool    *quota.Pool
	mu      sync.Mutex
	entries list.List // oldest first
}

// KeepIfSpare keeps what could be made again. It returns nil rather than leave less than half of the user's share.
func KeepIfSpare[T any](s *Session, value *T, size int64) *Spare[T] {
	if s.Background() {
		return nil
	}
	pool := s.kept.pool
	if s.kept.growth(size) > 0 && size > pool.Room(s.login)-pool.Share()/2 {
		return nil
	}
	return KeepAsSpare(s, value, size)
}

// KeepAsSpare keeps a value whether or not there is room, so it is for one that was counted until now.
func KeepAsSpare[T any](s *Session, value *T, size int64) *Spare[T] {
	spare := &Spare[T]{entry: spareEntry{session: s, size: size}}
	spare.value.Store(value)
	if s.kept.growth(size) == 0 {
		s.kept.bytes += size
		return spare
	}
	spare.entry.user = s.kept.user
	spare.entry.drop = func() { spare.value.Store(nil) }
	s.kept.pool.spares.add(&spare.entry)
	return spare
}

// Get returns the value, or nil if it has been dropped.
func (s *Spare[T]) Get() *T {
	if s == nil {
		return nil
	}
	return s.value.Load()
}

// Release drops the value. Its owner must call that before the session closes, and may call it twice.
func (s *Spare[T]) Release() {
	if s == nil || s.value.Swap(nil) == nil {
		return
	}
	owner := s.entry.session
	if s.entry.drop == nil {
		owner.Forget(s.entry.size)
		return
	}
	spares := owner.kept.pool.spares
	spares.mu.Lock()
	defer spares.mu.Unlock()
	spares.evict(&s.entry)
}

func (l *evictionList) add(n *spareEntry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	n.place = l.entries.PushBack(n)
	l.pool.Add(n.user, n.size)
}

// evict needs the mutex.
func (l *evictionList) evict(n *spareEntry) {
	if n.place == nil {
		return
	}
	n.drop()
	l.entries.Remove(n.place)
	n.place = nil
	l.pool.Add(n.user, -n.size)
}

// evictFor is the pool's Take, for which it evicts spares, the oldest first. Any user's make room.
func (l *evictionList) evictFor(user schema.RoleID, size int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for !l.pool.Take(user, size) {
		oldest := l.entries.Front()
		if oldest == nil {
			return false
		}
		l.evict(oldest.Value.(*spareEntry))
	}
	return true
}
