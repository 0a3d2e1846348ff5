package bind

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgvalue"
	"hyades/internal/query/tree"
)

// namesRelation reports whether a name, with or without its schema, is that of a table or a view.
func (b *binder) namesRelation(name []string) bool {
	if b.env.Relation == nil {
		return false
	}
	last := len(name) - 1
	table, view, err := b.env.Relation(strings.Join(name[:last], "."), name[last])
	return err == nil && (table != nil || view != nil)
}

func (b *binder) typeCast(n *pg.TypeCast) expr {
	t, fields, err := resolveType(n.TypeName)
	if err != nil {
		if err.Code == sqlerr.UndefinedObject && b.namesRelation(names(n.TypeName.Names)) {
			b.unsupported("a cast to the row type of a table or a view")
		}
		b.raise(err)
	}
	if array := n.Arg.GetAArrayExpr(); array != nil && t.Array {
		return b.listOf(dataType{Type: t}, lists.Map(array.Elements, func(element *pg.Node) expr {
			return b.cast(b.scalarElement(b.expr(element)), t.Element())
		}))
	}
	e := b.expr(n.Arg)
	if fields != allFields {
		e = b.intervalFields(e, fields)
	}
	return b.cast(e, t)
}

// cast is CAST(e AS t).
func (b *binder) cast(e expr, t schema.Type) expr {
	if to := (dataType{Type: t}); e.is(schema.Bytea) && to.isInteger() || e.isInteger() && to.is(schema.Bytea) || e.is(record) && to.isString() ||
		e.is(schema.OneChar) && to.is(schema.Int4) || e.is(schema.Int4) && to.is(schema.OneChar) {
		b.unsupported("a cast from %s to %s", e.name(), to.name())
	}
	if coercionOf(e.dataType, dataType{Type: t}) > explicit {
		b.fail(sqlerr.CannotCoerce, "cannot cast type %s to %s", e.name(), dataType{Type: t}.name())
	}
	return b.modified(e, t, explicit)
}

// modified converts to a type with its modifiers: it rounds, and cuts or refuses long text.
func (b *binder) modified(e expr, t schema.Type, c coercion) expr {
	to := stored(t)
	switch {
	case t.Vector && e.is(unknown) && !e.isNull():
		input, _ := e.known()
		e = b.read(pgvalue.VectorAsArray(input), to.element().array())
		return e.as(to)
	case t.Vector && !e.Vector && !e.isNull():
		b.unsupported("a cast from %s to %s", e.name(), t)
	case t.Vector:
		return e.castTo(to)
	case to.is(schema.NameKind, schema.OneChar) && !e.sameBase(to):
		if s, ok := b.withoutPadding(e).known(); ok && (e.is(unknown) || e.isString()) {
			return b.read(pgvalue.Clip(t.Kind, s), to)
		}
		return typed(to, "pg_input($1, $2)", b.convert(e, textType), text(string(t.Kind)))
	case t.Precision == 0 && t.Length == 0 && t.Dropped == 0:
		return b.convert(e, to.bare())
	case e.Type == t:
		return e
	case t.Array:
		if !e.Array {
			e = b.convert(e, to)
		}
		return b.mapArray(e, func(element expr) expr { return b.modified(element, t.Element(), c) })
	case t.Precision > 0 && e.isString():
		return b.parsed(e, to)
	}
	e = b.convert(e, to)
	switch {
	case t.Precision > 0:
		e = b.limited(e, to)
	case e.isNull():
	case t.Length > 0:
		e = b.cut(b.withoutPadding(e), t, c)
	default:
		e = b.roundSeconds(e, t.Dropped)
	}
	e.dataType = to
	return e
}

func (b *binder) cut(e expr, t schema.Type, c coercion) expr {
	if s, ok := e.known(); ok && utf8.RuneCountInString(s) <= t.Length {
		return e
	}
	form := fmt.Sprintf("left($1, %d)", t.Length)
	if t.Kind == schema.Char {
		form = "rtrim(" + form + ", ' ')"
	}
	if c != explicit {
		tooLong := fmt.Sprintf("length(rtrim($1, ' ')) > %d", t.Length)
		form = fmt.Sprintf("CASE WHEN strlen($1) <= %d THEN $1 ELSE %s END", t.Length,
			guarded(tooLong, sqlerr.StringDataRightTruncation, "value too long for type "+t.String(), form))
	}
	return b.expand(e.dataType, form, e)
}

