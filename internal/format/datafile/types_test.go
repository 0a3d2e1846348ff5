package datafile

import (
	"errors"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/base/tz"
)

// oneColumn writes values, separated by |, as the second column of a file.
func oneColumn(t *testing.T, values string) string {
	return write(t, "a.tsv", "k\tv\nk\t"+strings.ReplaceAll(values, "|", "\nk\t")+"\n")
}

func (got table) column() string {
	var values []string
	for _, row := range got.rows {
		values = append(values, row[0])
	}
	return strings.TrimPrefix(got.types(), "v ") + ": " + strings.Join(values, "|")
}

func checkColumn(t *testing.T, values string, options Options, into []schema.Field, want string) table {
	t.Helper()
	options.Ignore = []string{"k"}
	got, err := read(t, options, into, oneColumn(t, values))
	if strings.HasPrefix(want, "error: ") {
		check(t, got, err, want)
	} else if err != nil || got.column() != want {
		t.Errorf("%s: got %s, %v; want %s", values, got.column(), err, want)
	}
	return got
}

func TestChosenTypesKeepEveryValue(t *testing.T) {
	for _, c := range []struct {
		values  string
		options Options
		want    string
		note    string
	}{
		{values: "1|-9223372036854775808|0|", want: "bigint: 1|-9223372036854775808|0|∅"},
		{values: "1|2.75|-.5|1.2e1", want: "numeric(18,2): 1.00|2.75|-0.50|12.00"},
		{values: "12345678901234567890|12345678901234567891", want: "numeric(38,0): 12345678901234567890|12345678901234567891"},
		{values: "9223372036854775808", want: "numeric(38,0): 9223372036854775808"},
		{values: "0.30000000000000004|1e-300|0.10000000000000001", want: "double precision: 0.30000000000000004|1e-300|0.1"},
		{values: "0.1234567890123456789012", want: "numeric(38,22): 0.1234567890123456789012"},
		{values: "1|NaN|-inf", want: "double precision: 1|NaN|-Infinity"},
		{values: "9007199254740993|NaN", want: "text: 9007199254740993|NaN", note: "no number type"},
		{values: strings.Repeat("12", 20), want: "numeric: " + strings.Repeat("12", 20)},
		{values: "12345|00501", want: "text: 12345|00501", note: `spelling of "00501"`},
		{values: "+4420|1", want: "text: +4420|1", note: "spelling"},
		{values: "12E3|123", want: "text: 12E3|123", note: "spelling"},
		{values: "1|2|about 3", want: "text: 1|2|about 3", note: `"about 3" (`},
		{values: "$1.50|-$2|$-3|($4)|$ 1,005|6", want: "numeric(18,2): 1.50|-2.00|-3.00|-4.00|1005.00|6.00", note: "currency $"},
		{values: "1,5 €|2€", want: "numeric(18,1): 1.5|2.0", note: "currency €"},
		{values: "CHF 1'234.50|CHF 2", want: "numeric(18,2): 1234.50|2.00", note: "currency CHF"},
		{values: "R$ 1.234,50", want: "numeric(18,2): 1234.50", note: "points divide thousands"},
		{values: "$1,234|$5", want: "bigint: 1234|5", note: "commas divide thousands"},
		{values: "$1|€2", want: "text: $1|€2", note: "is not in the unit of"},
		{values: "12%|+1.5 %|0", want: "numeric(18,1): 12.0|1.5|0.0", note: "12% is 12"},
		{values: "12%|0.5", want: "text: 12%|0.5", note: "is not in the unit of"},
		{values: "(42)|7", want: "bigint: -42|7", note: "brackets are negative"},
		{values: "−42|7-", want: "bigint: -42|-7", note: "are negative"},
		{values: "４２．５", want: "numeric(18,1): 42.5", note: "full-width"},
		{values: "5 kg|6 kg", want: "text: 5 kg|6 kg", note: `unit of "5 kg"`},
		{values: "1,234|1,234,567|12,34,567", want: "bigint: 1234|1234567|1234567", note: "commas divide thousands"},
		{values: "1.234|0,5", want: "numeric(18,1): 1234.0|0.5", note: "points divide thousands"},
		{values: "1,234|0,125", want: "numeric(18,3): 1.234|0.125", note: "the decimal mark is a comma"},
		{values: "1.234|2.345", want: "numeric(18,3): 1.234|2.345"},
		{values: "39.580|950", want: "error: --decimal point or --decimal comma"},
		{values: "39.580|950|12345", want: "numeric(18,3): 39.580|950.000|12345.000"},
		{values: "1.5|2,5", want: `error: "2,5" has a decimal comma, but "1.5"`},
		{values: "1,23,4|12 34|1.2.3|A$|5-6", want: "text: 1,23,4|12 34|1.2.3|A$|5-6"},
		{values: "(020)", want: "text: (020)", note: "spelling"},
		{values: "192.168.100.200", want: "text: 192.168.100.200", note: "spelling"},
		{values: "+44 207 946", want: "text: +44 207 946", note: "spelling"},
		{values: "1|NA|n/a|NULL|\\N", want: "bigint: 1|∅|∅|∅|∅", note: "4 in v"},
		{values: "NO|NA|DE", want: "text: NO|NA|DE", note: `"NA" (`},
		{values: `NO|NA|"NA"`, options: Options{Nulls: []string{"NA"}}, want: "text: NO|∅|NA"},
		{values: "1|-999", options: Options{Nulls: []string{"-999"}}, want: "bigint: 1|∅"},
		{values: "1|1,234", want: `error: line 3, column v: "1,234" looks like a number with separators`},
		{values: "1,234|1,234,567.5", options: Options{Decimal: Point}, want: "numeric(18,1): 1234.0|1234567.5"},
		{values: "1.234|-1\u00a0234,5", options: Options{Decimal: Comma}, want: "numeric(18,1): 1234.0|-1234.5", note: "spaces"},
		{values: "1,2", options: Options{Types: map[string]schema.Type{"V": {Kind: schema.Text}}}, want: "text: 1,2"},
		{values: "TRUE|false", want: "boolean: t|f"},
		{values: "T|F", want: "text: T|F"},
		{values: "2024-01-31|2024/2/1|3 Feb 2024|March 4, 2024|05-APR-2024", want: "date: 2024-01-31|2024-02-01|2024-02-03|2024-03-04|2024-04-05"},
		{values: "2024-01-31|2023-02-29", want: "text: 2024-01-31|2023-02-29", note: `"2023-02-29"`},
		{values: "01/02/2024|03/04/2024", want: `error: line 2, column v: "01/02/2024" may have the day or the month first`},
		{values: "01.02.2024|13.02.2024", want: "date: 2024-02-01|2024-02-13", note: "day first"},
		{values: "1/2/2024 12:05 AM|2/13/2024 1:00:07 PM", want: "timestamp: 2024-01-02 00:05:00|2024-02-13 13:00:07", note: "month first"},
		{values: "01/02/2024", options: Options{DateOrder: MonthFirst}, want: "date: 2024-01-02"},
		{values: "13/02/2024|02/13/2024", want: `error: "02/13/2024" has the month first, but "13/02/2024"`},
		{values: "1/2/24", want: "error: may have the day or the month first"},
		{values: "1/31/24|2/1/39|2/1/70", want: "date: 2024-01-31|2039-02-01|1970-02-01", note: "from 1970 to 2039"},
		{values: "1/31/24|6/17/47", want: `error: "6/17/47" may be in this century or the last`},
		{values: "1/31/24|6/17/47", options: Options{EarliestYear: 1930}, want: "date: 2024-01-31|1947-06-17", note: "month first"},
		{values: "31.01.24|01.02.24", want: "date: 2024-01-31|2024-02-01", note: "day first"},
		{values: "31-Jan-24", want: "date: 2024-01-31", note: "two digits"},
		{values: "24/01/31|24/02/15", want: "error: may have the year first or last; say which with --date-order ymd"},
		{values: "24-01-31", want: "error: may have the year first or last"},
		{values: "24/01/31|99/02/15", options: Options{DateOrder: YearFirst}, want: "date: 2024-01-31|1999-02-15", note: "two digits"},
		{values: "1.2.24|1.10.13", want: "text: 1.2.24|1.10.13"},
		{values: "Wed, 31 Jan 2024 10:00:00 GMT|Thu Feb  1 10:00:00 +0100 2024", want: "timestamptz: 2024-01-31 10:00:00+00|2024-02-01 09:00:00+00"},
		{values: "Wednesday, January 31st, 2024|Thu 2024-02-01|2nd Feb 2024", want: "date: 2024-01-31|2024-02-01|2024-02-02"},
		{values: "Tue 01/02/2024", want: "date: 2024-01-02", note: "month first"},
		{values: "Mon, 31 Jan 2024", want: "text: Mon, 31 Jan 2024"},
		{values: "2024-01-31|1969-12-31T23:59:59.5", want: "timestamp: 2024-01-31 00:00:00|1969-12-31 23:59:59.5"},
		{values: "2024-01-31T10:00:00Z|2024-01-31 10:00:00-05:30", want: "timestamptz: 2024-01-31 10:00:00+00|2024-01-31 15:30:00+00"},
		{values: "2024-01-31T10:00Z|2024-01-31T10:00", want: "text: 2024-01-31T10:00Z|2024-01-31T10:00", note: "it mixes"},
		{values: "2024-01-31 10:00:00.1234567", want: "text: 2024-01-31 10:00:00.1234567", note: "finer than a microsecond"},
		{values: "2024-01-31 10:00:00.1234567", options: Options{Round: true}, want: "timestamp: 2024-01-31 10:00:00.123457"},
		{values: "10:00:01", want: "time: 10:00:01"},
		{values: "12:30", want: "text: 12:30"},
	} {
		notes := strings.Join(checkColumn(t, c.values, c.options, nil, c.want).notes, "\n")
		if !strings.Contains(notes, c.note) || c.note == "" && notes != "" {
			t.Errorf("%s: the notes are %q, want %q", c.values, notes, c.note)
		}
	}
}

