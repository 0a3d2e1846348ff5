package pgvalue

import (
	"bytes"
	"math"
	"math/big"
	"math/bits"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"hyades/internal/base/numeric"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// The sign word of the binary form.
const (
	signPositive    = 0x0000
	signNegative    = 0x4000
	signNaN         = 0xc000
	signInfinity    = 0xd000
	signNegInfinity = 0xf000
)

// decimal is the number digits × 10^-scale, on its way between forms.
type decimal struct {
	digits   []byte // ASCII, with no leading zero; empty for zero
	scale    int    // may be negative
	negative bool
}

func (d *decimal) push(digit byte) {
	if digit != '0' || len(d.digits) > 0 {
		d.digits = append(d.digits, digit)
	}
}

// digit returns the digit that is worth 10^power.
func (d *decimal) digit(power int) byte {
	if i := len(d.digits) - 1 - d.scale - power; 0 <= i && i < len(d.digits) {
		return d.digits[i] - '0'
	}
	return 0
}

// whole returns how many digits stand before the point.
func (d *decimal) whole() int {
	if len(d.digits) == 0 {
		return 0
	}
	return max(0, len(d.digits)-d.scale)
}

func notFinite() error {
	return sqlerr.Unsupported("NaN or infinity as a NUMERIC value").WithHint("Use double precision.")
}

func overflowsFormat() error {
	return sqlerr.New(sqlerr.NumericValueOutOfRange, "value overflows numeric format")
}

func (d *decimal) parse(src []byte) error {
	var s []byte
	s, d.negative = cutSign(trimSpace(src))
	d.digits = d.digits[:0]
	d.scale = 0
	if rest, base := cutBase(s); base != 10 {
		return d.parseInteger(src, rest, base)
	}
	count, point, i := 0, -1, 0
scan:
	for ; i < len(s); i++ {
		switch c := s[i]; {
		case isDigit(c):
			d.push(c)
			count++
		case c == '.' && point < 0:
			point = count
		case !isSeparator(s, i, 10):
			break scan
		}
	}
	if point >= 0 {
		d.scale = count - point
	}
	switch {
	case count == 0 && (isWord(trimSpace(src), "nan") || isWord(s, "inf") || isWord(s, "infinity")):
		return notFinite()
	case count == 0 || i < len(s) && s[i]|0x20 != 'e':
		return badInput(sqlerr.InvalidTextRepresentation, "numeric", src)
	case i == len(s):
		return d.checkSize()
	}
	s, negative := cutSign(s[i+1:])
	exponent := 0
	for i, c := range s {
		if isDigit(c) {
			exponent = exponent*10 + int(c-'0')
			if exponent > math.MaxInt32/2 {
				return overflowsFormat()
			}
		} else if !isSeparator(s, i, 10) {
			return badInput(sqlerr.InvalidTextRepresentation, "numeric", src)
		}
	}
	if len(s) == 0 {
		return badInput(sqlerr.InvalidTextRepresentation, "numeric", src)
	}
	if negative {
		exponent = -exponent
	}
	d.scale -= exponent
	return d.checkSize()
}

func (d *decimal) checkSize() error {
	if d.whole() > numeric.MaxWholeDigits || d.scale > numeric.MaxScale {
		return overflowsFormat()
	}
	return nil
}

// parseInteger reads the digits s of a hexadecimal, octal or binary integer.
func (d *decimal) parseInteger(src, s []byte, base byte) error {
	const mostDigits = 4 * numeric.MaxWholeDigits // which is too many even in binary
	for i, c := range s {
		if digitValue(c) >= base && !isSeparator(s, i, base) {
			return badInput(sqlerr.InvalidTextRepresentation, "numeric", src)
		}
	}
	s = bytes.TrimLeft(bytes.ReplaceAll(s, []byte("_"), nil), "0")
	if len(s) > mostDigits {
		return overflowsFormat()
	}
	n, _ := new(big.Int).SetString("0"+string(s), int(base))
	if n.Sign() != 0 {
		d.digits = n.Append(d.digits, 10)
	}
	return d.checkSize()
}

func (d *decimal) parseBinary(src []byte) error {
	if len(src) < 8 || len(src) != 8+2*int(be.Uint16(src)) {
		return badBinary(schema.Of(schema.Numeric))
	}
	weight, sign, scale := int(int16(be.Uint16(src[2:]))), be.Uint16(src[4:]), int(be.Uint16(src[6:]))
	switch {
	case sign == signNaN || sign == signInfinity || sign == signNegInfinity:
		return notFinite()
	case sign != signPositive && sign != signNegative || scale > numeric.MaxScale:
		return badBinary(schema.Of(schema.Numeric))
	}
	d.digits = d.digits[:0]
	d.scale = -4 * (weight + 1)
	d.negative = sign == signNegative
	for s := src[8:]; len(s) > 0; s = s[2:] {
		group := be.Uint16(s)
		if group > 9999 {
			return badBinary(schema.Of(schema.Numeric))
		}
		for _, unit := range [...]uint16{1000, 100, 10, 1} {
			d.push('0' + byte(group/unit%10))
		}
		d.scale += 4
	}
	// The stated scale wins: it cuts digits off or adds zeros.
	d.digits = d.digits[:max(0, len(d.digits)-max(0, d.scale-scale))]
	for ; d.scale < scale && len(d.digits) > 0; d.scale++ {
		d.push('0')
	}
	d.scale = scale
	return nil
}

func (d *decimal) setStored(n decimal128.Num, scale int) {
	d.digits, d.scale, d.negative = d.digits[:0], scale, n.HighBits() < 0
	if d.negative {
		n = n.Negate()
	}
	high, low := uint64(n.HighBits()), n.LowBits()
	switch {
	case high != 0:
		high, low = bits.Div64(high, low, 1e19)
		d.digits = strconv.AppendUint(d.digits, high, 10)
		d.digits = appendZeroPadded(d.digits, low, 19)
		d.digits = bytes.TrimLeft(d.digits, "0")
	case low != 0:
		d.digits = strconv.AppendUint(d.digits, low, 10)
	}
}

// stored rounds d, half away from zero, to NUMERIC(p,s).
func (d *decimal) stored(t schema.Type) (decimal128.Num, error) {
	count := len(d.digits) - d.scale + t.Scale
	if len(d.digits) == 0 || count < 0 {
		return decimal128.Num{}, nil
	}
	if count > t.Precision {
		return decimal128.Num{}, fieldOverflow(t)
	}
	var high, low uint64
	for i := range count {
		var digit, carry, over uint64
		if i < len(d.digits) {
			digit = uint64(d.digits[i] - '0')
		}
		over, low = bits.Mul64(low, 10)
		low, carry = bits.Add64(low, digit, 0)
		high = high*10 + over + carry
	}
	n := decimal128.New(int64(high), low)
	if count < len(d.digits) && d.digits[count] >= '5' {
		n = n.Add(decimal128.FromU64(1))
		if !n.FitsInPrecision(int32(t.Precision)) {
			return n, fieldOverflow(t)
		}
	}
	if d.negative {
		n = n.Negate()
	}
	return n, nil
}

func fieldOverflow(t schema.Type) error {
	limit := "10^" + strconv.Itoa(t.Precision-t.Scale)
	if t.Precision == t.Scale {
		limit = "1"
	}
	return sqlerr.New(sqlerr.NumericValueOutOfRange, "numeric field overflow").
		WithDetail("A field with precision %d, scale %d must round to an absolute value less than %s.", t.Precision, t.Scale, limit)
}

// appendPlain spells d for a column that takes digits. A bare NUMERIC keeps them all, and any other rounds.
func (d *decimal) appendPlain(dst []byte, t schema.Type) ([]byte, error) {
	if t.Precision == 0 {
		return d.appendText(dst), nil
	}
	x, err := numeric.Parse(string(d.appendText(nil)))
	if err != nil {
		return nil, err
	}
	x = x.Round(t.Scale, numeric.HalfAway)
	if x.Abs().Cmp(numeric.FromInt(1).Shift(t.Precision-t.Scale)) >= 0 {
		return nil, fieldOverflow(t)
	}
	return append(dst, x.String()...), nil
}

// CanonicalNumeric is Canonical for a NUMERIC type, at a fraction of the cost.
func CanonicalNumeric(t schema.Type, text string) (string, error) {
	var d decimal
	if err := d.parse([]byte(text)); err != nil {
		return "", err
	}
	plain, err := d.appendPlain(nil, t)
	return string(plain), err
}

func (d *decimal) appendText(dst []byte) []byte {
	if d.negative && len(d.digits) > 0 {
		dst = append(dst, '-')
	}
	whole := d.whole()
	given := min(whole, len(d.digits))
	dst = appendZeros(append(dst, d.digits[:given]...), max(1, whole)-given)
	if d.scale > 0 {
		fraction := d.digits[given:]
		dst = append(appendZeros(append(dst, '.'), d.scale-len(fraction)), fraction...)
	}
	return dst
}

func appendZeros(dst []byte, n int) []byte {
	for range n {
		dst = append(dst, '0')
	}
	return dst
}

// appendBinary writes d in groups of four digits, counted from the point.
func (d *decimal) appendBinary(dst []byte) []byte {
	first, last, sign := 0, 1, uint16(signPositive)
	if len(d.digits) > 0 {
		zeros := len(d.digits) - len(bytes.TrimRight(d.digits, "0"))
		first, last = (len(d.digits)-1-d.scale)>>2, (zeros-d.scale)>>2
		if d.negative {
			sign = signNegative
		}
	}
	for _, word := range [...]uint16{uint16(first - last + 1), uint16(first), sign, uint16(max(0, d.scale))} {
		dst = be.AppendUint16(dst, word)
	}
	for weight := first; weight >= last; weight-- {
		var group uint16
		for place := 3; place >= 0; place-- {
			group = group*10 + uint16(d.digit(4*weight+place))
		}
		dst = be.AppendUint16(dst, group)
	}
	return dst
}

func numericDecoder(t schema.Type, b array.Builder, parse func(*decimal, []byte) error) Decoder {
	d := new(decimal)
	if t.TakesDigits() {
		return into(b, buffered(func(dst, src []byte) ([]byte, error) {
			if err := parse(d, src); err != nil {
				return nil, err
			}
			return d.appendPlain(dst, t)
		}))
	}
	return into(b, func(src []byte) (decimal128.Num, error) {
		if err := parse(d, src); err != nil {
			return decimal128.Num{}, err
		}
		return d.stored(t)
	})
}
