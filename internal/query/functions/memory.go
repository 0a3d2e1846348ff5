package functions

import (
	"strings"

	"hyades/internal/base/scratch"
	"hyades/internal/base/udf"
	"hyades/internal/format/pgvalue"
)

// What a function is taken to allocate: for each byte of its arguments, and for each
// element of an array or a document that it takes apart.
const (
	byteCost    = 5
	elementCost = 48
)

// Linear makes a function of one whose time and memory are in proportion to its arguments. It may keep their text.
func Linear(f Plain) udf.Function {
	return udf.OnText(linear(func(args []string) (string, bool, error) {
		for i, arg := range args {
			args[i] = strings.Clone(arg)
		}
		return f(args)
	}))
}

// linear is Linear for a function that keeps nothing.
func linear(f Plain) onText {
	return func(account *scratch.Account, args []string) (string, bool, error) {
		if err := chargeFor(account, args...); err != nil {
			return "", false, err
		}
		return f(args)
	}
}

// inPlace adapts a function that reads its arguments once, and gives at most a part of them.
func inPlace(f Plain) onText {
	return func(_ *scratch.Account, args []string) (string, bool, error) { return f(args) }
}

// superlinear adapts a function that never returns NULL, and may need more time or memory than
// Linear allows. It is charged the same at first, and must charge for the rest and ask account.Err as it goes.
func superlinear(f func(account *scratch.Account, args []string) (string, error)) onText {
	return func(account *scratch.Account, args []string) (string, bool, error) {
		if err := chargeFor(account, args...); err != nil {
			return "", false, err
		}
		result, err := f(account, args)
		return result, true, err
	}
}

// charged is linear for a function whose first operand is text.
func charged(f udf.Function) udf.Function {
	prepare := f.Prepare
	f.Prepare = func(account *scratch.Account, settings []string) (udf.Kernel, error) {
		if err := chargeFor(account, settings...); err != nil {
			return nil, err
		}
		kernel, err := prepare(account, settings)
		return func(operands []udf.Value, out *udf.Result) error {
			if len(operands[0].Text) > shortText {
				if err := chargeFor(account, operands[0].Text); err != nil {
					return err
				}
			}
			return kernel(operands, out)
		}, err
	}
	return f
}

// shortText is not worth counting the elements of.
const shortText = 1 << 10

func chargeFor(account *scratch.Account, args ...string) error {
	cost := 0
	for _, arg := range args {
		cost += byteCost * len(arg)
		if len(arg) > shortText && document(arg).isContainer() {
			for _, mark := range []string{",", ":", "["} {
				cost += elementCost * strings.Count(arg, mark)
			}
		}
	}
	return account.Charge(cost)
}

// output is a result that may grow far beyond a function's arguments. After a failure it takes no more text.
type output struct {
	account *scratch.Account
	text    strings.Builder
	err     error
}

func (o *output) write(pieces ...string) {
	for _, piece := range pieces {
		if o.reserve(len(piece)) {
			o.text.WriteString(piece)
		}
	}
}

// pad writes n spaces.
func (o *output) pad(n int) {
	if o.reserve(n) {
		for range n {
			o.text.WriteByte(' ')
		}
	}
}

// firstRoom spares a short result its first few doublings.
const firstRoom = 64

// reserve makes room for n more bytes, and reports whether it could.
func (o *output) reserve(n int) bool {
	switch {
	case o.err != nil:
	case o.text.Len()+n > pgvalue.MaxValueSize:
		o.err = errTooLong
	case o.text.Len()+n > o.text.Cap():
		o.err = o.account.Charge(2*o.text.Cap() + n) // the builder doubles
		if o.err == nil {
			o.text.Grow(max(n, firstRoom))
		}
	}
	return o.err == nil
}

func (o *output) result() (string, error) { return o.text.String(), o.err }
