package sandbox

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"hyades/internal/base/lists"
	"hyades/internal/base/quote"
	"hyades/internal/base/schema"
	"hyades/internal/feature/script/wire"
)

// position is the hidden column that numbers a memory table's rows from 0.
const position = "_position"

func freshName() string { return "memory_" + strings.ToLower(rand.Text()[:10]) }

func temporary(name string) string { return "pg_temp." + quote.Ident(name) }

// loadMemory makes a memory table of a query that ends with the rows' positions.
func loadMemory(name, options, query string, args []wire.Arg, columns, key []string) (*table, error) {
	count, err := perform(fmt.Sprintf("CREATE TEMP TABLE %s USING memory %s AS %s", quote.Ident(name), options, query), args...)
	if err != nil {
		return nil, err
	}
	t, err := describe(temporary(name))
	if err == nil {
		t.Memory, t.Count, t.Columns, t.Key = true, count, columns, key
	}
	return t, err
}

func (t *table) memory(c call) (starlark.Value, error) {
	name, where := freshName(), "true"
	names, _ := t.visible()
	columns, key, args := texts(names), texts(nil), starlark.NewList(nil)
	if err := c.unpack("columns??", &columns, "where??", &where, "args??", &args, "key??", &key, "name??", &name); err != nil {
		return nil, err
	}
	st, err := bind("", where, slices.Collect(starlark.Elements(args)), nil)
	if err != nil {
		return nil, err
	}
	missing := func(column string) bool { return !slices.Contains(columns, column) }
	if key == nil && !slices.ContainsFunc(t.Key, missing) {
		key = t.Key
	} else if key != nil {
		if err := checkUnique(c, t.whole()+" WHERE "+enclosed(st.Text), st.Args, key); err != nil {
			return nil, err
		}
	}
	stored, options, more, order := slices.Clone(columns), "", []string(nil), ""
	if t.Stored {
		stored, options = slices.Concat(columns, slices.DeleteFunc(lists.Set(t.Placing), func(s string) bool { return !missing(s) })), "WITH (beside = "+quote.String(spell(t.Name))+")"
	}
	if t.Memory {
		more, order = []string{"t." + position}, "ORDER BY "+position
	} else if by := slices.Concat([]string(key), t.Key); len(by) > 0 {
		order = "ORDER BY " + idents(by)
	}
	query := fmt.Sprintf("SELECT %s, row_number() OVER (%s) - 1 AS %s FROM %s WHERE %s", idents(stored), order, position, t.whole(more...), enclosed(st.Text))
	return indexed(loadMemory(name, options, query, st.Args, columns, key))
}

func checkUnique(c call, from string, args []wire.Arg, key []string) error {
	twice, err := fetchAll(wire.SQL{Statement: wire.Statement{Text: fmt.Sprintf("SELECT %s FROM %s GROUP BY %[1]s HAVING count(*) > 1 AND (%[1]s) IS NOT NULL LIMIT 1", idents(key), from), Args: args}})
	if err == nil && twice.Len() > 0 {
		err = c.errorf("two rows have the key (%s) = %s", strings.Join(key, ", "), twice.Index(0))
	}
	return err
}

// memoryTable is a table that also has a length, and rows by position.
type memoryTable struct{ *table }

func indexed(t *table, err error) (starlark.Value, error) {
	if err != nil {
		return nil, err
	} else if t.Memory && t.Chosen == nil {
		return memoryTable{t}, nil
	}
	return t, nil
}

func (m memoryTable) Len() int { return int(m.Count) }
func (m memoryTable) Iterate() starlark.Iterator {
	return (&cursor{plan: plan{Table: m.table}}).Iterate()
}

func (m memoryTable) Get(key starlark.Value) (starlark.Value, bool, error) {
	var i int64
	err := starlark.AsInt(key, &i)
	if i < 0 {
		i += m.Count
	}
	if err != nil || i < 0 || i >= m.Count {
		return nil, false, fmt.Errorf("%s is no position among %d rows", key, m.Count)
	}
	found, err := one(fmt.Sprintf("SELECT %s FROM %s WHERE %s = %d", idents(m.Columns), spell(m.Name), position, i), nil)
	return found, true, err
}

func (t *table) close(c call) (starlark.Value, error) {
	err := c.unpack()
	if err == nil && t.Memory {
		_, err = perform("DROP TABLE IF EXISTS " + spell(t.Name))
	}
	return starlark.None, err
}

