// Package lists has what the standard library's slices lacks. It knows nothing of Hyades.
package lists

import (
	"cmp"
	"slices"
)

// Map returns f of each item, in order.
func Map[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}

// Unique returns the first of each item, in order.
func Unique[T comparable](items []T) []T {
	seen := make(map[T]bool, len(items))
	var out []T
	for _, item := range items {
		if !seen[item] {
			seen[item] = true
			out = append(out, item)
		}
	}
	return out
}

// Set returns each item once, sorted.
func Set[T cmp.Ordered](items []T) []T { return slices.Compact(slices.Sorted(slices.Values(items))) }
