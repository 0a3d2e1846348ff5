package engine

import (
	"context"
	"errors"
	"regexp"
	"strings"

	duck "github.com/duckdb/duckdb-go-bindings"

	"hyades/internal/sqlerr"
)

// Error is a failure inside DuckDB. It unwraps to what a client may be told.
type Error struct {
	// Raw is DuckDB's whole message, for logs: it may quote physical names, paths and SQL.
	Raw    string
	client *sqlerr.Error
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
	{"", "No space left on device", sqlerr.DiskFull, "the node's disk is full"},
	{"", "Division by zero", sqlerr.DivisionByZero, "division by zero"},
	{"", "More than one row returned by a subquery", sqlerr.CardinalityViolation, "more than one row returned by a subquery used as an expression"},
	{"Out of Memory", "max_temp_directory_size", sqlerr.DiskFull, "the statement needs more temporary disk space than the node allows"},
	{"Out of Memory", "", sqlerr.OutOfMemory, "out of memory: the statement needs more than the node's --memory"},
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
	{"Binder", "", sqlerr.FeatureNotSupported, ""},
	{"Parser", "Max expression depth", sqlerr.StatementTooComplex, "the statement is nested too deeply"},
	{"INTERRUPT", "", sqlerr.QueryCanceled, "canceling statement"},
	{"Data Corruption", "", sqlerr.DataCorrupted, "a table file on this node is damaged"},
	{"IO", "", sqlerr.IOError, "the node could not read or write a table file"},
}

func classify(raw string) *Error {
	line, _, _ := strings.Cut(raw, "\n")
	kind, text, found := strings.Cut(line, " Error: ")
	if !found {
		kind, text = "", line
	}
	if m := raised.FindStringSubmatch(text); m != nil {
		return &Error{raw, sqlerr.New(sqlerr.Code(m[1]), "%s", text[len(m[0]):])}
	}
	for _, class := range classes {
		if (class.kind == "" || class.kind == kind) && strings.Contains(raw, class.phrase) {
			message := class.message
			if message == "" {
				message = sourceColumn.ReplaceAllString(text, "")
			}
			return &Error{raw, sqlerr.New(class.code, "%s", message)}
		}
	}
	return &Error{raw, sqlerr.New(sqlerr.InternalError, "the engine failed with an unexpected %s error; the node's log has the details", kind)}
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

// takeError consumes the outcome of an Arrow conversion.
func takeError(data duck.ErrorData) error {
	defer duck.DestroyErrorData(&data)
	if !duck.ErrorDataHasError(data) {
		return nil
	}
	return classify("Conversion Error: " + duck.ErrorDataMessage(data))
}
