package tree

import (
	"strconv"

	"hyades/internal/query/sqltext"
)

// WithConstants returns printed SQL with each parameter's value in its place.
func WithConstants(text sqltext.Text, args []*Constant) sqltext.Text {
	return text.WithParams(func(param int) string { return SQL(args[param]) })
}

// WithEngineParams returns printed SQL with one of the engine's parameters in place of each of ours, and their
// values. The engine wants them numbered without a gap, and a fragment may have only some of a query's.
func WithEngineParams(text sqltext.Text, args []*Constant) (_ sqltext.Text, values []string) {
	written := make([]string, len(args))
	text = text.WithParams(func(param int) string {
		if written[param] == "" {
			values = append(values, args[param].Text)
			written[param] = engineParam(len(values), args[param].Typ)
		}
		return written[param]
	})
	return text, values
}

func engineParam(number int, t Type) string {
	name := "$" + strconv.Itoa(number)
	if t == Varchar {
		return name
	}
	return "CAST(" + name + " AS " + t.String() + ")"
}
