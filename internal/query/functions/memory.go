package functions

import (
	"strings"

	"hyades/internal/base/scratch"
	"hyades/internal/format/pgvalue"
)

// What a function is taken to allocate: for each byte of its arguments, and for each
// element of an array or a document that it takes apart.
const (
	byteCost    = 5
	elementCost = 48
)

// Linear makes a Function of one whose time and memory are in proportion to its arguments.
func Linear(f Plain) Function {
	return func(account *scratch.Account, args []string) (string, bool, error) {
		if err := chargeFor(account, args...); err != nil {
			return "", false, err
		}
		return f(args)
	}
}

// inPlace makes a Function of one that reads its arguments once, and gives at most a part of them.
func inPlace(f Plain) Function {
	return func(_ *scratch.Account, args []string) (string, bool, error) { return f(args) }
}

// superlinear makes a Function of one that never returns NULL, and may need more time or memory than
// Linear allows. It is charged the same at first, and must charge for the rest and ask account.Err as it goes.
func superlinear(f func(account *scratch.Account, args []string) (string, error)) Function {
	return func(account *scratch.Account, args []string) (string, bool, error) {
		if err := chargeFor(account, args...); err != nil {
			return "", false, err
		}
		result, err := f(account, args)
		return result, true, err
	}
}

func chargeFor(account *scratch.Account, args ...string) error {
	const short = 1 << 10 // not worth counting the elements of
	cost := 0
	for _, arg := range args {
		cost += byteCost * len(arg)
		if len(arg) > short && document(arg).isContainer() {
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

// reserve makes room for n more bytes, and reports whether it could.
func (o *output) reserve(n int) bool {
	switch {
	case o.err != nil:
	case o.text.Len()+n > pgvalue.MaxValueSize:
		o.err = errTooLong
	case o.text.Len()+n > o.text.Cap():
		o.err = o.account.Charge(2*o.text.Cap() + n) // the builder doubles
		if o.err == nil {
			o.text.Grow(n)
		}
	}
	return o.err == nil
}

func (o *output) result() (string, error) { return o.text.String(), o.err }