func TestExistingColumnsRefuseWhatTheyWouldChange(t *testing.T) {
	money := schema.Type{Kind: schema.Numeric, Precision: 5, Scale: 2}
	for _, c := range []struct {
		into    schema.Type
		values  string
		options Options
		want    string
	}{
		{into: schema.Of(schema.Int2), values: "007|+1|12.0|1e3|NA", want: "smallint: 7|1|12|1000|∅"},
		{into: schema.Of(schema.Int2), values: "1|32768", want: `error: line 3, column V: "32768" is out of range for type smallint`},
		{into: schema.Of(schema.Int8), values: "9223372036854775808", want: "error: out of range"},
		{into: schema.Of(schema.Int4), values: "2.75", want: `error: "2.75" would be rounded`},
		{into: schema.Of(schema.Int4), values: "abc", want: `error: "abc" is not a value of type integer`},
		{into: money, values: "2.750|-999.99", want: "numeric(5,2): 2.75|-999.99"},
		{into: money, values: "$1.50|($2)", want: "numeric(5,2): 1.50|-2.00"},
		{into: money, values: "$1.50|€2", want: `error: line 3, column v: "€2" is not in the unit of "$1.50"`},
		{into: money, values: "1,5|2", want: "numeric(5,2): 1.50|2.00"},
		{into: schema.Of(schema.Int4), values: "1.000|950", want: "error: --decimal point or --decimal comma"},
		{into: money, values: "2.755", want: "error: would be rounded"},
		{into: money, values: "-2.755|0.004", options: Options{Round: true}, want: "numeric(5,2): -2.76|0.00"},
		{into: money, values: "999.995", options: Options{Round: true}, want: "error: out of range"},
		{into: schema.Of(schema.Numeric), values: "1.234,5|NA", options: Options{Decimal: Comma}, want: "numeric: 1234.5|∅"},
		{into: schema.Type{Kind: schema.Numeric, Precision: 50, Scale: 1}, values: "1,50|0,000", want: "numeric(50,1): 1.50|0.000"},
		{into: schema.Type{Kind: schema.Numeric, Precision: 50, Scale: 1}, values: "1.55", want: "error: would be rounded"},
		{into: schema.Of(schema.Float8), values: "0.1|1e22|10000000000000000000000|NaN", want: "double precision: 0.1|1e+22|1e+22|NaN"},
		{into: schema.Of(schema.Float8), values: "9007199254740993", want: "error: would be rounded"},
		{into: schema.Of(schema.Float4), values: "1e39", want: "error: out of range"},
		{into: schema.Of(schema.Bool), values: "Y|0|t", want: "boolean: t|f|t"},
		{into: schema.Of(schema.Date), values: "2024-01-31 00:00:00|-infinity", want: "date: 2024-01-31|-infinity"},
		{into: schema.Of(schema.Date), values: "2024-01-31 10:00", want: "error: would lose its time of day"},
		{into: schema.Of(schema.Date), values: "01/02/2024", want: "error: may have the day or the month first"},
		{into: schema.Of(schema.Timestamp), values: "2024-01-31 10:00+02", want: "error: would lose its offset"},
		{into: schema.Type{Kind: schema.Timestamp, Dropped: 6}, values: "2024-01-31 10:00:00.5", want: "error: would be rounded"},
		{into: schema.Of(schema.TimestampTZ), values: "2024-01-31 10:00", options: Options{Zone: time.FixedZone("", 3600)}, want: "timestamptz: 2024-01-31 09:00:00+00"},
		{into: schema.Of(schema.TimestampTZ), values: "2024-11-03 01:30", options: Options{Zone: newYork()}, want: "timestamptz: 2024-11-03 06:30:00+00"},
		{into: schema.Of(schema.TimestampTZ), values: "2024-03-10 02:30", options: Options{Zone: newYork()}, want: "timestamptz: 2024-03-10 07:30:00+00"},
		{into: schema.Of(schema.Text), values: "007|NA", want: "text: 007|NA"},
	} {
		if !strings.HasPrefix(c.want, "error") {
			c.want = "V " + c.want
		}
		checkColumn(t, c.values, c.options, []schema.Field{{Name: "other", Type: c.into}, {Name: "V", Type: c.into}}, c.want)
	}
	got, err := read(t, Options{}, []schema.Field{{Name: "v", Type: money}}, oneColumn(t, "1"))
	check(t, got, err, `error: the table has no column "k" (it has v)`)
}

