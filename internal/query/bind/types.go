package bind

import (
	"slices"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/tree"
)

// Kinds that an expression may have, but not a column.
const (
	unknown schema.Kind = "unknown" // a string constant, NULL or $n that its context has not yet typed
	record  schema.Kind = "record"
)

// dataType is a PostgreSQL type, with the way that the engine holds it.
type dataType struct {
	// Type has modifiers only where PostgreSQL would report them.
	schema.Type
	// held is the DECIMAL that holds a NUMERIC. Zero means that it is wide: see numeric.go.
	held decimal
	// zeroPadded marks a NUMERIC whose values may have more zeros at their ends than PostgreSQL's.
	zeroPadded bool
	// pad is the length of every value of a CHAR, which outlives the modifier through max and the like: see padding.go.
	pad int
	// fromZero marks an int2vector or an oidvector, and an array cast from one.
	fromZero bool
	// spelled marks a regclass or the like that is held as withName gives it.
	spelled bool
	// fields is set for the record that a set-returning function gives, which may be a subquery's column.
	fields *[]column
}

type decimal struct{ digits, scale int }

func (d decimal) whole() int { return d.digits - d.scale }

var (
	boolType   = of(schema.Bool)
	int4Type   = of(schema.Int4)
	int8Type   = of(schema.Int8)
	float8Type = of(schema.Float8)
	textType   = of(schema.Text)
	// wideType is a NUMERIC that no DECIMAL holds, such as a quotient.
	wideType = of(schema.Numeric)
)

func of(kind schema.Kind) dataType { return dataType{Type: schema.Of(kind)} }

// exactType returns a bare NUMERIC with room for the given digits, as far as the engine has it.
func exactType(whole, scale int) dataType {
	return dataType{Type: schema.Of(schema.Numeric), held: decimal{max(1, min(whole+scale, schema.MaxPrecision)), scale}}
}

// stored returns the type of a column's values.
func stored(t schema.Type) dataType {
	d := dataType{Type: t, fromZero: t.Vector, pad: padOf(t)}
	if t.Kind == schema.Numeric && !t.IsWide() {
		d.held = decimal{t.Digits(), t.Scale}
	}
	if t.BareNumeric() {
		d.Scale, d.Wide = 0, false
	}
	return d
}

// bare drops the modifiers, as any operator or function does.
func (t dataType) bare() dataType {
	t.Type = schema.Type{Kind: t.Kind, Array: t.Array}
	return t
}

func (t dataType) element() dataType {
	t.Array, t.Vector, t.fromZero = false, false, false
	return t
}

func (t dataType) array() dataType {
	t.Array = true
	return t
}

// name spells the type for a message.
func (t dataType) name() string { return t.bare().String() }

// is reports whether t is a scalar of one of the kinds.
func (t dataType) is(kinds ...schema.Kind) bool { return !t.Array && slices.Contains(kinds, t.Kind) }

func (t dataType) sameBase(u dataType) bool { return t.Kind == u.Kind && t.Array == u.Array }
func (t dataType) isInteger() bool          { return t.is(schema.Int2, schema.Int4, schema.Int8) }
func (t dataType) isFloat() bool            { return t.is(schema.Float4, schema.Float8) }
func (t dataType) isString() bool {
	return t.is(schema.Text, schema.Varchar, schema.Char, schema.NameKind, schema.OneChar)
}
func (t dataType) wide() bool { return t.Kind == schema.Numeric && t.held.digits == 0 }

// tree returns the engine's type.
func (t dataType) tree() tree.Type {
	switch {
	case t.Array:
		return tree.ListOf(t.element().tree())
	case t.spelled || t.wide():
		return tree.Varchar
	case t.Kind == schema.Numeric:
		return tree.Decimal(t.held.digits, t.held.scale)
	}
	return tree.TypeOf(t.Type)
}

// category groups the types among which PostgreSQL picks a common one.
func (t dataType) category() schema.Kind {
	switch {
	case t.Array:
		return "array"
	case t.isString():
		return schema.Text
	case slices.Contains(numberOrder, t.Kind) || t.isOID():
		return schema.Float8
	case t.is(schema.Date, schema.Time, schema.Timestamp):
		return schema.TimestampTZ
	case t.is(schema.JSON, schema.JSONB, schema.UUID, schema.Bytea):
		return "other"
	}
	return t.Kind
}

