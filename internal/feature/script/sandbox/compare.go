package sandbox

import (
	"slices"
	"strconv"

	"github.com/cockroachdb/apd/v3"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
	"go.starlark.net/syntax"

	"hyades/internal/base/lists"
)

// compare is starlark.Compare, with a decimal among the numbers.
func compare(op syntax.Token, a, b starlark.Value) (bool, error) {
	if self.hasDecimals {
		a, b, _ = aligned(a, b, starlark.CompareLimit)
	}
	return starlark.Compare(op, a, b)
}

func equal(a, b starlark.Value) bool {
	same, _ := compare(syntax.EQL, a, b) // what nests too deeply is left to Starlark's own search, which reports it
	return same
}

// aligned returns two values, or copies in which each number that would meet a decimal is one too.
func aligned(a, b starlark.Value, depth int) (_, _ starlark.Value, changed bool) {
	_, left := a.(decimal)
	_, right := b.(decimal)
	if left != right {
		x, isNumber := asDecimal(a)
		y, alsoNumber := asDecimal(b)
		if isNumber && alsoNumber {
			return x, y, true
		}
	}
	if depth == 0 || a.Type() != b.Type() {
		return a, b, false
	}
	switch x := a.(type) {
	case starlark.Tuple, row, *starlark.List, *rows:
		// Two of one type compare as tuples of their items do.
		if xs, ys, changed := alignedItems(a.(starlark.Indexable), b.(starlark.Indexable), depth-1); changed {
			return xs, ys, true
		}
	case *starlarkstruct.Struct:
		if y := b.(*starlarkstruct.Struct); slices.Equal(x.AttrNames(), y.AttrNames()) {
			if xs, ys, changed := alignedItems(membersOf(x), membersOf(y), depth-1); changed {
				return xs, ys, true
			}
		}
	case *starlark.Set:
		return a, withKeysOf(a, b), true
	case *starlark.Dict:
		if y := b.(*starlark.Dict); x.Len() == y.Len() {
			xs, ys := alignedDicts(x, y, depth-1)
			return xs, ys, true
		}
	}
	return a, b, false
}

// alignedItems copies nothing unless an item changes.
func alignedItems(a, b starlark.Indexable, depth int) (xs, ys starlark.Tuple, changed bool) {
	for i := range min(a.Len(), b.Len()) {
		x, y, differs := aligned(a.Index(i), b.Index(i), depth)
		if !differs {
			continue
		}
		if !changed {
			xs, ys, changed = itemsOf(a), itemsOf(b), true
		}
		xs[i], ys[i] = x, y
	}
	return xs, ys, changed
}

func itemsOf(sequence starlark.Indexable) starlark.Tuple {
	items := make(starlark.Tuple, sequence.Len())
	for i := range items {
		items[i] = sequence.Index(i)
	}
	return items
}

func membersOf(s *starlarkstruct.Struct) starlark.Tuple {
	return lists.Map(s.AttrNames(), func(name string) starlark.Value {
		member, _ := s.Attr(name) // which it has
		return member
	})
}

// alignedDicts can ignore errors, since every key has been hashed before.
func alignedDicts(a, b *starlark.Dict, depth int) (xs, ys *starlark.Dict) {
	xs, ys = a.Union(new(starlark.Dict)), starlark.NewDict(b.Len())
	for key, y := range b.Entries() {
		key = heldKey(a, key)
		if x, found, _ := a.Get(key); found {
			x, y, _ = aligned(x, y, depth)
			_ = xs.SetKey(key, x)
		}
		_ = ys.SetKey(key, y)
	}
	return xs, ys
}

// contains is the operator in.
func contains(container, item starlark.Value) (bool, error) {
	if self.hasDecimals {
		item = heldKey(container, item)
	}
	found, err := starlark.Binary(syntax.IN, item, container)
	return err == nil && bool(found.Truth()), err
}

// plain returns the int or the float that equals a decimal, if there is one, and any other value as it is.
func plain(v starlark.Value) starlark.Value {
	x, ok := v.(decimal)
	if !ok {
		return v
	}
	reduced, _ := new(apd.Decimal).Reduce(x.d)
	if x.finite() && reduced.Exponent >= 0 {
		return starlark.MakeBigInt(wholeOf(reduced))
	}
	if f := x.float(); !x.finite() || strconv.FormatFloat(float64(f), 'f', -1, 64) == reduced.Text('f') {
		return f
	}
	return v
}

// sortKey makes min, max and sorted go by compare.
type sortKey struct{ starlark.Value }

func (k sortKey) CompareSameType(op syntax.Token, other starlark.Value, _ int) (bool, error) {
	return compare(op, k.Value, other.(sortKey).Value)
}