// roundSeconds drops fractional digits. PostgreSQL rounds a timestamp away from the year 2000.
func (b *binder) roundSeconds(e expr, dropped int) expr {
	micros := map[schema.Kind]string{
		schema.Time: "epoch_us($1)", schema.Interval: "microsecond($1)",
		schema.Timestamp: "(epoch_us($1) - 946684800000000)", schema.TimestampTZ: "(epoch_us($1) - 946684800000000)",
	}[e.Kind]
	step := fmt.Sprintf("to_microseconds(round(%s, -%d) - %[1]s)", micros, dropped)
	if e.is(schema.Time) { // addition would wrap 24:00:00
		return b.expand(e.dataType, "CASE WHEN $1 > TIME '12:00' AND $1 + "+step+" = TIME '00:00' THEN TIME '24:00' ELSE $1 + "+step+" END", e)
	}
	return b.expand(e.dataType, "($1 + COALESCE("+step+", INTERVAL 0 DAY))", e)
}

// convert changes e to the base type of t, which PostgreSQL must allow in some
// context. A NUMERIC is held in whatever way loses nothing.
func (b *binder) convert(e expr, t dataType) expr {
	t = t.bare()
	t.held, t.pad, t.fromZero, t.zeroPadded = decimal{}, 0, false, false
	switch {
	case e.is(unknown):
		return b.resolve(e, t)
	case e.sameBase(t):
		e.dataType = e.bare()
		return e
	case e.isNull():
		return null(t)
	case e.Array && t.Array && e.parts != nil:
		return b.listOf(t, lists.Map(e.parts, func(c column) expr { return b.convert(c.expr, t.element()) }))
	case e.Array && t.Array:
		return b.mapArray(e, func(element expr) expr { return b.convert(element, t.element()) })
	case e.pad != 0 && t.is(schema.Bytea, schema.JSON):
		return b.parsed(b.withPadding(e), t)
	case e.pad == ownPadding && !e.Array:
		return b.convert(b.withoutPadding(e), t)
	case e.isString() && e.constant != nil:
		return b.reread(e, t)
	case t.isString():
		s := b.printed(e)
		if e.is(schema.Bool) {
			s = e.castTo(t) // the cast spells it out
		}
		t.pad = padOf(t.Type)
		return s.as(t)
	case e.isString():
		return b.parsed(e, t)
	case e.isOID() || t.isOID():
		return b.convertOID(e, t)
	case e.category() == schema.Float8 && t.category() == schema.Float8:
		return b.convertNumber(e, t)
	}
	b.session = b.session || e.is(schema.TimestampTZ) || t.is(schema.TimestampTZ)
	switch from, to := e.Kind, t.Kind; {
	case from == schema.Time:
		return typed(t, "to_microseconds(epoch_us($1))", e)
	case from == schema.Interval:
		return typed(t, "(TIME '00:00' + $1)", e)
	case to == schema.Time:
		return b.expand(t, "CASE WHEN isfinite($1) THEN CAST(CAST($1 AS TIMESTAMP) AS TIME) END", e)
	case from == schema.JSON:
		return b.parsed(e, t)
	case to == schema.JSON:
		return e.as(t)
	case from == schema.JSONB && t.isInteger():
		return named(int8Type, "pg_jsonb_integer", e, text(t.name())).castTo(t)
	case from == schema.JSONB:
		return b.parsed(named(textType, "pg_jsonb_scalar", e, text(t.name())), t)
	}
	return e.castTo(t)
}

// zone returns the session's time zone, for a built-in function.
func (b *binder) zone() expr {
	b.session = true
	return text(b.env.Values.Zone.String())
}

// parsed reads text as PostgreSQL's input function for t does.
func (b *binder) parsed(e expr, t dataType) expr {
	switch {
	case t.Array:
		elements := unpackedAs(textType.array(), named(textType, "pg_array_in", e))
		return b.convert(elements, t)
	case t.wide():
		return named(t, "pg_numeric_wide_in", e, operand(integer(t.Precision)), operand(integer(t.Scale)))
	case t.is(schema.Numeric):
		return named(t, "pg_numeric_in", e, text(strconv.Itoa(t.held.digits)), text(strconv.Itoa(t.held.scale))).castTo(t)
	case t.isReg():
		return b.describe(t, string(t.Kind)+"_in", e)
	case t.is(schema.Int2):
		return named(int4Type, "pg_int2_in", e).castTo(t)
	case t.is(schema.Float4):
		return named(float8Type, "pg_float4_in", e).castTo(t)
	case t.is(schema.UUID):
		return named(textType, "pg_uuid_in", e).castTo(t)
	case t.is(schema.Bool, schema.Int4, schema.Int8, schema.Float8, schema.Interval, schema.Bytea, schema.JSON, schema.JSONB):
		return named(t, "pg_"+string(t.Kind)+"_in", e)
	case t.is(schema.Time):
		return named(t, "pg_time_in", e, text("UTC"))
	case t.category() == schema.TimestampTZ: // even a date may be 'today'
		return named(t, "pg_"+string(t.Kind)+"_in", e, b.zone())
	}
	return named(t, "pg_input", e, text(string(t.Kind))).castTo(t)
}

