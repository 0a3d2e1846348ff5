package sandbox

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"hyades/internal/base/sqlerr"
	"hyades/internal/feature/script/wire"
)

const maxNesting = 10_000

// packer flattens a value. A part that is reached twice is written once.
type packer struct {
	out     wire.Value
	seen    map[starlark.Value]int32
	headers map[*header]int32
	sources map[string]int32
	depth   int
	err     error
}

func pack(v starlark.Value) (wire.Value, error) {
	p := packer{seen: map[starlark.Value]int32{}, headers: map[*header]int32{}, sources: map[string]int32{}}
	p.add(v)
	if p.err == nil && p.out.Size() > wire.MaxBytes {
		p.err = sqlerr.New(sqlerr.ProgramLimitExceeded, "a value of more than %d MB cannot be sent to another node", wire.MaxBytes>>20)
	}
	return p.out, p.err
}

func (p *packer) add(v starlark.Value) int32 {
	at := int32(len(p.out))
	switch v.(type) {
	case *starlark.List, *starlark.Dict, *starlark.Set, *starlark.Function:
		if earlier, ok := p.seen[v]; ok {
			return earlier
		}
		p.seen[v] = at
	}
	p.depth++
	if p.depth > maxNesting {
		p.err = sqlerr.New(sqlerr.ProgramLimitExceeded, "a value that nests more than %d deep cannot be sent to another node", maxNesting)
	}
	p.out.Add(wire.Node{})
	if p.err == nil {
		node := p.node(v)
		p.out[at] = node
	}
	p.depth--
	return at
}

func (p *packer) all(values starlark.Iterable) (parts []int32) {
	for v := range starlark.Elements(values) {
		parts = append(parts, p.add(v))
	}
	return parts
}

func (p *packer) named(values starlark.StringDict) (parts []int32) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		parts = append(parts, p.add(starlark.String(name)), p.add(values[name]))
	}
	return parts
}

func (p *packer) node(value starlark.Value) wire.Node {
	switch v := value.(type) {
	case starlark.NoneType:
		return wire.Node{}
	case starlark.Bool:
		if v {
			return wire.Node{Kind: wire.Bool, Number: 1}
		}
		return wire.Node{Kind: wire.Bool}
	case starlark.Int:
		if n, fits := v.Int64(); fits {
			return wire.Node{Kind: wire.Int, Number: n}
		}
		return wire.Node{Kind: wire.Int, Text: []byte(v.String())}
	case starlark.Float:
		return wire.FloatNode(float64(v))
	case decimal:
		return wire.DecimalNode(v.String())
	case starlark.String:
		return wire.Node{Kind: wire.String, Text: []byte(v)}
	case starlark.Bytes:
		return wire.Node{Kind: wire.Bytes, Text: []byte(v)}
	case *starlark.List:
		return wire.Node{Kind: wire.List, Parts: p.all(v)}
	case starlark.Tuple:
		return wire.Node{Kind: wire.Tuple, Parts: p.all(v)}
	case *starlark.Set:
		return wire.Node{Kind: wire.Set, Parts: p.all(v)}
	case *starlark.Dict:
		return wire.Node{Kind: wire.Dict, Parts: p.all(slices.Concat(v.Items()...))}
	case *starlarkstruct.Struct:
		members := starlark.StringDict{}
		v.ToStringDict(members)
		return wire.Node{Kind: wire.Struct, Parts: p.named(members)}
	case *starlark.Function:
		return p.function(v)
	case *starlark.Builtin:
		if v.Receiver() != nil {
			return wire.Node{Kind: wire.Builtin, Text: []byte(v.Name()), Parts: []int32{p.add(v.Receiver())}}
		}
		return wire.Node{Kind: wire.Builtin, Text: []byte(builtinNames[v])}
	case *starlarkstruct.Module:
		return wire.Node{Kind: wire.Builtin, Text: []byte(builtinNames[v])}
	case startime.Time:
		return wire.Node{Kind: wire.Time, Text: time.Time(v).AppendFormat(nil, time.RFC3339Nano)}
	case startime.Duration:
		return wire.Node{Kind: wire.Duration, Number: int64(v)}
	case *rows:
		return wire.Node{Kind: wire.Rows, Parts: append([]int32{p.header(v.header)}, p.all(v)...)}
	case row:
		return wire.Node{Kind: wire.Row, Parts: append([]int32{p.header(v.header)}, p.all(v.values)...)}
	case *table:
		return asJSON(wire.Handle, handle{Table: v})
	case memoryTable:
		return p.node(v.table)
	case connection:
		return asJSON(wire.Handle, handle{Source: &v})
	case job:
		return asJSON(wire.Handle, handle{Job: &v})
	case *cursor:
		if v.id == 0 {
			return asJSON(wire.Handle, handle{Cursor: &v.plan})
		}
	case starlark.Indexable:
		if v.Type() == "range" {
			return wire.Node{Kind: wire.Range, Text: []byte(v.String())}
		}
	}
	p.err = fmt.Errorf("this %s cannot be sent to another node", value.Type())
	return wire.Node{}
}

// handle is one of the values that stand for something in the cluster.
type handle struct {
	Table  *table      `json:",omitempty"`
	Source *connection `json:",omitempty"`
	Job    *job        `json:",omitempty"`
	Cursor *plan       `json:",omitempty"`
}

func asJSON[T any](kind wire.Kind, v T) wire.Node {
	text, _ := json.Marshal(v) // it is plain data
	return wire.Node{Kind: kind, Text: text}
}

func (p *packer) header(h *header) int32 {
	if _, ok := p.headers[h]; !ok {
		p.headers[h] = p.out.Add(asJSON(wire.Header, h))
	}
	return p.headers[h]
}
