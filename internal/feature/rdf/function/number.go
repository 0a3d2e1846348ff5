package function

import (
	"cmp"
	"maps"
	"math"
	"math/big"
	"strconv"
	"strings"

	"hyades/internal/feature/rdf/term"
)

// The numeric types, in the order of promotion.
const (
	integer = iota
	decimal
	float
	double
)

var typeNames = [...]string{"integer", "decimal", "float", "double"}

const (
	// maxDigits bounds an integer or a decimal. Quotients keep quotientDigits after the point.
	maxDigits      = 1000
	quotientDigits = 24
)

// numericType has the bounds of a type that is derived from integer.
type numericType struct {
	level       int
	least, most string
}

var numericTypes = map[string]numericType{
	"integer": {}, "decimal": {level: decimal}, "float": {level: float}, "double": {level: double},
	"nonPositiveInteger": {most: "0"}, "negativeInteger": {most: "-1"}, "nonNegativeInteger": {least: "0"}, "positiveInteger": {least: "1"},
	"long": {0, "-9223372036854775808", "9223372036854775807"}, "int": {0, "-2147483648", "2147483647"}, "short": {0, "-32768", "32767"}, "byte": {0, "-128", "127"},
	"unsignedLong": {0, "0", "18446744073709551615"}, "unsignedInt": {0, "0", "4294967295"}, "unsignedShort": {0, "0", "65535"}, "unsignedByte": {0, "0", "255"},
}

// number has exact for an integer or a decimal, and otherwise float.
type number struct {
	level int
	exact *big.Rat
	float float64
}

func rational(text string) *big.Rat {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return new(big.Rat).SetInt64(n)
	}
	r, _ := new(big.Rat).SetString(text)
	return r
}

func numberOf(t term.Term) (number, bool) {
	kind, numeric := numericTypes[t.SchemaType()]
	if !numeric {
		return number{}, false
	}
	n, ok := parseNumber(t.Value(), kind.level)
	return n, ok && (kind.least == "" || n.exact.Cmp(rational(kind.least)) >= 0) && (kind.most == "" || n.exact.Cmp(rational(kind.most)) <= 0)
}

// IsNumber reports whether a term is a literal of a numeric type, and a valid one.
func IsNumber(t term.Term) bool {
	_, ok := numberOf(t)
	return ok
}

func parseNumber(text string, level int) (n number, ok bool) {
	n.level = level
	if level >= float && (text == "NaN" || text == "INF" || text == "+INF" || text == "-INF") {
		n.float, _ = strconv.ParseFloat(text, 64)
		return n, true
	} else if len(text) > maxDigits || strings.Trim(text, [...]string{"+-0123456789", "+-0123456789.", "+-0123456789.eE", "+-0123456789.eE"}[level]) != "" {
		return n, false
	}
	if level < float {
		n.exact = rational(text)
		return n, n.exact != nil
	}
	f, err := strconv.ParseFloat(text, 32*(level-1))
	n.float = f
	return n, err == nil || math.IsInf(f, 0)
}

func whole(n int) term.Term { return term.Schema(strconv.Itoa(n), "integer") }

// as promotes a number.
func (n number) as(level int) number {
	n.level = level
	if level >= float && n.exact != nil {
		n.float, _ = n.exact.Float64()
		n.exact = nil
	}
	if level == float {
		n.float = float64(float32(n.float))
	}
	return n
}

func (n number) nonZero() bool {
	return n.exact != nil && n.exact.Sign() != 0 || n.exact == nil && n.float != 0 && !math.IsNaN(n.float)
}

func (n number) compare(m number) order {
	level := max(n.level, m.level)
	n = n.as(level)
	m = m.as(level)
	if level < float {
		return order(n.exact.Cmp(m.exact))
	} else if math.IsNaN(n.float) || math.IsNaN(m.float) {
		return unordered
	}
	return order(cmp.Compare(n.float, m.float))
}

// plain writes a finite number without an exponent, or a point that it does not need.
func (n number) plain() string {
	if n.exact == nil {
		return strconv.FormatFloat(n.float, 'f', -1, 32*(n.level-1))
	} else if digits, ends := n.exact.FloatPrec(); ends {
		return n.exact.FloatString(digits)
	}
	return number{exact: rational(n.exact.FloatString(quotientDigits))}.plain()
}

