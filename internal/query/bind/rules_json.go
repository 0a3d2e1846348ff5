package bind

import (
	"strings"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/functions"
	"hyades/internal/query/tree"
)

var (
	jsonType  = of(schema.JSON)
	jsonbType = of(schema.JSONB)
)

func init() { defineJSONReaders(); defineJSONBuilders() }

func defineJSONReaders() {
	for _, t := range []string{"json", "jsonb"} {
		for _, f := range []struct{ arrow, result, suffix string }{{">", t, ""}, {">>", "text", "_text"}} {
			inGo("-"+f.arrow+"("+t+",text) "+f.result, "pg_"+t+"_field"+f.suffix)
			inGo("-"+f.arrow+"("+t+",int4) "+f.result, "pg_"+t+"_element"+f.suffix)
			inGo("#"+f.arrow+"("+t+",text[]) "+f.result, "pg_"+t+"_path"+f.suffix)
		}
	}
	custom("JSON_extract_path JSON_extract_path_text(JSON,text...)", func(b *binder, c *call) expr {
		op := "#>"
		if strings.HasSuffix(c.name, "_text") {
			op = "#>>"
		}
		return b.operator(op, c.args[0], b.list(textType.array(), c.args[1:]))
	})
	inGo("JSON_typeof(JSON) text", "pg_json_typeof")
	inGo("JSON_array_length(JSON) int4", "pg_json_length")
	inGo("@>(jsonb,jsonb) bool", "pg_jsonb_contains")
	custom("<@(jsonb,jsonb)", func(b *binder, c *call) expr { return b.operator("@>", c.args[1], c.args[0]) })
	custom("? jsonb_exists(jsonb,text)", func(b *binder, c *call) expr { return b.builtin(boolType, "pg_jsonb_has", c.args...) })
	inGo("?|(jsonb,text[]) bool", "pg_jsonb_has_any")
	inGo("?&(jsonb,text[]) bool", "pg_jsonb_has_all")
	inGo("||(jsonb,jsonb) jsonb", "pg_jsonb_concat")
	inGo("-(jsonb,text) jsonb", "pg_jsonb_remove_key")
	inGo("-(jsonb,text[]) jsonb", "pg_jsonb_remove_keys")
	inGo("-(jsonb,int4) jsonb", "pg_jsonb_remove_index")
	inGo("#-(jsonb,text[]) jsonb", "pg_jsonb_remove_path")
	set := func(b *binder, c *call) expr {
		c.args[1], c.args[2] = c.args[2], c.args[1]
		return b.builtin(jsonbType, "pg_jsonb_set", c.args...)
	}
	custom("jsonb_set(jsonb,text[],jsonb)", set)
	custom("jsonb_set(jsonb,text[],jsonb,bool)", set)
	inGo("jsonb_pretty(jsonb) text", "pg_jsonb_pretty")
	custom("JSON_strip_nulls(JSON)", func(b *binder, c *call) expr {
		return b.convert(b.builtin(jsonType, "pg_json_strip_nulls", c.args[0]), c.args[0].dataType)
	})

	// These return the text of each value, or its JSON.
	members := func(b *binder, c *call, what string) (expr, dataType) {
		t, form := c.args[0].dataType, "json"
		if strings.HasSuffix(c.name, "_text") {
			t, form = textType, "text"
		}
		return b.builtin(textType, "pg_json_members", text(what), text(form), c.args[0]), t
	}
	returning("JSON_array_elements JSON_array_elements_text(JSON)", func(b *binder, c *call) *rowSet {
		all, t := members(b, c, "elements")
		return setOf(unpackedAs(t.array(), all), "value")
	})
	returning("JSON_object_keys(JSON)", func(b *binder, c *call) *rowSet {
		all, _ := members(b, c, "keys")
		return setOf(unpackedAs(textType.array(), all), "")
	})
	returning("JSON_each JSON_each_text(JSON)", func(b *binder, c *call) *rowSet {
		all, t := members(b, c, "pairs")
		return &rowSet{list: nestedList(all), columns: func(pair tree.Scalar) []column {
			return []column{{"key", elementAt(pair, 1, textType)}, {"value", elementAt(pair, 2, t)}}
		}}
	})
}

