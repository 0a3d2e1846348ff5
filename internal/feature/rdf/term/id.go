package term

import (
	"crypto/sha256"
	"encoding/binary"
	"strconv"
	"time"
)

// ID stands for a term. Its top bits give its Class. The rest are the value of an integer, a date
// or a time that is written in the usual way, and otherwise the start of the term's SHA-256.
type ID int64

// DefaultGraph is no term's id.
const DefaultGraph ID = 0

// Class is a range of ids. Within Integers, Dates and Times, their order is that of their values.
type Class struct{ First, Last ID }

// The classes.
var (
	IRIs     = Class{1, 1<<62 - 1}
	Strings  = Class{1 << 62, 3<<61 - 1}
	Tags     = Class{3 << 61, 1<<63 - 1} // strings with a language
	Blanks   = Class{-1 << 63, -3<<61 - 1}
	Others   = Class{-3 << 61, -1<<62 - 1} // any other literal
	Integers = Class{-1 << 62, -1<<61 - 1}
	Dates    = Class{-1 << 61, -1<<60 - 1}
	Times    = Class{-1 << 60, -1}
)

// Has reports whether an id is of the class.
func (c Class) Has(id ID) bool { return c.First <= id && id <= c.Last }

// Zero returns the id of 0, or of the start of 1970.
func (c Class) Zero() ID { return c.First + (c.Last-c.First)/2 + 1 }

const timeLayout = "2006-01-02T15:04:05"

// ID returns the term's.
func (t Term) ID() ID {
	id, _ := t.Identify()
	return id
}

// Identify also returns more of the term's hash, which tells apart any two that have one id.
func (t Term) Identify() (id ID, check uint64) {
	class := Others
	switch name, text := t.SchemaType(), t.Value(); {
	case t == "":
		return DefaultGraph, 0
	case t.IsIRI():
		class = IRIs
	case t.IsSimple():
		class = Strings
	case t.IsString():
		class = Tags
	case t.IsBlank():
		class = Blanks
	case name == "integer":
		if n, err := strconv.ParseInt(text, 10, 61); err == nil && strconv.FormatInt(n, 10) == text {
			return Integers.Zero() + ID(n), 0
		}
	case name == "date" || name == "dateTime":
		class, layout := Dates, time.DateOnly
		if name != "date" {
			class = Times
			layout = timeLayout
		}
		if at, err := time.Parse(layout, text); err == nil && at.Format(layout) == text {
			return class.Zero() + ID(at.Unix()), 0
		}
	}
	sum := sha256.Sum256([]byte(t))
	return class.First + ID(binary.BigEndian.Uint64(sum[:])%uint64(class.Last-class.First)), binary.BigEndian.Uint64(sum[8:])
}

// Inline returns the term of an id that holds its value, and otherwise none.
func (id ID) Inline() Term {
	switch {
	case Integers.Has(id):
		return Schema(strconv.FormatInt(int64(id-Integers.Zero()), 10), "integer")
	case Dates.Has(id):
		return Schema(time.Unix(int64(id-Dates.Zero()), 0).UTC().Format(time.DateOnly), "date")
	case Times.Has(id):
		return Schema(time.Unix(int64(id-Times.Zero()), 0).UTC().Format(timeLayout), "dateTime")
	}
	return ""
}

// IsInline reports whether an id holds its value.
func (id ID) IsInline() bool { return Integers.First <= id && id < 0 }

// Token reads what SQL has for a term: the term itself, or else the digits of its id.
func Token(text string) (t Term, id ID, isID bool) {
	if text == "" || text[0] != '-' && (text[0] < '0' || text[0] > '9') {
		return Term(text), 0, false
	}
	n, _ := strconv.ParseInt(text, 10, 64) // we wrote it
	return ID(n).Inline(), ID(n), true
}
