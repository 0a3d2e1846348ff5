package window

// Definition describes a state function, as an engine's query calls it.
type Definition struct {
	Form Form
	// Aggregate is set for the forms Moving, Timed and Cumulative.
	Aggregate Aggregate
	Signature
}

// Signature is the shape of a call.
type Signature struct {
	MinArgs, MaxArgs int
	// Values counts the arguments whose values enter the window. They come first, or in the form Timed after the time.
	Values int
	// Usage shows the parameters in messages. Nothing is derived from it.
	Usage string
}

// Form is a family of state functions that take the same parameters.
type Form int

// The forms.
const (
	Moving      Form = iota // an aggregate of the last so many rows
	Timed                   // an aggregate of the rows of the last so much time
	Cumulative              // an aggregate of all rows so far
	Exponential             // the exponential moving average
	Lag                     // the value of so many rows before, by default one
	LastValue               // the last value that is not NULL
	Delta                   // the value less the one before
	Ratio                   // the value divided by the one before
)

// Aggregate is what a function computes from the values in its frame.
type Aggregate int

// The aggregates. Variance and StdDev are those of a sample.
const (
	Count Aggregate = iota + 1
	Sum
	Avg
	Min
	Max
	Variance
	StdDev
	Correlation
)

var (
	unary      = Signature{MinArgs: 1, MaxArgs: 1, Values: 1, Usage: "x"}
	moving     = Signature{MinArgs: 2, MaxArgs: 3, Values: 1, Usage: "x, window[, least]"}
	movingPair = Signature{MinArgs: 3, MaxArgs: 4, Values: 2, Usage: "x, y, window[, least]"}
	overTime   = Signature{MinArgs: 3, MaxArgs: 3, Values: 1, Usage: "t, x, window"}
)

var definitions = map[string]Definition{
	"mavg":   {Moving, Avg, moving},
	"msum":   {Moving, Sum, moving},
	"mcount": {Moving, Count, moving},
	"mmin":   {Moving, Min, moving},
	"mmax":   {Moving, Max, moving},
	"mstd":   {Moving, StdDev, moving},
	"mvar":   {Moving, Variance, moving},
	"mcorr":  {Moving, Correlation, movingPair},

	"tmavg":   {Timed, Avg, overTime},
	"tmsum":   {Timed, Sum, overTime},
	"tmcount": {Timed, Count, overTime},

	"cumsum":   {Cumulative, Sum, unary},
	"cumavg":   {Cumulative, Avg, unary},
	"cumcount": {Cumulative, Count, unary},
	"cummin":   {Cumulative, Min, unary},
	"cummax":   {Cumulative, Max, unary},

	"ema":    {Form: Exponential, Signature: Signature{MinArgs: 2, MaxArgs: 2, Values: 1, Usage: "x, window"}},
	"move":   {Form: Lag, Signature: Signature{MinArgs: 2, MaxArgs: 2, Values: 1, Usage: "x, rows"}},
	"prev":   {Form: Lag, Signature: unary},
	"ffill":  {Form: LastValue, Signature: unary},
	"deltas": {Form: Delta, Signature: unary},
	"ratios": {Form: Ratio, Signature: unary},
}

// Lookup returns the state function that has a name.
func Lookup(name string) (Definition, bool) {
	d, ok := definitions[name]
	return d, ok
}
