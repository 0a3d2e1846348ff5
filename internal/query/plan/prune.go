package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/placement"
	"hyades/internal/query/bind"
	"hyades/internal/query/tree"
)

// maxKeys bounds the keys that are looked up for one scan. More would name every zone anyway.
const maxKeys = 4096

// zoneKey returns the positions of the columns whose values decide a row's
// zone, or nothing if equal values might not share one.
func zoneKey(t *schema.Table) []int {
	if t.ZoneBy == "" {
		return t.KeyIndexes()
	}
	zone, err := bind.ZoneOf(t)
	if err != nil {
		return nil
	}
	read := tree.Columns(zone)
	var key []int
	for i, c := range t.Columns {
		if slices.ContainsFunc(read, func(r *tree.Column) bool { return r.Name == c.ID.Physical() }) {
			if placement.CheckKey(c.Type) != nil || c.Type.IsWide() {
				return nil
			}
			key = append(key, i)
		}
	}
	return key
}

// keyPositions returns the positions in t of the columns that decide the zone of a row of by, which is t or one of its indexes.
func keyPositions(t, by *schema.Table) []int {
	return t.Positions(lists.Map(zoneKey(by), func(i int) schema.ColumnID { return by.Columns[i].ID }))
}

// Unread reports whether the result is known not to depend on t's rows.
func (q *Query) Unread(t *schema.Table) bool {
	u := q.uses[t.ID]
	return u != nil && len(u.filters) == 0
}

// Keys is every value of a key that a query can want: for each scan, the constants for each of the key's columns.
type Keys struct {
	columns []schema.Column
	scans   [][][]expr
}

// Keys returns the values that filters on t allow for the key that places the
// rows of by, which is t or one of its indexes. It is nil when they do not say.
func (q *Query) Keys(t, by *schema.Table) *Keys {
	u, key := q.uses[t.ID], keyPositions(t, by)
	if u == nil || len(key) == 0 || len(u.filters) == 0 {
		return nil
	}
	k := &Keys{columns: lists.Map(key, func(i int) schema.Column { return t.Columns[i] })}
	for _, conds := range u.filters {
		var allowed [][]expr
		count := 1
		for _, i := range key {
			values := q.allowedByAll(conds, u.cols[i])
			count *= len(values)
			if count == 0 || count > maxKeys {
				return nil
			}
			allowed = append(allowed, values)
		}
		k.scans = append(k.scans, allowed)
	}
	return k
}

// SQL returns a query for the keys, as stored types under physical names.
func (k *Keys) SQL() string { return k.query().String() }

func (k *Keys) query() expr {
	var scans []expr
	for _, allowed := range k.scans {
		var items []expr
		for i, c := range k.columns {
			// A constant that the column cannot hold names some zone in vain, which does no harm.
			values := lists.Map(allowed[i], func(v expr) expr { return format("TRY_CAST(%s AS %s)", v, word(c.Type.Physical())) })
			items = append(items, format("(SELECT unnest([%s]) AS %s)", commas(values), word(c.ID.Physical())))
		}
		scans = append(scans, format("SELECT * FROM %s", commas(items)))
	}
	return separated(scans, " UNION ALL ")
}

// Zones hashes the keys without an engine, if they are plain integers and strings.
func (k *Keys) Zones(count int) (zones []schema.Zone, ok bool) {
	for _, allowed := range k.scans {
		rows := 1
		for _, values := range allowed {
			rows *= len(values)
		}
		arrays, stride := make([]arrow.Array, len(allowed)), 1
		for i, values := range allowed {
			typ := k.columns[i].Type.Physical()
			var b array.Builder = array.NewStringBuilder(memory.DefaultAllocator)
			if _, exact := exactScale(typ); exact {
				b = array.NewInt64Builder(memory.DefaultAllocator)
			}
			for row := range rows {
				if !appendLiteral(b, values[row/stride%len(values)], typ) {
					return nil, false
				}
			}
			arrays[i] = b.NewArray()
			stride *= len(values)
		}
		found, err := placement.Zones(arrays, count)
		if err != nil {
			return nil, false
		}
		zones = append(zones, found...)
	}
	return zones, true
}