// Whatever follows the sampled rows, a sampled plan must either give up or agree with a full one.
func TestSampleNeverChangesTheResult(t *testing.T) {
	values := []string{
		"", "NA", "NaN", "7", "2.75", "2.750", "1e+3", "007", "12345678901234567891", "0.30000000000000004", "true", "t", "1,5", "infinity",
		"2024-01-31", "13/01/2024", "01/13/2024", "01/02/2024", "2024-01-31 00:00:00", "2024-01-31 10:00:00Z", "10:00:00", "10:00", "word",
		"1.234", "1.230", "1,234", "1,234.5", "1 234", "$5", "€5", "5%", "(5)", "1/31/24", "31/01/24",
	}
	random := rand.New(rand.NewPCG(2, 2))
	// A long ignored column takes the late value past the sample in few rows.
	filler, gaveUp := strings.Repeat("x", chunkSize/2), 0
	const trials = 70
	for trial := range trials {
		early, late := values[trial%len(values)], values[random.IntN(len(values))]
		path := write(t, "a.tsv", "k\tv\n"+strings.Repeat(filler+"\t"+early+"\n", 4*samplePieces)+"k\t"+late+"\n")
		options := Options{Ignore: []string{"k"}}
		sampled, err := readAt(t, Sample, options, nil, path)
		if errors.Is(err, ErrSample) {
			gaveUp++
			continue
		}
		whole, wholeErr := readAt(t, AllRows, options, nil, path)
		if (err == nil) != (wholeErr == nil) || err == nil && (sampled.String() != whole.String() || len(sampled.notes) < len(whole.notes) && converted(whole.fields[0].Type)) {
			t.Errorf("%q then %q: the sample gives %s, %v; all rows give %s, %v", early, late, sampled.column(), err, whole.column(), wholeErr)
		}
	}
	if gaveUp == 0 || gaveUp == trials {
		t.Errorf("the sample gave up in %d of %d trials", gaveUp, trials)
	}
}

