package sandbox

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"hyades/internal/base/lists"
	"hyades/internal/base/quote"
	"hyades/internal/base/schema"
	"hyades/internal/feature/script/wire"
)

// table is a handle: a name, and what was known of it when the handle was made.
type table struct {
	object `json:"-"`
	wire.Table
	// Chosen lists the zones that it is limited to, in order; nil for all.
	Chosen []schema.Zone
	// Base is set if the table is read with the one that it is attached to.
	Base *wire.Table
	// Memory is set for a memory table, which has Count rows.
	Memory bool
	Count  int64
}

func spell(name schema.Name) string { return quote.Ident(name.Schema) + "." + quote.Ident(name.Name) }

func idents(names []string) string { return strings.Join(lists.Map(names, quote.Ident), ", ") }

func describe(name string) (*table, error) {
	reply, err := ask(wire.Describe{Table: name})
	if err != nil {
		return nil, err
	}
	return &table{Table: *reply.Table}, nil
}

func openTable(c call) (starlark.Value, error) {
	var name string
	var zones numbers
	if err := c.unpack("name", &name, "zones??", &zones); err != nil {
		return nil, err
	}
	t, err := describe(name)
	switch {
	case err != nil:
		return nil, err
	case c.name == "engine" && !t.Engine:
		return nil, c.errorf("%s is not an engine", name)
	case zones != nil && len(zones) == 0:
		return nil, c.errorf("the list of zones is empty")
	}
	for _, n := range zones {
		if zone := schema.Zone(n); !slices.Contains(t.Zones, zone) {
			return nil, c.errorf("%s has no zone %d", name, zone)
		} else if !slices.Contains(t.Chosen, zone) {
			t.Chosen = append(t.Chosen, zone)
		}
	}
	return t, nil
}

var tableMethods methods[*table]

func init() {
	tableMethods = methods[*table]{
		"cursor": (*table).cursor, "attach": (*table).attach, "append": (*table).append, "fork": (*table).fork, "find": (*table).find,
		"memory": (*table).memory, "dup": (*table).dup, "close": (*table).close,
	}
}

func (t *table) Type() string        { return "table" }
func (t *table) String() string      { return "<table " + t.Name.Name + ">" }
func (t *table) AttrNames() []string { return append(tableMethods.names(), "name", "columns", "zones") }

func (t *table) Attr(name string) (starlark.Value, error) {
	switch name {
	case "name":
		return starlark.String(spell(t.Name)), nil
	case "columns":
		names, _ := t.visible()
		return listOf(names), nil
	case "zones":
		return starlark.NewList(lists.Map(t.zones(), func(z schema.Zone) starlark.Value { return starlark.MakeInt(int(z)) })), nil
	}
	return tableMethods.bind(t, name)
}

func (t *table) zones() []schema.Zone {
	if t.Chosen != nil {
		return t.Chosen
	}
	return t.Zones
}

func (t *table) attach(c call) (starlark.Value, error) {
	var name string
	if err := c.unpack("name", &name); err != nil {
		return nil, err
	}
	child, err := describe(name)
	if err != nil {
		return nil, err
	} else if child.Parent != t.Name {
		return nil, c.errorf("%s is not attached to %s", name, t.Name)
	}
	child.Base, child.Chosen = &t.Table, t.Chosen
	return child, nil
}

// visible returns the columns' names and their values. Those of a base come after the key, and take its name in front if they clash.
func (t *table) visible() (names, values []string) {
	add := func(alias, column, name string) {
		if !slices.Contains(names, name) {
			names = append(names, name)
			values = append(values, alias+"."+quote.Ident(column)+" AS "+quote.Ident(name))
		}
	}
	if t.Base != nil {
		for _, column := range slices.Concat(t.Key, t.Tie) {
			add("t", column, column)
		}
		for _, column := range t.Base.Columns {
			if !slices.Contains(t.Columns, column) {
				add("b", column, column)
			} else if i := slices.Index(t.ParentTie, column); i < 0 || t.Tie[i] != column {
				add("b", column, t.Base.Name.Name+"_"+column)
			}
		}
	}
	for _, column := range t.Columns {
		add("t", column, column)
	}
	return names, values
}

