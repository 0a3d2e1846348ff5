package exec

import (
	"hash/fnv"
	"io"
	"math/rand/v2"
	"reflect"
	"slices"

	"hyades/internal/base/schema"
	"hyades/internal/query/plan"
	"hyades/internal/query/tree"
	"hyades/internal/replica"
	"hyades/internal/storage/store"
)

// The values of a column's comparisons are reported only if they are few and short.
const (
	maxFilterValues = 16
	maxFilterValue  = 64
)

// filters says how the query selects rows from those of its tables whose copies may choose an order.
// It only guides that choice, so it need not be exact.
func (q *query) filters(needs []plan.Need) []replica.Filters {
	var all []replica.Filters
	for _, n := range needs {
		if q.Tree != nil && q.Replica.MayChooseOrder(n.Table, n.Rows) {
			all = append(all, replica.Filters{Table: n.Table.ID})
		}
	}
	if all == nil {
		return nil
	}
	shape, found := findFilters(q.Tree, q.Args)
	id := rand.Uint64()
	for i, f := range all {
		columns := found[f.Table]
		if _, indexed := q.found[f.Table]; indexed {
			columns = []replica.Filter{{Column: replica.ByIdentity}}
		}
		all[i] = replica.Filters{Table: f.Table, Shape: shape, Query: id, Columns: columns}
	}
	return slices.DeleteFunc(all, func(f replica.Filters) bool { return len(f.Columns) == 0 })
}

// storedColumn is a column of a table.
type storedColumn struct {
	table  schema.RelationID
	column schema.ColumnID
}

// filterFinder gathers the filters of one query.
type filterFinder struct {
	args []*tree.Constant
	ctes map[string]tree.Relation
	// uses has the columns in conditions and sorts. A comparison with values that are not known has none.
	uses map[storedColumn][]store.Comparison
}

// findFilters returns the filters on each table, and a hash of all but the query's constants that is the same on every node.
func findFilters(query tree.Relation, args []*tree.Constant) (shape uint64, _ map[schema.RelationID][]replica.Filter) {
	f := filterFinder{args: args, ctes: map[string]tree.Relation{}, uses: map[storedColumn][]store.Comparison{}}
	hash := fnv.New64a()
	tree.Walk(query, func(n tree.Node) bool {
		_, _ = io.WriteString(hash, shapeOf(n)) // a hash never fails
		switch n := n.(type) {
		case *tree.With:
			for _, cte := range n.CTEs {
				f.ctes[cte.Name] = cte.Query
			}
		case *tree.Filter:
			f.addCondition(n.Input, n.Condition)
		case *tree.Join:
			f.addCondition(n, n.On)
		case *tree.Limit:
			if sort, ok := n.Input.(*tree.Sort); ok && len(sort.Keys) > 0 {
				f.addUses(sort.Input, sort.Keys[0].Value)
			}
		}
		_, isList := n.(*tree.In) // whose length is no part of the shape
		return !isList
	})
	filters := map[schema.RelationID][]replica.Filter{}
	for c, comparisons := range f.uses {
		filter := replica.Filter{Column: c.column, Compared: len(comparisons) > 0}
		unknown := slices.ContainsFunc(comparisons, func(c store.Comparison) bool { return c.Values == nil })
		if !unknown && len(comparisons) <= maxFilterValues {
			filter.Comparisons = comparisons
		}
		filters[c.table] = append(filters[c.table], filter)
	}
	return hash.Sum64(), filters
}

func shapeOf(n tree.Node) string {
	switch n := n.(type) {
	case *tree.Constant, *tree.Number, *tree.Param:
		return ""
	case *tree.Column:
		return n.Name
	case *tree.Compare:
		return string(n.Op)
	case *tree.AggregateCall:
		return n.Name
	case *tree.Call:
		return n.Function.Name
	}
	return reflect.TypeOf(n).String()
}

// mirrored gives the operator for swapped operands, for those comparisons by which the engine skips blocks.
var mirrored = map[tree.CompareOp]tree.CompareOp{tree.Eq: tree.Eq, tree.Lt: tree.Gt, tree.Le: tree.Ge, tree.Gt: tree.Lt, tree.Ge: tree.Le}