func defineJSONBuilders() {
	custom("to_JSON(any)", func(b *binder, c *call) expr { return b.asNamed(c, b.toJSON(c.args[0])) })
	custom("array_to_json(E[])", func(b *binder, c *call) expr { return b.toJSON(c.args[0]) })
	custom("row_to_json(record)", func(b *binder, c *call) expr { return b.toJSON(c.args[0]) })
	array := func(b *binder, c *call) expr {
		return b.asNamed(c, bracketed("[", ", ", "]", lists.Map(c.args, b.jsonOrNull)))
	}
	custom("JSON_build_array()", array)
	custom("JSON_build_array(any...)", array)
	object := func(b *binder, c *call) expr {
		if len(c.args)%2 != 0 {
			b.fail(sqlerr.InvalidParameterValue, "argument list must have even number of elements")
		}
		var pairs []expr
		for i := 0; i < len(c.args); i += 2 {
			pairs = append(pairs, b.jsonPair(c.args[i], c.args[i+1]))
		}
		return b.asNamed(c, bracketed("{", ", ", "}", pairs))
	}
	custom("JSON_build_object()", object)
	custom("JSON_build_object(any...)", object)

	customAggregate(aggregateRule, "JSON_agg(any)", func(b *binder, c *call) expr {
		x := c.args[0]
		var items expr
		if !c.distinct {
			items = c.inOrder(textType.array(), "list", b.jsonOrNull(x))
		} else {
			items = b.mapArray(b.collected(c), b.jsonOrNull)
		}
		if x.Array || x.is(record) { // each but the first starts a line
			items = typed(items.dataType, "list_transform($1, lambda e, i: CASE WHEN i > 1 AND e <> 'null' THEN chr(10) || ' ' || e ELSE e END)", items)
		}
		return b.asNamed(c, b.builtin(jsonType, "pg_json_join", text("["), text(", "), text("]"), items))
	})
	customAggregate(aggregateRule, "JSON_object_agg(any,any)", func(b *binder, c *call) expr {
		if c.distinct {
			b.unsupported("%s with DISTINCT", c.name)
		}
		pair := b.jsonPair(c.args[0], c.args[1])
		if c.filter != nil { // a row that is filtered out must not fail on its key
			pair = when(textType, expr{node: c.filter}, pair)
		}
		return b.asNamed(c, b.builtin(jsonType, "pg_json_join", text("{ "), text(", "), text(" }"), c.inOrder(textType.array(), "list", pair)))
	})
}

// bracketed joins the members of a container, none of which is NULL.
func bracketed(opening, separator, closing string, members []expr) expr {
	parts := []expr{text(opening)}
	for i, member := range members {
		if i > 0 {
			parts = append(parts, text(separator))
		}
		parts = append(parts, member)
	}
	return named(jsonType, "concat", append(parts, text(closing))...)
}

// asNamed converts JSON to jsonb if that is in the function's name.
func (b *binder) asNamed(c *call, e expr) expr {
	if strings.Contains(c.name, "jsonb") {
		return b.convert(e, jsonbType)
	}
	return e
}

func (b *binder) jsonOrNull(e expr) expr { return typed(textType, "COALESCE($1, 'null')", b.toJSON(e)) }

func (b *binder) jsonPair(key, value expr) expr {
	if key.Array || key.is(record, schema.JSON, schema.JSONB) {
		b.fail(sqlerr.InvalidParameterValue, "key value must be scalar, not array, composite, or json")
	}
	name := b.toJSON(key)
	if key.is(schema.Bool) || key.category() == schema.Float8 {
		name = b.toJSON(b.convert(key, textType))
	}
	name = b.expand(textType, guarded("$1 IS NULL", sqlerr.NullValueNotAllowed, "null value not allowed for object key", "$1"), name)
	return typed(textType, "($1 || ' : ' || $2)", name, b.jsonOrNull(value))
}

// toJSON is to_json.
func (b *binder) toJSON(e expr) expr {
	e = b.settled(e)
	switch {
	case e.Array:
		return typed(jsonType, "('[' || $1 || ']')", b.joined(b.mapArray(e, b.jsonOrNull), ","))
	case e.is(record):
		fields := lists.Map(e.parts, func(c column) expr {
			return typed(textType, "($1 || $2)", text(functions.JSONString(c.name)+":"), b.jsonOrNull(c.expr))
		})
		return bracketed("{", ",", "}", fields)
	case e.is(schema.JSON, schema.JSONB, schema.Bool, schema.Numeric) || e.isInteger():
		return b.convert(e, textType).as(jsonType)
	case e.isFloat():
		return b.builtin(jsonType, "pg_json_float", e)
	case e.is(schema.Timestamp, schema.TimestampTZ):
		return b.builtin(jsonType, "pg_json_timestamp", b.printed(e))
	}
	return b.builtin(jsonType, "pg_json_string", b.shown(e))
}
