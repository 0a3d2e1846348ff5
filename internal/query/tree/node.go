// Package tree is the typed form of a query: what the binder produces, what later
// steps read and rewrite, and what is printed, last of all, as the engine's SQL.
//
// The binder has already given the statement PostgreSQL's meaning, so types and
// operators here are the engine's. The package knows nothing of PostgreSQL's syntax,
// of sessions, or of where rows live.
//
// Nodes are made as struct literals, and must not change once they are in use. A node
// may then be shared among trees and goroutines, and may occur in one tree many times.
package tree

import (
	"hash/maphash"
	"reflect"
	"slices"
	"sync/atomic"
)

// Node is a scalar or a relation. A new kind of node embeds cache, and has the other three methods.
type Node interface {
	// attributes returns, as a comparable value, what tells the node from another of its kind with the same children.
	attributes() any
	// mapChildren returns a copy of the node, whose children have each been passed through m.
	mapChildren(m *mapper) Node
	print(p *printer)
	cached() *cache
}

// cache holds what is worked out from a node's whole subtree, so that asking again takes constant time.
// Each field is zero until it is first wanted. Goroutines that race to fill one store the same value.
type cache struct {
	hash   uint64
	size   int64
	traits uint32
}

func (c *cache) cached() *cache { return c }

// mapper is given each child of a node in turn. Every generic operation is built on it.
type mapper struct {
	// visit is given nil for an absent child and for the end of a list, so that the calls show the node's shape.
	visit func(child Node) Node
	// rewriting says that what visit returns is kept. Otherwise no list need be copied.
	rewriting bool
}

// mapChild passes one child, which may be nil, through m.
func mapChild[N Node](m *mapper, child N) N {
	result := m.visit(child)
	if !m.rewriting || result == nil {
		return child
	}
	return result.(N)
}

// mapList passes a list of children through m.
func mapList[N Node](m *mapper, list []N) []N {
	return mapEach(m, list, func(child N) N { return mapChild(m, child) })
}

// mapEach is mapList for items that hold children, which f passes through m.
func mapEach[T any](m *mapper, list []T, f func(T) T) []T {
	if m.rewriting {
		list = slices.Clone(list)
	}
	for i, item := range list {
		mapped := f(item)
		if m.rewriting {
			list[i] = mapped
		}
	}
	m.visit(nil)
	return list
}

// visitor returns a mapper that only looks. One serves a whole traversal, since f is given it to go further down.
func visitor(f func(m *mapper, child Node)) *mapper {
	m := &mapper{}
	m.visit = func(child Node) Node {
		f(m, child)
		return nil
	}
	return m
}

// Children returns the nodes directly beneath n.
func Children(n Node) []Node {
	return slices.DeleteFunc(slots(n), func(child Node) bool { return child == nil })
}

// slots returns what mapper.visit is given for a node.
func slots(n Node) (list []Node) {
	n.mapChildren(visitor(func(_ *mapper, child Node) { list = append(list, child) }))
	return list
}

// Walk visits n and, if visit returns true, the nodes beneath it, including those of subqueries.
func Walk(n Node, visit func(Node) bool) {
	visitor(func(m *mapper, n Node) {
		if n != nil && visit(n) {
			n.mapChildren(m)
		}
	}).visit(n)
}

// Rewrite returns n with some nodes replaced. replace is given each node before those beneath
// it. It returns nil to look further down, and otherwise what stands for the whole subtree, which
// may be the node itself. Subtrees in which nothing changes are shared with n.
func Rewrite[N Node](n N, replace func(Node) Node) N {
	if replacement := replace(n); replacement != nil {
		return replacement.(N)
	}
	return MapChildren(n, func(child Node) Node { return Rewrite(child, replace) })
}

// MapChildren returns n with f applied to each child, or n itself if f changes none.
func MapChildren[N Node](n N, f func(Node) Node) N {
	changed := false
	copied := n.mapChildren(&mapper{rewriting: true, visit: func(child Node) Node {
		if child == nil {
			return nil
		}
		result := f(child)
		changed = changed || result != child
		return result
	}})
	if !changed {
		return n
	}
	*copied.cached() = cache{}
	return copied.(N)
}

// Equal reports whether two nodes, either of which may be nil, have the same structure. Two
// volatile calls may be equal, and yet give different values.
func Equal(a, b Node) bool {
	if a == b || a == nil || b == nil {
		return a == b
	}
	return Hash(a) == Hash(b) && reflect.TypeOf(a) == reflect.TypeOf(b) && a.attributes() == b.attributes() &&
		(isLeaf(a) || slices.EqualFunc(slots(a), slots(b), Equal))
}

// isLeaf recognizes the commonest nodes that have no children, for which a mapper need not be allocated.
func isLeaf(n Node) bool {
	switch n.(type) {
	case *Column, *Constant, *Param:
		return true
	}
	return false
}

var seed = maphash.MakeSeed()

// Hash is the same for equal nodes, within one process.
func Hash(n Node) uint64 {
	if n == nil {
		return 0
	}
	c := n.cached()
	if h := atomic.LoadUint64(&c.hash); h != 0 {
		return h
	}
	h := maphash.Comparable(seed, n.attributes()) ^ maphash.Comparable(seed, reflect.TypeOf(n))
	if !isLeaf(n) {
		h = hashChildren(n, h)
	}
	h |= 1
	atomic.StoreUint64(&c.hash, h)
	return h
}

func hashChildren(n Node, h uint64) uint64 {
	n.mapChildren(visitor(func(_ *mapper, child Node) { h = maphash.Comparable(seed, [2]uint64{h, Hash(child)}) }))
	return h
}

// Map is a map whose keys are nodes, compared by Equal. The zero value is empty and ready for use.
type Map[V any] struct {
	buckets map[uint64][]mapEntry[V]
	length  int
}

type mapEntry[V any] struct {
	key   Node
	value V
}

// Len returns the number of keys.
func (m *Map[V]) Len() int { return m.length }

// Get returns the value under a key.
func (m *Map[V]) Get(key Node) (value V, ok bool) {
	if m.length == 0 {
		return value, false
	}
	for _, entry := range m.buckets[Hash(key)] {
		if Equal(entry.key, key) {
			return entry.value, true
		}
	}
	return value, false
}

// Set puts a value under a key.
func (m *Map[V]) Set(key Node, value V) {
	h := Hash(key)
	for i, entry := range m.buckets[h] {
		if Equal(entry.key, key) {
			m.buckets[h][i].value = value
			return
		}
	}
	if m.buckets == nil {
		m.buckets = map[uint64][]mapEntry[V]{}
	}
	m.buckets[h] = append(m.buckets[h], mapEntry[V]{key, value})
	m.length++
}
