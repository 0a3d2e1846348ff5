package test

import (
	"compress/gzip"
	"crypto/md5"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"hyades/test/cluster"
	"hyades/test/need"
)

var logicEvery = flag.Int("sqllogictest-every", 60, "run every nth query of sqllogictest; 1 runs all")

// logicRecord is a statement or a query of the corpus.
type logicRecord struct {
	sql string
	// types has a letter for each column of a query, and is empty for a statement.
	types, sort string
	want        []string
}

func logicRead(t *testing.T, path string) (records []logicRecord) {
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	var in io.Reader = file
	if strings.HasSuffix(path, ".gz") {
		in, err = gzip.NewReader(file)
		if err != nil {
			t.Fatal(err)
		}
	}
	data, err := io.ReadAll(in)
	if err != nil {
		t.Fatal(err)
	}
	for block := range strings.SplitSeq(strings.ReplaceAll(string(data), "\r", ""), "\n\n") {
		lines := strings.Split(strings.Trim(block, "\n"), "\n")
		for i, line := range lines {
			words := strings.Fields(line + " . .")
			if words[0] == "onlyif" && words[1] != "postgresql" || words[0] == "skipif" && words[1] == "postgresql" {
				break
			}
			if words[0] == "statement" || words[0] == "query" {
				text, want, _ := strings.Cut(strings.Join(lines[i+1:], "\n"), "\n----")
				r := logicRecord{sql: text, want: strings.Fields(want)}
				if words[0] == "query" {
					r.types, r.sort = words[1], words[2]
				}
				records = append(records, r)
				break
			}
		}
	}
	return records
}

// matches prints rows as the corpus's runner does, and compares them with the corpus's answer.
func (r logicRecord) matches(rows [][]string) bool {
	printed := make([][]string, len(rows))
	for i, row := range rows {
		for j, value := range row {
			if n, err := strconv.ParseFloat(value, 64); err == nil && j < len(r.types) {
				switch r.types[j] {
				case 'I':
					value = strconv.FormatInt(int64(n), 10)
				case 'R':
					value = fmt.Sprintf("%.3f", n)
				}
			}
			printed[i] = append(printed[i], value)
		}
	}
	if r.sort == "rowsort" {
		slices.SortFunc(printed, slices.Compare)
	}
	values := slices.Concat(printed...)
	if r.sort == "valuesort" {
		slices.Sort(values)
	}
	hashed := fmt.Sprintf("%d values hashing to %x", len(values), md5.Sum([]byte(strings.Join(values, "\n")+"\n")))
	return slices.Equal(values, r.want) || hashed == strings.Join(r.want, " ")
}

var logicTable = regexp.MustCompile(`^CREATE TABLE \w+\((\w+)`)

// Every query gives the corpus's answer, from hashed tables and from replicated ones.
func TestQuerySQLLogic(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(need.Shared(t, "data/sqllogictest"), "*.test*"))
	c := cluster.Start(t, 3)
	ran := 0
	for i, path := range paths {
		whole, hashed := queryInSchema(t, c, fmt.Sprint("whole", i)), queryInSchema(t, c, fmt.Sprint("hashed", i))
		for n, r := range logicRead(t, path) {
			if r.types == "" {
				mustExec(t, whole[0], r.sql)
				if key := logicTable.FindStringSubmatch(r.sql); key != nil {
					r.sql += " WITH (hash = '" + key[1] + "')"
				}
				mustExec(t, hashed[0], r.sql)
				continue
			}
			if n%*logicEvery != 0 {
				continue
			}
			ran++
			for layout, conn := range map[string]*pgx.Conn{"replicated": whole[n%3], "hashed": hashed[n%3]} {
				got, err := queryRows(t, conn, r.sql)
				if err != nil || !r.matches(got) {
					t.Errorf("%s: %s\n%s tables give %v, %v\nthe corpus has %v", filepath.Base(path), r.sql, layout, got, err, r.want)
				}
			}
		}
	}
	t.Logf("%d queries", ran)
	if ran == 0 {
		t.Error("the corpus has no queries")
	}
}
