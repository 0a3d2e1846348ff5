package pgcatalog

import (
	"cmp"
	"slices"

	"hyades/internal/base/schema"
)

// This file has information_schema.

func init() { defineStandardRelations(); defineStandardConstraints() }

func yesNo(b bool) string { return pick(b, "YES", "NO") }

// measures gives a type's character_maximum_length, character_octet_length, numeric_precision, its radix, numeric_scale and datetime_precision.
func measures(t schema.Type) []string {
	m := slices.Repeat([]string{null}, 6)
	switch bits := map[schema.Kind]string{schema.Int2: "16", schema.Int4: "32", schema.Int8: "64", schema.Float4: "24", schema.Float8: "53"}[t.Kind]; {
	case t.Array:
	case t.Length > 0:
		m[0], m[1] = number(t.Length), number(4*t.Length)
	case collation(t) == "100":
		m[1] = number(1 << 30)
	case bits != "":
		m[2], m[3], m[4] = bits, "2", pick(t.Kind == schema.Float4 || t.Kind == schema.Float8, null, "0")
	case t.Kind == schema.Numeric:
		m[2], m[3], m[4] = pick(t.BareNumeric(), null, number(t.Precision)), "10", pick(t.BareNumeric(), null, number(t.Scale))
	case categories[t.Kind] == "D" || t.Kind == schema.Interval:
		m[5] = pick(t.Kind == schema.Date, "0", number(6-t.Dropped))
	}
	return m
}

func defineStandardRelations() {
	define("information_schema.schemata", `catalog_name name=hyades, schema_name name, schema_owner name, default_character_set_catalog name, default_character_set_schema name,
		default_character_set_name name, sql_path varchar`, func(m reading, add add) {
		for _, name := range m.schemas {
			add(name, m.roleName(m.owner(schema.Object{Schema: name})))
		}
	})
	define("information_schema.tables", `table_catalog name=hyades, table_schema name, table_name name, table_type varchar, self_referencing_column_name name=NULL,
		reference_generation varchar=NULL, user_defined_type_catalog name=NULL, user_defined_type_schema name=NULL, user_defined_type_name name=NULL,
		is_insertable_into varchar, is_typed varchar=NO, commit_action varchar`, func(m reading, add add) {
		for r := range m.ofKind(tableKind, viewKind) {
			add(r.name.Schema, r.name.Name, pick(r.view != nil || r.builtIn(), "VIEW", pick(r.name.Temporary(), "LOCAL TEMPORARY", "BASE TABLE")), yesNo(r.writable()))
		}
	})
	define("information_schema.columns", `table_catalog name=hyades, table_schema name, table_name name, column_name name, ordinal_position int4, column_default varchar,
		is_nullable varchar, data_type varchar, character_maximum_length int4, character_octet_length int4, numeric_precision int4, numeric_precision_radix int4,
		numeric_scale int4, datetime_precision int4, interval_type varchar=NULL, interval_precision int4=NULL, character_set_catalog name=NULL,
		character_set_schema name=NULL, character_set_name name=NULL, collation_catalog name=NULL, collation_schema name=NULL, collation_name name=NULL,
		domain_catalog name=NULL, domain_schema name=NULL, domain_name name=NULL, udt_catalog name=hyades, udt_schema name=pg_catalog, udt_name name,
		scope_catalog name=NULL, scope_schema name=NULL, scope_name name=NULL, maximum_cardinality int4=NULL, dtd_identifier name, is_self_referencing varchar=NO,
		is_identity varchar, identity_generation varchar, identity_start varchar, identity_increment varchar, identity_maximum varchar, identity_minimum varchar,
		identity_cycle varchar, is_generated varchar=NEVER, generation_expression varchar=NULL, is_updatable varchar`, func(m reading, add add) {
		for r := range m.ofKind(tableKind, viewKind) {
			for i, c := range r.columns {
				identity := []string{"NO", null, null, null, null, null, "NO"}
				if q := m.ownedBy(r, c); c.Identity != "" {
					identity = []string{"YES", string(c.Identity), number(q.Start), number(q.Increment), number(q.Max), number(q.Min), yesNo(q.Cycle)}
				}
				add(slices.Concat(
					[]string{r.name.Schema, r.name.Name, c.Name, number(i + 1), m.defaultOf(c), yesNo(!c.NotNull), pick(c.Type.Array, "ARRAY", schema.Of(c.Type.Kind).String())},
					measures(c.Type), []string{typeName(c.Type), number(i + 1)}, identity, []string{yesNo(r.writable())})...)
			}
		}
	})
	define("information_schema.views", `table_catalog name=hyades, table_schema name, table_name name, view_definition varchar, check_option varchar=NONE, is_updatable varchar=NO,
		is_insertable_into varchar=NO, is_trigger_updatable varchar=NO, is_trigger_deletable varchar=NO, is_trigger_insertable_into varchar=NO`, func(m reading, add add) {
		for r := range m.ofKind(viewKind) {
			add(r.name.Schema, r.name.Name, viewDefinition(r.view))
		}
	})
	define("information_schema.sequences", `sequence_catalog name=hyades, sequence_schema name, sequence_name name, data_type varchar, numeric_precision int4,
		numeric_precision_radix int4=2, numeric_scale int4=0, start_value varchar, minimum_value varchar, maximum_value varchar, increment varchar, cycle_option varchar`, func(m reading, add add) {
		for r := range m.ofKind(sequenceKind) {
			q := r.sequence
			if owner := m.relation(q.Table); owner == nil || owner.some([]schema.ColumnID{q.Column})[0].Identity == "" {
				add(r.name.Schema, r.name.Name, schema.Of(q.Kind).String(), measures(schema.Of(q.Kind))[2], number(q.Start), number(q.Min), number(q.Max), number(q.Increment), yesNo(q.Cycle))
			}
		}
	})
	for _, name := range []string{"table_privileges", "role_table_grants"} {
		define("information_schema."+name, `grantor name, grantee name, table_catalog name=hyades, table_schema name, table_name name, privilege_type varchar, is_grantable varchar,
			with_hierarchy varchar`, func(m reading, add add) {
			for r := range m.ofKind(tableKind, viewKind) {
				grants := m.grants(r.object)
				for i, g := range grants {
					for _, privilege := range (g.Privileges &^ schema.Maintain).Names() {
						add(m.roleName(grants[0].Role), cmp.Or(m.roleName(g.Role), "PUBLIC"), r.name.Schema, r.name.Name, privilege, yesNo(i == 0), yesNo(privilege == "SELECT"))
					}
				}
			}
		})
	}
	define("information_schema.character_sets", `character_set_catalog name, character_set_schema name, character_set_name name=UTF8, character_repertoire name=UCS,
		form_of_use name=UTF8, default_collate_catalog name=hyades, default_collate_schema name, default_collate_name name`, func(_ reading, add add) { add() })
	define("information_schema.information_schema_catalog_name", "catalog_name name=hyades", func(_ reading, add add) { add() })
}

