package sandbox

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/cockroachdb/apd/v3"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"hyades/internal/base/lists"
)

// admitDecimals teaches Starlark's own functions of decimals. Those that it replaces still do all else.
func admitDecimals(universe starlark.StringDict) {
	maps.Copy(universe, hooks)
	universe["decimal"] = builtin("decimal", makeDecimal)
	onDecimal(universe, "abs", func(x decimal) (starlark.Value, error) { return newDecimal(new(apd.Decimal).Abs(x.d)), nil })
	onDecimal(universe, "float", func(x decimal) (starlark.Value, error) { return x.float(), nil })
	onDecimal(universe, "int", func(x decimal) (starlark.Value, error) { return x.integer(apd.RoundDown) })
	for _, name := range []string{"min", "max", "sorted"} {
		override(universe, name, withSortKeys)
	}
	for _, name := range []string{"dict", "set"} {
		override(universe, name, withEqualKeysMerged)
	}

	math := ownModule(universe, "math")
	for name, member := range math {
		if _, isFunction := member.(*starlark.Builtin); isFunction {
			override(math, name, withFloats)
		}
	}
	onDecimal(math, "floor", func(x decimal) (starlark.Value, error) { return x.integer(apd.RoundFloor) })
	onDecimal(math, "ceil", func(x decimal) (starlark.Value, error) { return x.integer(apd.RoundCeiling) })
	onDecimal(math, "round", func(x decimal) (starlark.Value, error) { return x.rounded(0, apd.RoundHalfUp), nil })

	ownModule(universe, "json")["decode_exact"] = builtin("json.decode_exact", decodeExact)
}

// ownModule replaces a module by a copy, and returns its members.
func ownModule(universe starlark.StringDict, name string) starlark.StringDict {
	members := maps.Clone(universe[name].(*starlarkstruct.Module).Members)
	universe[name] = &starlarkstruct.Module{Name: name, Members: members}
	return members
}

// override replaces a function by one that is given it.
func override(scope starlark.StringDict, name string, f func(original *starlark.Builtin, c call) (starlark.Value, error)) {
	original := scope[name].(*starlark.Builtin)
	scope[name] = builtin(original.Name(), func(c call) (starlark.Value, error) { return f(original, c) })
}

// onDecimal gives a function another meaning for one argument that is a decimal.
func onDecimal(scope starlark.StringDict, name string, f func(decimal) (starlark.Value, error)) {
	override(scope, name, func(original *starlark.Builtin, c call) (starlark.Value, error) {
		if len(c.args) == 1 && len(c.kwargs) == 0 {
			if x, ok := c.args[0].(decimal); ok {
				return f(x)
			}
		}
		return original.CallInternal(c.thread, c.args, c.kwargs)
	})
}

func withFloats(original *starlark.Builtin, c call) (starlark.Value, error) {
	return original.CallInternal(c.thread, lists.Map(c.args, decimalToFloat), c.kwargs)
}

func decimalToFloat(v starlark.Value) starlark.Value {
	if x, ok := v.(decimal); ok {
		return x.float()
	}
	return v
}

func withSortKeys(original *starlark.Builtin, c call) (starlark.Value, error) {
	keyByPosition := original.Name() == "sorted" && len(c.args) > 1
	if !self.hasDecimals || keyByPosition {
		return original.CallInternal(c.thread, c.args, c.kwargs)
	}
	var given starlark.Value
	var kwargs []starlark.Tuple
	for _, pair := range c.kwargs {
		if pair[0] == starlark.String("key") {
			given = pair[1]
		} else {
			kwargs = append(kwargs, pair)
		}
	}
	key := builtin("key", func(item call) (starlark.Value, error) {
		if given == nil {
			return sortKey{item.args[0]}, nil
		}
		v, err := starlark.Call(item.thread, given, slices.Clone(item.args), nil)
		return sortKey{v}, err
	})
	return original.CallInternal(c.thread, c.args, append(kwargs, starlark.Tuple{starlark.String("key"), key}))
}

// decodeExact is json.decode with decimals in place of floats.
func decodeExact(c call) (starlark.Value, error) {
	var text string
	if err := c.unpack("text", &text); err != nil {
		return nil, err
	}
	if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
		return nil, c.errorf("%v", err)
	}
	tokens := json.NewDecoder(strings.NewReader(text))
	tokens.UseNumber()
	return nextJSON(tokens)
}

// nextJSON reads a value of a valid document.
func nextJSON(tokens *json.Decoder) (starlark.Value, error) {
	token, err := tokens.Token()
	switch token := token.(type) {
	case bool:
		return starlark.Bool(token), nil
	case string:
		return starlark.String(token), nil
	case json.Number:
		x, err := parseDecimal(token.String())
		if err != nil || strings.ContainsAny(token.String(), ".eE") {
			return x, err
		}
		return x.integer(apd.RoundDown)
	case json.Delim:
		return restOfJSON(tokens, token == '{')
	}
	return starlark.None, err
}

// restOfJSON reads an array or an object that has been opened.
func restOfJSON(tokens *json.Decoder, isObject bool) (starlark.Value, error) {
	var items []starlark.Value
	for tokens.More() {
		item, err := nextJSON(tokens)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	if _, err := tokens.Token(); err != nil || !isObject {
		return starlark.NewList(items), err
	}
	dict := starlark.NewDict(len(items) / 2)
	for pair := range slices.Chunk(items, 2) {
		if err := dict.SetKey(pair[0], pair[1]); err != nil {
			return nil, err
		}
	}
	return dict, nil
}
