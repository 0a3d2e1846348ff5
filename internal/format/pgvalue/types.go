// Package pgvalue converts values between PostgreSQL's text and binary forms and
// Arrow arrays, with PostgreSQL's checks and errors. It knows nothing of rows,
// connections or the engine, beyond how the engine spells a constant.
package pgvalue

import (
	"cmp"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"hyades/internal/base/schema"
)

// Settings are the parts of a session that change how values are read and written.
type Settings struct {
	// Zone is the session's TimeZone; nil means UTC.
	Zone *time.Location
	// ExtraFloatDigits above 0 prints the shortest exact form of a float.
	// PostgreSQL's default is 1.
	ExtraFloatDigits int
	// Now is what 'now' and 'today' mean; zero means the clock.
	Now time.Time
}

func (s Settings) now() time.Time {
	if s.Now.IsZero() {
		return time.Now().In(s.zone())
	}
	return s.Now.In(s.zone())
}

func (s Settings) zone() *time.Location {
	if s.Zone == nil {
		return time.UTC
	}
	return s.Zone
}

// Format is a value's form on the wire.
type Format int16

// The protocol's format codes.
const (
	Text   Format = 0
	Binary Format = 1
)

const varying = -1

type catalogEntry struct {
	oid, arrayOID uint32
	size          int16
}

var catalog = map[schema.Kind]catalogEntry{
	schema.Bool:        {pgtype.BoolOID, pgtype.BoolArrayOID, 1},
	schema.Int2:        {pgtype.Int2OID, pgtype.Int2ArrayOID, 2},
	schema.Int4:        {pgtype.Int4OID, pgtype.Int4ArrayOID, 4},
	schema.Int8:        {pgtype.Int8OID, pgtype.Int8ArrayOID, 8},
	schema.Float4:      {pgtype.Float4OID, pgtype.Float4ArrayOID, 4},
	schema.Float8:      {pgtype.Float8OID, pgtype.Float8ArrayOID, 8},
	schema.Numeric:     {pgtype.NumericOID, pgtype.NumericArrayOID, varying},
	schema.Text:        {pgtype.TextOID, pgtype.TextArrayOID, varying},
	schema.Varchar:     {pgtype.VarcharOID, pgtype.VarcharArrayOID, varying},
	schema.Char:        {pgtype.BPCharOID, pgtype.BPCharArrayOID, varying},
	schema.Bytea:       {pgtype.ByteaOID, pgtype.ByteaArrayOID, varying},
	schema.Date:        {pgtype.DateOID, pgtype.DateArrayOID, 4},
	schema.Time:        {pgtype.TimeOID, pgtype.TimeArrayOID, 8},
	schema.Timestamp:   {pgtype.TimestampOID, pgtype.TimestampArrayOID, 8},
	schema.TimestampTZ: {pgtype.TimestamptzOID, pgtype.TimestamptzArrayOID, 8},
	schema.Interval:    {pgtype.IntervalOID, pgtype.IntervalArrayOID, 16},
	schema.UUID:        {pgtype.UUIDOID, pgtype.UUIDArrayOID, 16},
	schema.JSON:        {pgtype.JSONOID, pgtype.JSONArrayOID, varying},
	schema.JSONB:       {pgtype.JSONBOID, pgtype.JSONBArrayOID, varying},

	schema.OID:          {pgtype.OIDOID, pgtype.OIDArrayOID, 4},
	schema.NameKind:     {pgtype.NameOID, pgtype.NameArrayOID, 64},
	schema.OneChar:      {pgtype.QCharOID, pgtype.QCharArrayOID, 1},
	schema.RegClass:     {2205, 2210, 4},
	schema.RegType:      {2206, 2211, 4},
	schema.RegProc:      {24, 1008, 4},
	schema.RegNamespace: {4089, 4090, 4},
	schema.RegRole:      {4096, 4097, 4},
}

var vectorOIDs = map[schema.Kind]uint32{schema.Int2: 22, schema.OID: 30}

// Types lists the types that are not arrays, and the vectors, in the order of their numbers.
func Types() (types []schema.Type) {
	for kind := range catalog {
		types = append(types, schema.Of(kind))
		if vectorOIDs[kind] != 0 {
			types = append(types, schema.Type{Kind: kind, Array: true, Vector: true})
		}
	}
	slices.SortFunc(types, func(a, b schema.Type) int { return cmp.Compare(OID(a), OID(b)) })
	return types
}

// OID returns the type's number in PostgreSQL's catalog.
func OID(t schema.Type) uint32 {
	if t.Vector {
		return vectorOIDs[t.Kind]
	}
	if t.Array {
		return catalog[t.Kind].arrayOID
	}
	return catalog[t.Kind].oid
}

// TypeOf returns the type with the given number, without modifiers.
func TypeOf(oid uint32) (schema.Type, bool) {
	for kind, entry := range catalog {
		if oid == entry.oid || oid == entry.arrayOID {
			return schema.Type{Kind: kind, Array: oid == entry.arrayOID}, true
		}
		if oid != 0 && oid == vectorOIDs[kind] {
			return schema.Type{Kind: kind, Array: true, Vector: true}, true
		}
	}
	return schema.Type{}, false
}

// Modifier returns the type's typmod, which is -1 when it has none.
func Modifier(t schema.Type) int32 {
	const header, allIntervalFields = 4, 0x7fff
	switch {
	case t.Length > 0:
		return int32(t.Length + header)
	case t.Precision > 0:
		return int32(t.Precision<<16 + t.Scale + header)
	case t.Dropped > 0 && t.Kind == schema.Interval:
		return int32(allIntervalFields<<16 | (6 - t.Dropped))
	case t.Dropped > 0:
		return int32(6 - t.Dropped)
	}
	return -1
}

// Modified undoes Modifier.
func Modified(t schema.Type, modifier int32) schema.Type {
	const header = 4
	switch n := int(modifier); {
	case n < 0:
	case t.Kind == schema.Varchar || t.Kind == schema.Char:
		t.Length = n - header
	case t.Kind == schema.Numeric:
		t.Precision, t.Scale = (n-header)>>16, (n-header)&0xffff
	case t.Kind == schema.Interval || t.Kind == schema.Time || t.Kind == schema.Timestamp || t.Kind == schema.TimestampTZ:
		t.Dropped = 6 - min(6, n&0xffff)
	}
	return t
}

// Size returns the bytes in a value's binary form, or -1 if that varies.
func Size(t schema.Type) int16 {
	if t.Array {
		return varying
	}
	return catalog[t.Kind].size
}
