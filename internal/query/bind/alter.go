package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/parse"
)

const inUsing clause = "transform expressions"

// Rewrite returns the query for the rows of an altered table, as Insert's gives them.
// A column takes its expression over the old row if it has one, else the old column
// of its id, else NULL.
func Rewrite(old, altered *schema.Table, values map[schema.ColumnID]*pg.Node, env *Env) (*Query, error) {
	return translate(withoutParams(env), func(b *binder) *relation {
		item := b.tableItem(old, b.level.alias(), nil)
		b.level.visible = item.sources
		b.level.clause = inUsing
		columns := lists.Map(altered.Columns, func(c schema.Column) column {
			e := b.untyped(constant{null: true})
			i := slices.IndexFunc(old.Columns, func(was schema.Column) bool { return was.ID == c.ID })
			if node := values[c.ID]; node != nil {
				e = b.expr(node)
			} else if i >= 0 {
				e = item.sources[0].columns[i].expr
			}
			if want := stored(c.Type); coercionOf(e.dataType, want) > assignment {
				b.raise(sqlerr.New(sqlerr.DatatypeMismatch, `column "%s" cannot be cast automatically to type %s`, c.Name, want.name()).
					WithHint("You might need to specify USING with an explicit cast."))
			}
			return column{c.Name, b.assign(e, c)}
		})
		return selectFrom(item.node, columns)
	})
}

// RetypeDefault returns a column's default for its new type. A bare literal keeps the type that it had.
func RetypeDefault(c schema.Column, to schema.Type, env *Env) (string, error) {
	node, err := parse.ParseExpression(c.Default)
	if err != nil {
		return "", err
	}
	if node.GetAConst().GetIsnull() {
		return "", nil
	}
	if node.GetAConst().GetSval() != nil && c.Type.Kind != to.Kind {
		was := schema.Type{Kind: c.Type.Kind, Array: c.Type.Array}
		if was.Kind == schema.Char { // which would mean CHAR(1)
			was.Kind = schema.Text
		}
		node, err = parse.ParseExpression(c.Default + "::" + was.String())
		if err != nil {
			return "", err
		}
	}
	text, err := DefineDefault(node, to, env)
	if sqlerr.Is(err, sqlerr.DatatypeMismatch) {
		err = sqlerr.New(sqlerr.DatatypeMismatch, `default for column "%s" cannot be cast automatically to type %s`, c.Name, to)
	}
	return text, err
}
