package functions

import "sync"

// memo keeps what was compiled from the patterns and formats in recent use. When it is full it starts again empty.
type memo[K comparable, V any] struct {
	mu      sync.RWMutex
	entries map[K]V
	// weigh, if it is set, says how many ordinary entries a value counts for.
	weigh  func(V) int
	weight int // of all the entries
}

const memoSize = 64

func (m *memo[K, V]) get(key K, compile func() (V, error)) (V, error) {
	m.mu.RLock()
	v, ok := m.entries[key]
	m.mu.RUnlock()
	if ok {
		return v, nil
	}
	v, err := compile()
	if err != nil {
		return v, err
	}
	weight := 1
	if m.weigh != nil {
		weight = m.weigh(v)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil || m.weight+weight > memoSize {
		m.entries, m.weight = map[K]V{}, 0
	}
	m.weight += weight
	m.entries[key] = v
	return v, nil
}