func (t *table) dup(c call) (starlark.Value, error) {
	if len(c.args)+len(c.kwargs) > 0 {
		return copyOut(c, func(string) (string, []string, []string, error) {
			p := plan{Table: t}
			names, _ := t.visible()
			text, order := p.ordered(false)
			return fmt.Sprintf("SELECT %s, row_number() OVER (%s) - 1 AS %s FROM (%s) t", idents(names), order, position, text), names, t.Key, nil
		})
	}
	text, order := plan{Table: t}.ordered(false)
	all, err := fetchAll(wire.SQL{Statement: wire.Statement{Text: text + " " + order}})
	if err == nil {
		all.Key = t.Key
	}
	return all, err
}

func (r *rows) dup(c call) (starlark.Value, error) {
	if len(c.args)+len(c.kwargs) == 0 {
		return r, nil
	}
	return copyOut(c, func(scratch string) (string, []string, []string, error) {
		numbered := &rows{header: &header{Fields: append(slices.Clone(r.Fields), schema.Field{Name: position, Type: schema.Of(schema.Int8)})}}
		for i, values := range r.list {
			numbered.list = append(numbered.list, append(slices.Clone(values), starlark.MakeInt(i)))
		}
		return "TABLE " + temporary(scratch), r.names(), r.Key, numbered.store(scratch)
	})
}

// store puts rows in a new temporary table.
func (r *rows) store(name string) error {
	columns := lists.Map(r.Fields, func(f schema.Field) string { return quote.Ident(f.Name) + " " + f.Type.String() })
	_, err := perform("CREATE TEMP TABLE " + quote.Ident(name) + " (" + strings.Join(columns, ", ") + ")")
	if err == nil {
		_, err = copyInto(temporary(name), r.names(), r)
	}
	return err
}

// copyOut is dup(nodes). source gives the query for the rows, and may make a table with the name that it is given.
func copyOut(c call, source func(scratch string) (query string, columns, key []string, err error)) (starlark.Value, error) {
	var nodes texts
	name, scratch := freshName(), freshName()
	if err := c.unpack("nodes", &nodes, "name??", &name); err != nil {
		return nil, err
	}
	alive, err := ask(wire.Nodes{})
	if i := slices.IndexFunc(nodes, func(n string) bool { return !slices.Contains(alive.Names, n) }); i >= 0 || len(nodes) == 0 {
		return nil, cmp.Or(err, c.errorf("%s is not a list of live nodes", listOf(nodes)))
	}
	query, columns, key, err := source(scratch)
	var t *table
	if err == nil {
		t, err = loadMemory(name, "WITH (nodes = "+quote.String(idents(nodes))+")", query, nil, columns, key)
	}
	_, dropping := perform("DROP TABLE IF EXISTS " + temporary(scratch))
	return indexed(t, errors.Join(err, dropping))
}

// share gives a temporary table its lasting name. Rows, and a memory table, are first copied into one.
func share(c call) (starlark.Value, error) {
	var what starlark.Value
	var name, hash, zone string
	var key texts
	var readOnly, seeks bool
	if err := c.unpack("table", &what, "name", &name, "key??", &key, "read_only?", &readOnly, "indexed?", &seeks, "hash??", &hash, "zone??", &zone); err != nil {
		return nil, err
	}
	var err error
	scratch := freshName()
	own := temporary(scratch)
	switch v := what.(type) {
	case *rows:
		err = v.store(scratch)
		if key == nil {
			key = v.Key
		}
	case memoryTable:
		_, err = perform("CREATE TEMP TABLE " + scratch + " AS SELECT * FROM " + v.whole())
		if key == nil {
			key = v.Key
		}
	case *table:
		own = spell(v.Name)
	case starlark.String:
		own = string(v)
	default:
		err = c.errorf("got %s, want rows, a table or its name", what.Type())
	}
	text := "SHARE " + own + " AS " + name
	if readOnly {
		text += " READ ONLY"
	}
	text += fmt.Sprintf(" WITH (indexed = %t", seeks)
	for _, option := range []schema.Option{{Name: "hash", Value: hash}, {Name: "zone", Value: zone}} {
		if option.Value != "" {
			text += ", " + option.Name + " = " + quote.String(option.Value)
		}
	}
	if len(key) > 0 {
		text = "ALTER TABLE " + own + " ADD PRIMARY KEY (" + idents(key) + "); " + text
	}
	if err == nil {
		_, err = perform(text + ")")
	}
	if err != nil {
		return nil, err
	}
	return indexed(describe(name))
}
