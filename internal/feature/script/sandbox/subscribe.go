package sandbox

import (
	"fmt"

	"go.starlark.net/starlark"

	"hyades/internal/base/quote"
	"hyades/internal/feature/script/wire"
)

// subscribe calls a handler with each batch of a stream's rows, until the limit or until it returns False. It returns the next offset, if any row came.
func subscribe(c call) (next starlark.Value, err error) {
	var stream, start starlark.Value
	var handler starlark.Callable
	var name, where string
	limit := -1
	if err := c.unpack("stream", &stream, "handler", &handler, "start??", &start, "name??", &name, "where??", &where, "limit??", &limit); err != nil {
		return nil, err
	}
	bare := func(v starlark.Value) string {
		if t, ok := v.(*table); ok {
			return spell(t.Name)
		} else if s, ok := starlark.AsString(v); ok {
			return s
		}
		return v.String()
	}
	named := bare(stream)
	if name != "" {
		named += " AS " + quote.Ident(name)
	}
	text := "SUBSCRIBE " + named
	if start != nil {
		text += " FROM " + bare(start)
	}
	if where != "" {
		text += " WHERE " + enclosed(where)
	}
	if limit >= 0 {
		text += fmt.Sprint(" LIMIT ", limit)
	}
	k := new(cursor)
	if err := k.open(wire.Open{Statement: wire.Statement{Text: text}, Live: true}); err != nil {
		return nil, err
	}
	defer k.shut()
	for next = starlark.None; ; {
		if err := k.fill(1); err != nil || k.ended {
			return next, err
		}
		batch := &rows{header: k.ahead.header, list: k.ahead.list}
		last := batch.list[batch.Len()-1][0].(starlark.Int)
		k.ahead.list, next = nil, last.Add(starlark.MakeInt(1))
		verdict, err := starlark.Call(c.thread, handler, starlark.Tuple{batch}, nil)
		if err == nil && name != "" {
			_, err = perform(fmt.Sprint("ACKNOWLEDGE ", named, " THROUGH ", last))
		}
		if err != nil || verdict == starlark.False {
			return next, err
		}
	}
}
