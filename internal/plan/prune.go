package plan

import (
	"fmt"
	"slices"
	"strings"

	"hyades/internal/dialect"
	"hyades/internal/placement"
	"hyades/internal/schema"
)

// maxKeys bounds the keys that are looked up for one scan. More would name every zone anyway.
const maxKeys = 4096

// zoneKey returns the positions of the columns whose values decide a row's
// zone, or nothing if equal values might not share one.
func zoneKey(t *schema.Table) []int {
	if t.ZoneBy == "" {
		return t.KeyIndexes()
	}
	text, err := dialect.ZoneOf(t)
	if err != nil {
		return nil
	}
	tokens, _ := lex(text)
	var key []int
	for i, c := range t.Columns {
		if tokens.has(func(t token) bool { return t.isName() && t.name() == c.ID.Physical() }) {
			if placement.CheckKey(c.Type) != nil {
				return nil
			}
			key = append(key, i)
		}
	}
	return key
}

// Unread reports whether the result is known not to depend on t's rows.
func (q *Query) Unread(t *schema.Table) bool {
	u := q.uses[t.ID]
	return u != nil && len(u.filters) == 0
}

// KeysSQL returns a query for every value of t's key that the query can want,
// as stored types under physical names. It is empty when filters do not say.
func (q *Query) KeysSQL(t *schema.Table) string {
	u, key := q.uses[t.ID], zoneKey(t)
	if u == nil || len(key) == 0 {
		return ""
	}
	var scans []string
	for _, conds := range u.filters {
		var lists []string
		count := 1
		for _, i := range key {
			values := q.allowedByAll(conds, u.cols[i])
			if count *= len(values); count == 0 || count > maxKeys {
				return ""
			}
			// A constant that the column cannot hold names some zone in vain, which does no harm.
			for j, v := range values {
				values[j] = fmt.Sprintf("TRY_CAST(%s AS %s)", v, t.Columns[i].Type.Physical())
			}
			lists = append(lists, fmt.Sprintf("(SELECT unnest([%s]) AS %s)", strings.Join(values, ", "), t.Columns[i].ID.Physical()))
		}
		scans = append(scans, "SELECT * FROM "+strings.Join(lists, ", "))
	}
	return strings.Join(scans, " UNION ALL ")
}

// ZonesSQL returns a query for the zones of a zoned table that the query can
// want, given those that exist. It is empty when filters do not say.
func (q *Query) ZonesSQL(t *schema.Table, zones []schema.Zone) string {
	zoneOf, err := dialect.ZoneOf(t)
	u, key := q.uses[t.ID], zoneKey(t)
	if err != nil || u == nil || len(zones) == 0 {
		return ""
	}
	if keys := q.KeysSQL(t); keys != "" {
		return fmt.Sprintf("SELECT CAST(%s AS INTEGER) FROM (%s)", zoneOf, keys)
	}
	if len(key) != 1 || strings.Trim(t.ZoneBy, `"`) != t.Columns[key[0]].Name {
		return ""
	}
	// The column is the zone, so any condition on it alone can be tried on the zones.
	c := u.cols[key[0]]
	either := []string{"false"}
	for _, conds := range u.filters {
		conds = slices.DeleteFunc(slices.Clone(conds), func(e expr) bool { return !e.within([]column{c}) })
		if len(conds) == 0 {
			return ""
		}
		either = append(either, "("+and(conds)+")")
	}
	return fmt.Sprintf("SELECT CAST(%s AS INTEGER) FROM (SELECT CAST(unnest(%s) AS %s) AS %[1]s) WHERE %[4]s",
		c, strings.ReplaceAll(fmt.Sprint(zones), " ", ", "), q.types[c], strings.Join(either, " OR "))
}

// allowedByAll returns constants that include every value of c for which all
// of the conditions hold, or nothing if they do not limit c to a list.
func (q *Query) allowedByAll(conds []expr, c column) []string {
	var best []string
	for _, cond := range conds {
		if values := q.allowed(cond, c); values != nil && (best == nil || len(values) < len(best)) {
			best = values
		}
	}
	return best
}

func (q *Query) allowed(cond expr, c column) []string {
	if either := cond.operands("OR"); len(either) > 1 {
		var all []string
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
			return []string{eq.b.String()}
		case isKey(eq.b) && eq.a.constant():
			return []string{eq.a.String()}
		}
	}
	if operand, rest, ok := cond.bare().cut("IS", "NULL"); ok && len(rest) == 0 && isKey(operand) {
		return []string{"NULL"}
	}
	if operand, list, ok := cond.bare().cut("IN"); ok && isKey(operand) && len(list) == 1 && list[0].isParens() && list.constant() {
		return texts(list[0].kids.split(","))
	}
	return nil
}
