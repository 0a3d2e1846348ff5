// Package cache keeps query results and plans in bounded memory. A key is a digest of
// everything that its value depends on, so no answer rests on invalidation, and any
// entry may be dropped at any time. The package knows nothing of how values are made.
package cache

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Key is a digest of everything that a cached value depends on.
type Key [sha256.Size]byte

// KeyOf returns the digest of a list of strings.
func KeyOf(parts ...string) Key {
	h := sha256.New()
	for _, part := range parts {
		h.Write(binary.AppendUvarint(nil, uint64(len(part))))
		h.Write([]byte(part))
	}
	return Key(h.Sum(nil))
}

// EntryOverhead is about what a cache spends on an entry besides its value, and a batch on each column.
const EntryOverhead = 256

// LRU keeps the most recently used values whose sizes add up to its capacity.
type LRU[V any] struct {
	capacity int64

	mu      sync.Mutex
	size    int64 // at most capacity
	entries *simplelru.LRU[Key, sized[V]]
}

type sized[V any] struct {
	value V
	size  int64
}

// NewLRU returns an empty cache.
func NewLRU[V any](capacity int64) *LRU[V] {
	c := &LRU[V]{capacity: capacity}
	c.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ Key, gone sized[V]) { c.size -= gone.size }) // fails only for a count below 1
	return c
}

// Get returns a value, and counts that as a use.
func (c *LRU[V]) Get(key Key) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, found := c.entries.Get(key)
	return e.value, found
}

// Put adds a value, unless its key has one or it is larger than the cache.
func (c *LRU[V]) Put(key Key, value V, size int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries.Contains(key) || size > c.capacity {
		return
	}
	c.entries.Add(key, sized[V]{value, size})
	c.size += size
	for c.size > c.capacity {
		c.entries.RemoveOldest()
	}
}

// trim drops values from the least recently used on, up to the first that is still of use.
func (c *LRU[V]) trim(useless func(V) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		_, oldest, found := c.entries.GetOldest()
		if !found || !useless(oldest.value) {
			return
		}
		c.entries.RemoveOldest()
	}
}

// Size returns the sum of the values' sizes.
func (c *LRU[V]) Size() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.size
}