func TestLateValuesChangeTheDecimalMark(t *testing.T) {
	t.Parallel()
	filler := strings.Repeat("x", chunkSize/2)
	file := func(name, early, late string) string {
		return write(t, name, "k\ta\tb\n"+strings.Repeat(filler+"\t"+early+"\n", 4*samplePieces)+"k\t"+late+"\n")
	}
	options := Options{Ignore: []string{"k"}}
	for _, into := range [][]schema.Field{nil, {{Name: "a", Type: schema.Of(schema.Int8)}, {Name: "b", Type: schema.Of(schema.Float8)}}} {
		got, err := read(t, options, into, file("a.tsv", "1.000\t2", "7\t2,5"))
		if err != nil || got.rows[0][0] != "1000" {
			t.Errorf("into %v, with a late decimal comma: got %q, %v", into, got.rows, err)
		}
		got, err = read(t, options, into, file("a.tsv", "1.000\t2", "950\t2"))
		check(t, got, err, "error: --decimal comma")
	}
}

func TestLateValuesWidenTheType(t *testing.T) {
	early := strings.Repeat("1,,5\n", (samplePieces+2)*chunkSize/5)
	got, err := read(t, Options{}, nil, write(t, "a.csv", "a,b,c\n"+early+"2.75,3,007\n"))
	must(t, err)
	got.rows = got.rows[len(got.rows)-2:]
	check(t, got, nil, "a numeric(18,2), b bigint, c text\n1.00|∅|5\n2.75|3|007")
}

