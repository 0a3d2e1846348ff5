package cache

import "testing"

func TestCacheDropsWhatWasUsedLongestAgo(t *testing.T) {
	c := NewLRU[int](10)
	c.Put(KeyOf("a"), 1, 4)
	c.Put(KeyOf("b"), 2, 4)
	c.Get(KeyOf("a"))
	c.Put(KeyOf("c"), 3, 4)
	c.Put(KeyOf("too large"), 4, 11)
	for key, want := range map[string]bool{"a": true, "b": false, "c": true, "too large": false} {
		if _, found := c.Get(KeyOf(key)); found != want {
			t.Errorf("%s: found %v", key, found)
		}
	}
	if c.Size() != 8 {
		t.Errorf("size %d, want 8", c.Size())
	}
}