// printed is PostgreSQL's output function, except that it does not add the padding of a CHAR(n).
func (b *binder) printed(e expr) expr {
	switch {
	case e.is(unknown):
		return b.settled(e)
	case e.isReg():
		return b.nameOf(e)
	case e.Vector:
		return b.apply("array_to_string", e, text(" "))
	case e.Array:
		return named(textType, "pg_array_out", packed(b.mapArray(e, b.shown)))
	case e.is(schema.Numeric):
		b.showScales(e)
		return digitsOf(e)
	case e.isFloat():
		b.session = true
		return named(textType, "pg_float_out", e.castTo(float8Type), text(string(e.Kind)), text(strconv.Itoa(b.env.Values.ExtraFloatDigits)))
	}
	switch e.Kind {
	case record:
		b.unsupported("a row value as text")
	case schema.Text, schema.Varchar, schema.Char, schema.NameKind, schema.OneChar, schema.JSON, schema.JSONB:
		return e.as(textType)
	case schema.Bool:
		return typed(textType, "left(CAST($1 AS VARCHAR), 1)", e)
	case schema.Bytea:
		return typed(textType, `('\x' || lower(hex($1)))`, e)
	case schema.Date:
		return typed(textType, "replace(CAST($1 AS VARCHAR), '(BC)', 'BC')", e)
	case schema.Timestamp:
		return named(textType, "pg_timestamp_out", e, text(""))
	case schema.TimestampTZ:
		return named(textType, "pg_timestamptz_out", e, b.zone())
	case schema.Interval:
		return named(textType, "pg_interval_out", e)
	}
	return e.castTo(textType)
}

// shown is the text that a client would see.
func (b *binder) shown(e expr) expr { return b.printed(b.withPadding(e)) }

// micros spells a timestamp for a built-in function: microseconds since 1970, or an infinity.
func (b *binder) micros(e expr) expr {
	return b.expand(textType, "COALESCE(CAST(epoch_us($1) AS VARCHAR), CAST($1 AS VARCHAR))", e)
}

// intervalText spells an interval for a built-in function: months, days and microseconds.
func (b *binder) intervalText(e expr) expr {
	return b.expand(textType, "("+intervalMonths+" || ' ' || day($1) || ' ' || "+intervalMicros+")", e)
}

// packed spells an array of text for a built-in function, as JSON.
func packed(array expr) expr { return typed(textType, "CAST(to_json($1) AS VARCHAR)", array) }

var fromJSON = tree.Template("", `from_json($1, '["VARCHAR"]')`)

// unpackedAs is the inverse of packed.
func unpackedAs(t dataType, text expr) expr { return called(t, fromJSON, text) }

// The bits of an interval type's mask, from the smallest field up.
var intervalUnits = []struct {
	bit  int
	name string
}{{1 << 12, "second"}, {1 << 11, "minute"}, {1 << 10, "hour"}, {1 << 3, "day"}, {1 << 1, "month"}, {1 << 2, "year"}}

var (
	lastNumber = regexp.MustCompile(`(^|\s)[-+]?\d*\.?\d+$`)
	shortClock = regexp.MustCompile(`(^|\s)([-+]?)(\d+:[\d.]+)$`)
)

// intervalFields gives INTERVAL '1' DAY and the like their meaning: the last
// field is the unit of a bare number, and smaller ones are cut off.
func (b *binder) intervalFields(e expr, fields int) expr {
	for _, unit := range intervalUnits {
		if fields&unit.bit == 0 {
			continue
		}
		if s, ok := e.known(); ok && e.is(unknown) {
			s = strings.TrimSpace(s)
			if lastNumber.MatchString(s) {
				s += " " + unit.name
			} else if fields == 1<<12|1<<11 {
				s = shortClock.ReplaceAllString(s, "${1}${2}0:${3}")
			}
			e = b.untyped(constant{text: s})
		}
		e = b.cast(e, schema.Of(schema.Interval))
		if unit.name == "second" {
			return e
		}
		return b.truncateInterval(unit.name, e)
	}
	return e
}