// preferred reports whether t is the type that its category leans to.
func (t dataType) preferred() bool { return t.category() == t.Kind }

// In each of these lists a kind converts implicitly to those after it.
var (
	numberOrder = []schema.Kind{schema.Int2, schema.Int4, schema.Int8, schema.Numeric, schema.Float4, schema.Float8}
	momentOrder = []schema.Kind{schema.Date, schema.Timestamp, schema.TimestampTZ}
)

// coercion says where a conversion is allowed: each also allows those before it.
type coercion int

const (
	implicit coercion = iota
	assignment
	explicit
	never
)

var otherCoercions = map[[2]schema.Kind]coercion{
	{schema.Time, schema.Interval}: implicit, {schema.Interval, schema.Time}: assignment,
	{schema.Timestamp, schema.Time}: assignment, {schema.TimestampTZ, schema.Time}: assignment,
	{schema.JSON, schema.JSONB}: assignment, {schema.JSONB, schema.JSON}: assignment,
	{schema.Int4, schema.Bool}: explicit, {schema.Bool, schema.Int4}: explicit, {schema.JSONB, schema.Bool}: explicit,
}

// coercionOf returns the least context in which PostgreSQL converts between two types.
func coercionOf(from, to dataType) coercion {
	switch {
	case from.sameBase(to) || from.is(unknown) || from.isString() && to.isString():
		return implicit
	case from.Array && to.Array:
		return coercionOf(from.element(), to.element())
	case from.is(record) || to.is(record):
		return never
	case to.isString():
		return assignment
	case from.isString() && to.is(schema.RegClass):
		return implicit
	case from.isString():
		return explicit
	case from.Array || to.Array:
		return never
	case from.isOID() || to.isOID():
		return oidCoercion(from, to)
	case from.is(schema.JSONB) && slices.Contains(numberOrder, to.Kind):
		return explicit
	}
	for _, order := range [][]schema.Kind{numberOrder, momentOrder} {
		if i, j := slices.Index(order, from.Kind), slices.Index(order, to.Kind); i >= 0 && j > i {
			return implicit
		} else if i >= 0 && j >= 0 {
			return assignment
		}
	}
	if c, ok := otherCoercions[[2]schema.Kind{from.Kind, to.Kind}]; ok {
		return c
	}
	return never
}

// commonBase picks the one type of a CASE, a UNION and the like. When there is
// none it returns the expression that does not fit.
func commonBase(list []expr) (dataType, *expr) {
	t := of(unknown)
	for i, e := range list {
		switch {
		case e.is(unknown):
		case t.is(unknown):
			t = e.dataType
		case e.category() != t.category():
			return t, &list[i]
		case !t.preferred() && coercionOf(t, e.dataType) == implicit && coercionOf(e.dataType, t) != implicit:
			t = e.dataType
		}
	}
	if t.is(unknown) {
		t = textType
	}
	for i, e := range list {
		if coercionOf(e.dataType, t) != implicit {
			return t, &list[i]
		}
	}
	return t.bare(), nil
}

// unify converts the expressions of a construct to one type, held in one way.
func (b *binder) unify(construct string, list []expr) ([]expr, dataType) {
	t, misfit := commonBase(list)
	switch {
	case misfit != nil && misfit.category() == t.category():
		b.fail(sqlerr.CannotCoerce, "%s could not convert type %s to %s", construct, misfit.name(), t.name())
	case misfit != nil:
		b.fail(sqlerr.DatatypeMismatch, "%s types %s and %s cannot be matched", construct, t.name(), misfit.name())
	case t.is(record):
		b.unsupported("a row value in %s", construct)
	}
	if !slices.ContainsFunc(list, func(e expr) bool { return e.Type != list[0].Type }) && !list[0].is(unknown) {
		t.Type = list[0].Type
	}
	return b.unifyAs(t, list)
}

// unifyAs converts to t's kind. Elements and arrays may be mixed when t is not an array.
func (b *binder) unifyAs(t dataType, list []expr) ([]expr, dataType) {
	out := b.convertAll(t, list)
	if t.Kind == schema.Char {
		t = b.padAlike(t, out)
	}
	if t.Kind == schema.Numeric {
		t = b.holdAlike(t, out)
	}
	return out, t
}

func (b *binder) convertAll(t dataType, list []expr) []expr {
	return lists.Map(list, func(e expr) expr {
		if e.Array {
			return b.convert(e, t.array())
		}
		return b.convert(e, t)
	})
}
