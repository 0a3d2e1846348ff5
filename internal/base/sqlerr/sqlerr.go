// Package sqlerr holds the errors that a client may see, each with PostgreSQL's
// SQLSTATE. It knows nothing of the protocol that carries them.
package sqlerr

import (
	"context"
	"errors"
	"fmt"
)

// Error is a failure described in the user's terms. Its text never holds
// physical names or translated SQL.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Detail  string `json:"detail,omitempty"`
	Hint    string `json:"hint,omitempty"`
	// Where places the failure in the user's data, such as "COPY t, line 3, column a".
	Where string `json:"where,omitempty"`
	// Column and Row (from 1) name the offending value of a bulk write, when known.
	Column string `json:"column,omitempty"`
	Row    int64  `json:"row,omitempty"`
	// Schema, Table and Constraint name a constraint that was violated.
	Schema     string `json:"schema,omitempty"`
	Table      string `json:"table,omitempty"`
	Constraint string `json:"constraint,omitempty"`
	// Position is a byte offset into the query text, from 1; 0 when there is none.
	Position int `json:"position,omitempty"`
}

// New returns an error of the given class.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Unsupported refuses a feature by name.
func Unsupported(format string, args ...any) *Error {
	return New(FeatureNotSupported, "%s is not supported", fmt.Sprintf(format, args...))
}

func (e *Error) Error() string { return e.Message }

// WithHint returns a copy of e that tells the user what to do.
func (e *Error) WithHint(format string, args ...any) *Error {
	c := *e
	c.Hint = fmt.Sprintf(format, args...)
	return &c
}

// WithDetail returns a copy of e with a secondary message.
func (e *Error) WithDetail(format string, args ...any) *Error {
	c := *e
	c.Detail = fmt.Sprintf(format, args...)
	return &c
}

// At returns a copy of e that points at a parser location: a byte offset from
// 0, or -1 when unknown.
func (e *Error) At(location int32) *Error {
	c := *e
	c.Position = int(location) + 1
	return &c
}

// From returns the client's view of any error. An error without a class is an
// internal one.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return New(QueryCanceled, "canceling statement")
	}
	return New(InternalError, "%v", err)
}

// Is reports whether err has one of the given classes.
func Is(err error, codes ...Code) bool {
	e, ok := errors.AsType[*Error](err)
	if !ok {
		return false
	}
	for _, code := range codes {
		if e.Code == code {
			return true
		}
	}
	return false
}
