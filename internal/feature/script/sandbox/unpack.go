package sandbox

import (
	"cmp"
	"encoding/json"
	"math"
	"math/big"
	"strings"
	"time"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"hyades/internal/base/lists"
	"hyades/internal/feature/script/wire"
)

// unpacker undoes a packer. Whatever can contain itself is noted before its parts are read.
type unpacker struct {
	in      wire.Value
	made    []starlark.Value
	headers map[int32]*header
	err     error
}

func newUnpacker(v wire.Value) *unpacker {
	return &unpacker{in: v, made: make([]starlark.Value, len(v)), headers: map[int32]*header{}}
}

func unpack(v wire.Value) (starlark.Value, error) {
	u := newUnpacker(v)
	return u.value(0), u.err
}

func (u *unpacker) note(err error) { u.err = cmp.Or(u.err, err) }

func (u *unpacker) value(at int32) starlark.Value {
	if u.made[at] == nil {
		u.made[at] = u.make(at, u.in[at])
		if u.made[at] == nil { // after an error
			u.made[at] = starlark.None
		}
	}
	return u.made[at]
}

func (u *unpacker) named(parts []int32, into starlark.StringDict) starlark.StringDict {
	for i := 0; i < len(parts); i += 2 {
		into[string(u.in[parts[i]].Text)] = u.value(parts[i+1])
	}
	return into
}

func (u *unpacker) make(at int32, n wire.Node) starlark.Value {
	switch n.Kind {
	case wire.Bool:
		return starlark.Bool(n.Number == 1)
	case wire.Int:
		if n.Text == nil {
			return starlark.MakeInt64(n.Number)
		}
		large, _ := new(big.Int).SetString(string(n.Text), 10)
		return starlark.MakeBigInt(large)
	case wire.Float:
		return starlark.Float(math.Float64frombits(uint64(n.Number)))
	case wire.String:
		if n.IsDecimal() {
			x, err := parseDecimal(string(n.Text))
			if err != nil {
				u.note(err)
				return nil
			}
			return x
		}
		return starlark.String(n.Text)
	case wire.Bytes:
		return starlark.Bytes(n.Text)
	case wire.Tuple:
		return starlark.Tuple(lists.Map(n.Parts, u.value))
	case wire.List, wire.Set, wire.Dict:
		return u.container(at, n)
	case wire.Struct:
		return starlarkstruct.FromStringDict(starlarkstruct.Default, u.named(n.Parts, starlark.StringDict{}))
	case wire.Function:
		return u.function(at, n)
	case wire.Builtin:
		return u.builtin(n)
	case wire.Range:
		v, err := starlark.EvalOptions(dialect, new(starlark.Thread), "", n.Text, nil)
		u.note(err)
		return v
	case wire.Time:
		t, err := time.Parse(time.RFC3339Nano, string(n.Text))
		u.note(err)
		return startime.Time(t)
	case wire.Duration:
		return startime.Duration(n.Number)
	case wire.Rows:
		return &rows{header: u.header(n.Parts[0]), list: lists.Map(n.Parts[1:], func(at int32) starlark.Tuple { return lists.Map(u.in[at].Parts[1:], u.value) })}
	case wire.Row:
		return row{u.header(n.Parts[0]), lists.Map(n.Parts[1:], u.value)}
	case wire.Handle:
		return u.handle(n)
	}
	return starlark.None
}

func (u *unpacker) container(at int32, n wire.Node) starlark.Value {
	switch n.Kind {
	case wire.List:
		items := make([]starlark.Value, len(n.Parts))
		u.made[at] = starlark.NewList(items)
		for i, part := range n.Parts {
			items[i] = u.value(part)
		}
	case wire.Set:
		set := starlark.NewSet(len(n.Parts))
		u.made[at] = set
		for _, part := range n.Parts {
			u.note(set.Insert(u.value(part)))
		}
	default:
		dict := starlark.NewDict(len(n.Parts) / 2)
		u.made[at] = dict
		for i := 0; i < len(n.Parts); i += 2 {
			u.note(dict.SetKey(u.value(n.Parts[i]), u.value(n.Parts[i+1])))
		}
	}
	return u.made[at]
}

func (u *unpacker) builtin(n wire.Node) starlark.Value {
	name, member, inModule := strings.Cut(string(n.Text), ".")
	owner := starlark.Universe[name]
	if n.Parts != nil {
		owner, member = u.value(n.Parts[0]), name
	} else if !inModule {
		return owner
	}
	v, err := owner.(starlark.HasAttrs).Attr(member)
	u.note(err)
	return v
}

func (u *unpacker) handle(n wire.Node) starlark.Value {
	var h handle
	u.note(json.Unmarshal(n.Text, &h))
	switch {
	case h.Table != nil:
		t, _ := indexed(h.Table, nil)
		return t
	case h.Source != nil:
		return *h.Source
	case h.Job != nil:
		return *h.Job
	case h.Cursor != nil:
		return &cursor{plan: *h.Cursor}
	}
	return nil
}

func (u *unpacker) header(at int32) *header {
	if u.headers[at] == nil {
		u.headers[at] = new(header)
		u.note(json.Unmarshal(u.in[at].Text, u.headers[at]))
	}
	return u.headers[at]
}
