package test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/jackc/pgx/v5"

	"hyades/internal/base/batch"
	"hyades/internal/format/database"
)

var (
	editSeed   = flag.Uint64("edit-seed", 1, "the seed of the random edits of extracts' sources")
	editRounds = flag.Int("edit-rounds", 5, "how many refreshes follow random edits, for each kind of source")
)

// sampleType is a type of a source, and values of it that a careless checksum would confuse. The first is its zero.
type sampleType struct {
	name   string
	values []sample
}

// sample is a value as the source's SQL spells it, and as an extract shows it.
type sample struct{ literal, shown string }

// samples takes values that are shown as they are spelled, without quotes, or else pairs "literal => shown".
func samples(name string, values ...string) sampleType {
	s := sampleType{name: name}
	for _, value := range values {
		literal, shown, paired := strings.Cut(value, " => ")
		if !paired {
			literal, shown = "'"+strings.ReplaceAll(value, "'", "''")+"'", value
		}
		s.values = append(s.values, sample{literal, shown})
	}
	s.values = append(s.values, sample{"NULL", "NULL"})
	return s
}

var (
	longText    = strings.Repeat("x", 260)
	hugeNumber  = strings.Repeat("1234567890", 5)
	tinyNumber  = "0." + strings.Repeat("0", 49) + "1"
	textSamples = []string{"", "a", "A", "a ", "á", "😀", "😁", "0", ",", "','", "plumless", "buckeroo", longText + "a", longText + "A"}
	bigSamples  = []string{"0", "1", "-1", "4294967296", "4294967297", "9223372036854775807", "-9223372036854775808"}
	// The second and third differ by 2³² + 1 microseconds.
	timeSamples = []string{"2000-01-01 00:00:00", "2000-01-01 00:00:00.000002", "2000-01-01 01:11:34.967299"}

	postgresSamples = []sampleType{
		samples("bool", "f", "t"), samples("int2", "0", "1", "-1"), samples("int4", "0", "1", "-1", "-2147483648"), samples("int8", bigSamples...),
		samples("float4", "0", "-0", "1.5", "NaN"), samples("float8", "0", "-0", "0.1", "0.10000000000000002", "NaN", "-Infinity"),
		samples("numeric(12,2)", "0.00", "1.00", "-1.00", "10000.00"), samples("numeric", "0", "0.00000", "1", "-1", "10000", hugeNumber, tinyNumber),
		samples("text", textSamples...), samples("varchar(5)", "", "a", "a "), samples("char(2)", "  ", "a ", "A "), samples("bpchar", "", " ", "a", "a "), samples("bytea", `\x`, `\x00`, `\x0000`),
		samples("date", "2000-01-01", "1999-12-31", "infinity"), samples("time", "00:00:00", "24:00:00", "01:11:34.967297"), samples("timestamp", timeSamples...),
		samples("timestamptz", "2000-01-01 00:00:00+00", "2000-01-01 01:11:34.967297+00", "-infinity"), samples("interval", "00:00:00", "1 day", "24:00:00", "30 days", "1 mon"),
		samples("uuid", "00000000-0000-0000-0000-000000000000", "00000000-0000-0000-0000-000000000001"), samples("json", "null", "{}", "{ }"), samples("jsonb", "null", "1.0", "1.00"),
		samples("int4[]", "{}", "{0}", "{NULL}", "{0,NULL}", "{NULL,0}"), samples("float8[]", "{}", "{0}", "{-0}"), samples("text[]", "{}", `{""}`, `{"NULL"}`, "{NULL}"),
		samples("inet", "0.0.0.0", "0.0.0.0/0"), samples("money", "0.00", "-0.01", "0.01"), samples("oid", "0", "4294967295"),
	}
	mySQLSamples = []sampleType{
		samples("tinyint(1)", "0", "1"), samples("int", "0", "1", "11", "-1"), samples("bigint", bigSamples...), samples("bigint unsigned", "0", "18446744073709551615"),
		samples("float", "0", "1.0000001", "1.0000002"), samples("double", "0", "0.1", "0.10000000000000002"), samples("decimal(12,2)", "0.00", "1.00", "-1.00"),
		samples("decimal(65,1)", "0.0", hugeNumber+".1", hugeNumber+".2"), samples("bit(9)", "0 => 0", "1 => 1", "256 => 256"), samples("year", "0 => 0", "2000"), samples("text", textSamples...),
		samples("varchar(5) CHARACTER SET latin1", "", "e", "é", "e "), samples("varchar(5) COLLATE utf8mb4_unicode_ci", "", "ss", "ß"),
		samples("enum('', 'a')", "", "a"), samples("set('a', 'b')", "", "a", "a,b"), samples("blob", `'' => \x`, `0x00 => \x00`, `0xfe => \xfe`, `0xff => \xff`),
		samples("json", "null", `"null"`, "[1]"), samples("date", "1000-01-01", "2024-02-29"), samples("time(6)", "00:00:00", "00:00:00.000001"), samples("datetime(6)", timeSamples...),
		// In California, the last two are both 01:30.
		samples("timestamp(6) NULL", "'1970-01-01 00:00:01' => 1970-01-01 00:00:01+00", "'2024-11-03 08:30:00.5' => 2024-11-03 08:30:00.5+00", "'2024-11-03 09:30:00.5' => 2024-11-03 09:30:00.5+00"),
	}
	sqliteSamples = []sampleType{
		samples("boolean", "0 => f", "1 => t"), samples("integer", bigSamples...), samples("real", "0", "0.1", "0.10000000000000002", "9e999 => Infinity"),
		samples("decimal(10,2)", "0", "1", "-1", "123456789012345678", "1e-50 => "+tinyNumber), samples("text COLLATE NOCASE", textSamples...),
		samples("blob", `x'' => \x`, `x'00' => \x00`, `'a' || char(0) || 'b' => \x610062`, `'a' || char(0) || 'c' => \x610063`),
		samples("date", "2000-01-01", "2000-01-02"), samples("datetime", timeSamples...),
	}
)

