package datafile

import (
	"fmt"
	"strings"
	"testing"
)

func TestJSONAsPeopleSaveIt(t *testing.T) {
	const want = "a bigint, b text\n1|}\"]\n2|∅"
	const first, second = `{"a":1,"b":"}\"]"}`, `{"a":2}`
	checkFiles(t, "a.json", []fileCase{
		{name: "array", content: "[" + first + "," + second + "]", want: want},
		{name: "indented array", content: "\ufeff[\r\n {\r\n  \"a\": 1,\r\n  \"b\": \"}\\\"]\"\r\n },\r\n " + second + "\r\n]\r\n", want: want},
		{name: "indented objects", content: "{\n\"a\":1,\"b\":\"}\\\"]\"\n}\n" + second, want: want},
		{name: "objects on one line", content: first + second, want: want},
		{name: "lines with commas", content: first + ",\n" + second + ",\n", want: want},
		{name: "trailing commas", content: "[" + first + `,{"a":2, },]`, want: want, notes: "comma before a closing bracket"},
		{name: "comment", content: "// rows\n" + first + "\n" + second, want: want, notes: `line 1: passed over "// rows"`},
		{name: "code fence", content: "```json\n[" + first + "," + second + "]\n```", want: want, notes: "line 1|1 more"},
		{name: "envelope", content: `{"tags":["x"],"meta":{"l":[{}]},` + "\n" + `"data": [ ` + first + "," + second + `],"n":NaN}`, want: want, notes: `under "data" for the rows, and passed over 3 other keys`},
		{name: "only key", content: `{"cities":[` + first + "," + second + "]}", want: want, notes: `under "cities"`},
		{name: "a page", content: `{"total_count":2,"items":[` + first + "," + second + `],"nextPageToken":"x"}`, want: want, notes: `under "items"`},
		{name: "a row with links", content: `{"id":1,"links":[{"a":1}]}`, want: "id bigint, links jsonb\n1|" + `[{"a":1}]`},
		{name: "envelope kept", content: `{"data":[{"a":1}]}`, options: Options{Format: JSONLines}, want: "data jsonb\n" + `[{"a":1}]`},
		{name: "a row with a list", content: `{"id":1,"lines":[{"a":1}]}`, want: "id bigint, lines jsonb\n1|" + `[{"a":1}]`},
		{name: "rows with lists", content: `{"data":[{"a":1}]}` + "\n" + `{"data":[]}`, want: "data jsonb\n" + `[{"a":1}]` + "\n[]"},
		{name: "NaN", content: `[{"s":"NaN","x":NaN,"y":-Infinity},{"y":1.5}]`, want: "s text, x double precision, y double precision\nNaN|NaN|-Infinity\n∅|∅|1.5"},
		{name: "nested NaN", content: `[{"x":[NaN]},{"x":NaN}]`, want: "x jsonb\n[\"NaN\"]\n\"NaN\"", notes: "became a string"},
		{name: "numbers in strings", content: `[{"x":"1.5"}]`, want: "x text\n1.5", notes: "is a JSON string; --type"},
		{name: "cut between objects", content: "[" + first + ",\n", want: "error: the file ends inside its array"},
		{name: "cut after the bracket", content: "[", want: "error: the file ends inside its array"},
		{name: "cut in an object", content: "[" + first + `,{"a":`, want: "error: the file ends inside an object"},
		{name: "two arrays", content: "[" + first + "]\n[" + second + "]", want: "error: line 2: text follows the array"},
		{name: "array of arrays", content: "[[1,2]]", want: "error: each row must be a JSON object"},
		{name: "bad value", content: "[\n" + first + ",\n{\n \"a\": tru\n}]", want: "error: line 4, column a: not JSON at byte"},
	})
}

// No cut between chunks may show in the rows or the line numbers.
func TestLongJSONArray(t *testing.T) {
	t.Parallel()
	var rows strings.Builder
	const count = 3 * jsonRows
	for i := range count {
		fmt.Fprintf(&rows, "{\n\"i\": %d, \"s\": \"%s\"},\n", i, strings.Repeat(`\"{`, i%200))
	}
	for _, around := range [][2]string{{"[", "{}]"}, {`{"meta":"` + strings.Repeat("m", 2*chunkSize) + `","rows":[`, "{}]}"}} {
		got, err := read(t, Options{}, nil, write(t, "a.json", around[0]+rows.String()+around[1]))
		must(t, err)
		if len(got.rows) != count+1 {
			t.Fatalf("got %d rows", len(got.rows))
		}
		for i, row := range got.rows[:count] {
			if row[0] != fmt.Sprint(i) || row[1] != strings.Repeat(`"{`, i%200) {
				t.Fatalf("row %d is %q", i, row)
			}
		}
	}
	_, err := read(t, Options{}, nil, write(t, "a.json", "["+rows.String()+"7]"))
	check(t, table{}, err, fmt.Sprintf("error: line %d: each row must be", 2*count+1))
}