// from returns the table as a FROM item, in some zones or all, with further values from the stored table t.
func (t *table) from(zones string, more ...string) string {
	if zones != "" {
		zones = " TABLESAMPLE zones (" + zones + ")"
	}
	_, values := t.visible()
	text := "(SELECT " + strings.Join(append(values, more...), ", ") + " FROM " + spell(t.Name) + " t" + zones
	if t.Base != nil {
		text += fmt.Sprintf(" JOIN %s b%s ON (%s) = (%s)", spell(t.Base.Name), zones, qualified("t", t.Tie), qualified("b", t.ParentTie))
	}
	return text + ") " + quote.Ident(t.Name.Name)
}

// whole is from for all of the handle's zones.
func (t *table) whole(more ...string) string {
	return t.from(strings.Join(lists.Map(t.Chosen, func(z schema.Zone) string { return fmt.Sprint(z) }), ", "), more...)
}

func qualified(alias string, columns []string) string {
	return strings.Join(lists.Map(columns, func(name string) string { return alias + "." + quote.Ident(name) }), ", ")
}

func (t *table) find(c call) (starlark.Value, error) {
	if len(t.Key) == 0 || len(c.args) != len(t.Key) {
		return nil, c.errorf("the key of %s is (%s)", t.Name.Name, strings.Join(t.Key, ", "))
	}
	conditions := lists.Map(t.Key, func(name string) string { return quote.Ident(name) + " = ?" })
	return one("SELECT * FROM "+t.whole()+" WHERE "+strings.Join(conditions, " AND "), c.args)
}

// one returns a query's row, or None.
func one(text string, args starlark.Tuple) (starlark.Value, error) {
	st, err := bind("", text, args, nil)
	if err != nil {
		return nil, err
	}
	found, err := fetchAll(wire.SQL{Statement: st})
	if err != nil || found.Len() == 0 {
		return starlark.None, err
	}
	return found.Index(0), nil
}

func (t *table) append(c call) (starlark.Value, error) {
	var list starlark.Iterable
	if err := c.unpack("rows", &list); err != nil {
		return nil, err
	}
	n, err := copyInto(spell(t.Name), t.Columns, list)
	return starlark.MakeInt64(n), err
}

// copyInto writes rows in one statement. Dicts go by their keys, rows by their names if the table has them all, and the rest by position.
func copyInto(name string, columns []string, list starlark.Iterable) (int64, error) {
	var data bytes.Buffer
	var first []string
	count := 0
	for item := range starlark.Elements(list) {
		count++
		names, values, err := cellsOf(item, columns)
		if count == 1 {
			first = names
		} else if err == nil && !slices.Equal(names, first) {
			err = fmt.Errorf("it has (%s), and the first has (%s)", strings.Join(names, ", "), strings.Join(first, ", "))
		}
		for i := 0; err == nil && i < len(values); i++ {
			if i > 0 {
				data.WriteByte(',')
			}
			var arg wire.Arg
			arg, err = argOf(values[i])
			if !arg.Null {
				data.WriteString(`"` + strings.ReplaceAll(arg.Text, `"`, `""`) + `"`)
			}
		}
		if len(values) > 0 {
			data.WriteByte('\n')
		}
		if err != nil {
			return 0, fmt.Errorf("row %d: %w", count, err)
		}
	}
	if count == 0 {
		return 0, nil
	}
	reply, err := ask(wire.SQL{Statement: wire.Statement{Text: "COPY " + name + " (" + idents(first) + ") FROM STDIN (FORMAT csv)"}, Data: data.Bytes()})
	return reply.Number, err
}

func cellsOf(item starlark.Value, columns []string) (names []string, values starlark.Tuple, err error) {
	switch v := item.(type) {
	case *starlark.Dict:
		for _, name := range columns {
			if value, found, _ := v.Get(starlark.String(name)); found {
				names = append(names, name)
				values = append(values, value)
			}
		}
		if len(names) != v.Len() || names == nil {
			err = fmt.Errorf("its keys are not all among the columns (%s)", strings.Join(columns, ", "))
		}
		return names, values, err
	case row:
		names = v.names()
		if !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(columns, name) }) {
			return names, v.values, nil
		}
		values = v.values
	case starlark.Sequence:
		values = slices.Collect(starlark.Elements(v))
	default:
		return nil, nil, fmt.Errorf("got %s, want a list, a tuple, a dict or a row", item.Type())
	}
	if len(values) != len(columns) {
		err = fmt.Errorf("it has %d values, for %d columns", len(values), len(columns))
	}
	return columns, values, err
}
