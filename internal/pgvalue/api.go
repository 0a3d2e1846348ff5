package pgvalue

import (
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/schema"
)

// Encoder appends the non-NULL value at a row.
type Encoder func(dst []byte, row int) ([]byte, error)

// Decoder checks one non-NULL value and appends it to a builder.
type Decoder func(src []byte) error

// NewEncoder returns the encoder of a result column.
func NewEncoder(schema.Type, arrow.Array, Format, Settings) (Encoder, error) {
	return nil, errors.ErrUnsupported
}

// NewDecoder returns a decoder into a builder of batch.InputType(t).
func NewDecoder(schema.Type, array.Builder, Format, Settings) (Decoder, error) {
	return nil, errors.ErrUnsupported
}

// BinaryToText returns a binary value as exact PostgreSQL text.
func BinaryToText(schema.Type, []byte, Settings) (string, error) { return "", errors.ErrUnsupported }

// Literal returns PostgreSQL input text as an engine constant.
func Literal(schema.Type, string, Settings) (string, error) { return "", errors.ErrUnsupported }
