// Package lists has what the standard library's slices lacks. It knows nothing of Hyades.
package lists

// Map returns f of each item, in order.
func Map[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}
