package datafile

import (
	"archive/zip"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hyades/internal/base/schema"
)

func zipOf(t *testing.T, members map[string]string) string {
	var packed strings.Builder
	w := zip.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(members)) {
		out, err := w.Create(name)
		must(t, err)
		_, err = out.Write([]byte(members[name]))
		must(t, err)
	}
	must(t, w.Close())
	return packed.String()
}

func TestFoldersAndZips(t *testing.T) {
	t.Parallel()
	parquet, err := os.ReadFile(writeParquet(t, "a.parquet", "SELECT 3 AS id, DATE '2024-01-31' AS day"))
	must(t, err)
	members := map[string]string{
		"year=2023/city=A%2FB/a.csv":                        "id\n1\n",
		"year=2023/city=__HIVE_DEFAULT_PARTITION__/b.jsonl": `{"id":2}`,
		"year=2024/city=C/c.parquet":                        string(parquet),
		"year=2024/city=C/_SUCCESS":                         "",
		"_temporary/d.csv":                                  "id\n9\n",
		"__MACOSX/._a.csv":                                  "\x00",
		"README.txt":                                        "about",
	}
	dir := t.TempDir()
	for name, content := range members {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	for _, path := range []string{dir, write(t, "a.zip", zipOf(t, members)), write(t, "download", zipOf(t, members))} {
		got, err := read(t, Options{}, nil, path)
		check(t, got, err, "id bigint, year bigint, city text, day date\n1|2023|A/B|∅\n2|2023|∅|∅\n3|2024|C|2024-01-31")
		checkNotes(t, got, "passed over the file README.txt|column year comes from the name of a folder|lacks the column day")
	}

	one := filepath.Join(dir, "year=2023/city=A%2FB/a.csv")
	got, err := read(t, Options{}, []schema.Field{{Name: "id", Type: schema.Of(schema.Int4)}, {Name: "year", Type: schema.Of(schema.Int2)}}, one)
	check(t, got, err, "id integer, year smallint\n1|2023")
	checkNotes(t, got, "the table has no column city")
	got, err = read(t, Options{Ignore: []string{"year", "city"}}, nil, one)
	check(t, got, err, "id bigint\n1")
}

func TestZipIsBounded(t *testing.T) {
	t.Parallel()
	claiming := func(size uint64) string {
		var packed strings.Builder
		w := zip.NewWriter(&packed)
		out, err := w.CreateRaw(&zip.FileHeader{Name: "a.csv", CompressedSize64: uint64(len(cities)), UncompressedSize64: size})
		must(t, err)
		_, err = out.Write([]byte(cities))
		must(t, errors.Join(err, w.Close()))
		return packed.String()
	}
	full := Options{CheckRoom: func(int64) error { return errors.New("the disk is full") }}
	temp := t.TempDir()
	for _, c := range []struct {
		name, content string
		options       Options
		want          string
	}{
		{"a.zip", claiming(1 << 30), Options{}, "error: it expands to more than 256 MiB"},
		{"a.xlsx", claiming(1 << 63), Options{}, "error: it expands to more than 256 MiB"},
		{"a.zip", claiming(3), Options{}, "error: a.csv: zip: not a valid zip file"},
		{"a.zip", zipOf(t, map[string]string{"a.csv": cities}), full, "error: the disk is full"},
		{"a.zip", zipOf(t, map[string]string{"b.zip": zipOf(t, map[string]string{"a.csv": cities})}), Options{}, "error: a zip inside"},
		{"a.zip", zipOf(t, map[string]string{"../data.txt": cities}), Options{}, citiesTable},
	} {
		c.options.TempDir = temp
		got, err := read(t, c.options, nil, write(t, c.name, c.content))
		check(t, got, err, c.want)
	}
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}
