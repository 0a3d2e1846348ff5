package pgvalue

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// checkRoundTrip wants a clean refusal, or a value that survives both forms.
func checkRoundTrip(t *testing.T, typ schema.Type, input []byte, f Format) {
	t.Helper()
	zone, _ := LoadZone("Europe/Amsterdam")
	s := Settings{Zone: zone, ExtraFloatDigits: 1, Now: time.Unix(1e9, 0)}
	text, err := encodeOne(typ, input, f, Text, s)
	if err != nil {
		if e := sqlerr.From(err); e.Code == sqlerr.InternalError || CheckText([]byte(e.Message+e.Detail)) != nil {
			t.Errorf("%s %q: unclean error %q", typ, input, err)
		}
		return
	}
	for _, form := range []Format{Text, Binary} {
		encoded, err := encodeOne(typ, input, f, form, s)
		must(t, err)
		if back, err := encodeOne(typ, encoded, form, Text, s); err != nil || !bytes.Equal(back, text) {
			t.Errorf("%s %q is %q, but %q reads back as %q, %v", typ, input, text, encoded, back, err)
		}
	}
}

func TestRandomValuesSurviveBothForms(t *testing.T) {
	random := rand.New(rand.NewPCG(*seed, 1))
	for _, s := range sections(t) {
		for range *rounds {
			checkRoundTrip(t, s.t, []byte(s.mutant(random)), Text)
			if size := Size(s.t); size > 0 {
				bits := be.AppendUint64(be.AppendUint64(nil, uint64(int64(random.Uint64())>>random.IntN(64))), random.Uint64())
				checkRoundTrip(t, s.t, bits[:size], Binary)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	all := sections(f)
	for i, s := range all {
		for _, input := range s.inputs[:min(4, len(s.inputs))] {
			f.Add(uint8(i), []byte(input))
			if binary, err := encodeOne(s.t, []byte(input), Text, Binary, Settings{}); err == nil {
				f.Add(uint8(i), binary)
			}
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, input []byte) {
		checkRoundTrip(t, all[int(which)%len(all)].t, input, Text)
		checkRoundTrip(t, all[int(which)%len(all)].t, input, Binary)
	})
}

func TestCommonValuesDoNotAllocate(t *testing.T) {
	zone, _ := LoadZone("America/New_York")
	s := Settings{Zone: zone, ExtraFloatDigits: 1}
	for name, text := range map[string]string{
		"bool": "t", "int4": "-12345", "int8": "1234567890123", "float8": "3.14159", "numeric": "1234.50", "numeric(15,2)": "-1234.5",
		"text": "naïve", "char(10)": "abc", "bytea": `\x00ff`, "uuid": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "int4[]": "{1,NULL}",
		"date": "2024-02-29", "time": "12:34:56", "timestamp": "2024-02-29 12:34:56.5", "timestamptz": "2024-02-29 12:34:56",
	} {
		for _, form := range []Format{Text, Binary} {
			typ := typeNamed(name)
			input, err := encodeOne(typ, []byte(text), Text, form, s)
			must(t, err)
			column, err := decodeOne(typ, input, form, s)
			must(t, err)
			decode, err := NewDecoder(typ, array.NewBuilder(memory.DefaultAllocator, batch.InputType(typ)), form, s)
			must(t, err)
			encode, err := NewEncoder(typ, column, form, s)
			must(t, err)
			buf := make([]byte, 0, 100)
			// The average is rounded down, which forgives a builder's doubling.
			if n := testing.AllocsPerRun(1000, func() { _ = decode(input); _, _ = encode(buf, 0) }); n > 0 {
				t.Errorf("%s in format %d allocates %v times for each value", name, form, n)
			}
		}
	}
}

func TestClockWords(t *testing.T) {
	zone, _ := LoadZone("Asia/Tokyo")
	s := Settings{Zone: zone, Now: time.Date(2024, 2, 28, 20, 30, 0, 5000, time.UTC)}
	for _, c := range [][3]string{
		{"timestamptz", "now", "2024-02-29 05:30:00.000005+09"}, {"time", "NOW", "05:30:00.000005"}, {"date", "today", "2024-02-29"},
		{"timestamp", "tomorrow 09:00", "2024-03-01 09:00:00"}, {"timestamptz", "yesterday", "2024-02-28 00:00:00+09"},
	} {
		if got, err := Canonical(typeNamed(c[0]), c[1], s); got != c[2] {
			t.Errorf("%s %q: got %q, %v; want %q", c[0], c[1], got, err, c[2])
		}
	}
}

func TestJSONBIsBounded(t *testing.T) {
	deep := strings.Repeat(`{"a":`, 10001) + "1" + strings.Repeat("}", 10001)
	if _, err := NormalizeJSONB([]byte(deep)); !sqlerr.Is(err, sqlerr.InvalidTextRepresentation) {
		t.Errorf("deep nesting: got %v", err)
	}
	swelling := "[" + strings.Repeat("1e131071,", 100_000) + "0]"
	if _, err := NormalizeJSONB([]byte(swelling)); !sqlerr.Is(err, sqlerr.ProgramLimitExceeded) {
		t.Errorf("numbers that swell to 13 GB: got %v", err)
	}
}
