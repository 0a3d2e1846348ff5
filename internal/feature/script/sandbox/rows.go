package sandbox

import (
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/feature/script/wire"
)

// header is what some rows have in common.
type header struct {
	Fields []schema.Field
	Key    []string `json:",omitempty"`
}

func (h *header) names() []string {
	return lists.Map(h.Fields, func(f schema.Field) string { return f.Name })
}

func (h *header) index(name string) int {
	return slices.IndexFunc(h.Fields, func(f schema.Field) bool { return f.Name == name })
}

// row is indexed by position or by name, and has its columns as attributes too.
type row struct {
	*header
	values starlark.Tuple
}

func (r row) Type() string               { return "row" }
func (r row) String() string             { return r.values.String() }
func (r row) Freeze()                    { r.values.Freeze() }
func (r row) Truth() starlark.Bool       { return true }
func (r row) Hash() (uint32, error)      { return r.values.Hash() }
func (r row) Len() int                   { return len(r.values) }
func (r row) Iterate() starlark.Iterator { return r.values.Iterate() }
func (r row) AttrNames() []string        { return r.names() }

func (r row) Attr(name string) (starlark.Value, error) {
	if i := r.index(name); i >= 0 {
		return r.values[i], nil
	}
	return nil, nil
}

// Index and Slice make it a sequence for slicing. Get takes every other subscript.
func (r row) Index(i int) starlark.Value                { return r.values[i] }
func (r row) Slice(start, end, step int) starlark.Value { return r.values.Slice(start, end, step) }

func (r row) Get(key starlark.Value) (starlark.Value, bool, error) {
	i, err := starlark.AsInt32(key)
	if name, byName := starlark.AsString(key); byName {
		i, err = r.index(name), nil
	} else if i < 0 {
		i += len(r.values)
	}
	if err != nil || i < 0 || i >= len(r.values) {
		return nil, false, fmt.Errorf("the row has no column %s, but %s", key, strings.Join(r.names(), ", "))
	}
	return r.values[i], true, nil
}

func (r row) CompareSameType(op syntax.Token, other starlark.Value, depth int) (bool, error) {
	return r.values.CompareSameType(op, other.(row).values, depth)
}

// rows is a result that the script has whole. It never changes.
type rows struct {
	*header
	list []starlark.Tuple
	// byKey is built by the first find.
	byKey *starlark.Dict
}

// hiddenPrefix starts the names of the columns that a cursor needs for itself.
const hiddenPrefix = "hyades$"

// addReply adds a reply's rows.
func (r *rows) addReply(reply wire.Reply) {
	hidden := func(f schema.Field) bool { return strings.HasPrefix(f.Name, hiddenPrefix) }
	if r.header == nil || r.Fields == nil {
		r.header = &header{Fields: slices.DeleteFunc(slices.Clone(reply.Fields), hidden)}
	}
	if reply.Rows == nil {
		return
	}
	u := newUnpacker(reply.Rows)
	for _, at := range reply.Rows[0].Parts {
		values := make(starlark.Tuple, 0, len(r.Fields))
		for i, part := range reply.Rows[at].Parts {
			if reply.Fields == nil || !hidden(reply.Fields[i]) {
				values = append(values, u.value(part))
			}
		}
		r.list = append(r.list, values)
	}
	if u.err != nil {
		self.broken = u.err
	}
}

func (r *rows) Type() string               { return "rows" }
func (r *rows) String() string             { return r.asList().String() }
func (r *rows) Truth() starlark.Bool       { return len(r.list) > 0 }
func (r *rows) Hash() (uint32, error)      { return object{}.Hash() }
func (r *rows) Len() int                   { return len(r.list) }
func (r *rows) Index(i int) starlark.Value { return row{r.header, r.list[i]} }
func (r *rows) Iterate() starlark.Iterator { return r.asList().Iterate() }

func (r *rows) Freeze() {
	for _, values := range r.list {
		values.Freeze()
	}
}

func (r *rows) asList() *starlark.List {
	return starlark.NewList(lists.Map(r.list, func(values starlark.Tuple) starlark.Value { return row{r.header, values} }))
}

func (r *rows) Slice(start, end, step int) starlark.Value {
	part := &rows{header: r.header}
	for i := start; (end-i)*step > 0; i += step {
		part.list = append(part.list, r.list[i])
	}
	return part
}

func (r *rows) CompareSameType(op syntax.Token, other starlark.Value, depth int) (bool, error) {
	return r.asList().CompareSameType(op, other.(*rows).asList(), depth)
}

// Binary adds rows to rows with the same columns, or else as a list.
func (r *rows) Binary(op syntax.Token, other starlark.Value, side starlark.Side) (starlark.Value, error) {
	switch other.(type) {
	case *operator, finder:
		return nil, nil
	}
	if more, ok := other.(*rows); ok && op == syntax.PLUS && slices.Equal(r.names(), more.names()) {
		return &rows{header: r.header, list: slices.Concat(r.list, more.list)}, nil
	} else if side == starlark.Left {
		return starlark.Binary(op, r.asList(), other)
	}
	return starlark.Binary(op, other, r.asList())
}

var rowsMethods = methods[*rows]{"find": (*rows).find, "keyed": (*rows).keyed, "column": (*rows).column, "dup": (*rows).dup, "close": (*rows).close}

func (r *rows) AttrNames() []string { return append(rowsMethods.names(), "columns") }

func (r *rows) Attr(name string) (starlark.Value, error) {
	if name == "columns" {
		return listOf(r.names()), nil
	}
	return rowsMethods.bind(r, name)
}

func (r *rows) column(c call) (starlark.Value, error) {
	var key starlark.Value
	err := c.unpack("column", &key)
	values := make([]starlark.Value, len(r.list))
	for i := 0; err == nil && i < len(values); i++ {
		values[i], _, err = row{r.header, r.list[i]}.Get(key)
	}
	return starlark.NewList(values), err
}

func (r *rows) keyed(c call) (starlark.Value, error) {
	var key texts
	if err := key.Unpack(c.args); err != nil {
		return nil, c.errorf("%v", err)
	}
	keyed := &rows{header: &header{r.Fields, key}, list: r.list}
	return keyed, keyed.indexKeys(c)
}

func (r *rows) indexKeys(c call) error {
	positions := lists.Map(r.Key, r.index)
	if i := slices.Index(positions, -1); i >= 0 {
		return c.errorf("there is no column %q", r.Key[i])
	}
	byKey := starlark.NewDict(len(r.list))
	for i, values := range r.list {
		key := starlark.Tuple(lists.Map(positions, func(at int) starlark.Value { return plain(values[at]) }))
		if err := byKey.SetKey(key, r.Index(i)); err != nil {
			return err
		} else if byKey.Len() == i {
			return c.errorf("two rows have the key %s", key)
		}
	}
	r.byKey = byKey
	return nil
}

func (r *rows) find(c call) (starlark.Value, error) {
	if len(r.Key) == 0 || len(c.args) != len(r.Key) {
		return nil, c.errorf("the key is (%s); keyed(column, ...) gives rows another", strings.Join(r.Key, ", "))
	}
	if r.byKey == nil {
		if err := r.indexKeys(c); err != nil {
			return nil, err
		}
	}
	found, _, err := r.byKey.Get(starlark.Tuple(lists.Map(c.args, plain)))
	return found, err
}

// close lets rows be used like a memory table. They are freed when nothing refers to them.
func (r *rows) close(c call) (starlark.Value, error) { return starlark.None, c.unpack() }
