package sandbox

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"weak"

	"go.starlark.net/starlark"

	"hyades/internal/base/lists"
	"hyades/internal/base/quote"
	"hyades/internal/feature/script/wire"
)

// cursor is opened by its first fetch. Its other methods give a new cursor, from the start.
type cursor struct {
	object
	plan
	id            int64
	ended, frozen bool
	// ahead has the rows that have arrived, and have not been taken.
	ahead rows
}

// opened has the cursors that the node keeps for this process.
var opened = map[int64]weak.Pointer[cursor]{}

// closeForgotten closes the cursors that the script can no longer reach, once there are enough to matter.
func closeForgotten() {
	if len(opened) < 32 {
		return
	}
	runtime.GC()
	for id, c := range opened {
		if c.Value() == nil {
			delete(opened, id)
			send(wire.Close{Cursor: id})
		}
	}
}

func (t *table) cursor(c call) (starlark.Value, error) {
	var columns, more texts
	var where string
	args := starlark.NewList(nil)
	rest, err := c.unpackFirst(1, "columns??", &columns, "where??", &where, "args??", &args)
	if err == nil {
		err = more.Unpack(rest)
	}
	p := plan{Table: t}
	if err == nil && where != "" {
		p, err = p.filter(where, slices.Collect(starlark.Elements(args)))
	}
	if len(columns) > 0 {
		p = p.with(step{Kind: picking, Values: strings.Join(append(columns, more...), "\n, ")})
	}
	return &cursor{plan: p}, err
}

func (p plan) filter(condition string, args starlark.Tuple) (plan, error) {
	st, err := bind("", condition, args, p.Args)
	p.Args = st.Args
	return p.with(step{Kind: filtering, Values: "*", Rest: " WHERE " + enclosed(st.Text)}), err
}

var cursorMethods = methods[*cursor]{
	"fetch": (*cursor).fetch, "close": (*cursor).close, "select": (*cursor).filter, "join": (*cursor).join, "groups": (*cursor).groups, "groupx": (*cursor).groupx,
}

func (k *cursor) Type() string        { return "cursor" }
func (k *cursor) String() string      { return "<cursor on " + k.Table.Name.Name + ">" }
func (k *cursor) Freeze()             { k.frozen = true }
func (k *cursor) AttrNames() []string { return cursorMethods.names() }

func (k *cursor) Attr(name string) (starlark.Value, error) {
	if k.id != 0 && name != "fetch" && name != "close" && cursorMethods[name] != nil {
		return nil, fmt.Errorf("%s must come before a cursor's first fetch", name)
	}
	return cursorMethods.bind(k, name)
}

func (k *cursor) filter(c call) (starlark.Value, error) {
	var condition string
	args, err := c.unpackFirst(1, "where", &condition)
	if err != nil {
		return nil, err
	}
	p, err := k.plan.filter(condition, args)
	return &cursor{plan: p}, err
}

func (k *cursor) join(c call) (starlark.Value, error) {
	var other starlark.Value
	var on *starlark.Dict
	var ours, theirs, take texts
	var drop bool
	if err := c.unpack("table", &other, "on", &on, "take??", &take, "drop?", &drop); err != nil {
		return nil, err
	}
	t, isTable := other.(*table)
	if m, ok := other.(memoryTable); ok {
		t = m.table
	} else if !isTable {
		return nil, c.errorf("got %s, want a table", other.Type())
	}
	values := lists.Map(on.Items(), func(pair starlark.Tuple) starlark.Value { return pair[1] })
	if ours.Unpack(starlark.Tuple(on.Keys())) != nil || theirs.Unpack(starlark.Tuple(values)) != nil || on.Len() == 0 {
		return nil, c.errorf("on takes the cursor's columns to the table's, by name")
	}
	if names, _ := t.visible(); take == nil {
		take = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(theirs, name) })
	}
	prefix, distinct := fmt.Sprint(hiddenPrefix, "j", len(k.Steps)), ""
	if len(t.Key) == 0 || slices.ContainsFunc(t.Key, func(name string) bool { return !slices.Contains(theirs, name) }) {
		if err := checkUnique(c, t.whole(), nil, theirs); err != nil {
			return nil, err
		}
		distinct = "DISTINCT ON (" + idents(theirs) + ") " // in case another comes before the cursor opens
	}
	var conditions []string
	for i, name := range theirs {
		take = append(take, fmt.Sprintf("%s AS %s_%d", quote.Ident(name), prefix, i))
		conditions = append(conditions, fmt.Sprintf("%s.%s = %s_%d", quote.Ident(k.Table.Name.Name), quote.Ident(ours[i]), prefix, i))
	}
	join := fmt.Sprintf(" JOIN (SELECT %s%s FROM %s) %s ON %s", distinct, strings.Join(take, "\n, "), t.whole(), prefix, strings.Join(conditions, " AND "))
	if !drop {
		join = " LEFT" + join
	}
	return &cursor{plan: k.with(step{Kind: joining, Values: "*", Rest: join})}, nil
}

