package datafile

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"hyades/internal/base/schema"
	"hyades/test/need"
)

func TestDelimitedAsPeopleSaveIt(t *testing.T) {
	const clean = "id bigint, name text\n1|Zoë\n2|b"
	for _, c := range []struct {
		name, content string
		options       Options
		want          string
	}{
		{"any line end", "id,name\r\n1,Zoë\r2,b", Options{}, clean},
		{"byte-order mark", "\ufeffID , Name\n1,Zoë\n2,b\n", Options{}, clean},
		{"UTF-16", "\xff\xfei\x00d\x00\t\x00n\x00a\x00m\x00e\x00\n\x001\x00\t\x00Z\x00o\x00\xeb\x00\n\x002\x00\t\x00b\x00", Options{}, clean},
		{"named encoding", "id,name\n1,Zo\xeb\n2,b\n", Options{Encoding: "latin1"}, clean},
		{"unnamed encoding", "id,name\n1,Zo\xeb\n2,b\n", Options{}, `error: a.csv, line 2, column name: "Zo\xeb" is not UTF-8`},
		{"NUL", "id,name\n1,a\n2,b\x00\n", Options{}, `error: line 3, column name: "b\x00" holds a NUL`},
		{"semicolons", "id;name\n1;Zoë\n2;b\n", Options{}, clean},
		{"commas in a semicolon file", "id;a,b,c\n1;x\n", Options{}, "id bigint, a,b,c text\n1|x"},
		{"sep line", "sep=:\nid:name\n1:Zoë\n2:b\n", Options{}, clean},
		{"all quoted", "\"id\",\"name\"\n\"1\",\"Zoë\"\n\"2\",\"b\"\n", Options{}, clean},
		{"space after each comma", "id, name\n1, Zoë\n2, \"b\" \n", Options{}, clean},
		{"spaces in text stay", "id,name\n 1 , a \n", Options{}, "id bigint, name text\n1| a "},
		{"blank lines", "\nid,name\n1,Zoë\n\n  \n2,b\n\n", Options{}, clean},
		{"trailing separators", "id,name,\n1,Zoë,\n2,b,,\n,,\n,,\n", Options{}, clean},
		{"a row of NULLs", "a,b\n1,2\n,\n3,4\n", Options{}, "a bigint, b bigint\n1|2\n∅|∅\n3|4"},
		{"one column", "a\n1\n\n2\n\n", Options{}, "a bigint\n1\n∅\n2"},
		{"NULL and empty text", "a,b\n1,\n2,\"\"\n3,x\n", Options{}, "a bigint, b text\n1|∅\n2|\n3|x"},
		{"quote inside a bare field", "a,b\n1,5\" nail\n", Options{}, "a bigint, b text\n1|5\" nail"},
		{"row labels", ",a\n0,x\n", Options{}, "column1 bigint, a text\n0|x"},
		{"margin", ",,id,name\n,,1,Zoë\n,,2,b\n", Options{}, clean},
		{"header only", "a,b\n", Options{}, "a text, b text"},
		{"title", "Report\n\nid,name\n1,Zoë\n2,b\n", Options{}, clean},
		{"padded title", "Report,\nid,name\n1,Zoë\n", Options{}, "id bigint, name text\n1|Zoë"},
		{"two headers", "a,,b\nid,name,x\n", Options{}, `error: line 2, column 2: "name" has no name above it`},
		{"a space inside a quoted name", "\"a\",\"b, c\"\n1, x\n", Options{}, "a bigint, b, c text\n1| x"},
		{"skipped title", "Report \"x\n\nid,name\n1,Zoë\n2,b\n", Options{Skip: 1}, clean},
		{"no header", "1,Zoë\n2,b\n", Options{}, "error: line 1: this looks like data"},
		{"named columns", "1|Zoë|\n2|b|\n", Options{Columns: []string{"id", "name"}}, clean},
		{"years as names", "land,2020\nx,1\n", Options{Header: true}, "land text, 2020 bigint\nx|1"},
		{"ignored column", "id,x,name\n1,2,Zoë\n2,3,b\n", Options{Ignore: []string{"X"}}, clean},
		{"collision", "id,ID\n1,2\n", Options{}, "id bigint, id_2 bigint\n1|2"},
		{"collision in given names", "1,2\n", Options{Columns: []string{"id", "ID"}}, `error: --columns names "id" twice`},
		{"long name", strings.Repeat("é", 40) + "\n1\n", Options{}, strings.Repeat("é", 31) + " bigint\n1"},
		{"short row", "a,b,c\n1,\"x\ny\",3\n4,5\n", Options{}, "error: line 4, column c: the row has 2 fields, not 3"},
		{"long row", "a,b\n1,2\n3,4,5\n", Options{}, "error: line 3, column 3: the row has 3 fields, not 2"},
		{"open quote", "a,b\n1,\"x\n2,y\n", Options{}, "error: line 2, column b: the quote that opens this value is never closed"},
		{"text after a quote", "a,b\n1,\"x\"y\n", Options{}, "error: line 2, column b: text follows the closing quote"},
		{"no quotes", "a,b\n1,\"x\"y\n", Options{NoQuotes: true}, "a bigint, b text\n1|\"x\"y"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := read(t, c.options, nil, write(t, "a.csv", c.content))
			check(t, got, err, c.want)
		})
	}
}

