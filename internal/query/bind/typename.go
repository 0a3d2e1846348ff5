package bind

import (
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

var kinds = []schema.Kind{
	schema.Bool, schema.Int2, schema.Int4, schema.Int8, schema.Float4, schema.Float8, schema.Numeric,
	schema.Text, schema.Varchar, schema.Char, schema.Bytea, schema.Date, schema.Time, schema.Timestamp,
	schema.TimestampTZ, schema.Interval, schema.UUID, schema.JSON, schema.JSONB,
}

var catalogKinds = []schema.Kind{
	schema.OID, schema.NameKind, schema.OneChar, schema.RegClass, schema.RegType, schema.RegProc, schema.RegNamespace, schema.RegRole,
}

var standardDomains = map[string]schema.Kind{
	"information_schema.sql_identifier": schema.NameKind, "information_schema.cardinal_number": schema.Int4,
	"information_schema.character_data": schema.Varchar, "information_schema.yes_or_no": schema.Varchar,
}

// absentTypes are PostgreSQL's, and are refused as such rather than as misspellings.
var absentTypes = strings.Fields(`bit varbit box cidr circle daterange inet int4range int8range jsonpath line lseg
	macaddr macaddr8 money numrange path pg_lsn point polygon record regoper
	regprocedure timetz tsquery tsrange tstzrange tsvector xid xml
	smallserial serial bigserial serial2 serial4 serial8`)

const (
	maxLength = 10485760
	// allFields is the mask of an interval type that names no fields.
	allFields = 0x7fff
)

// ColumnType is ResolveType for a stored column.
func ColumnType(name *pg.TypeName) (schema.Type, error) {
	t, err := ResolveType(name)
	if err == nil && (t.Vector || slices.Contains(catalogKinds, t.Kind)) {
		err = sqlerr.Unsupported("a column of type %s", t).At(name.Location)
	}
	return t, err
}

// ResolveType returns the type that a name and its modifiers denote.
func ResolveType(name *pg.TypeName) (schema.Type, error) {
	t, fields, err := resolveType(name)
	if err == nil && fields != allFields {
		err = sqlerr.Unsupported("an INTERVAL column restricted to some fields")
	}
	if err != nil {
		return schema.Type{}, err.At(name.Location)
	}
	return t, nil
}

// typeModifier reads an integer, which may be written as a string. c is nil for any other expression.
func typeModifier(c *pg.A_Const) (int, *sqlerr.Error) {
	if c.GetIval() != nil {
		return int(c.GetIval().GetIval()), nil
	}
	if c.GetSval() == nil {
		return 0, sqlerr.New(sqlerr.SyntaxError, "type modifiers must be simple constants or identifiers")
	}
	text := c.GetSval().GetSval()
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
	if err != nil {
		return 0, sqlerr.New(sqlerr.InvalidTextRepresentation, `invalid input syntax for type integer: "%s"`, text)
	}
	return int(n), nil
}

// resolveType also returns the mask of an interval's fields.
func resolveType(name *pg.TypeName) (t schema.Type, fields int, _ *sqlerr.Error) {
	base, ok := builtinName(name.Names)
	if kind, isDomain := standardDomains[base]; isDomain {
		base, ok = string(kind), true
	}
	t = schema.Type{Kind: schema.Kind(base), Array: len(name.ArrayBounds) > 0}
	switch {
	case ok && (base == "int2vector" || base == "oidvector") && !t.Array:
		return schema.Type{Kind: schema.Kind(strings.TrimSuffix(base, "vector")), Array: true, Vector: true}, allFields, nil
	case ok && slices.Contains(absentTypes, base):
		return t, 0, sqlerr.Unsupported("type %s", base)
	case !ok || !slices.Contains(kinds, t.Kind) && !slices.Contains(catalogKinds, t.Kind) || name.Setof || name.PctType:
		return t, 0, sqlerr.New(sqlerr.UndefinedObject, `type "%s" does not exist`, base)
	case len(name.ArrayBounds) > 1:
		return t, 0, sqlerr.Unsupported("an array of more than one dimension")
	}
	var modifiers []int
	for _, m := range name.Typmods {
		modifier, err := typeModifier(m.GetAConst())
		if err != nil {
			return t, 0, err
		}
		modifiers = append(modifiers, modifier)
	}
	fields = allFields
	if t.Kind == schema.Interval && len(modifiers) > 0 {
		fields, modifiers = modifiers[0], modifiers[1:]
	}
	if len(modifiers) == 0 {
		return t, fields, nil
	}
	err := modify(&t, modifiers)
	return t, fields, err
}

func modify(t *schema.Type, modifiers []int) *sqlerr.Error {
	n := modifiers[0]
	if len(modifiers) > 2 || len(modifiers) == 2 && t.Kind != schema.Numeric {
		return sqlerr.New(sqlerr.InvalidParameterValue, "invalid type modifier")
	}
	switch t.Kind {
	case schema.Varchar, schema.Char:
		if n < 1 || n > maxLength {
			return sqlerr.New(sqlerr.InvalidParameterValue, "length for type %s must be between 1 and %d", t.Kind, maxLength)
		}
		t.Length = n
	case schema.Time, schema.Timestamp, schema.TimestampTZ, schema.Interval:
		if n < 0 {
			return sqlerr.New(sqlerr.InvalidParameterValue, "precision of type %s must not be negative", t.Kind)
		}
		t.Dropped = 6 - min(n, 6)
	case schema.Numeric:
		t.Precision = n
		if len(modifiers) == 2 {
			t.Scale = modifiers[1]
		}
		switch {
		case n < 1 || n > 1000:
			return sqlerr.New(sqlerr.InvalidParameterValue, "NUMERIC precision %d must be between 1 and 1000", n)
		case t.Scale < 0 || t.Scale > n:
			return sqlerr.Unsupported("a NUMERIC scale below zero or above the precision")
		}
	default:
		return sqlerr.New(sqlerr.SyntaxError, `type modifier is not allowed for type "%s"`, t.Kind)
	}
	return nil
}

// builtinName returns the name of a type, function, operator or collation, all
// of which are in pg_catalog. For any other schema it returns the whole name and false.
func builtinName(parts []*pg.Node) (string, bool) {
	list := names(parts)
	if len(list) == 1 || len(list) == 2 && list[0] == "pg_catalog" {
		return list[len(list)-1], true
	}
	return strings.Join(list, "."), false
}

func names(nodes []*pg.Node) []string {
	return lists.Map(nodes, func(n *pg.Node) string { return n.GetString_().GetSval() })
}
