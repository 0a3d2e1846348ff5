package bind

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgvalue"
	"hyades/internal/query/functions"
	"hyades/internal/query/tree"
)

// Signal is the volatile function that an engine needs to stop another session. Its arguments
// are the caller's role, the session, and whether to end it and not only its statement.
const Signal = "pg_signal"

func init() { defineDescriptions(); definePrivilegeTests(); defineServerFacts() }

// inCatalog defines functions that Env.Catalog answers. Each may leave out as many trailing arguments as are optional.
func inCatalog(names, params, result string, optional int) {
	list := strings.Split(params, ",")
	for n := len(list) - optional; n <= len(list); n++ {
		custom(names+"("+strings.Join(list[:n], ",")+")", func(b *binder, c *call) expr { return b.describe(typeNamed(result), c.name, c.args...) })
	}
}

func defineDescriptions() {
	inCatalog("pg_get_constraintdef pg_get_viewdef pg_get_indexdef", "oid", "text", 0)
	inCatalog("pg_get_constraintdef pg_get_viewdef", "oid,bool", "text", 0)
	inCatalog("pg_get_viewdef", "oid,int4", "text", 0)
	inCatalog("pg_get_indexdef", "oid,int4,bool", "text", 0)
	byName := func(b *binder, c *call) expr { return b.apply(c.name, b.convert(c.args[0], of(schema.RegClass))) }
	custom("pg_get_viewdef(text)", byName)
	custom("pg_get_viewdef(text,bool)", byName)
	inCatalog("pg_get_userbyid", "oid", "name", 0)
	inCatalog("pg_table_is_visible", "oid", "bool", 0)
	inCatalog("obj_description shobj_description", "oid,name", "text", 1)
	inCatalog("col_description", "oid,int4", "text", 0)
	inCatalog("pg_table_size pg_indexes_size pg_total_relation_size", "regclass", "int8", 0)
	inCatalog("pg_relation_size", "regclass,text", "int8", 1)
	inCatalog("pg_database_size", "name", "int8", 0)
	inCatalog("pg_database_size", "oid", "int8", 0)
	inCatalog("pg_get_serial_sequence", "text,text", "text", 0)
	for _, kind := range catalogKinds {
		if kind.IsReg() {
			inCatalog("to_"+string(kind), "text", string(kind), 0)
		}
	}
	custom("format_type(oid,int4)", func(b *binder, c *call) expr {
		return b.builtin(textType, "pg_type_name", c.args[0], typed(textType, "COALESCE(CAST($1 AS VARCHAR), '')", c.args[1]))
	})
	inGo("pg_size_pretty(int8) text", "pg_size_pretty")
	inGo("pg_size_pretty(numeric) text", "pg_size_pretty")

	// The catalog holds expressions as text.
	asStored := func(_ *binder, c *call) expr { return c.args[0].as(textType) }
	custom("pg_get_expr(text,oid)", asStored)
	custom("pg_get_expr(text,oid,bool)", asStored)
	plain("pg_type_is_visible pg_function_is_visible pg_collation_is_visible pg_opclass_is_visible pg_operator_is_visible(oid) bool", "($1 = $1)")
	plain("pg_relation_is_publishable(regclass) bool", "($1 <> $1)")
	plain("pg_is_other_temp_schema(oid) bool", "($1 <> $1)")
	plain("pg_encoding_to_char(int4) name", "CASE WHEN $1 = 6 THEN 'UTF8' WHEN $1 IS NOT NULL THEN '' END")
	plain("pg_tablespace_location(oid) text", "CASE WHEN $1 IS NOT NULL THEN '' END")

	// These describe kinds of object of which there are none.
	const none = "CAST(CASE WHEN $1 IS NULL THEN NULL END AS VARCHAR)"
	plain("pg_get_partkeydef pg_get_statisticsobjdef pg_get_statisticsobjdef_columns pg_get_triggerdef pg_get_ruledef pg_get_functiondef "+
		"pg_get_function_arguments pg_get_function_identity_arguments pg_get_function_result pg_get_function_sqlbody pg_get_partition_constraintdef(oid) text", none)
	plain("pg_get_triggerdef pg_get_ruledef(oid,bool) text", none)
	returning("pg_partition_ancestors(regclass)", func(_ *binder, c *call) *rowSet {
		return setOf(typed(c.args[0].array(), "list_slice([$1], 2, 1)", c.args[0]), "relid")
	})

	returning("information_schema._pg_expandarray(E[])", func(b *binder, c *call) *rowSet {
		return &rowSet{list: b.expand(dataType{}, "list_transform($1, lambda e, i: row(e, i))", c.args[0]), columns: func(pair tree.Scalar) []column {
			return []column{
				{"x", named(c.common, "struct_extract_at", expr{node: pair}, integer(1))},
				{"n", named(int8Type, "struct_extract_at", expr{node: pair}, integer(2)).castTo(int4Type)},
			}
		}}
	})
	returning("pg_get_keywords()", func(b *binder, _ *call) *rowSet { return b.builtInRows("pg_keywords", "word", "catcode", "catdesc") })
	returning("pg_options_to_table(text[])", func(b *binder, c *call) *rowSet {
		return &rowSet{list: c.args[0], columns: func(option tree.Scalar) []column {
			return []column{
				{"option_name", typed(textType, "split_part($1, '=', 1)", expr{node: option})},
				{"option_value", typed(textType, "regexp_extract($1, '=(.*)', 1)", expr{node: option})},
			}
		}}
	})
}