func (r *relation) writable() bool {
	return r.kind == tableKind && !r.builtIn() && !r.table.Kind.Materialized() && r.table.Kind != schema.StateTable
}

// ownedBy returns the sequence that a column owns, or nil.
func (m *model) ownedBy(r *relation, c schema.Column) *schema.Sequence {
	for _, q := range m.snapshot.Owned(r.object.Relation) {
		if q.Column == c.ID {
			return q
		}
	}
	return nil
}

const constraintColumns = "constraint_catalog name=hyades, constraint_schema name, constraint_name name"

func (m *model) allConstraints(yield func(*constraint) bool) {
	for _, r := range m.relations {
		for _, c := range r.constraints {
			if !yield(c) {
				return
			}
		}
	}
}

// eachConstraint defines a table whose first columns name a constraint.
func eachConstraint(name, columns string, rows func(reading, *constraint, add)) {
	define("information_schema."+name, constraintColumns+", "+columns, func(m reading, add add) {
		for c := range m.allConstraints {
			rows(m, c, func(values ...string) { add(append([]string{c.on.name.Schema, c.name}, values...)...) })
		}
	})
}

func defineStandardConstraints() {
	const tableColumns = "table_catalog name=hyades, table_schema name, table_name name, "
	types := map[string]string{"p": "PRIMARY KEY", "u": "UNIQUE", "c": "CHECK", "f": "FOREIGN KEY"}
	eachConstraint("table_constraints", tableColumns+"constraint_type varchar, is_deferrable varchar=NO, initially_deferred varchar=NO, enforced varchar=YES, nulls_distinct varchar",
		func(_ reading, c *constraint, add add) {
			add(c.on.name.Schema, c.on.name.Name, types[c.kind], pick(c.kind == "u", "YES", null))
		})
	eachConstraint("key_column_usage", tableColumns+"column_name name, ordinal_position int4, position_in_unique_constraint int4", func(m reading, c *constraint, add add) {
		for i, column := range c.on.some(c.columns) {
			position := null
			if c.foreign != nil {
				position = number(1 + slices.Index(m.referenced(c.foreign).key.Columns, c.foreign.ParentColumns[i]))
			}
			add(c.on.name.Schema, c.on.name.Name, column.Name, number(i+1), position)
		}
	})
	define("information_schema.constraint_column_usage", tableColumns+"column_name name, "+constraintColumns, func(m reading, add add) {
		for c := range m.allConstraints {
			r, ids := c.on, columnsOf(c)
			if c.foreign != nil {
				r, ids = m.relation(c.foreign.Parent), c.foreign.ParentColumns
			}
			for _, column := range r.some(ids) {
				if r.seen {
					add(r.name.Schema, r.name.Name, column.Name, c.on.name.Schema, c.name)
				}
			}
		}
	})
	eachConstraint("referential_constraints", `unique_constraint_catalog name=hyades, unique_constraint_schema name, unique_constraint_name name, match_option varchar=NONE,
		update_rule varchar, delete_rule varchar`, func(m reading, c *constraint, add add) {
		if key := c.foreign; key != nil {
			index := m.referenced(key)
			add(index.name.Schema, index.name.Name, string(cmp.Or(key.OnUpdate, "NO ACTION")), string(cmp.Or(key.OnDelete, "NO ACTION")))
		}
	})
	eachConstraint("check_constraints", "check_clause varchar", func(_ reading, c *constraint, add add) {
		if c.check != nil {
			add("(" + c.check.Expression + ")")
		}
	})
}
