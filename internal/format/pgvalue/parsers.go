package pgvalue

import (
	"math"

	"hyades/internal/base/schema"
)

// These read one value's input text, for a caller that has no builder to decode into.

// ParseBool reads a boolean.
func ParseBool(src []byte) (bool, error) { return parseBool(src) }

// ParseInteger reads a value of an integer kind.
func ParseInteger(src []byte, kind schema.Kind) (int64, error) {
	switch kind {
	case schema.Int2:
		return parseInt(src, math.MaxInt16, "smallint")
	case schema.Int4:
		return parseInt(src, math.MaxInt32, "integer")
	}
	return parseInt(src, math.MaxInt64, "bigint")
}

// ParseFloat reads a value of a float kind.
func ParseFloat(src []byte, kind schema.Kind) (float64, error) {
	if kind == schema.Float4 {
		return parseFloat(src, 32, "real")
	}
	return parseFloat(src, 64, "double precision")
}

// NewBytesParser returns a reader of bytea, uuid, json or jsonb, or nil for another kind.
// It gives the stored form, which lasts until its next call.
func NewBytesParser(kind schema.Kind) func(src []byte) ([]byte, error) {
	switch kind {
	case schema.Bytea:
		return buffered(parseBytea)
	case schema.UUID:
		return buffered(parseUUID)
	case schema.JSON:
		return parseJSON
	case schema.JSONB:
		return new(normalizer).normalize
	}
	return nil
}
