package bind

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"regexp"
	"strconv"
	"strings"
	"time"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/format/pgvalue"
	"hyades/internal/query/functions"
	"hyades/internal/query/tree"
)

// constant is a value as PostgreSQL's input text.
type constant struct {
	// text is read through expr.known or binder.compute: see param.go.
	text  string
	null  bool
	param int // the n of a $n whose type is still to be inferred
	at    int32
	// argument is set if the value may be another in the next execution.
	argument *argument
}

// untypedNull is a NULL to which the engine gives the type that its context needs.
var untypedNull = derived(of(unknown), tree.Null(tree.Type{}))

// constantOf returns a constant that PostgreSQL spells as input, and the engine as engineText.
func constantOf(t dataType, input, engineText string) expr {
	return expr{node: &tree.Constant{Text: engineText, Typ: t.tree()}, dataType: t, constant: &constant{text: input}, movable: true}
}

func (b *binder) untyped(c constant) expr {
	c.at = b.at
	e := untypedNull
	e.constant = &c
	if !c.null {
		e.node = tree.String(c.text)
	}
	return e
}

func text(s string) expr { return constantOf(textType, s, s) }

func integer(n int) expr { return wholeNumber(int64(n), int4Type) }

func wholeNumber(n int64, t dataType) expr { return exactConstant(strconv.FormatInt(n, 10), t) }

// exactConstant makes an integer or a fixed NUMERIC from its plain decimal text.
func exactConstant(digits string, t dataType) expr { return constantOf(t, digits, digits) }

func boolean(v bool) expr {
	word := strconv.FormatBool(v)
	return constantOf(boolType, word, word)
}

func null(t dataType) expr {
	if t.wide() {
		t.held = decimal{digits: 1} // so that it makes nothing else wide
	}
	return nullOf(t)
}

// nullOf is null, held exactly as t says.
func nullOf(t dataType) expr {
	return expr{node: tree.Null(t.tree()), dataType: t, constant: &constant{null: true}, movable: true}
}

func (e expr) isNull() bool { return e.constant != nil && e.constant.null }

// known returns the text of a constant that is not NULL. If that is an argument, it pins it.
func (e expr) known() (string, bool) {
	if e.constant == nil || e.constant.null {
		return "", false
	}
	if a := e.constant.argument; a != nil {
		a.pinned = true
	}
	return e.constant.text, true
}

func (e expr) knownInt() (int, bool) {
	s, _ := e.known()
	n, err := strconv.Atoi(s)
	return n, err == nil
}

func (b *binder) literal(n *pg.A_Const) expr {
	switch v := n.Val.(type) {
	case nil:
		return b.untyped(constant{null: true})
	case *pg.A_Const_Sval:
		return b.untyped(constant{text: v.Sval.Sval})
	case *pg.A_Const_Ival:
		return integer(int(v.Ival.Ival))
	case *pg.A_Const_Boolval:
		return boolean(v.Boolval.Boolval)
	case *pg.A_Const_Fval:
		digits := v.Fval.Fval
		if !strings.Contains(digits, ".") {
			for _, t := range []dataType{int4Type, int8Type} {
				if whole, err := pgvalue.Canonical(t.Type, digits, pgvalue.Settings{}); err == nil {
					return b.read(whole, t)
				}
			}
		}
		return b.read(digits, wideType)
	}
	b.unsupported("a bit string")
	return expr{}
}

// resolve gives an untyped constant its type, without modifiers.
func (b *binder) resolve(e expr, t dataType) expr {
	c, at := e.constant, b.at
	b.at = c.at
	t = t.bare()
	if t.is(record) {
		b.unsupported("input of a row value")
	}
	if c.param > 0 && b.params[c.param-1].Kind == unknown {
		b.params[c.param-1] = t.Type
	}
	t.held, t.pad, t.zeroPadded = decimal{}, 0, false
	switch {
	case c.null:
		e = null(t)
	case t.Kind == schema.TimestampTZ && c.param == 0 && b.views == 0:
		e = b.rereadAsPrepared(e, t)
	default:
		e = b.reread(e, t)
	}
	b.at = at
	return e
}

// settled gives the type text to a constant that its context left untyped.
func (b *binder) settled(e expr) expr {
	if e.is(unknown) {
		return b.resolve(e, textType)
	}
	return e
}

var clockWord = regexp.MustCompile(`(?i)now|today|tomorrow|yesterday`)

// reread is read for the text of a constant that is not NULL.
func (b *binder) reread(e expr, t dataType) expr {
	// An array's elements are bound one by one, an OID may need the catalog, and an interval's form depends on the statement's others.
	if t.Array || t.isOID() || t.is(schema.Interval) {
		input, _ := e.known()
		return b.read(input, t)
	}
	return b.compute("read", t, e, func(b *binder, input string) expr { return b.read(input, t) })
}

