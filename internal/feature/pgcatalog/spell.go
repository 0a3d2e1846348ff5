package pgcatalog

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"hyades/internal/base/lists"
	"hyades/internal/base/quote"
	"hyades/internal/base/schema"
	"hyades/internal/format/pgvalue"
	"hyades/internal/query/bind"
	"hyades/internal/query/functions"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/stmt"
)

// This file writes values and definitions as PostgreSQL's text.

const null = stmt.Null

var flag = strconv.FormatBool

func number[T ~int | ~int16 | ~int32 | ~int64 | ~uint32](n T) string {
	return strconv.FormatInt(int64(n), 10)
}

func pick(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

// array spells an array; NULL without elements.
func array(elements []string) string {
	return pick(len(elements) == 0, null, pgvalue.JoinArray(elements))
}

func (m *model) aclItems(owner schema.RoleID, grants []schema.Grant) string {
	var items []string
	for _, g := range grants {
		grantee := pick(g.Role == schema.Public, "", functions.QuoteIdent(m.roleName(g.Role)))
		items = append(items, grantee+"="+g.Privileges.Letters()+"/"+functions.QuoteIdent(m.roleName(owner)))
	}
	return array(items)
}

// acl is an object's access list; NULL if only its owner has privileges.
func (m *model) acl(o schema.Object) string {
	grants := m.grants(o)
	if o == (schema.Object{}) && len(grants) > 1 && grants[1].Role == schema.Public { // the order in which PostgreSQL has them
		return m.aclItems(grants[0].Role, slices.Concat(grants[1:2], grants[:1], grants[2:]))
	}
	return pick(len(grants) == 1, null, m.aclItems(grants[0].Role, grants))
}

// find returns the relation that a name means, whether or not the role sees it.
func (m *model) find(name schema.Name) *relation {
	if name.Schema != "" {
		return m.byName[name]
	}
	for _, name.Schema = range m.searched {
		if r := m.byName[name]; r != nil {
			return r
		}
	}
	return nil
}

func (m *model) onPath(r *relation) bool { return m.find(schema.Name{Name: r.name.Name}) == r }

func qualified(r *relation) string {
	return functions.QuoteIdent(r.name.Schema) + "." + functions.QuoteIdent(r.name.Name)
}

// shortName leaves out the schema if the search path finds the relation without it.
func (m *model) shortName(r *relation) string {
	return pick(m.onPath(r), functions.QuoteIdent(r.name.Name), qualified(r))
}

func columnList(columns []schema.Column) string {
	names := lists.Map(columns, func(c schema.Column) string { return functions.QuoteIdent(c.Name) })
	return "(" + strings.Join(names, ", ") + ")"
}

func (r *relation) some(ids []schema.ColumnID) (columns []schema.Column) {
	for _, position := range r.table.Positions(ids) {
		columns = append(columns, r.columns[position])
	}
	return columns
}

func indexColumns(i *relation) string {
	included := i.columns[i.keyColumns:]
	return columnList(i.columns[:i.keyColumns]) + pick(len(included) > 0, " INCLUDE "+columnList(included), "")
}

func (m *model) indexDefinition(i *relation, pretty bool) string {
	return fmt.Sprintf("CREATE %sINDEX %s ON %s USING btree %s",
		pick(i.key != nil, "UNIQUE ", ""), functions.QuoteIdent(i.name.Name), pick(pretty, m.shortName(i.base), qualified(i.base)), indexColumns(i))
}

func (m *model) constraintDefinition(c *constraint, pretty bool) string {
	switch {
	case c.index != nil:
		return pick(c.kind == "p", "PRIMARY KEY ", "UNIQUE ") + indexColumns(c.index)
	case c.check != nil:
		return fmt.Sprintf(pick(pretty, "CHECK (%s)", "CHECK ((%s))"), c.check.Expression)
	}
	key, parent := c.foreign, m.relation(c.foreign.Parent)
	return "FOREIGN KEY " + columnList(c.on.some(key.Columns)) + " REFERENCES " + m.shortName(parent) + columnList(parent.some(key.ParentColumns)) +
		pick(key.OnUpdate == "", "", " ON UPDATE "+string(key.OnUpdate)) + pick(key.OnDelete == "", "", " ON DELETE "+string(key.OnDelete))
}

// columnsOf lists the columns that a constraint is about.
func columnsOf(c *constraint) []schema.ColumnID {
	if c.check == nil {
		return c.columns
	}
	var ids []schema.ColumnID
	for _, name := range bind.ColumnsIn(c.check.Expression) {
		ids = append(ids, c.on.columns[c.on.table.ColumnIndex(name)].ID)
	}
	return ids
}

// referenced returns the parent's index on which a foreign key rests.
func (m *model) referenced(key *schema.ForeignKey) *relation {
	indexes, want := m.relation(key.Parent).indexes, slices.Sorted(slices.Values(key.ParentColumns))
	return indexes[slices.IndexFunc(indexes, func(i *relation) bool {
		return i.key != nil && slices.Equal(slices.Sorted(slices.Values(i.key.Columns)), want)
	})]
}

var (
	drawsOnly   = regexp.MustCompile(`^nextval\('(?:[^']|'')*'\)$`)
	plainString = regexp.MustCompile(`^'(?:[^']|'')*'$`)
)

// defaultOf spells a column's default in the form that clients recognize; NULL for none.
func (m *model) defaultOf(c schema.Column) string {
	switch {
	case c.Identity != "":
		return null
	case drawsOnly.MatchString(c.Default):
		return "nextval(" + quote.String(m.shortName(m.find(bind.SequencesIn(c.Default)[0]))) + "::regclass)"
	case plainString.MatchString(c.Default):
		return c.Default + "::" + pick(c.Type.Kind == schema.Char, "bpchar", schema.Type{Kind: c.Type.Kind, Array: c.Type.Array}.String())
	}
	return cmp.Or(c.Default, null)
}

func viewDefinition(v *schema.View) string { return " " + v.Query + ";" }

// options lists a relation's WITH clause.
func (m *model) options(r *relation) (options []string) {
	switch {
	case r.view != nil && r.view.Barrier:
		return []string{"security_barrier=true"}
	case r.kind == tableKind && !r.builtIn():
		for _, o := range ddl.WithClause(m.snapshot, r.table) {
			options = append(options, o.Name+"="+o.Value)
		}
	}
	return options
}