func TestCSVSpectrum(t *testing.T) {
	dir := need.Shared(t, "data/csv-spectrum")
	paths, err := filepath.Glob(filepath.Join(dir, "csvs", "*.csv"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no files: %v", err)
	}
	for _, path := range paths {
		var want, have []map[string]string
		expected, err := os.ReadFile(filepath.Join(dir, "json", strings.TrimSuffix(filepath.Base(path), "csv")+"json"))
		must(t, err)
		must(t, json.Unmarshal(expected, &want))
		asText := Options{Types: map[string]schema.Type{}} // as the expected records are
		for name := range want[0] {
			asText.Types[name] = schema.Of(schema.Text)
		}
		got, err := read(t, asText, nil, path)
		must(t, err)
		for _, row := range got.rows {
			record := map[string]string{}
			for i, field := range got.fields {
				record[field.Name] = row[i]
			}
			have = append(have, record)
		}
		if !reflect.DeepEqual(have, want) {
			t.Errorf("%s: got %q, want %q", path, have, want)
		}
	}
}

// Chunks are cut wherever the buffer ends: inside quotes, between the halves of
// an escape or of a line end. No cut may show in the rows or the line numbers.
func TestRandomTextSurvivesChunking(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pieces := []string{"a", "é", ",", `"`, `""`, "\n", "\r\n", " ", "x y"}
	var content strings.Builder
	content.WriteString("a,b\n")
	var want [][]string
	for content.Len() < 8*chunkSize {
		row := make([]string, 2)
		for i := range row {
			row[i] = "v"
			for range random.IntN(12) {
				row[i] += pieces[random.IntN(len(pieces))]
			}
			if strings.ContainsAny(row[i], ",\n") || random.IntN(2) == 0 {
				content.WriteString(`"` + strings.ReplaceAll(row[i], `"`, `""`) + `"`)
			} else {
				content.WriteString(row[i])
			}
			content.WriteString([]string{",", "\n", ",", "\r\n"}[i+2*random.IntN(2)])
		}
		want = append(want, row)
	}
	got, err := read(t, Options{}, nil, write(t, "a.csv", content.String()+strings.Repeat(",\n", chunkSize)))
	must(t, err)
	if !slices.EqualFunc(got.rows, want, slices.Equal) {
		t.Errorf("got %d rows, which are not the %d written", len(got.rows), len(want))
	}
	_, err = read(t, Options{}, nil, write(t, "a.csv", content.String()+"1,2,3\n"))
	check(t, table{}, err, fmt.Sprintf("error: line %d, column 3", strings.Count(content.String(), "\n")+1))
}

var compressors = map[string]func(io.Writer) (io.WriteCloser, error){
	".gz":  func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil },
	".zst": func(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w) },
	".xz":  func(w io.Writer) (io.WriteCloser, error) { return xz.NewWriter(w) },
}

func compress(t *testing.T, extension string, content []byte) string {
	var packed bytes.Buffer
	w, err := compressors[extension](&packed)
	must(t, err)
	_, err = w.Write(content)
	must(t, err)
	must(t, w.Close())
	return packed.String()
}

func TestCompression(t *testing.T) {
	const content, want = "a\tb\n1\tx,y\n", "a bigint, b text\n1|x,y"
	packed := map[string]string{".bz2": "\x42\x5a\x68\x39\x31\x41\x59\x26\x53\x59\x07\x98\x5a\x85\x00\x00\x03\x59\x80\x00\x30\x00\x04\x20\x00\x30\x00\x00\x60\x20\x00\x21\xa0\xd3\x6a\x10\xc0\x86\xf8\x22\x88\xf1\x77\x24\x53\x85\x09\x00\x79\x85\xa8\x50"}
	for extension := range compressors {
		packed[extension] = compress(t, extension, []byte(content))
	}
	for extension, data := range packed {
		got, err := read(t, Options{}, nil, write(t, "a.TSV"+extension, data))
		check(t, got, err, want)
		got, err = read(t, Options{}, nil, write(t, "a.tsv"+extension, data[:len(data)-3]))
		check(t, got, err, "error: the compressed data is cut short")
	}
	got, err := read(t, Options{}, nil, write(t, "a.csv", "BZh,b\n1,2\n"))
	check(t, got, err, "bzh bigint, b bigint\n1|2")
}

func BenchmarkDelimited(b *testing.B) {
	row := "1552,7706,1,17,21168.23,0.04,0.02,N,O,1996-03-13,1996-02-12,1996-03-22,DELIVER IN PERSON,TRUCK,\"egular courts, above the\"\n"
	content := "a,b,c,d,e,f,g,h,i,j,k,l,m,n,o\n" + strings.Repeat(row, 400_000)
	files, err := Open(b.Context(), []string{write(b, "a.csv", content)}, Options{})
	must(b, err)
	defer files.Close()
	plan, err := files.Plan(b.Context(), nil, Sample)
	must(b, err)
	b.SetBytes(int64(len(content)))
	for b.Loop() {
		rows := plan.Read(b.Context())
		for err = nil; err == nil; {
			_, err = rows.Next()
		}
		rows.Close()
	}
}
