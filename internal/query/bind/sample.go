package bind

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/tree"
)

// sample takes each row by chance, for either method.
func (b *binder) sample(n *pg.RangeTableSample) fromItem {
	item := b.fromItem(n.Relation)
	b.at = n.Location
	if method, _ := builtinName(n.Method); method == "zones" && n.Repeatable == nil {
		return b.inZones(item, n.Args)
	} else if method != "bernoulli" && method != "system" {
		b.fail(sqlerr.UndefinedObject, "tablesample method %s does not exist", method)
	}
	percent := within(b, "TABLESAMPLE", func() expr { return b.argument("TABLESAMPLE", b.expr(n.Args[0]), float8Type) })
	if n.Repeatable != nil || len(n.Args) != 1 || percent.constant == nil {
		b.unsupported("TABLESAMPLE with REPEATABLE, or with anything but one constant,")
	}
	if p, ok := percent.knownFloat(); ok && !(0 <= p && p <= 100) {
		b.fail(sqlerr.InvalidTablesampleArgument, "sample percentage must be between 0 and 100")
	}
	b.volatile++
	taken := compareNodes(tree.Lt, called(float8Type, tree.Multiply, randomValue(), integer(100)), percent)
	item.node = tree.As(&tree.Barrier{Input: tree.Where(item.node, taken.node)}, tree.AliasOf(item.node))
	return item
}

// inZones is TABLESAMPLE zones (1, 3), which takes the rows of those zones.
func (b *binder) inZones(item fromItem, args []*pg.Node) fromItem {
	t := item.sources[0].table
	if t == nil || t.ID < 0 {
		b.fail(sqlerr.WrongObjectType, "only a stored table has zones")
	}
	zones := lists.Map(args, func(arg *pg.Node) tree.Scalar {
		zone := arg.GetAConst().GetIval().GetIval()
		if zone < 1 {
			b.fail(sqlerr.InvalidTablesampleArgument, "a zone is a constant of 1 or more")
		}
		b.zones[t.ID] = append(b.zones[t.ID], schema.Zone(zone))
		return integer(int(zone)).node
	})
	b.uses[t.ID]--
	alias := tree.AliasOf(item.node)
	zone := tree.RowIdentity(alias)[0]
	item.node = tree.As(tree.Where(item.node, &tree.In{Arg: zone, List: zones}), alias)
	return item
}

// randomValue is the engine's random().
func randomValue() expr { return expr{node: tree.Random(), dataType: float8Type} }