// editedTable is the source's table "edited", and what it must now hold.
type editedTable struct {
	random *rand.Rand
	// types has each sample type twice in a row, so that a row can exchange two of its values.
	types []sampleType
	// rows has, by id, the position of each value among its type's.
	rows    map[int][]int
	pending []string
}

func (e *editedTable) tuple(id int, row []int) string {
	values := []string{fmt.Sprintf("%d, 'k%[1]d'", id)}
	for column, value := range row {
		values = append(values, e.types[column].values[value].literal)
	}
	return "(" + strings.Join(values, ", ") + ")"
}

// add makes up a row, and returns it as an item of VALUES.
func (e *editedTable) add(id int) string {
	e.rows[id] = make([]int, len(e.types))
	for column, c := range e.types {
		e.rows[id][column] = e.random.IntN(len(c.values))
	}
	return e.tuple(id, e.rows[id])
}

func (e *editedTable) set(id, column, value int) {
	e.rows[id][column] = value
	e.pending = append(e.pending, fmt.Sprintf("UPDATE edited SET c%d = %s WHERE id = %d", column, e.types[column].values[value].literal, id))
}

// edit makes one small change to a row, or to it and the next.
func (e *editedTable) edit(id int) {
	row, next := e.rows[id], e.rows[id+1]
	column := e.random.IntN(len(e.types))
	null := len(e.types[column].values) - 1
	switch kind := e.random.IntN(12); {
	case row == nil:
		e.pending = append(e.pending, "INSERT INTO edited VALUES "+e.add(id))
	case next == nil: // the row moves
		e.rows[id+1] = row
		delete(e.rows, id)
		e.pending = append(e.pending, fmt.Sprintf("UPDATE edited SET id = %d, code = 'k%[1]d' WHERE id = %d", id+1, id))
	case kind == 0:
		delete(e.rows, id)
		e.pending = append(e.pending, fmt.Sprint("DELETE FROM edited WHERE id = ", id))
	case kind <= 2 && row[column] == 0:
		e.set(id, column, null)
	case kind <= 2:
		e.set(id, column, 0)
	case kind <= 4: // a flag is flipped in both rows
		e.set(id, 0, 1-row[0]%2)
		e.set(id+1, 0, 1-next[0]%2)
	case kind <= 6:
		mine, theirs := row[column], next[column]
		e.set(id, column, theirs)
		e.set(id+1, column, mine)
	case kind <= 8:
		one, other := row[column], row[column^1]
		e.set(id, column, other)
		e.set(id, column^1, one)
	default:
		e.set(id, column, e.random.IntN(null+1))
	}
}

func (e *editedTable) shown() []string {
	var lines []string
	for id, row := range e.rows {
		values := []string{fmt.Sprintf("%d|k%[1]d", id)}
		for column, value := range row {
			values = append(values, e.types[column].values[value].shown)
		}
		lines = append(lines, strings.Join(values, "|"))
	}
	slices.Sort(lines)
	return lines
}

