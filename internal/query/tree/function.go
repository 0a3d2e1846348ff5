package tree

import "strings"

// Function is the definition of what a Call computes, and of how that is written for the engine.
type Function struct {
	// Name is the engine's name for the function, or that of the rule which a template implements.
	// It is empty for a step of a translation that has no name of its own.
	Name       string
	Volatility Volatility

	// template is empty if a call is written as Name(arguments). Otherwise it is
	// parsed: text has what comes before, between and after the uses of arguments.
	template string
	text     []string
	uses     []int
}

// The functions that later steps recognize, by comparing a Call's Function with them.
var (
	// Add, Subtract and Multiply are exact, on integers or on DECIMALs, and fail on overflow.
	Add      = Template("+", "($1 + $2)")
	Subtract = Template("-", "($1 - $2)")
	Multiply = Template("*", "($1 * $2)")
	// DateTrunc takes the name of a unit, as a Constant, and a TIMESTAMP.
	DateTrunc = Named("date_trunc")
	Coalesce  = Named("COALESCE")
	// Invoke applies a Lambda to the arguments after it. The engine's optimizer does not look inside.
	Invoke = Named("invoke")
)

// Named returns one of the engine's functions, or one that we have added to it.
func Named(name string) *Function { return &Function{Name: name} }

// Template returns a function defined by an expression in the engine's SQL, in which $1 to $9 are
// the arguments. The expression must need no brackets around it. It must read no column, and hold
// no aggregate, subquery or text of a user's: those come in as arguments, where the tree shows them.
func Template(name, template string) *Function {
	count := strings.Count(template, "$")
	f := &Function{Name: name, template: template, text: make([]string, 0, count+1), uses: make([]int, 0, count)}
	start := 0
	for i := 0; i+1 < len(template); i++ {
		if digit := template[i+1]; template[i] == '$' && '1' <= digit && digit <= '9' {
			f.text = append(f.text, template[start:i])
			f.uses = append(f.uses, int(digit-'1'))
			start = i + 2
		}
	}
	f.text = append(f.text, template[start:])
	return f
}

// WithVolatility returns a copy of f that has the given volatility.
func (f Function) WithVolatility(v Volatility) *Function {
	f.Volatility = v
	return &f
}

// EvaluatesOnce reports whether a call is sure to evaluate no argument more than once for a row.
// It is not if the template repeats one, or has a lambda.
func (f *Function) EvaluatesOnce() bool {
	seen := 0
	for _, arg := range f.uses {
		if seen&(1<<arg) != 0 {
			return false
		}
		seen |= 1 << arg
	}
	return !strings.Contains(f.template, "lambda")
}

// CatchesErrors reports whether a call may give NULL where one of its arguments fails.
func (f *Function) CatchesErrors() bool {
	return strings.EqualFold(f.Name, "TRY") || strings.Contains(f.template, "TRY(")
}

// IsLaterArgument reports whether argument i is passed to one of the engine's functions after its first, or names a struct's field.
func (f *Function) IsLaterArgument(i int) bool {
	if f.template == "" {
		return i > 0
	}
	for use, arg := range f.uses {
		if arg == i && (strings.HasSuffix(f.text[use], ", ") || strings.HasSuffix(f.text[use], "{")) {
			return true
		}
	}
	return false
}

// Call returns a call of f whose result has type t.
func (f *Function) Call(t Type, args ...Scalar) *Call { return &Call{Function: f, Args: args, Typ: t} }

// definition tells functions apart. Two rules with one template, such as length and char_length, are one function.
type definition struct{ name, template string }

func (f *Function) definition() definition {
	if f.template != "" {
		return definition{template: f.template}
	}
	return definition{name: f.Name}
}
