package functions

import (
	"maps"
	"strings"
	"sync"
	"sync/atomic"
)

// memo keeps what was compiled from the patterns and formats in recent use. When it is full it starts again empty.
type memo[V any] struct {
	// entries is replaced and never changed, so that threads which read it for every row share no lock.
	entries atomic.Pointer[map[memoKey]V]
	// weigh, if it is set, says how many ordinary entries a value counts for.
	weigh func(V) int

	mu     sync.Mutex
	weight int // of all the entries
}

type memoKey struct{ source, flags string }

const memoSize = 64

// get gives compile copies of the source and its flags, which it may keep.
func (m *memo[V]) get(source, flags string, compile func(source, flags string) (V, error)) (V, error) {
	if entries := m.entries.Load(); entries != nil {
		if v, ok := (*entries)[memoKey{source, flags}]; ok {
			return v, nil
		}
	}
	key := memoKey{strings.Clone(source), strings.Clone(flags)}
	v, err := compile(key.source, key.flags)
	if err == nil {
		m.add(key, v)
	}
	return v, err
}

func (m *memo[V]) add(key memoKey, v V) {
	weight := 1
	if m.weigh != nil {
		weight = m.weigh(v)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	entries := map[memoKey]V{}
	if old := m.entries.Load(); old != nil && m.weight+weight <= memoSize {
		entries = maps.Clone(*old)
		weight += m.weight
	}
	entries[key] = v
	m.weight = weight
	m.entries.Store(&entries)
}