// randomEdits requires that verification alone keeps extracts equal to a table that is changed at random.
func randomEdits(t *testing.T, run func(statements string), conn *pgx.Conn, source, sourceURL string, types []sampleType) {
	e := &editedTable{random: rand.New(rand.NewPCG(*editSeed, 0)), rows: map[int][]int{}}
	var columns, tuples []string
	for _, c := range types {
		e.types = append(e.types, c, c)
	}
	for i, c := range e.types {
		columns = append(columns, fmt.Sprintf("c%d %s", i, c.name))
	}
	run("CREATE TABLE edited (id int PRIMARY KEY, code varchar(9), " + strings.Join(columns, ", ") + ")")
	e.wantDistinctChecksums(t, run, sourceURL)

	// These are the buckets that verification will choose. Each gets one edit, so that no other can give it away.
	const buckets, bucketRows = 20, 65
	for id := range buckets * bucketRows {
		tuples = append(tuples, e.add(id))
	}
	run("INSERT INTO edited VALUES " + strings.Join(tuples, ", "))
	mustExec(t, conn, "CREATE EXTRACT edited_id FROM "+source+" WITH (key = 'id') AS 'select * from edited'",
		"CREATE EXTRACT edited_code FROM "+source+" WITH (key = 'code') AS 'select * from edited where id >= 0'")
	for round := range *editRounds {
		e.pending = nil
		for bucket := range buckets {
			e.edit(bucket*bucketRows + 1 + e.random.IntN(6))
		}
		run(strings.Join(e.pending, ";\n"))
		mustExec(t, conn, "REFRESH edited_id, edited_code")
		want := e.shown()
		for _, extract := range []string{"edited_id", "edited_code"} {
			wantText(t, conn, lastRefresh(extract, fmt.Sprint("mode, rows_added <= ", 2*buckets)), "verified|t")
			got := slices.Sorted(strings.SplitSeq(queryText(t, conn, "TABLE "+extract), "\n"))
			for i := range min(len(got), len(want)) {
				if got[i] != want[i] {
					t.Fatalf("seed %d, round %d, %s:\n got: %s\nwant: %s\nafter %q", *editSeed, round, extract, got[i], want[i], e.pending)
				}
			}
			if len(got) != len(want) {
				t.Fatalf("seed %d, round %d: %s has %d rows, want %d", *editSeed, round, extract, len(got), len(want))
			}
		}
	}
	mustExec(t, conn, "REFRESH edited_id, edited_code")
	wantText(t, conn, lastRefresh("edited_id", "mode, rows_read"), "verified|0")
	wantText(t, conn, lastRefresh("edited_code", "mode, rows_read"), "verified|0")

	// Hashes cancel most readily in narrow rows that differ only at their ends.
	run("CREATE TABLE todo AS SELECT id, 0 AS done FROM edited")
	mustExec(t, conn, "CREATE EXTRACT todo FROM "+source+" WITH (key = 'id') AS 'select * from todo'")
	run(fmt.Sprintf("UPDATE todo SET done = 1 WHERE id %% %d IN (20, 21)", bucketRows))
	mustExec(t, conn, "REFRESH todo")
	wantText(t, conn, lastRefresh("todo", "mode, (SELECT sum(done) FROM todo)"), fmt.Sprint("verified|", 2*buckets))
}

// wantDistinctChecksums tries every value in every column, beside NULLs, and leaves the table empty.
func (e *editedTable) wantDistinctChecksums(t *testing.T, run func(statements string), sourceURL string) {
	var nulls []int
	for _, c := range e.types {
		nulls = append(nulls, len(c.values)-1)
	}
	tuples, names := []string{e.tuple(0, nulls)}, []string{"NULL"}
	for column, c := range e.types {
		for value, s := range c.values[:nulls[column]] {
			row := slices.Clone(nulls)
			row[column] = value
			tuples = append(tuples, e.tuple(len(tuples), row))
			names = append(names, fmt.Sprintf("%.20s in c%d", s.literal, column))
		}
	}
	run("INSERT INTO edited VALUES " + strings.Join(tuples, ", "))
	defer run("DELETE FROM edited")

	u, err := url.Parse(sourceURL)
	must(t, err)
	session, err := database.Open(t.Context(), database.Config{URL: u, File: func(path string) (string, error) { return path, nil }})
	must(t, err)
	defer session.Close()
	q, err := session.Describe(t.Context(), "SELECT * FROM edited ORDER BY id LIMIT 9999")
	must(t, err)
	q.Columns = q.Columns[2:]
	rows, err := q.Rows(t.Context(), "", true)
	must(t, err)
	var checksums []int64
	must(t, batch.Each(rows, func(rec arrow.RecordBatch) error {
		checksums = append(checksums, rec.Column(len(q.Columns)).(*array.Int64).Int64Values()...)
		return nil
	}))
	var ones, zeros int64
	for i, checksum := range checksums {
		if first := slices.Index(checksums, checksum); first < i {
			t.Errorf("%s has the checksum of %s", names[i], names[first])
		}
		// Two bits that always agree, as those of an extended sign do, count as one.
		changes := checksum ^ checksum<<1
		ones |= changes
		zeros |= ^changes
	}
	if len(checksums) != len(tuples) || ones&zeros != -1 {
		t.Errorf("%d rows gave %d checksums, in which the bits %064b vary", len(tuples), len(checksums), uint64(ones&zeros))
	}
}

func (s *shop) randomEdits(t *testing.T) {
	randomEdits(t, func(statements string) { mustExec(t, s.pg, statements) }, s.conn, "shop", s.url, postgresSamples)
}
