package sandbox

import (
	"slices"

	"go.starlark.net/starlark"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/feature/script/wire"
)

const maxTasks = 1_000_000

// code is what the calls of a fork or a job have in common.
type code struct {
	function, reduce starlark.Value
	// shared has the arguments that are the same for all, each alone in a tuple. The empty ones are the places of the others.
	shared starlark.Tuple
}

func (k code) pack() (wire.Value, error) { return pack(starlark.Tuple{k.function, k.reduce, k.shared}) }

// load freezes the code's variables, so that what a task sees does not depend on which ran before it.
func load(v wire.Value) (code, error) {
	u := newUnpacker(v)
	parts := u.value(0).(starlark.Tuple)
	for _, part := range u.made {
		if _, alone := parts[1].(starlark.Bool); part != nil && !alone {
			part.Freeze()
		}
	}
	return code{parts[0], parts[1], parts[2].(starlark.Tuple)}, u.err
}

func (k code) call(thread *starlark.Thread, packed wire.Value) (starlark.Value, error) {
	var own starlark.Tuple
	if packed != nil {
		v, err := unpack(packed)
		if err != nil {
			return nil, err
		}
		own = v.(starlark.Tuple)
	}
	args := make(starlark.Tuple, len(k.shared))
	for i, shared := range k.shared {
		if one := shared.(starlark.Tuple); len(one) == 1 {
			args[i] = one[0]
		} else {
			args[i] = own[0]
			own = own[1:]
		}
	}
	return starlark.Call(thread, k.function, args, nil)
}

// fold returns nil for no values.
func fold(thread *starlark.Thread, reduce starlark.Value, values []wire.Value) (total starlark.Value, err error) {
	for _, packed := range values {
		next, err := unpack(packed)
		if err == nil && total != nil {
			next, err = starlark.Call(thread, reduce, starlark.Tuple{total, next}, nil)
		}
		total = next
		if err != nil {
			return nil, err
		}
	}
	return total, nil
}

type retried struct{ message string }

func (r retried) Error() string { return r.message }

func retry(c call) (starlark.Value, error) {
	message := "retry"
	if err := c.unpack("message?", &message); err != nil {
		return nil, err
	}
	return nil, retried{message}
}

func fork(c call) (starlark.Value, error) {
	var function, reduce starlark.Callable
	var nodes texts
	var only *starlark.List
	args, err := c.unpackFirst(1, "function", &function, "nodes??", &nodes, "only??", &only, "reduce??", &reduce)
	if err != nil {
		return nil, err
	}
	request := wire.Fork{Nodes: nodes}
	if nodes == nil {
		alive, err := ask(wire.Nodes{})
		request.Nodes = alive.Names
		if err != nil {
			return nil, err
		}
	} else if len(nodes) == 0 || len(lists.Set(nodes)) < len(nodes) {
		return nil, c.errorf("nodes must list at least one, and none twice")
	}
	shared, tasks, err := divide(c, args)
	if err != nil {
		return nil, err
	}
	if tasks == nil { // one for each node
		for i := range request.Nodes {
			tasks = append(tasks, starlark.Tuple{})
			request.Only = append(request.Only, []int{i})
		}
	}
	if only != nil {
		request.Only, err = allowed(c, only, len(nodes), len(tasks))
		if err != nil {
			return nil, err
		}
	}
	return launch(c, request, function, reduce, shared, tasks)
}

// divide tells the lists from the scalars. It returns no tasks, and not zero of them, if there is no list.
func divide(c call, args starlark.Tuple) (shared starlark.Tuple, tasks []starlark.Tuple, err error) {
	for i, arg := range args {
		if !slices.Contains([]string{"list", "tuple", "range", "rows"}, arg.Type()) {
			shared = append(shared, starlark.Tuple{arg})
			continue
		}
		list := arg.(starlark.Indexable)
		switch {
		case list.Len() > maxTasks:
			return nil, nil, c.errorf("%d tasks are more than the limit of %d", list.Len(), maxTasks)
		case tasks == nil:
			tasks = make([]starlark.Tuple, list.Len())
		case list.Len() != len(tasks):
			return nil, nil, c.errorf("the lists must have one length, but the first has %d values and argument %d has %d", len(tasks), i+2, list.Len())
		}
		for j := range tasks {
			tasks[j] = append(tasks[j], list.Index(j))
		}
		shared = append(shared, starlark.Tuple{})
	}
	return shared, tasks, nil
}

func allowed(c call, only *starlark.List, nodes, tasks int) (byNode [][]int, err error) {
	if only.Len() != nodes || nodes == 0 {
		return nil, c.errorf("only must have a list for each of nodes")
	}
	covered := make([]bool, tasks)
	for list := range only.Elements() {
		var some numbers
		if err := some.Unpack(list); err != nil || slices.ContainsFunc(some, func(n int32) bool { return int(n) > tasks }) {
			return nil, c.errorf("only takes lists of task numbers, from 1 to %d", tasks)
		}
		byNode = append(byNode, lists.Map(some, func(n int32) int { covered[n-1] = true; return int(n - 1) }))
	}
	if i := slices.Index(covered, false); i >= 0 {
		return nil, c.errorf("only lets no node run task %d", i+1)
	}
	return byNode, nil
}

// fork runs a task for each zone, on a node that holds it. Each gets a handle on its zone, and then the other arguments.
func (t *table) fork(c call) (starlark.Value, error) {
	var function, reduce starlark.Callable
	args, err := c.unpackFirst(1, "function", &function, "reduce??", &reduce)
	if err != nil {
		return nil, err
	} else if !t.Stored {
		return nil, c.errorf("%s has no zones", t.Name)
	}
	now, err := describe(spell(t.Name))
	if err != nil {
		return nil, err
	}
	now.Chosen = t.Chosen
	request := wire.Fork{Nodes: lists.Set(slices.Concat(now.Holders...))}
	request.Only = make([][]int, len(request.Nodes))
	var tasks []starlark.Tuple
	for i, zone := range now.zones() {
		part := *t
		part.Chosen, part.Zones, part.Holders = []schema.Zone{zone}, nil, nil
		tasks = append(tasks, starlark.Tuple{&part})
		for l, name := range request.Nodes {
			if at := slices.Index(now.Zones, zone); at >= 0 && slices.Contains(now.Holders[at], name) {
				request.Only[l] = append(request.Only[l], i)
			}
		}
	}
	return launch(c, request, function, reduce, append(starlark.Tuple{starlark.Tuple{}}, alone(args)...), tasks)
}

func alone(args starlark.Tuple) starlark.Tuple {
	return lists.Map(args, func(arg starlark.Value) starlark.Value { return starlark.Tuple{arg} })
}

func launch(c call, request wire.Fork, function, reduce starlark.Callable, shared starlark.Tuple, tasks []starlark.Tuple) (_ starlark.Value, err error) {
	k := code{function, starlark.None, shared}
	request.Reduce = reduce != nil
	if request.Reduce {
		k.reduce = reduce
	}
	request.Code, err = k.pack()
	request.Tasks = make([]wire.Value, len(tasks))
	for i := 0; err == nil && i < len(tasks); i++ {
		request.Tasks[i], err = pack(tasks[i])
	}
	if err != nil {
		return nil, err
	}
	reply, err := ask(request)
	results := make([]starlark.Value, len(reply.Values))
	for i := 0; err == nil && i < len(results); i++ {
		results[i], err = fold(c.thread, k.reduce, reply.Values[i])
		if results[i] == nil {
			results[i] = starlark.None
		}
	}
	return starlark.NewList(results), err
}
