package sandbox

import (
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"hyades/internal/base/lists"
)

// Starlark's containers take a decimal and an equal int for two keys. So before one is searched or
// changed, the key is replaced by the equal one that it holds. As with 1 and 1.0, the first stays.

// heldKey returns the key or item of a container that equals a value, or else the value.
func heldKey(container, key starlark.Value) starlark.Value {
	switch key.(type) {
	case starlark.String, starlark.NoneType, starlark.Bool:
		return key
	}
	switch c := container.(type) {
	case *starlark.Dict:
		return hashedKey(key, func(form starlark.Value) bool {
			_, found, _ := c.Get(form) // the caller's own search reports a key that has no hash
			return found
		})
	case *starlark.Set:
		return hashedKey(key, func(form starlark.Value) bool {
			found, _ := c.Has(form)
			return found
		})
	case *starlark.List, starlark.Tuple:
		for item := range starlark.Elements(c.(starlark.Iterable)) {
			if equal(key, item) {
				return item
			}
		}
		return key
	}
	return plain(key) // a range has only ints
}

func hashedKey(key starlark.Value, has func(starlark.Value) bool) starlark.Value {
	if has(key) {
		return key
	}
	for _, convert := range []func(starlark.Value) starlark.Value{plain, numberToDecimal} {
		var items starlark.Tuple
		switch k := key.(type) {
		case starlark.Tuple:
			items = k
		case row:
			items = k.values
		default:
			if form := convert(key); has(form) {
				return form
			}
			continue
		}
		p := &probe{Value: key, hashed: lists.Map(items, convert)}
		if has(p) {
			return p.found
		}
	}
	return key
}

func numberToDecimal(v starlark.Value) starlark.Value {
	if x, isNumber := asDecimal(v); isNumber {
		return x
	}
	return v
}

// probe finds a tuple or a row, whichever of its whole numbers are decimals.
// A hash table asks it to compare itself with each key that has its hash and its type's name.
type probe struct {
	starlark.Value
	hashed starlark.Tuple
	found  starlark.Value
}

func (p *probe) Hash() (uint32, error) { return p.hashed.Hash() }

func (p *probe) CompareSameType(op syntax.Token, held starlark.Value, _ int) (bool, error) {
	p.found = held
	return compare(op, p.Value, held)
}

// withKeysOf returns a set or a dict with each key as another holds it, and any other value as it is.
func withKeysOf(holder, v starlark.Value) starlark.Value {
	if !self.hasDecimals || holder.Type() != v.Type() {
		return v
	}
	// Errors are ignored, since every key has been hashed before.
	switch v := v.(type) {
	case *starlark.Set:
		set := starlark.NewSet(v.Len())
		for key := range v.Elements() {
			_ = set.Insert(heldKey(set, heldKey(holder, key)))
		}
		return set
	case *starlark.Dict:
		dict := starlark.NewDict(v.Len())
		for key, value := range v.Entries() {
			_ = dict.SetKey(heldKey(dict, heldKey(holder, key)), value)
		}
		return dict
	}
	return v
}

// withEqualKeysMerged is the built-in dict or set.
func withEqualKeysMerged(original *starlark.Builtin, c call) (starlark.Value, error) {
	made, err := original.CallInternal(c.thread, c.args, c.kwargs)
	if err != nil {
		return nil, err
	}
	empty, err := original.CallInternal(c.thread, nil, nil)
	if err != nil {
		return nil, err
	}
	return withKeysOf(empty, made), nil
}

// finder is the hook that takes a value which is about to be indexed, or to have one of findingMethods called.
type finder struct{ object }

func (finder) Type() string   { return "finder" }
func (finder) String() string { return finderName }

func (finder) Binary(_ syntax.Token, v starlark.Value, _ starlark.Side) (starlark.Value, error) {
	switch v := v.(type) {
	case *starlark.Dict:
		return searchedDict{v}, nil
	case *starlark.Set:
		return searchedSet{v}, nil
	case *starlark.List:
		return searchedList{v}, nil
	}
	return v, nil
}

// These last for one index or call, so no script can keep one.
type (
	searchedDict struct{ *starlark.Dict }
	searchedSet  struct{ *starlark.Set }
	searchedList struct{ *starlark.List }
)

func (d searchedDict) Get(key starlark.Value) (starlark.Value, bool, error) {
	value, found, err := d.Dict.Get(key)
	if found || !self.hasDecimals {
		return value, found, err
	}
	return d.Dict.Get(heldKey(d.Dict, key))
}

func (d searchedDict) SetKey(key, value starlark.Value) error {
	if self.hasDecimals {
		key = heldKey(d.Dict, key)
	}
	return d.Dict.SetKey(key, value)
}

func (d searchedDict) Attr(name string) (starlark.Value, error) { return findingMethod(d.Dict, name) }
func (s searchedSet) Attr(name string) (starlark.Value, error)  { return findingMethod(s.Set, name) }

func (l searchedList) Attr(name string) (starlark.Value, error) {
	if name == "pop" { // which takes a position
		return l.List.Attr(name)
	}
	return findingMethod(l.List, name)
}

var (
	// keyMethods take a key or an item first, and mergingMethods take collections of keys.
	keyMethods     = []string{"get", "pop", "setdefault", "add", "discard", "remove", "index"}
	mergingMethods = []string{"update", "union", "intersection", "difference", "symmetric_difference", "issubset", "issuperset"}
	findingMethods = slices.Concat(keyMethods, mergingMethods)
)

// findingMethod returns a container's method, which is given its keys as the container holds them.
func findingMethod(container starlark.HasAttrs, name string) (starlark.Value, error) {
	attr, err := container.Attr(name)
	method, ok := attr.(*starlark.Builtin)
	if !ok {
		return attr, err
	}
	return builtin(name, func(c call) (starlark.Value, error) {
		// An argument may be the script's first decimal, so this cannot be told sooner.
		if !self.hasDecimals || len(c.args) == 0 {
			return method.CallInternal(c.thread, c.args, c.kwargs)
		}
		args := slices.Clone(c.args)
		if slices.Contains(keyMethods, name) {
			args[0] = heldKey(container, args[0])
			return method.CallInternal(c.thread, args, c.kwargs)
		}
		for i, arg := range args {
			// The method reports an argument of which no such container can be made.
			if made, err := starlark.Call(c.thread, starlark.Universe[container.Type()], starlark.Tuple{arg}, nil); err == nil {
				args[i] = withKeysOf(container, made)
			}
		}
		return method.CallInternal(c.thread, args, c.kwargs)
	}), nil
}
