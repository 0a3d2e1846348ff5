package bind

import (
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

func init() { custom("hyades_key_nodes(text,any...)", keyNodes) }

// keyNodes is answered from the table's placement as the statement is translated, so its arguments must be constants.
func keyNodes(b *binder, c *call) expr {
	b.session = true
	if b.env.Locate == nil {
		b.unsupported("hyades_key_nodes in %s", b.level.clause)
	}
	written, known := b.setting(c, 0)
	key := make([]Param, len(c.args)-1)
	for i := range key {
		value, known := b.setting(c, i+1)
		key[i] = Param{Text: value, Null: !known}
	}
	if !known || b.env.Describe {
		return null(textType.array())
	}
	name, err := ParseName(written)
	b.must(err)
	t, _, err := b.env.Relation(name.Schema, name.Name)
	b.must(err)
	if t == nil {
		b.fail(sqlerr.UndefinedTable, "table %q does not exist", written)
	}
	b.permit(t.ID, schema.Select)
	nodes, err := b.env.Locate(t, key)
	b.must(err)
	// The answer changes with no commit, as the clock does, so it must not be cached.
	b.clock = true
	return b.list(textType.array(), lists.Map(nodes, text))
}
