package datafile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/go-json-experiment/json/jsontext"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/tz"
)

// Why a value does not fit. Each continues a sentence that starts with the value.
var (
	errInvalid = errors.New("is not a value of type")
	errRange   = errors.New("is out of range for type")
	errRounded = errors.New("would be rounded in type")
	errOffset  = errors.New("would lose its offset from UTC in type")
	errClock   = errors.New("would lose its time of day in type")
)

// misfit is a value that its column cannot hold.
type misfit struct {
	column column
	row    int
	err    error
}

// converter turns one column of a grid into an array.
type converter struct {
	column
	options *Options
	reading
	sampled bool
	grid    *grid
	index   int
	markers int64 // how many became NULL
	buffer  [longestNumber]byte
}

// doubtsMark reports whether the grid's values, with those that were sampled, may have another decimal mark than the one assumed.
func (c *converter) doubtsMark() bool {
	if !c.watchShapes || c.inferred && c.Type.Kind == schema.Int8 { // where any mark is a misfit
		return false
	}
	shapes := c.shapes | c.grid.shapes(c.index)
	return shapes != c.shapes && shapes&threePlaces != 0
}

// unforeseen is the error for a value that is written in a way that the survey did not see.
func (c *converter) unforeseen(cause string) error {
	if c.sampled {
		return ErrSample
	}
	return errors.New(cause)
}

func (c *converter) convert(want arrow.DataType) (arrow.Array, *misfit) {
	if !converted(c.Type) {
		return c.texts()
	}
	switch c.Type.Kind {
	case schema.Bool:
		return c.truths()
	case schema.Int2:
		return fixed(c, want, toInteger[int16])
	case schema.Int4:
		return fixed(c, want, toInteger[int32])
	case schema.Int8:
		return fixed(c, want, toInteger[int64])
	case schema.Float4:
		return fixed(c, want, toFloat[float32])
	case schema.Float8:
		return fixed(c, want, toFloat[float64])
	case schema.Numeric:
		return fixed(c, want, (*converter).toDecimal)
	case schema.Date:
		return fixed(c, want, (*converter).toDate)
	case schema.Time:
		return fixed(c, want, (*converter).toTime)
	}
	return fixed(c, want, (*converter).toTimestamp)
}

func (c *converter) misfit(row int, err error) *misfit {
	text, _ := c.grid.cell(row, c.index)
	if slices.Contains([]error{errInvalid, errRange, errRounded, errOffset, errClock}, err) {
		err = fmt.Errorf("%w %s", err, c.Type)
	}
	if errors.Is(err, errRounded) {
		err = fmt.Errorf("%w; %s allows that", err, c.options.Spelling.set("round", ""))
	}
	return &misfit{c.column, row, fmt.Errorf("%s %w", excerpt(text), err)}
}

func fixed[T arrow.FixedWidthType](c *converter, want arrow.DataType, parse func(*converter, []byte, form) (T, error)) (arrow.Array, *misfit) {
	rows := len(c.grid.lines)
	values, valid, nulls := make([]T, rows), make([]byte, bitutil.BytesForBits(int64(rows))), rows
	for row := range values {
		text, form := c.grid.cell(row, c.index)
		if n := len(text); n > 0 && (text[0]-'!' > '~'-'!' || text[n-1]-'!' > '~'-'!') {
			text = bytes.TrimSpace(text)
		}
		if len(text) == 0 || c.options.Nulls != nil && c.options.isNull(text) {
			continue
		}
		value, err := parse(c, text, form)
		if err != nil {
			if !isMarker(text) {
				return nil, c.misfit(row, err)
			}
			c.markers++
			continue
		}
		values[row] = value
		bitutil.SetBit(valid, row)
		nulls--
	}
	return newArray(want, rows, nulls, valid, arrow.GetBytes(values)), nil
}

func newArray(t arrow.DataType, rows, nulls int, buffers ...[]byte) arrow.Array {
	return array.MakeFromData(array.NewData(t, rows, lists.Map(buffers, memory.NewBufferBytes), nil, nulls, 0))
}

func (c *converter) truths() (arrow.Array, *misfit) {
	wide, bad := fixed(c, arrow.PrimitiveTypes.Int8, (*converter).toTruth)
	if bad != nil {
		return nil, bad
	}
	bits := make([]byte, bitutil.BytesForBits(int64(wide.Len())))
	for row, value := range wide.(*array.Int8).Values() {
		bitutil.SetBitTo(bits, row, value == 1)
	}
	return newArray(arrow.FixedWidthTypes.Boolean, wide.Len(), wide.NullN(), wide.NullBitmapBytes(), bits), nil
}