func (f filterFinder) addCondition(input tree.Relation, condition tree.Scalar) {
	for _, conjunct := range tree.Conjuncts(condition) {
		f.addUses(input, conjunct)
		switch n := conjunct.(type) {
		case *tree.Compare:
			if op, prunes := mirrored[n.Op]; prunes {
				f.addComparison(input, n.Left, n.Op, n.Right)
				f.addComparison(input, n.Right, op, n.Left)
			}
		case *tree.Between:
			f.addComparison(input, n.Arg, tree.Ge, n.Low)
			f.addComparison(input, n.Arg, tree.Le, n.High)
		case *tree.In:
			f.addComparison(input, n.Arg, tree.Eq, n.List...)
		}
	}
}

func (f filterFinder) addUses(input tree.Relation, s tree.Scalar) {
	for _, column := range tree.Columns(s) {
		if c, ok := f.trace(input, column); ok && f.uses[c] == nil {
			f.uses[c] = []store.Comparison{}
		}
	}
}

func (f filterFinder) addComparison(input tree.Relation, operand tree.Scalar, op tree.CompareOp, values ...tree.Scalar) {
	if slices.ContainsFunc(values, func(v tree.Scalar) bool { return tree.HasColumns(v) }) {
		return
	}
	if c, ok := f.trace(input, operand); ok {
		f.uses[c] = append(f.uses[c], store.Comparison{Op: op, Values: f.texts(values)})
	}
}

// texts returns nil unless all the values are constants that can be reported.
func (f filterFinder) texts(values []tree.Scalar) (texts []string) {
	if len(values) > maxFilterValues {
		return nil
	}
	for _, value := range values {
		value = uncast(value)
		if param, ok := value.(*tree.Param); ok {
			value = f.args[param.Index]
		}
		constant, ok := value.(*tree.Constant)
		if !ok || constant.Null || len(constant.Text) > maxFilterValue {
			return nil
		}
		texts = append(texts, constant.Text)
	}
	return texts
}

// uncast looks through the casts that keep the order of values: all but those to and from text.
func uncast(s tree.Scalar) tree.Scalar {
	for {
		cast, ok := s.(*tree.Cast)
		if !ok || tree.HasColumns(cast) && (cast.To == tree.Varchar) != (cast.Arg.Type() == tree.Varchar) {
			return s
		}
		s = cast.Arg
	}
}

// trace finds the stored column that an expression over a relation's rows passes on.
func (f filterFinder) trace(r tree.Relation, s tree.Scalar) (_ storedColumn, found bool) {
	c, ok := uncast(s).(*tree.Column)
	if !ok {
		return storedColumn{}, false
	}
	isOf := func(alias string) bool { return c.Table == "" || c.Table == alias }
	switch n := r.(type) {
	case *tree.Scan:
		if !isOf(n.Alias) {
			break
		}
		name := c.Name
		if i := slices.IndexFunc(n.Table.Columns, func(c schema.Column) bool { return c.ID.Physical() == name }); i >= 0 {
			return storedColumn{n.Table.ID, n.Table.Columns[i].ID}, true
		}
	case *tree.Filter:
		return f.trace(n.Input, c)
	case *tree.Sort:
		return f.trace(n.Input, c)
	case *tree.Join:
		if stored, ok := f.trace(n.Right, c); ok {
			return stored, true
		}
		return f.trace(n.Left, c)
	case *tree.Alias:
		if isOf(n.Name) {
			return f.trace(n.Input, &tree.Column{Name: c.Name})
		}
	case *tree.CTEScan:
		if query := f.ctes[n.Name]; query != nil && isOf(n.Alias) {
			// A CTE may read an outer one of its own name.
			delete(f.ctes, n.Name)
			defer func() { f.ctes[n.Name] = query }()
			return f.trace(query, &tree.Column{Name: c.Name})
		}
	case *tree.Project:
		return f.traceOutput(n.Input, n.Outputs, c)
	case *tree.Aggregate:
		return f.traceOutput(n.Input, n.Keys, c)
	}
	return storedColumn{}, false
}

func (f filterFinder) traceOutput(input tree.Relation, outputs []tree.Output, c *tree.Column) (_ storedColumn, found bool) {
	i := slices.IndexFunc(outputs, func(o tree.Output) bool { return o.Name == c.Name })
	if i < 0 || c.Table != "" {
		return storedColumn{}, false
	}
	return f.trace(input, outputs[i].Value)
}
