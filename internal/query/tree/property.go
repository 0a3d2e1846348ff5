package tree

import "sync/atomic"

// Volatility says how freely an expression may be evaluated. Each level is stricter than the one before.
type Volatility uint8

const (
	// Consistent expressions give one result for the same columns and parameters, throughout a statement.
	Consistent Volatility = iota
	// Volatile ones may give another result each time, so they must not be repeated, merged or cached.
	// Evaluating one in vain does no harm. That includes nextval, since a sequence may have gaps.
	Volatile
	// Effectful ones change something, so a statement that has one must not be started twice.
	Effectful
)

// traits are facts that are true of a node if they are true of any node beneath it.
type traits uint32

const (
	traitsKnown traits = 1 << iota // so that the cached set is never zero
	hasVolatile
	hasEffect
	hasParam
	hasColumn
)

func traitsOf(n Node) traits {
	switch {
	case n == nil:
		return 0
	case isLeaf(n):
		return ownTraits(n)
	}
	if t := atomic.LoadUint32(&n.cached().traits); t != 0 {
		return traits(t)
	}
	return gatherTraits(n)
}

// gatherTraits fills the caches of a whole subtree.
func gatherTraits(root Node) traits {
	var found traits // so far, in the node whose children are being visited
	visitor(func(m *mapper, n Node) {
		if n == nil {
			return
		}
		c := n.cached()
		if atomic.LoadUint32(&c.traits) == 0 {
			outer := found
			found = traitsKnown | ownTraits(n)
			n.mapChildren(m)
			atomic.StoreUint32(&c.traits, uint32(found))
			found = outer
		}
		found |= traits(atomic.LoadUint32(&c.traits))
	}).visit(root)
	return found
}

func ownTraits(n Node) traits {
	switch n := n.(type) {
	case *Column:
		return hasColumn
	case *Param:
		return hasParam
	case *Call:
		return [...]traits{Volatile: hasVolatile, Effectful: hasEffect}[n.Function.Volatility]
	}
	return 0
}

// VolatilityOf returns the strictest volatility of any call in n.
func VolatilityOf(n Node) Volatility {
	switch t := traitsOf(n); {
	case t&hasEffect != 0:
		return Effectful
	case t&hasVolatile != 0:
		return Volatile
	}
	return Consistent
}

// HasParams reports whether there is a parameter in n.
func HasParams(n Node) bool { return traitsOf(n)&hasParam != 0 }

// HasColumns reports whether there is a column in n.
func HasColumns(n Node) bool { return traitsOf(n)&hasColumn != 0 }

// Columns lists once each column that n reads. Those that a subquery reads of its own tables are among them.
func Columns(n Node) (columns []*Column) {
	var seen Map[bool]
	Walk(n, func(n Node) bool {
		if c, ok := n.(*Column); ok {
			if _, repeated := seen.Get(c); !repeated {
				seen.Set(c, true)
				columns = append(columns, c)
			}
		}
		return HasColumns(n)
	})
	return columns
}

// ReplaceColumns returns n with what f gives in place of each column. f returns nil to keep one.
func ReplaceColumns[N Node](n N, f func(*Column) Scalar) N { return replaceLeaves(n, hasColumn, f) }

// ReplaceParams returns n with what f gives in place of each parameter. f returns nil to keep one.
func ReplaceParams[N Node](n N, f func(*Param) Scalar) N { return replaceLeaves(n, hasParam, f) }

// replaceLeaves rewrites the leaves of one kind, and looks only at subtrees that have its trait.
func replaceLeaves[N Node, Leaf Scalar](n N, trait traits, f func(Leaf) Scalar) N {
	if traitsOf(n)&trait == 0 {
		return n
	}
	return Rewrite(n, func(n Node) Node {
		if leaf, ok := n.(Leaf); ok {
			return f(leaf)
		}
		if traitsOf(n)&trait == 0 {
			return n
		}
		return nil
	})
}