// truthWords alternates false and true. A survey knows only the first two.
var truthWords = []string{"false", "true", "f", "t", "0", "1", "no", "yes", "n", "y", "off", "on"}

func (c *converter) toTruth(text []byte, f form) (int8, error) {
	i := slices.IndexFunc(truthWords, func(word string) bool { return equalFold(text, word) })
	if i < 0 || c.inferred && (i > 1 || f == str) {
		return 0, errInvalid
	}
	return int8(i % 2), nil
}

// number parses a cell into n, and returns its plain text.
func (c *converter) number(n *number, text []byte, f form) ([]byte, error) {
	given := c.options.Decimal
	plain, written := n.read(c.buffer[:], text, f, cmp.Or(given, c.mark, Point))
	if given != "" {
		written.habits &^= decimalComma | markedGroups | spacedGroups
	}
	switch {
	case plain == nil && given == "" && f != machine && isNumber(text), written.habits&^c.habits&(decimalComma|markedGroups) != 0:
		return nil, c.unforeseen(c.options.Spelling.whichMark())
	case plain == nil || c.inferred && (n.code || f == str || written.habits&markedGroups != 0 && isAddress(text)):
		return nil, errInvalid
	case written.habits&^c.habits != 0, written.unit != c.unit && (written.unit != "" || c.unit == "%" && n.count > 0):
		return nil, c.unforeseen("is not written as a plain number")
	}
	return plain, nil
}

func toInteger[T int16 | int32 | int64](c *converter, text []byte, f form) (T, error) {
	if value, scale, ok := shortNumber(text); ok && scale < 0 && f != str && c.unit == "" && int64(T(value)) == value {
		return T(value), nil
	}
	var n number
	text, err := c.number(&n, text, f)
	if err != nil {
		return 0, err
	}
	value, fits := n.int64()
	if !fits {
		wide, exact, small := n.scaled(text, 19, 0)
		if c.inferred || !exact && !c.options.Round {
			return 0, errRounded
		}
		value = int64(wide.LowBits())
		fits = small && decimal128.FromI64(value) == wide
	}
	if !fits || int64(T(value)) != value {
		return 0, errRange
	}
	return T(value), nil
}

func toFloat[T float32 | float64](c *converter, text []byte, f form) (T, error) {
	var n number
	if !isSpecial(text) || c.inferred && f == str {
		var err error
		text, err = c.number(&n, text, f)
		if err != nil {
			return 0, err
		}
	}
	bits := 64
	if c.Type.Kind == schema.Float4 {
		bits = 32
	}
	value, err := strconv.ParseFloat(string(text), bits)
	switch {
	case err != nil || value == 0 && n.count > 0:
		return 0, errRange
	// A fraction is approximate in a float by nature. An integer that changes may be an identifier.
	case c.inferred && !n.isDouble(text),
		n.integer && n.count > 6 && !c.options.Round && significand(strconv.AppendFloat(nil, value, 'f', 0, 64)) != significand(text) &&
			significand(strconv.AppendFloat(nil, value, 'f', -1, bits)) != significand(text):
		return 0, errRounded
	}
	return T(value), nil
}

func (c *converter) toDecimal(text []byte, f form) (decimal128.Num, error) {
	if value, scale, ok := shortNumber(text); ok && f != str && c.mark != Comma && c.unit == "" {
		if shift := c.Type.Scale - max(scale, 0); shift >= 0 && len(text)+shift <= min(c.Type.Precision, 18) {
			return decimal128.FromI64(value * powersOfTen[shift]), nil
		}
	}
	var n number
	text, err := c.number(&n, text, f)
	if err != nil {
		return decimal128.Num{}, err
	}
	value, exact, fits := n.scaled(text, c.Type.Precision, c.Type.Scale)
	switch {
	case !fits:
		return value, errRange
	case !exact && !c.options.Round || c.inferred && n.scale > c.Type.Scale:
		return value, errRounded
	}
	return value, nil
}

// moment parses a cell into m. For an infinite one it returns the sign.
func (c *converter) moment(m *moment, text []byte) (infinite int64, err error) {
	m.earliest = c.options.EarliestYear
	ok := m.parse(text, c.order)
	switch {
	case m.ordered && c.order == "" && (ok || new(moment).parse(text, MonthFirst)):
		return 0, c.unforeseen(c.options.Spelling.whichOrder())
	case ok && m.shortYear && c.sampled && (!c.shortYears || m.centuryInDoubt()):
		return 0, ErrSample
	case ok && m.hasDate == hasDate(c.Type):
		return 0, nil
	case c.inferred || !hasDate(c.Type):
	case equalFold(text, "infinity"):
		return 1, nil
	case equalFold(text, "-infinity"):
		return -1, nil
	}
	return 0, errInvalid
}