// rereadAsPrepared is reread for a literal that depends on the time zone.
func (b *binder) rereadAsPrepared(e expr, t dataType) expr {
	now := b.env
	then := *now
	then.Values.Zone = cmp.Or(now.PreparedZone, now.Values.Zone)
	b.env = &then
	defer func() { b.env = now }()
	return b.reread(e, t)
}

// read checks input text and makes a constant of it.
func (b *binder) read(input string, t dataType) expr {
	settings := b.env.Values
	settings.Now = b.env.TransactionTime
	switch {
	case t.Array:
		return b.readArray(input, t)
	case t.is(schema.Char):
		return charConstant(input)
	case t.isString():
		return constantOf(t, input, input)
	case t.isOID():
		return b.readOID(input, t)
	case t.isInteger():
		n, err := functions.ParseInteger(input, t.Kind)
		b.must(err)
		return wholeNumber(n, t)
	case t.is(schema.Numeric):
		digits, err := pgvalue.CanonicalNumeric(t.Type, input)
		b.must(err)
		b.must(b.account.Charge(len(digits))) // 1e100000 is that long
		return b.number(digits)
	case t.is(schema.Bool):
		canonical, err := pgvalue.Canonical(t.Type, input, settings)
		b.must(err)
		return boolean(canonical == "t")
	case t.is(schema.Bytea):
		if e, ok := longBytea(input, t); ok {
			return e
		}
	}
	engineText, err := pgvalue.EngineText(t.Type, input, settings)
	b.must(err)
	b.clock = b.clock || t.category() == schema.TimestampTZ && clockWord.MatchString(input)
	b.session = b.session || t.is(schema.TimestampTZ)
	e := constantOf(t, input, engineText)
	// The engine would merge two expressions whose constants compare as equal, as -0 and 0 do.
	if t.is(schema.Interval) && b.hasTwin(input) || t.isFloat() && engineText == "-0" {
		e.node = unfoldable.Call(t.tree(), e.node)
	}
	return e
}

// unfoldable gives its argument, in a way that the engine's optimizer cannot see through.
var unfoldable = tree.Template("", "CASE WHEN random() < 2 THEN $1 END")

func (b *binder) readArray(input string, t dataType) expr {
	const elementCost = 800 // an expr with its node, and their copies
	b.must(b.account.Charge(elementCost * strings.Count(input, ",")))
	elements, err := functions.SplitArray(input)
	b.must(err)
	e := b.listOf(t, lists.Map(elements, func(element *string) expr {
		if element == nil {
			return null(t.element())
		}
		return b.read(*element, t.element())
	}))
	e.constant = &constant{text: input}
	return e
}

// longBytea writes a long value in a third of the length that the engine's own escapes take,
// since the planner makes many copies of it. It returns false unless the input is plain hexadecimal.
func longBytea(input string, t dataType) (expr, bool) {
	const long = 64 << 10
	digits, isHex := strings.CutPrefix(input, `\x`)
	if !isHex || len(digits) < long {
		return expr{}, false
	}
	value, err := hex.DecodeString(digits)
	if err != nil {
		return expr{}, false
	}
	e := named(t, "from_base64", text(base64.StdEncoding.EncodeToString(value)))
	e.constant = &constant{text: input}
	return e, true
}

// hasTwin reports whether the statement has another interval constant that compares
// as equal, as 30 days does with 1 month. The engine's optimizer would take two
// expressions that differ only in those for one, unless it cannot see one's value.
func (b *binder) hasTwin(input string) bool {
	v, err := pgvalue.ParseInterval([]byte(input), intervalType.Type)
	b.must(err)
	const day = int64(24 * time.Hour)
	rest := (v.Nanoseconds%day + day) % day
	length := [2]int64{int64(v.Months)*30 + int64(v.Days) + (v.Nanoseconds-rest)/day, rest}
	first, seen := b.intervals[length]
	if !seen {
		b.intervals[length] = v
	}
	return seen && first != v
}

// number makes a NUMERIC constant from plain decimal text, in the narrowest DECIMAL that holds it as written, if any does.
func (b *binder) number(digits string) expr {
	whole, fraction, _ := strings.Cut(strings.TrimLeft(digits, "-0"), ".")
	if len(whole)+len(fraction) > schema.MaxPrecision {
		return b.wideConstant(digits, wideType)
	}
	return exactConstant(digits, exactType(len(whole), len(fraction)))
}

func (e expr) knownFloat() (float64, bool) {
	s, _ := e.known()
	f, err := strconv.ParseFloat(strings.TrimSpace(s), 64)
	return f, err == nil
}
