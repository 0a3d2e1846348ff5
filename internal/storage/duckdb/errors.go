package duckdb

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"hyades/internal/base/sqlerr"
)

// Error is a failure inside DuckDB. It unwraps to what a client may be told.
type Error struct {
	// Raw is DuckDB's whole message, for logs: it may quote physical names, paths and SQL.
	Raw    string
	Kind   Kind
	client *sqlerr.Error
}

// Kind is the cause of an Error. Callers branch on it, and never on DuckDB's text.
type Kind int

// The kinds.
const (
	NoError   Kind = iota // not the engine's: a cancellation, or an Input's own failure
	Refused               // the statement or its values are at fault
	Unbound               // the statement does not fit the engine's types or functions
	Undefined             // a table does not exist
	Busy                  // another transaction is in the way, and nothing was changed
	NoMemory
	NoDisk
	NoDescriptors
	Corrupt // a file is not as it was written
	IO      // a file could not be opened, read or written, which does not show that it is corrupt
	Internal
)

// ErrInjected stands, in a test, for the engine running out of memory.
var ErrInjected error = &Error{"an injected failure", NoMemory, errNoMemory}

// KindOf returns the kind of the engine's error in err.
func KindOf(err error) Kind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return NoError
}

func (e *Error) Error() string { return e.client.Message }
func (e *Error) Unwrap() error { return e.client }

// Explain returns the fullest text that err has, for a log or a test.
func Explain(err error) string {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Raw
	}
	return err.Error()
}

// raised matches error('SQLSTATE 22001: text'), by which translated SQL picks its own class.
var raised = regexp.MustCompile(`^SQLSTATE ([0-9A-Z]{5}): `)

// sourceColumn matches the tail by which DuckDB names a physical column.
var sourceColumn = regexp.MustCompile(` when casting from source column .*`)

// classes gives the SQLSTATE for DuckDB's kind of error and a phrase in its
// text. The first match wins; a message replaces DuckDB's.
var classes = []struct {
	kind, phrase string
	code         sqlerr.Code
	message      string
}{
	{"", "Division by zero", sqlerr.DivisionByZero, "division by zero"},
	{"", "More than one row returned by a subquery", sqlerr.CardinalityViolation, "more than one row returned by a subquery used as an expression"},
	{"Conversion", "field value out of range", sqlerr.DatetimeFieldOverflow, ""},
	{"", "Date out of range", sqlerr.DatetimeFieldOverflow, "date out of range"},
	{"", "imestamp out of range", sqlerr.DatetimeFieldOverflow, "timestamp out of range"},
	{"", "not in timestamp range", sqlerr.DatetimeFieldOverflow, "timestamp out of range"},
	{"", "Epoch seconds out of range", sqlerr.DatetimeFieldOverflow, "timestamp out of range"},
	{"Conversion", "Failed to cast decimal value", sqlerr.NumericValueOutOfRange, "integer out of range"},
	{"Invalid Input", "is undefined outside", sqlerr.NumericValueOutOfRange, "input is out of range"},
	{"Out of Range", "zero raised to a negative", sqlerr.InvalidArgumentForPower, ""},
	{"Out of Range", "of DECIMAL(", sqlerr.NumericValueOutOfRange, "numeric value out of range: the result needs more digits than the engine gave it"},
	{"Conversion", "field format", sqlerr.InvalidDatetimeFormat, ""},
	{"Conversion", "out of range", sqlerr.NumericValueOutOfRange, ""},
	{"Conversion", "Could not cast value", sqlerr.NumericValueOutOfRange, ""},
	{"Conversion", "", sqlerr.InvalidTextRepresentation, ""},
	{"Out of Range", "", sqlerr.NumericValueOutOfRange, ""},
	{"Invalid Input", "", sqlerr.InvalidParameterValue, ""},
	{"Not implemented", "", sqlerr.FeatureNotSupported, ""},
	{"Parser", "Max expression depth", sqlerr.StatementTooComplex, "the statement is nested too deeply"},
	{"INTERRUPT", "", sqlerr.QueryCanceled, "canceling statement"},
}

