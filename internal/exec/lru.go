package exec

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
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
	entries *simplelru.LRU[cacheKey, sized[V]]
}

type sized[V any] struct {
	value V
	size  int64
}

func newLRU[V any](capacity int64) *lru[V] {
	c := &lru[V]{capacity: capacity}
	c.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ cacheKey, gone sized[V]) { c.size -= gone.size }) // fails only for a count below 1
	return c
}

func (c *lru[V]) get(key cacheKey) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, found := c.entries.Get(key)
	return e.value, found
}

func (c *lru[V]) put(key cacheKey, value V, size int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries.Contains(key) || size > c.capacity {
		return
	}
	c.entries.Add(key, sized[V]{value, size})
	for c.size += size; c.size > c.capacity; {
		c.entries.RemoveOldest()
	}
}

// trim drops values from the least recently used on, up to the first that is still of use.
func (c *lru[V]) trim(useless func(V) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, oldest, found := c.entries.GetOldest(); found && useless(oldest.value); _, oldest, found = c.entries.GetOldest() {
		c.entries.RemoveOldest()
	}
}

func (c *lru[V]) used() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.size
}