// builtInRows is the rows of one of Functions that gives a list of lists of text.
func (b *binder) builtInRows(function string, names ...string) *rowSet {
	return &rowSet{list: nestedList(b.folded(function, text(""))), columns: func(row tree.Scalar) (columns []column) {
		for i, name := range names {
			columns = append(columns, column{name, elementAt(row, i+1, textType)})
		}
		return columns
	}}
}

func definePrivilegeTests() {
	const tests = "has_table_privilege has_any_column_privilege has_sequence_privilege has_schema_privilege has_database_privilege pg_has_role"
	for _, user := range []string{"", "name,", "oid,"} {
		for _, object := range []string{"text", "oid"} {
			inCatalog(tests, user+object+",text", "bool", 0)
			for _, column := range []string{"text", "int2"} {
				custom("has_column_privilege("+user+object+","+column+",text)", func(b *binder, c *call) expr { // columns have no privileges of their own
					return b.describe(boolType, "has_any_column_privilege", slices.Delete(c.args, len(c.args)-2, len(c.args)-1)...)
				})
			}
		}
	}
}

func defineServerFacts() {
	fixed("pg_is_in_recovery() bool", tree.Bool(false))
	fixed("pg_advisory_unlock_all() text", tree.String("")) // which pools call; no lock can be taken
	fixed("pg_client_encoding getdatabaseencoding() name", tree.String("UTF8"))
	fixed("pg_my_temp_schema() oid", tree.Int(0, tree.Bigint))
	custom("pg_postmaster_start_time()", func(b *binder, _ *call) expr { return b.moment(b.env.Started) })
	custom("pg_typeof(any)", func(b *binder, c *call) expr {
		e := c.written[0]
		if i := slices.IndexFunc(functions.PseudoTypes, func(p functions.PseudoType) bool { return p.Name == string(e.Kind) }); i >= 0 {
			return wholeNumber(int64(functions.PseudoTypes[i].OID), of(schema.RegType))
		}
		return wholeNumber(int64(pgvalue.OID(e.Type)), of(schema.RegType))
	})
	custom("pg_cancel_backend pg_terminate_backend(int4)", func(b *binder, c *call) expr {
		if b.views > 0 || b.env.Catalog == nil || b.level.clause == inCheck || b.level.clause == inDefault {
			b.unsupported("%s in a view or another stored expression", c.name)
		}
		b.volatile++
		b.anchors++
		sent := called(int8Type, tree.Named(Signal).WithVolatility(tree.Effectful),
			text(strconv.FormatInt(int64(b.env.Role), 10)), c.args[0].castTo(textType), text(strconv.FormatBool(c.name == "pg_terminate_backend")))
		sent.movable = false
		return compareNodes(tree.Eq, sent, integer(1))
	})
	custom("set_config(text,text,bool)", setConfig)
}

// Assignment is a call of set_config, which the session carries out if the query gives a row.
type Assignment struct {
	Name, Value  string
	Reset, Local bool
}

func setConfig(b *binder, c *call) expr {
	if !b.assignable[b.at] || b.views > 0 {
		b.unsupported("set_config anywhere but by itself in the select list of a SELECT statement")
	}
	var a Assignment
	var named, given bool
	a.Name, named = b.setting(c, 0)
	a.Value, given = b.setting(c, 1)
	local, _ := b.setting(c, 2)
	a.Reset, a.Local = !given, local == "true"
	if b.env.Describe {
		return null(textType)
	} else if !named {
		b.fail(sqlerr.NullValueNotAllowed, "SET requires parameter name")
	}
	var err error
	a.Value, err = b.env.TrySetting(a)
	b.must(err)
	b.assignments = append(b.assignments, a)
	b.clock = true
	return text(a.Value)
}

// FunctionKinds lists the functions that can be called, each with PostgreSQL's letter for its kind: f, a or w.
func FunctionKinds(yield func(name, kind string) bool) {
	for _, name := range slices.Sorted(maps.Keys(rules)) {
		kind := [...]string{scalarRule: "f", setRule: "f", aggregateRule: "a", orderedSetRule: "a", windowRule: "w"}[rules[name][0].kind]
		if name[0] >= 'a' && name[0] <= 'z' && !strings.Contains(name, ".") && !yield(name, kind) {
			return
		}
	}
}
