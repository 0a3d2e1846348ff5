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
	loan  loan
}

// loan is the memory of a Spare.
type loan struct {
	session *Session
	size    int64
	// user, drop and place are for one that the pool counts. The lender's mutex guards place.
	user  schema.RoleID
	drop  func()
	place *list.Element
}

// lender has the loans that a pool can call in.
type lender struct {
	pool  *quota.Pool
	mu    sync.Mutex
	loans list.List // oldest first
}

// KeepIfSpare keeps what could be made again. It returns nil rather than leave less than half of the user's share.
func KeepIfSpare[T any](s *Session, value *T, size int64) *Spare[T] {
	if s.drawn == nil { // a workspace, which is never closed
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
	spare := &Spare[T]{loan: loan{session: s, size: size}}
	spare.value.Store(value)
	if s.kept.growth(size) == 0 {
		s.kept.bytes += size
		return spare
	}
	spare.loan.user = s.kept.user
	spare.loan.drop = func() { spare.value.Store(nil) }
	s.kept.pool.spares.lend(&spare.loan)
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
	owner := s.loan.session
	if s.loan.drop == nil {
		owner.Forget(s.loan.size)
		return
	}
	spares := owner.kept.pool.spares
	spares.mu.Lock()
	defer spares.mu.Unlock()
	spares.end(&s.loan)
}

func (l *lender) lend(n *loan) {
	l.mu.Lock()
	defer l.mu.Unlock()
	n.place = l.loans.PushBack(n)
	l.pool.Add(n.user, n.size)
}

// end needs the mutex.
func (l *lender) end(n *loan) {
	if n.place == nil {
		return
	}
	n.drop()
	l.loans.Remove(n.place)
	n.place = nil
	l.pool.Add(n.user, -n.size)
}

// take is the pool's Take, for which it calls in loans, the oldest first. Any user's make room.
func (l *lender) take(user schema.RoleID, size int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for !l.pool.Take(user, size) {
		oldest := l.loans.Front()
		if oldest == nil {
			return false
		}
		l.end(oldest.Value.(*loan))
	}
	return true
}