func (k *cursor) groupx(c call) (starlark.Value, error) {
	var values texts
	if err := values.Unpack(c.args); err != nil {
		return nil, c.errorf("%v", err)
	}
	s := step{Kind: grouping, Keys: len(values)}
	if s.Keys > 0 {
		s.Rest = " GROUP BY " + strings.Join(positions(s.Keys), ", ")
	}
	for _, pair := range c.kwargs {
		aggregate, ok := starlark.AsString(pair[1])
		if !ok {
			return nil, c.errorf("for %s: got %s, want an aggregate as a string", pair[0], pair[1].Type())
		}
		values = append(values, enclosed(aggregate)+" AS "+quote.Ident(string(pair[0].(starlark.String))))
	}
	s.Values = strings.Join(values, "\n, ")
	return &cursor{plan: k.with(s)}, nil
}

func (k *cursor) groups(c call) (starlark.Value, error) {
	grouped, err := k.groupx(c)
	if err != nil {
		return nil, err
	}
	query, order := grouped.(*cursor).ordered(false)
	return fetchAll(wire.SQL{Statement: wire.Statement{Text: query + " " + order, Args: k.Args}})
}

func (k *cursor) open(request wire.Open) error {
	closeForgotten()
	reply, err := ask(request)
	k.id = reply.Number
	if err == nil {
		opened[k.id] = weak.Make(k)
	}
	return err
}

// fill has at least so many rows ahead, unless they have ended.
func (k *cursor) fill(count int) error {
	if k.frozen {
		return fmt.Errorf("a cursor that all tasks share cannot be fetched; make it in the task")
	}
	if k.id == 0 && !k.ended {
		query, order := k.ordered(k.byZone())
		request := wire.Open{Statement: wire.Statement{Text: query + " " + order, Args: k.Args}}
		if k.byZone() {
			request.Table, request.Zones = k.Table.Name, k.Table.Chosen
		}
		if err := k.open(request); err != nil {
			return err
		}
	}
	for len(k.ahead.list) < count && !k.ended {
		reply, err := ask(wire.Next{Cursor: k.id, Count: int64(max(count-len(k.ahead.list), 1000))}, k.ahead.addReply)
		if err != nil {
			return err
		}
		k.ended = reply.Rows == nil
		if k.ended {
			delete(opened, k.id)
		}
	}
	return nil
}

func (k *cursor) nextRows(count int) (*rows, error) {
	if err := k.fill(count); err != nil {
		return nil, err
	}
	count = min(count, len(k.ahead.list))
	taken := &rows{header: k.ahead.header, list: k.ahead.list[:count:count]}
	k.ahead.list = k.ahead.list[count:]
	if taken.header == nil {
		taken.header = new(header)
	}
	return taken, nil
}

func (k *cursor) fetch(c call) (starlark.Value, error) {
	count := math.MaxInt
	if err := c.unpack("count??", &count); err != nil {
		return nil, err
	} else if count < 1 {
		return nil, c.errorf("the count must be at least 1")
	}
	return k.nextRows(count)
}

func (k *cursor) close(c call) (starlark.Value, error) {
	k.shut()
	return starlark.None, c.unpack()
}

func (k *cursor) shut() {
	if k.id != 0 && !k.ended {
		delete(opened, k.id)
		send(wire.Close{Cursor: k.id})
	}
	k.ended, k.ahead.list = true, nil
}

func (k *cursor) Iterate() starlark.Iterator { return iteration{k} }

type iteration struct{ *cursor }

func (iteration) Done() {}

// Next cannot fail, so it stops the whole script: a part of the rows must not pass for all.
func (it iteration) Next(p *starlark.Value) bool {
	next, err := it.nextRows(1)
	if err != nil {
		self.broken = err
		self.thread.Load().Cancel(err.Error())
		return false
	}
	if next.Len() > 0 {
		*p = next.Index(0)
	}
	return next.Len() > 0
}
