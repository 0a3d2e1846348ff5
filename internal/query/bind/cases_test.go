package bind

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hyades/internal/base/lists"
)

var recordFrom = flag.String("record", "", "the URL of a scratch PostgreSQL `server`, whose answers replace those in testdata/*.sql; its schema public is dropped")

// In a file of cases each statement is one line. Its answer, if it has rows or
// fails, follows on a line that starts with one of these.
const (
	theirs = "--> " // recorded from PostgreSQL
	ours   = "--! " // written here: a refusal, or a function that PostgreSQL lacks
)

type sqlCase struct {
	comments, statement string
	want                answer
	ours                bool
}

func readCases(t testing.TB, path string) (cases []*sqlCase) {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	comments := ""
	for line := range strings.Lines(string(content)) {
		switch {
		case strings.HasPrefix(line, theirs) || strings.HasPrefix(line, ours):
			last := cases[len(cases)-1]
			last.ours = strings.HasPrefix(line, ours)
			if err := json.Unmarshal([]byte(line[len(theirs):]), &last.want); err != nil {
				t.Fatalf("%s: %s: %v", path, line, err)
			}
		case strings.HasPrefix(line, "--") || line == "\n":
			comments += line
		default:
			cases, comments = append(cases, &sqlCase{comments: comments, statement: strings.TrimSpace(line)}), ""
		}
	}
	return cases
}

// fixture returns the statements that make the tables of every file of cases.
func fixture(t testing.TB) []string {
	return lists.Map(readCases(t, "testdata/fixture.txt"), func(c *sqlCase) string { return c.statement })
}

func caseFiles(t testing.TB) []string {
	paths, err := filepath.Glob("testdata/*.sql")
	if err != nil || len(paths) == 0 {
		t.Fatal("no cases", err)
	}
	return paths
}

func recordCases(t *testing.T, path string, cases []*sqlCase) {
	p := connect(t, *recordFrom)
	for _, s := range fixture(t) {
		p.run(s)
	}
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	for _, c := range cases {
		out.WriteString(c.comments + c.statement + "\n")
		mark := ours
		if !c.ours {
			c.want, mark = p.run(c.statement), theirs
		}
		if c.want.Code != "" || c.want.Columns != nil {
			out.WriteString(mark)
			_ = encoder.Encode(c.want)
		}
	}
	if err := os.WriteFile(path, []byte(out.String()), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestCases(t *testing.T) {
	for _, path := range caseFiles(t) {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".sql"), func(t *testing.T) {
			cases := readCases(t, path)
			if *recordFrom != "" {
				recordCases(t, path, cases)
			}
			d := newDatabase(t)
			d.mustRun(fixture(t)...)
			for _, c := range cases {
				if got := d.run(c.statement); !got.agrees(c.want, isOrdered(c.statement), fifteenDigits) {
					t.Errorf("%s\n got %s\nwant %s", c.statement, got, c.want)
				}
			}
		})
	}
}
