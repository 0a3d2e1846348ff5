package ddl

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// maxName is PostgreSQL's limit on the bytes of a name.
const maxName = 63

// chooseName makes up a name as PostgreSQL does: table_columns_label, cut to fit, and numbered if that is taken.
func chooseName(table string, columns []string, label string, taken func(string) bool) string {
	for n := 0; ; n++ {
		first, second, suffix := table, strings.Join(columns, "_"), "_"+label
		if n > 0 {
			suffix += strconv.Itoa(n)
		}
		room := maxName - len(suffix) - min(len(second), 1)
		a, b := len(first), min(len(second), maxName)
		for a+b > room {
			if a > b {
				a--
			} else {
				b--
			}
		}
		name := strings.ToValidUTF8(first[:a], "")
		if second != "" {
			name += "_" + strings.ToValidUTF8(second[:b], "")
		}
		if !taken(name + suffix) {
			return name + suffix
		}
	}
}

// siblingName returns a name in a table's schema.
func siblingName(t *schema.Table, name string) schema.Name {
	return schema.Name{Schema: t.Name.Schema, Name: name}
}

// relationName makes up a name for an index or a sequence of a table.
func (d *Definer) relationName(t *schema.Table, columns []string, label string) string {
	return chooseName(t.Name.Name, columns, label, func(name string) bool {
		return d.Snapshot.Taken(siblingName(t, name)) || hasConstraint(t, name)
	})
}

// constraintName returns the name given, or makes up one that no constraint in the schema has.
func (d *Definer) constraintName(t *schema.Table, given string, columns []string, label string) (string, error) {
	if err := checkRoom(t); err != nil || given != "" {
		return given, cmp.Or(err, checkConstraintName(t, given))
	}
	taken := map[string]bool{}
	for _, other := range d.Snapshot.Tables() {
		if other.Name.Schema != t.Name.Schema {
			continue
		}
		for _, key := range other.Keys {
			taken[key.Name] = taken[key.Name] || !key.IndexOnly
		}
		for _, check := range other.Checks {
			taken[check.Name] = true
		}
		for _, key := range other.ForeignKeys {
			taken[key.Name] = true
		}
	}
	return chooseName(t.Name.Name, columns, label, func(name string) bool { return taken[name] }), nil
}

// maxConstraints bounds a table's keys, checks and foreign keys together.
const maxConstraints = maxColumns

func checkRoom(t *schema.Table) error {
	if len(t.Keys)+len(t.Checks)+len(t.ForeignKeys) >= maxConstraints {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "table %q would have more than %d constraints", t.Name, maxConstraints)
	}
	return nil
}

func checkConstraintName(t *schema.Table, name string) error {
	if hasConstraint(t, name) {
		return sqlerr.New(sqlerr.DuplicateObject, "constraint %q for relation %q already exists", name, t.Name.Name)
	}
	return nil
}

func hasConstraint(t *schema.Table, name string) bool {
	i := keyNamed(t, name)
	return i >= 0 && !t.Keys[i].IndexOnly || checkNamed(t, name) >= 0 || foreignKeyNamed(t, name) >= 0
}

func keyNamed(t *schema.Table, name string) int {
	return slices.IndexFunc(t.Keys, func(k schema.Key) bool { return k.Name == name })
}

func checkNamed(t *schema.Table, name string) int {
	return slices.IndexFunc(t.Checks, func(c schema.Check) bool { return c.Name == name })
}

func foreignKeyNamed(t *schema.Table, name string) int {
	return slices.IndexFunc(t.ForeignKeys, func(k schema.ForeignKey) bool { return k.Name == name })
}

func columnOf(t *schema.Table, id schema.ColumnID) *schema.Column {
	return &t.Columns[slices.IndexFunc(t.Columns, func(c schema.Column) bool { return c.ID == id })]
}

func namedColumn(t *schema.Table, name string) (*schema.Column, error) {
	if i := t.ColumnIndex(name); i >= 0 {
		return &t.Columns[i], nil
	}
	return nil, noColumn(t, name)
}

func noColumn(t *schema.Table, name string) *sqlerr.Error {
	return sqlerr.New(sqlerr.UndefinedColumn, "column %q of relation %q does not exist", name, t.Name.Name)
}

func columnIDs(columns []schema.Column) []schema.ColumnID {
	return lists.Map(columns, func(c schema.Column) schema.ColumnID { return c.ID })
}

// ColumnNames returns the names of some of a table's columns.
func ColumnNames(t *schema.Table, ids []schema.ColumnID) (names []string) {
	for _, id := range ids {
		names = append(names, columnOf(t, id).Name)
	}
	return names
}

// maxKeyColumns is PostgreSQL's limit on the columns of an index or a foreign key.
const maxKeyColumns = 32

// resolveColumns returns the ids of the columns that a key, an index or a foreign key lists.
func resolveColumns(t *schema.Table, names []string, in string) (ids []schema.ColumnID, err error) {
	if len(names) > maxKeyColumns {
		return nil, sqlerr.New(sqlerr.TooManyColumns, "cannot use more than %d columns in %s", maxKeyColumns, in)
	}
	for _, name := range names {
		i := t.ColumnIndex(name)
		if i < 0 {
			return nil, sqlerr.New(sqlerr.UndefinedColumn, "column %q named in %s does not exist", name, in)
		}
		ids = append(ids, t.Columns[i].ID)
	}
	return ids, nil
}

func includes(all, some []schema.ColumnID) bool {
	return !slices.ContainsFunc(some, func(id schema.ColumnID) bool { return !slices.Contains(all, id) })
}

func sameColumns(a, b []schema.ColumnID) bool {
	return len(a) == len(b) && includes(a, b) && includes(b, a)
}