func TestScalingAgreesWithExactArithmetic(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	digits := func(most int) (text string) {
		for range random.IntN(most) {
			text += string("0019"[random.IntN(4)])
		}
		return text
	}
	for range 20_000 {
		text := []string{"", "-"}[random.IntN(2)] + "0" + digits(24) + "." + digits(24) + "e" + strconv.Itoa(random.IntN(30)-15)
		precision := 1 + random.IntN(schema.MaxPrecision)
		scale := random.IntN(precision + 1)
		value, _ := new(big.Rat).SetString(text)
		want, _ := new(big.Int).SetString(strings.Replace(value.FloatString(scale), ".", "", 1), 10)
		rounded, _ := new(big.Rat).SetString(value.FloatString(scale))

		var n number
		if !n.parse([]byte(text)) {
			t.Fatalf("%s is not a number", text)
		}
		got, exact, fits := n.scaled([]byte(text), precision, scale)
		if fits != (len(new(big.Int).Abs(want).String()) <= precision) || fits && (got.BigInt().Cmp(want) != 0 || exact != (rounded.Cmp(value) == 0)) {
			t.Fatalf("%s as numeric(%d,%d): got %v, exact %t, fits %t; want %v", text, precision, scale, got.BigInt(), exact, fits, want)
		}
	}
}

func newYork() *time.Location {
	zone, _ := tz.Load("America/New_York")
	return zone
}
