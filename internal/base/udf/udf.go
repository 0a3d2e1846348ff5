// Package udf is the contract between a scalar function that is written in Go and the engine
// that calls it on vectors. It knows nothing of either.
package udf

import (
	"strings"
	"unsafe"

	"hyades/internal/base/scratch"
)

// Type is the engine's type for an operand or a result.
type Type uint8

// Each type is held in the field of Value that is named beside it.
const (
	Text        Type = iota // Text
	Blob                    // Text
	Bool                    // Int, 0 or 1; only a result
	Int4                    // Int
	Int8                    // Int
	Float8                  // Float
	Date                    // Int, in days since 1970
	Time                    // Int, in microseconds
	Timestamp               // Int, in microseconds since 1970
	TimestampTZ             // the same
	Interval                // Months, Days, and Int in microseconds
	Decimal                 // only a result of OnVectors
)

// Value is a value of any Type.
type Value struct {
	// Text is, in an operand, the engine's own memory. It lasts only as long as the Kernel, and must not be kept.
	Text         string
	Int          int64
	Float        float64
	Months, Days int32
}

// Bytes returns Text without a copy, for reading only.
func (v *Value) Bytes() []byte { return unsafe.Slice(unsafe.StringData(v.Text), len(v.Text)) }

// Result is where a Kernel leaves its value, which is copied before the next row's call.
type Result struct {
	Value
	Null   bool
	buffer []byte
}

// Buffer returns an empty slice on which to build text for SetBytes, with the room that earlier rows made.
func (r *Result) Buffer() []byte { return r.buffer[:0] }

// SetBytes sets Text without a copy, and takes over the slice.
func (r *Result) SetBytes(text []byte) {
	const longestKept = 64 << 10 // since no account pays for it between rows
	if cap(text) <= longestKept {
		r.buffer = text
	}
	r.ShowBytes(text)
}

// ShowBytes sets Text without a copy, to bytes that will not change before the next row.
func (r *Result) ShowBytes(text []byte) { r.Text = unsafe.String(unsafe.SliceData(text), len(text)) }

// SetBool sets a value of type Bool.
func (r *Result) SetBool(v bool) {
	r.Int = 0
	if v {
		r.Int = 1
	}
}

// Kernel computes one row's result. One goroutine calls it, on some rows of one vector.
type Kernel func(operands []Value, out *Result) error

// Function is a pure scalar function. A NULL argument gives NULL without a call.
//
// Its first arguments are operands. Any others are settings: text that is seldom different
// from one row to the next, such as a format, so that the work on it is worth doing once.
type Function struct {
	Takes []Type // the operands
	// Variadic makes the other arguments operands too, of type Text.
	Variadic bool
	Gives    Type
	// Digits and Scale are those of a Decimal. It has more than 18 digits, which the engine holds in 128 bits.
	Digits, Scale uint8
	// Prepare returns the kernel for some settings. Their text lasts as long as it does, but the slice does not.
	// The account is charged for long arguments, and released after each row. The caller asks it for the
	// statement's end every few rows, so a kernel need do so only if a row may take longer than a read of it.
	Prepare func(account *scratch.Account, settings []string) (Kernel, error)
	// Whole, which OnVectors sets, takes the place of Prepare.
	Whole func(in, out unsafe.Pointer, rows int, isNull func(row int) bool) error
}

// Evaluate computes a function whose arguments and result are all text, outside the engine. It returns false for NULL.
func (f Function) Evaluate(account *scratch.Account, args []string) (string, bool, error) {
	operands := make([]Value, f.Operands(len(args)))
	for i := range operands {
		operands[i].Text = args[i]
	}
	kernel, err := f.Prepare(account, args[len(operands):])
	if err != nil {
		return "", false, err
	}
	var out Result
	err = kernel(operands, &out)
	return strings.Clone(out.Text), !out.Null, err
}

// Operands returns how many of a call's arguments are operands.
func (f Function) Operands(arguments int) int {
	if f.Variadic {
		return arguments
	}
	return len(f.Takes)
}

// ArgumentType returns the type of argument i.
func (f Function) ArgumentType(i int) Type {
	if i < len(f.Takes) {
		return f.Takes[i]
	}
	return Text
}

// Of returns a function that has no settings, and a kernel with no state.
func Of(kernel Kernel, gives Type, takes ...Type) Function {
	return Function{Takes: takes, Gives: gives, Prepare: func(*scratch.Account, []string) (Kernel, error) { return kernel, nil }}
}

// Span is an Interval as it lies in a vector.
type Span struct {
	Months, Days int32
	Micros       int64
}

// Int128 is a Decimal as it lies in a vector: a count of its last place.
type Int128 struct {
	Low  uint64
	High int64
}

// OnVectors returns a function of one operand that does too little to be worth a call for each row.
// In and Out must be laid out as the engine's types are. A row that is NULL may hold anything, and stays NULL.
func OnVectors[In, Out int64 | Span | Int128](f func(in []In, out []Out, isNull func(row int) bool) error, gives, takes Type) Function {
	return Function{Takes: []Type{takes}, Gives: gives, Whole: func(in, out unsafe.Pointer, rows int, isNull func(int) bool) error {
		return f(unsafe.Slice((*In)(in), rows), unsafe.Slice((*Out)(out), rows), isNull)
	}}
}

// OnText returns a function from any number of texts to text, or to NULL if ok is false. It must not keep args.
func OnText(f func(account *scratch.Account, args []string) (result string, ok bool, err error)) Function {
	return Function{Variadic: true, Prepare: func(account *scratch.Account, _ []string) (Kernel, error) {
		var args []string
		return func(operands []Value, out *Result) error {
			if err := account.Err(); err != nil { // even short arguments may take long
				return err
			}
			args = args[:0]
			for i := range operands {
				args = append(args, operands[i].Text)
			}
			result, ok, err := f(account, args)
			out.Text, out.Null = result, !ok
			return err
		}, nil
	}}
}
