package sandbox

import (
	"go.starlark.net/starlark"

	"hyades/internal/feature/script/wire"
)

// connection is a source or, without a name, the cluster.
type connection struct {
	object       `json:"-"`
	Name, Scheme string
	closed       *bool
}

func connect(c call) (starlark.Value, error) {
	source := connection{closed: new(bool)}
	if err := c.unpack("source", &source.Name); err != nil {
		return nil, err
	}
	reply, err := ask(wire.Describe{Source: source.Name})
	if err != nil {
		return nil, err
	}
	source.Scheme = reply.Names[0]
	return source, nil
}

var connectionMethods = methods[connection]{"query": connection.query, "close": connection.close}

func (s connection) Type() string                             { return "connection" }
func (s connection) String() string                           { return "<connection " + s.Name + ">" }
func (s connection) AttrNames() []string                      { return connectionMethods.names() }
func (s connection) Attr(name string) (starlark.Value, error) { return connectionMethods.bind(s, name) }

func (s connection) close(c call) (starlark.Value, error) {
	if s.closed != nil { // a copy on another node is not its to close
		*s.closed = true
	}
	return starlark.None, c.unpack()
}

func (s connection) statement(c call) (st wire.Statement, err error) {
	var text string
	args, err := c.unpackFirst(1, "sql", &text)
	if err == nil && s.closed != nil && *s.closed {
		err = c.errorf("the connection is closed")
	}
	if err != nil {
		return st, err
	}
	return bind(s.Scheme, text, args, nil)
}

func (s connection) query(c call) (starlark.Value, error) {
	st, err := s.statement(c)
	if err != nil {
		return nil, err
	}
	return fetchAll(wire.SQL{Statement: st, Source: s.Name})
}

func fetchAll(request wire.SQL) (*rows, error) {
	result := new(rows)
	_, err := ask(request, result.addReply)
	return result, err
}

func execute(c call) (starlark.Value, error) {
	st, err := connection{}.statement(c)
	if err != nil {
		return nil, err
	}
	reply, err := ask(wire.SQL{Statement: st})
	return starlark.MakeInt64(reply.Number), err
}

// perform runs a statement of our own making, and returns how many rows it wrote.
func perform(text string, args ...wire.Arg) (int64, error) {
	reply, err := ask(wire.SQL{Statement: wire.Statement{Text: text, Args: args}})
	return reply.Number, err
}