func appendLiteral(b array.Builder, value expr, columnType string) bool {
	typ := columnType
	value = types{}.uncast(value)
	if operand, to, cast := value.asCast(); cast {
		value, typ = operand, to
	}
	literal := value.String()
	quoted := len(value) == 1 && value[0].kind == quotedToken && !value[0].isName()
	if quoted {
		literal = strings.ReplaceAll(literal[1:len(literal)-1], "''", "'")
	}
	switch b := b.(type) {
	case *array.Int64Builder:
		n, err := strconv.ParseInt(literal, 10, 64)
		_, exact := exactScale(typ)
		b.Append(n)
		return err == nil && exact
	case *array.StringBuilder:
		b.Append(literal)
	}
	return quoted && typ == "VARCHAR" && columnType == "VARCHAR"
}

// ZonesSQL returns a query for the zones of a zoned table that the query can
// want, given those that exist. It is empty when filters do not say.
func (q *Query) ZonesSQL(t *schema.Table, zones []schema.Zone) string {
	zoneOf, err := bind.ZoneOf(t)
	u, key := q.uses[t.ID], zoneKey(t)
	if err != nil || u == nil || len(zones) == 0 {
		return ""
	}
	if keys := q.Keys(t, t); keys != nil {
		return fmt.Sprintf("SELECT CAST(%s AS INTEGER) FROM (%s)", tree.SQL(zoneOf), keys.SQL())
	}
	if len(key) != 1 || strings.Trim(t.ZoneBy, `"`) != t.Columns[key[0]].Name {
		return ""
	}
	// The column is the zone, so any condition on it alone can be tried on the zones.
	c := u.cols[key[0]]
	filters := u.filtersWhere(func(cond expr) bool { return cond.within([]column{c}) && !cond.hasParam() })
	if slices.ContainsFunc(filters, func(conds []expr) bool { return len(conds) == 0 }) {
		return ""
	}
	return format("SELECT CAST(%s AS INTEGER) FROM (SELECT CAST(unnest([%s]) AS %s) AS %s) WHERE %s",
		c, commas(lists.Map(zones, number)), word(q.types[c]), c, anyOf(filters)).String()
}

// allowedByAll returns constants that include every value of c for which all
// of the conditions hold, or nothing if they do not limit c to a list.
func (q *Query) allowedByAll(conds []expr, c column) []expr {
	best := q.allowedByRange(conds, c)
	for _, cond := range conds {
		if values := q.allowed(cond, c); values != nil && (best == nil || len(values) < len(best)) {
			best = values
		}
	}
	return best
}

// maxRange bounds the integers of a range that are tried one by one.
const maxRange = 64

// allowedByRange lists the integers of a short range, which is also how the engine writes IN (3, 4, 5).
func (q *Query) allowedByRange(conds []expr, c column) []expr {
	if scale, exact := exactScale(q.types[c]); !exact || scale != 0 {
		return nil
	}
	const unbounded = 1 << 61
	low, high := int64(-unbounded), int64(unbounded)
	for _, cond := range conds {
		for _, operator := range []string{">", ">=", "<", "<="} {
			operand, value, _ := cond.bare().cut(operator)
			found, _ := q.types.uncast(operand).asColumn()
			literal, typ, _ := value.asCast()
			n, err := strconv.ParseInt(strings.Replace(literal.String(), "- ", "-", 1), 10, 61)
			if _, exact := exactScale(typ); found != c || !exact || err != nil {
				continue
			}
			if operator[0] == '>' {
				low = max(low, n)
			} else {
				high = min(high, n)
			}
		}
	}
	var values []expr
	for n := low; n <= high && high-low < maxRange; n++ {
		values = append(values, number(n).sql())
	}
	return values
}

func (q *Query) allowed(cond expr, c column) []expr {
	if either := cond.operands("OR"); len(either) > 1 {
		var all []expr
		for _, e := range either {
			values := q.allowedByAll(e.operands("AND"), c)
			if values == nil {
				return nil
			}
			all = append(all, values...)
		}
		return all
	}
	isKey := func(e expr) bool {
		found, ok := q.types.uncast(e).asColumn()
		return ok && found == c
	}
	if eq, ok := cond.asEquality(); ok {
		switch {
		case isKey(eq.a) && eq.b.constant():
			return []expr{eq.b}
		case isKey(eq.b) && eq.a.constant():
			return []expr{eq.a}
		}
	}
	if operand, rest, ok := cond.bare().cut("IS", "NULL"); ok && len(rest) == 0 && isKey(operand) {
		return []expr{word("NULL").sql()}
	}
	if operand, list, ok := cond.bare().cut("IN"); ok && isKey(operand) && len(list) == 1 && list[0].isParens() && list.constant() {
		return list[0].kids.split(",")
	}
	return nil
}