// term gives the canonical form.
func (n number) term() term.Term {
	var text string
	switch {
	case n.level < float:
		text = n.plain()
		if n.level == decimal && !strings.Contains(text, ".") {
			text += ".0"
		}
	case math.IsNaN(n.float):
		text = "NaN"
	case math.IsInf(n.float, 1):
		text = "INF"
	case math.IsInf(n.float, -1):
		text = "-INF"
	default:
		mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(n.float, 'E', -1, 32*(n.level-1)), "E")
		power, _ := strconv.Atoi(exponent)
		if !strings.Contains(mantissa, ".") {
			mantissa += ".0"
		}
		text = mantissa + "E" + strconv.Itoa(power)
	}
	return when(len(text) <= maxDigits, term.Schema(text, typeNames[n.level]))
}

func (n number) addend() string {
	if n.exact != nil {
		return strconv.Itoa(n.level) + n.plain()
	}
	return strconv.Itoa(n.level) + strings.TrimPrefix(strconv.FormatFloat(n.float, 'g', -1, 64), "+")
}

func calculate(op byte, a, b number) term.Term {
	level := max(a.level, b.level)
	if op == '/' {
		level = max(level, decimal)
	}
	a = a.as(level)
	b = b.as(level)
	exact, r := (*big.Rat).Add, number{level: level, float: a.float + b.float}
	switch op {
	case '-':
		exact = (*big.Rat).Sub
		r.float = a.float - b.float
	case '*':
		exact = (*big.Rat).Mul
		r.float = a.float * b.float
	case '/':
		exact = (*big.Rat).Quo
		r.float = a.float / b.float
		if level < float && !b.nonZero() {
			return ""
		}
	}
	if level < float {
		r.exact = exact(new(big.Rat), a.exact, b.exact)
	}
	return r.as(level).term()
}

func floor(r *big.Rat) *big.Rat { return new(big.Rat).SetInt(new(big.Int).Div(r.Num(), r.Denom())) }

func numeric(exact func(*big.Rat) *big.Rat, approximate func(float64) float64) func([]term.Term) term.Term {
	return unary(func(t term.Term) term.Term {
		n, ok := numberOf(t)
		if !ok {
			return ""
		} else {
			n.float = approximate(n.float)
			if n.exact != nil {
				n.exact = exact(n.exact)
			}
		}
		return n.term()
	})
}

func round(f float64) float64 {
	if below := math.Floor(f); f-below < 0.5 {
		return below
	}
	return math.Ceil(f)
}

// Total is the operator that finishes SUM or AVG. It takes, as strings, the type, the sums of the exact and the other values, and a divisor or nothing.
const Total = "TOTAL"

func total(args []term.Term) term.Term {
	level, _ := strconv.Atoi(args[0].Value())
	sum := number{level: level, exact: rational(args[1].Value())}
	if level >= float {
		sum = sum.as(double)
	}
	approximate, _ := strconv.ParseFloat(strings.TrimPrefix(args[2].Value(), "-nan"), 64)
	sum.float += approximate
	if args[2].Value() == "-nan" {
		sum.float = math.NaN()
	}
	if count := rational(args[3].Value()); count != nil && count.Sign() > 0 {
		return calculate('/', sum.as(level), number{exact: count})
	}
	return sum.as(level).term()
}

func init() {
	negate := numeric(func(r *big.Rat) *big.Rat { return r.Neg(r) }, func(f float64) float64 { return -f })
	keep := numeric(func(r *big.Rat) *big.Rat { return r }, func(f float64) float64 { return f })
	for _, op := range []string{"+", "-", "*", "/"} {
		strict[op] = func(args []term.Term) term.Term {
			if len(args) == 1 && op == "-" {
				return negate(args)
			} else if len(args) == 1 {
				return keep(args)
			}
			a, aIs := numberOf(args[0])
			if b, bIs := numberOf(args[1]); aIs && bIs {
				return calculate(op[0], a, b)
			}
			return ""
		}
	}
	maps.Copy(strict, map[string]func([]term.Term) term.Term{
		"ABS":       numeric(func(r *big.Rat) *big.Rat { return r.Abs(r) }, math.Abs),
		"FLOOR":     numeric(floor, math.Floor),
		"CEIL":      numeric(func(r *big.Rat) *big.Rat { return r.Neg(floor(r.Neg(r))) }, math.Ceil),
		"ROUND":     numeric(func(r *big.Rat) *big.Rat { return floor(r.Add(r, big.NewRat(1, 2))) }, round),
		"ISNUMERIC": is(IsNumber),
		Total:       total,
	})
}
