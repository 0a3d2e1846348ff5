package sandbox

import (
	"fmt"
	"maps"
	"slices"

	"go.starlark.net/lib/json"
	"go.starlark.net/lib/math"
	"go.starlark.net/lib/time"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
	"go.starlark.net/syntax"

	"hyades/internal/base/lists"
	"hyades/internal/feature/script/wire"
)

// call is a call of one of our functions or methods.
type call struct {
	thread *starlark.Thread
	name   string
	args   starlark.Tuple
	kwargs []starlark.Tuple
}

func (c call) unpack(pairs ...any) error {
	return starlark.UnpackArgs(c.name, c.args, c.kwargs, pairs...)
}

// unpackFirst unpacks so many positional arguments, with the named ones, and returns the others.
func (c call) unpackFirst(n int, pairs ...any) (rest starlark.Tuple, err error) {
	n = min(n, len(c.args))
	return c.args[n:], starlark.UnpackArgs(c.name, c.args[:n], c.kwargs, pairs...)
}

func (c call) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %s", c.name, fmt.Sprintf(format, args...))
}

func builtin(name string, f func(call) (starlark.Value, error)) *starlark.Builtin {
	return starlark.NewBuiltin(name, func(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		return f(call{thread, name, args, kwargs})
	})
}

// methods are those of one type.
type methods[T starlark.Value] map[string]func(T, call) (starlark.Value, error)

func (m methods[T]) bind(receiver T, name string) (starlark.Value, error) {
	if m[name] == nil {
		return nil, nil
	}
	return builtin(name, func(c call) (starlark.Value, error) { return m[name](receiver, c) }).BindReceiver(receiver), nil
}

func (m methods[T]) names() []string { return slices.Sorted(maps.Keys(m)) }

// object is what our values have in common.
type object struct{}

func (object) Freeze()               {}
func (object) Truth() starlark.Bool  { return true }
func (object) Hash() (uint32, error) { return 0, fmt.Errorf("unhashable") }

// builtinNames gives the name, from the top, of each built-in function and module.
var builtinNames = map[starlark.Value]string{}

// declare makes our functions as universal as len, so that no shipped function needs to bring them.
func declare() {
	for name, f := range map[string]func(call) (starlark.Value, error){
		"query": connection{}.query, "execute": execute, "connect": connect, "table": openTable, "engine": openTable, "share": share, "subscribe": subscribe,
		"fork": fork, "retry": retry, "node": node, "nodes": nodes, "submit_job": submitJob, "job": findJob, "sum": sum, "sleep": sleep,
	} {
		starlark.Universe[name] = builtin(name, f)
	}
	maps.Copy(starlark.Universe, starlark.StringDict{
		"json": json.Module, "math": math.Module, "time": time.Module, "struct": starlark.NewBuiltin("struct", starlarkstruct.Make), "args": starlark.NewList(nil),
	})
	admitDecimals(starlark.Universe)
	for name, value := range starlark.Universe {
		switch v := value.(type) {
		case *starlark.Builtin:
			builtinNames[v] = name
		case *starlarkstruct.Module:
			builtinNames[v] = name
			for member, f := range v.Members {
				if f, ok := f.(*starlark.Builtin); ok {
					builtinNames[f] = name + "." + member
				}
			}
		}
	}
}

func node(c call) (starlark.Value, error) { return starlark.String(self.node), c.unpack() }

func nodes(c call) (starlark.Value, error) {
	if err := c.unpack(); err != nil {
		return nil, err
	}
	reply, err := ask(wire.Nodes{})
	return listOf(reply.Names), err
}

func sleep(c call) (starlark.Value, error) {
	var seconds starlark.Value
	if err := c.unpack("seconds", &seconds); err != nil {
		return nil, err
	}
	f, ok := starlark.AsFloat(decimalToFloat(seconds))
	if !ok || !(0 <= f && f <= 1e9) {
		return nil, c.errorf("%s is not a number of seconds", seconds)
	}
	_, err := ask(wire.Sleep{Seconds: f})
	return starlark.None, err
}

func sum(c call) (total starlark.Value, err error) {
	var values starlark.Iterable
	total = starlark.MakeInt(0)
	if err := c.unpack("values", &values, "start?", &total); err != nil {
		return nil, err
	}
	for value := range starlark.Elements(values) {
		total, err = starlark.Binary(syntax.PLUS, total, value)
		if err != nil {
			return nil, err
		}
	}
	return total, nil
}

func listOf(texts []string) *starlark.List {
	return starlark.NewList(lists.Map(texts, func(s string) starlark.Value { return starlark.String(s) }))
}

// texts is an argument that is a string, or a list of them.
type texts []string

func (t *texts) Unpack(v starlark.Value) error {
	list, ok := v.(starlark.Iterable)
	if !ok {
		list = starlark.Tuple{v}
	}
	*t = texts{}
	for item := range starlark.Elements(list) {
		s, ok := starlark.AsString(item)
		if !ok {
			return fmt.Errorf("got %s, want a string or a list of strings", item.Type())
		}
		*t = append(*t, s)
	}
	return nil
}

// numbers is an argument that is a list of integers from 1.
type numbers []int32

func (n *numbers) Unpack(v starlark.Value) error {
	list, ok := v.(starlark.Iterable)
	if !ok {
		list = starlark.Tuple{v}
	}
	*n = numbers{}
	for item := range starlark.Elements(list) {
		var i int32
		if starlark.AsInt(item, &i) != nil || i < 1 {
			return fmt.Errorf("got %s, want numbers from 1", item)
		}
		*n = append(*n, i)
	}
	return nil
}