// A failed commit, checkpoint or replay of the log is reported under one of these kinds, whatever its cause.
var wrappers = []string{"IO", "TransactionContext", "FATAL"}

var (
	errNoMemory = sqlerr.New(sqlerr.OutOfMemory, "out of memory: the statement needs more than the node's --memory")
	errCorrupt  = sqlerr.New(sqlerr.DataCorrupted, "a table file on this node is damaged")
)

// causes are the failures that are not the statement's fault. One matches an error of DuckDB's
// own kind for it, or one of the wrappers with any of its phrases. The first match wins.
var causes = []struct {
	own     string
	phrases []string
	kind    Kind
	client  *sqlerr.Error
}{
	{"", []string{"max_temp_directory_size"}, NoDisk, sqlerr.New(sqlerr.DiskFull, "the statement needs more temporary disk space than the node allows")},
	{"", []string{"No space left on device", "Disk quota exceeded"}, NoDisk, sqlerr.New(sqlerr.DiskFull, "the node's disk is full")},
	{"", []string{"Too many open files"}, NoDescriptors, sqlerr.New(sqlerr.InsufficientResources, "the node has too many open files").WithHint("Raise its limit (ulimit -n).")},
	{"", []string{"Permission denied", "Read-only file system"}, IO, sqlerr.New(sqlerr.IOError, "the node is not permitted to open a table file")},
	{"Out of Memory", []string{"failed to pin block", "ailed to allocate", "could not allocate", "failed to reserve memory", "Out of Memory", "Allocation failure", "bad_alloc"}, NoMemory, errNoMemory},
	{"Data Corruption", []string{"Corrupt database file", "Corrupt WAL file", "not a valid DuckDB database file", "Could not read enough bytes"}, Corrupt, errCorrupt},
	{"Serialization", nil, Corrupt, errCorrupt},
	{"", []string{"Cannot CHECKPOINT", "onflict on"}, Busy, sqlerr.New(sqlerr.Unavailable, "a table file on this node is busy")},
	{"IO", []string{"has been invalidated", "Failed to commit"}, IO, sqlerr.New(sqlerr.IOError, "the node could not read or write a table file")},
}

func classify(raw string) *Error {
	line, _, _ := strings.Cut(raw, "\n")
	kind, text, found := strings.Cut(line, " Error: ")
	if !found {
		kind, text = "", line
	}
	if m := raised.FindStringSubmatch(text); m != nil {
		return &Error{raw, Refused, sqlerr.New(sqlerr.Code(m[1]), "%s", text[len(m[0]):])}
	}
	// Other kinds quote users' values, in which a phrase proves nothing.
	phrased := slices.Contains(wrappers, kind) || kind == "Out of Memory"
	for _, cause := range causes {
		quoted := phrased && slices.ContainsFunc(cause.phrases, func(phrase string) bool { return strings.Contains(raw, phrase) })
		if quoted || found && kind == cause.own {
			return &Error{raw, cause.kind, cause.client}
		}
	}
	for _, class := range classes {
		if (class.kind == "" || class.kind == kind) && strings.Contains(raw, class.phrase) {
			message := cmp.Or(class.message, sourceColumn.ReplaceAllString(text, ""))
			return &Error{raw, Refused, sqlerr.New(class.code, "%s", message)}
		}
	}
	unexpected := sqlerr.New(sqlerr.InternalError, "the engine failed with an unexpected %s error; the node's log has the details", kind)
	switch kind {
	case "Binder":
		return &Error{raw, Unbound, sqlerr.New(sqlerr.FeatureNotSupported, "%s", text)}
	case "Catalog":
		return &Error{raw, Undefined, unexpected}
	}
	return &Error{raw, Internal, unexpected}
}

// failure turns a failed call into its real cause.
func (c *Conn) failure(ctx context.Context, raw string) error {
	if strings.HasPrefix(raw, "FATAL Error") {
		c.engine.fatalOnce.Do(func() { close(c.engine.fatal) })
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := inputFailure(raw); err != nil {
		return err
	}
	return classify(raw)
}
