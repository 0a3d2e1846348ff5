package exec

import (
	"container/list"
	"crypto/sha256"
	"encoding/binary"
	"sync"
)

// cacheKey is a digest of everything that a cached value depends on.
type cacheKey [sha256.Size]byte

func keyOf(parts ...string) cacheKey {
	h := sha256.New()
	for _, part := range parts {
		h.Write(binary.AppendUvarint(nil, uint64(len(part))))
		h.Write([]byte(part))
	}
	return cacheKey(h.Sum(nil))
}

// lru keeps the most recently used values whose sizes add up to its capacity.
type lru[V any] struct {
	capacity int64

	mu      sync.Mutex
	size    int64
	order   list.List // of lruEntry[V], most recent first
	entries map[cacheKey]*list.Element
}

type lruEntry[V any] struct {
	key   cacheKey
	value V
	size  int64
}

func newLRU[V any](capacity int64) *lru[V] {
	return &lru[V]{capacity: capacity, entries: map[cacheKey]*list.Element{}}
}

func (c *lru[V]) get(key cacheKey) (value V, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, found := c.entries[key]
	if !found {
		return value, false
	}
	c.order.MoveToFront(e)
	return e.Value.(lruEntry[V]).value, true
}

func (c *lru[V]) put(key cacheKey, value V, size int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries[key] != nil || size > c.capacity {
		return
	}
	c.entries[key] = c.order.PushFront(lruEntry[V]{key, value, size})
	for c.size += size; c.size > c.capacity; {
		oldest := c.order.Remove(c.order.Back()).(lruEntry[V])
		delete(c.entries, oldest.key)
		c.size -= oldest.size
	}
}

func (c *lru[V]) used() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.size
}
