package test

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"hyades/internal/query/parse"
	"hyades/internal/server/node"
	"hyades/test/cluster"
	"hyades/test/need"
)

// A script in testdata/statements is a transcript. "> " starts a statement, and
// "> @2 " one that a second session runs, through another node. "< " is a line
// of COPY data and "#" a comment. The other lines are the server's answer.
//
// The answers in postgres/ are PostgreSQL's own, and give only the SQLSTATE of an
// error. Those in hyades/ are for what PostgreSQL lacks, and give the message too.
var rewriteScripts = flag.Bool("rewrite-statements", false, "rewrite the answers in testdata/statements")

func TestStatements(t *testing.T) {
	c := cluster.Start(t, 3)
	for _, dir := range []string{"postgres", "hyades"} {
		eachScript(t, dir, func(t *testing.T, path string) {
			for _, extended := range []bool{false, true} {
				t.Run(map[bool]string{false: "simple", true: "extended"}[extended], func(t *testing.T) {
					p := player{extended: extended, messages: dir == "hyades"}
					p.connect(t, c.Nodes[0].URL(), c.Nodes[1].URL())
					p.check(t, path, *rewriteScripts && dir == "hyades" && !extended)
				})
			}
		})
	}
}

func TestStatementAnswersArePostgres(t *testing.T) {
	url := need.Postgres(t)
	eachScript(t, "postgres", func(t *testing.T, path string) {
		var p player
		p.connect(t, url, url)
		p.check(t, path, *rewriteScripts)
	})
}

func eachScript(t *testing.T, dir string, run func(t *testing.T, path string)) {
	paths, err := filepath.Glob(filepath.Join("testdata", "statements", dir, "*.txt"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scripts in %s: %v", dir, err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) { run(t, path) })
	}
}

// player runs scripts and writes down the answers.
type player struct {
	extended, messages bool
	// details adds all that is said of a broken constraint. edit, if set, changes each statement.
	details  bool
	edit     func(statement string) string
	sessions [2]*pgconn.PgConn
	answer   bytes.Buffer
}

// connect opens both sessions on an empty database.
func (p *player) connect(t *testing.T, urls ...string) {
	for i, url := range urls {
		config, err := pgconn.ParseConfig(url)
		if err != nil {
			t.Fatal(err)
		}
		config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) {
			fmt.Fprintf(&p.answer, "%s %s: %s\n", n.Severity, n.Code, n.Message)
		}
		p.sessions[i], err = pgconn.ConnectConfig(t.Context(), config)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = p.sessions[i].Conn().Close() })
	}
	if _, err := p.sessions[0].Exec(t.Context(), "DROP SCHEMA IF EXISTS public, s CASCADE; CREATE SCHEMA public").ReadAll(); err != nil {
		t.Fatal(err)
	}
}

func (p *player) check(t *testing.T, path string, rewrite bool) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var transcript strings.Builder
	lines := strings.SplitAfter(string(text), "\n")
	for i := 0; i < len(lines); {
		start := i
		transcript.WriteString(lines[i])
		statement, ok := strings.CutPrefix(strings.TrimSuffix(lines[i], "\n"), "> ")
		i++
		if !ok {
			continue
		}
		var data, want strings.Builder
		for ; strings.HasPrefix(lines[i], "< "); i++ {
			transcript.WriteString(lines[i])
			data.WriteString(lines[i][2:])
		}
		for ; strings.TrimSpace(lines[i]) != "" && !strings.HasPrefix(lines[i], "> "); i++ {
			want.WriteString(lines[i])
		}
		got := p.play(t, statement, data.String())
		transcript.WriteString(got)
		if got != want.String() && !rewrite {
			t.Errorf("%s:%d: %s\ngot:\n%swant:\n%s", path, start+1, statement, got, &want)
		}
	}
	if rewrite {
		if err := os.WriteFile(path, []byte(transcript.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func (p *player) play(t *testing.T, statement, data string) string {
	p.answer.Reset()
	conn := p.sessions[0]
	if rest, ok := strings.CutPrefix(statement, "@2 "); ok {
		conn, statement = p.sessions[1], rest
	}
	if p.edit != nil {
		statement = p.edit(statement)
	}
	parsed, _ := parse.Parse(statement, node.Grammars()...) // the server reports any error
	var tag pgconn.CommandTag
	var err error
	switch {
	case len(parsed) == 1 && parsed[0].Node.GetCopyStmt().GetIsFrom():
		tag, err = conn.CopyFrom(t.Context(), strings.NewReader(data), statement)
	case len(parsed) == 1 && strings.HasPrefix(strings.ToUpper(statement), "COPY"):
		tag, err = conn.CopyTo(t.Context(), &p.answer, statement)
	case len(parsed) == 1 && p.extended:
		tag, err = p.rows(conn.ExecParams(t.Context(), statement, nil, nil, nil, nil))
	default: // of several statements, only the last tag is kept
		results := conn.Exec(t.Context(), statement)
		for results.NextResult() {
			tag, _ = p.rows(results.ResultReader())
		}
		err = results.Close()
	}
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		p.answer.WriteString("ERROR " + failure.Code)
		if p.messages {
			p.answer.WriteString(": " + failure.Message)
		} else if p.details && strings.HasPrefix(failure.Code, "23") {
			fmt.Fprintf(&p.answer, " %s.%s (%s): %s. %s", failure.SchemaName, failure.TableName, failure.ConstraintName, failure.Message, failure.Detail)
		}
	} else if err != nil {
		t.Fatalf("%s: %v", statement, err)
	} else {
		p.answer.WriteString(tag.String())
	}
	if status := conn.TxStatus(); status != 'I' {
		fmt.Fprintf(&p.answer, " [%c]", status)
	}
	return p.answer.String() + "\n"
}

// rows writes down a result, unless it fails: how far a server gets before that is its own affair.
func (p *player) rows(reader *pgconn.ResultReader) (pgconn.CommandTag, error) {
	var cells, lines []string
	for _, field := range reader.FieldDescriptions() {
		cells = append(cells, field.Name)
	}
	if cells != nil {
		lines = append(lines, "("+strings.Join(cells, ", ")+")\n")
	}
	for reader.NextRow() {
		for i, value := range reader.Values() {
			cells[i] = cmp.Or(string(value), "''")
			if value == nil {
				cells[i] = "NULL"
			}
		}
		lines = append(lines, strings.Join(cells, " | ")+"\n")
	}
	tag, err := reader.Close()
	if err == nil {
		p.answer.WriteString(strings.Join(lines, ""))
	}
	return tag, err
}