func (c *converter) toDate(text []byte, _ form) (int32, error) {
	if days, ok := isoDate(text); ok {
		return int32(days), nil
	}
	var m moment
	if infinite, err := c.moment(&m, text); err != nil || infinite != 0 {
		return int32(infinite) * math.MaxInt32, err
	}
	if m.nanos != 0 || c.inferred && m.hasClock {
		return 0, errClock
	}
	if m.offset != 0 {
		return 0, errOffset
	}
	return int32(m.days), nil
}

func (c *converter) toTime(text []byte, _ form) (int64, error) {
	var m moment
	if _, err := c.moment(&m, text); err != nil || c.inferred && !m.hasSeconds {
		return 0, errInvalid
	}
	return c.micros(&m)
}

func (c *converter) micros(m *moment) (int64, error) {
	value, exact := m.micros(c.Type.Dropped)
	if !exact && !c.options.Round {
		return 0, errRounded
	}
	return value, nil
}

func (c *converter) toTimestamp(text []byte, _ form) (int64, error) {
	var m moment
	if infinite, err := c.moment(&m, text); err != nil || infinite != 0 {
		return infinite * math.MaxInt64, err
	}
	value, err := c.micros(&m)
	switch zoned := c.Type.Kind == schema.TimestampTZ; {
	case c.inferred && zoned != m.zoned, !zoned && m.offset != 0:
		return 0, errOffset
	case zoned && !m.zoned:
		return value - tz.LocalOffset(c.options.Zone, time.UnixMicro(value).Unix())*1e6, err
	}
	return value - m.offset*1e6, err
}

func (c *converter) texts() (arrow.Array, *misfit) {
	rows, size := len(c.grid.lines), 0
	for row := range rows {
		text, _ := c.grid.cell(row, c.index)
		size += len(text)
	}
	data, offsets := make([]byte, 0, size), make([]int32, rows+1)
	valid, nulls := make([]byte, bitutil.BytesForBits(int64(rows))), rows
	verbatim := isText(c.Type) && !c.unsettled
	for row := range rows {
		text, form := c.grid.cell(row, c.index)
		present := form != absent && (form == quoted || !c.options.isNull(text))
		if present && verbatim && (form != document || !c.inferred) {
			data = append(data, text...)
		} else if present {
			var err error
			data, present, err = c.appendInput(data, text, form)
			if err != nil {
				return nil, c.misfit(row, err)
			}
		}
		if present {
			bitutil.SetBit(valid, row)
			nulls--
		}
		offsets[row+1] = int32(len(data))
	}
	if c.options.checkText(data) != nil {
		for row := range rows {
			if err := c.options.checkText(data[offsets[row]:offsets[row+1]]); err != nil {
				return nil, &misfit{c.column, row, err}
			}
		}
	}
	return newArray(arrow.BinaryTypes.String, rows, nulls, valid, arrow.GetBytes(offsets), data), nil
}

// appendInput appends a cell as PostgreSQL's input text, unless it is NULL.
func (c *converter) appendInput(out, text []byte, f form) (_ []byte, present bool, err error) {
	trimmed := bytes.TrimSpace(text)
	isJSON := !c.Type.Array && (c.Type.Kind == schema.JSON || c.Type.Kind == schema.JSONB)
	switch {
	case isText(c.Type): // for want of a better type in the rows surveyed
		if len(trimmed) > 0 && !isMarker(trimmed) && !c.options.isNull(trimmed) && (f == str || f == machine || !isSpecial(trimmed)) {
			return out, false, ErrSample
		}
	case isJSON && (f == str || f == machine && isSpecial(text)):
		out, err = jsontext.AppendQuote(out, text)
		return out, true, err
	case len(trimmed) == 0 || c.options.isNull(trimmed):
		return out, false, nil
	case isMarker(trimmed) && (!isJSON || string(trimmed) != "null"):
		c.markers++
		return out, false, nil
	case c.Type.Array && f == document:
		out, err = arrayLiteral(out, text)
		return out, true, err
	case c.Type.TakesDigits() && !c.Type.Array:
		var n number
		text, err = c.number(&n, trimmed, f)
		if err != nil {
			return out, false, err
		}
		if !c.Type.BareNumeric() && !c.options.Round && n.places(text) > c.Type.Scale {
			return out, false, errRounded
		}
	}
	return append(out, text...), true, nil
}

func (o *Options) checkText(text []byte) error {
	if !utf8.Valid(text) {
		return fmt.Errorf("%s is not UTF-8; name the file's encoding, as in %s", excerpt(text), o.Spelling.set("encoding", "windows-1252"))
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return fmt.Errorf("%s holds a NUL character, which text cannot", excerpt(text))
	}
	return nil
}
