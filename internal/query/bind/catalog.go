package bind

import (
	"slices"
	"strconv"
	"strings"

	"hyades/internal/base/lists"
	"hyades/internal/base/quote"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgvalue"
	"hyades/internal/query/functions"
	"hyades/internal/query/parse"
)

// This file has the types of PostgreSQL's catalog: oid, and those that show one as a name.

// Catalog answers questions about the definitions that a statement may see.
type Catalog interface {
	// Describe calls one of the functions that inCatalog defines, or "KIND_in" or "KIND_out" for regclass and the like.
	// Values are text, as Functions take and give them.
	Describe(function string, args []string) (result string, ok bool, err error)
	// Handle returns the first argument with which the engine's function functions.Describe does the same.
	Handle() string
}

var oidType, nameType = of(schema.OID), of(schema.NameKind)

func (t dataType) isReg() bool { return !t.Array && t.Kind.IsReg() }
func (t dataType) isOID() bool { return t.is(schema.OID) || t.isReg() }

// oidCoercion is coercionOf for two scalars that are not strings, of which one is an OID.
func oidCoercion(from, to dataType) coercion {
	switch {
	case from.isReg() && to.isReg():
		return never
	case to.isOID() && (from.isOID() || from.isInteger()):
		return implicit
	case to.is(schema.Int4, schema.Int8):
		return assignment
	}
	return never
}

func (b *binder) convertOID(e expr, t dataType) expr {
	switch {
	case e.constant != nil && t.isOID():
		input, _ := e.known()
		return b.readOID(input, t)
	case e.isOID() && t.is(schema.Int4):
		return b.expand(t, "CAST(CASE WHEN $1 > 2147483647 THEN $1 - 4294967296 ELSE $1 END AS INTEGER)", e)
	case e.isOID():
		return e.as(t)
	case e.is(schema.Int8):
		return b.expand(t, guarded("$1 < 0 OR $1 > 4294967295", sqlerr.NumericValueOutOfRange, "OID out of range", "$1"), e)
	}
	return typed(t, "(CAST($1 AS BIGINT) & 4294967295)", e)
}

// readOID makes a constant of a number or, for regclass and the like, of a name.
func (b *binder) readOID(input string, t dataType) expr {
	n, err := pgvalue.ParseOID([]byte(input))
	switch {
	case err == nil || !t.isReg():
		b.must(err)
		return wholeNumber(n, t)
	case t.is(schema.RegType):
		oid, err := TypeNamed(input)
		b.must(err)
		return wholeNumber(int64(oid), t)
	}
	return b.describe(t, string(t.Kind)+"_in", text(input))
}

// TypeNamed returns the OID of a type as SQL would spell it.
func TypeNamed(written string) (uint32, error) {
	node, err := parse.ParseExpression("CAST(NULL AS " + written + ")")
	if err != nil || node.GetTypeCast() == nil {
		return 0, sqlerr.New(sqlerr.SyntaxError, "invalid type name %q", written)
	}
	name := node.GetTypeCast().TypeName
	base, _ := builtinName(name.Names)
	if i := slices.IndexFunc(functions.PseudoTypes, func(p functions.PseudoType) bool { return p.Name == base }); i >= 0 {
		return functions.PseudoTypes[i].OID, nil
	}
	if element, isArray := strings.CutPrefix(base, "_"); isArray {
		return TypeNamed(quote.Ident(element) + "[]")
	}
	t, _, failure := resolveType(name)
	if failure != nil {
		return 0, sqlerr.New(sqlerr.UndefinedObject, "type %q does not exist", written)
	}
	return pgvalue.OID(t), nil
}

// nameOf is the text of a regclass or the like.
func (b *binder) nameOf(e expr) expr {
	if e.is(schema.RegType) {
		return b.builtin(textType, "pg_type_name", e.as(int8Type))
	}
	return b.describe(textType, string(e.Kind)+"_out", e)
}

// withName gives a result column both forms of a regclass or the like: its number, a space and its name.
func (b *binder) withName(e expr) expr {
	if e.Array {
		return b.mapArray(e, b.withName)
	}
	t := e.dataType
	t.spelled = true
	return b.share([]expr{e}, func(a []expr) expr { return typed(t, "($1 || ' ' || $2)", a[0], b.nameOf(a[0])) })
}

// describe asks the catalog: now if the arguments are known, and otherwise for each row.
func (b *binder) describe(t dataType, function string, args ...expr) expr {
	b.session = true
	if b.env.Catalog == nil || b.level.clause == inCheck {
		b.unsupported("reading the catalog in %s", b.level.clause)
	}
	// The answer can change with no commit to the statement's tables, so it must not be cached.
	b.clock = true
	if slices.ContainsFunc(args, expr.isNull) {
		return null(t)
	}
	var known []string
	for i, e := range args {
		if s, ok := e.known(); ok {
			known = append(known, s)
		} else if e.isOID() || e.is(schema.Bool) {
			args[i] = e.castTo(textType)
		}
	}
	if len(known) < len(args) {
		return b.builtin(t, functions.Describe, append([]expr{text(b.env.Catalog.Handle()), text(function)}, lists.Map(args, func(e expr) expr {
			if s, ok := e.known(); ok {
				return text(s)
			}
			return e
		})...)...)
	}
	result, ok, err := b.env.Catalog.Describe(function, known)
	b.must(err)
	if !ok {
		return null(t)
	}
	return b.read(result, t)
}

// storable converts a value of one of the catalog's types to one that a column may have.
func (b *binder) storable(e expr) expr {
	to := textType
	switch {
	case e.Vector:
		return b.storable(b.convert(e, e.element().array()))
	case e.Kind == schema.OID:
		to = int8Type
	case !slices.Contains(catalogKinds, e.Kind):
		return e
	}
	to.Array = e.Array
	return b.convert(e, to)
}

// firstIndex is the subscript of an array's first element.
func (t dataType) firstIndex() int {
	if t.fromZero {
		return 0
	}
	return 1
}

// byPosition defines a function of an array by a template, in which FIRST is the subscript of the first element.
func byPosition(signature, template string) {
	define(signature, func(r *rule, result string) {
		r.build = func(b *binder, c *call) expr {
			form := strings.ReplaceAll(template, "FIRST", strconv.Itoa(c.written[0].firstIndex()))
			return b.expand(c.resultType(result), form, c.args...)
		}
	})
}
