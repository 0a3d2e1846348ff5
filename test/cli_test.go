package test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"hyades/test/cluster"
	"hyades/test/need"
)

// cliUser runs client commands against a URL.
type cliUser struct {
	t   *testing.T
	url string
	env []string
}

type cliOutcome struct {
	out, complaints string
	code            int
}

func (u cliUser) command(args ...string) *exec.Cmd {
	need.Starting(u.t, "a command")
	cmd := exec.CommandContext(u.t.Context(), cluster.Binary(u.t), args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "HYADES_") || strings.HasPrefix(v, "PG") || strings.HasPrefix(v, "AWS_")
	})
	cmd.Env = append(append(cmd.Env, "HYADES_URL="+u.url, "XDG_CONFIG_HOME="+u.t.TempDir()), u.env...)
	return cmd
}

func (u cliUser) run(stdin string, args ...string) cliOutcome {
	u.t.Helper()
	var out, complaints bytes.Buffer
	cmd := u.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &out, &complaints
	if err := cmd.Run(); cmd.ProcessState == nil {
		u.t.Fatal(err)
	}
	return cliOutcome{out.String(), complaints.String(), cmd.ProcessState.ExitCode()}
}

func (u cliUser) ok(args ...string) string {
	u.t.Helper()
	o := u.run("", args...)
	if o.code != 0 {
		u.t.Fatalf("hyades %q: exit code %d: %s", args, o.code, o.complaints)
	}
	return o.out
}

// fails wants exit code 1 and one line that holds part.
func (u cliUser) fails(part string, args ...string) {
	u.t.Helper()
	if o := u.run("", args...); o.code != 1 || !strings.Contains(o.complaints, part) || strings.Count(o.complaints, "\n") != 1 {
		u.t.Errorf("hyades %q: exit code %d, %q; want 1 and one line with %q", args, o.code, o.complaints, part)
	}
}

// wantRows compares a query's rows, as CSV without the header.
func (u cliUser) wantRows(query, want string) {
	u.t.Helper()
	_, got, _ := strings.Cut(u.ok("sql", "--format", "csv", "-c", query), "\n")
	got = strings.TrimSuffix(got, "\n")
	if got != want {
		u.t.Errorf("%s:\ngot  %q\nwant %q", query, got, want)
	}
}

func (u cliUser) file(name, content string) string {
	u.t.Helper()
	path := filepath.Join(u.t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		u.t.Fatal(err)
	}
	return path
}

// cliTranscript collects a running command's output.
type cliTranscript struct {
	mu   sync.Mutex
	text []byte
	seen int
}

func (s *cliTranscript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.text = append(s.text, p...)
	return len(p), nil
}

// await returns the output since the last call, up to and including part.
func (s *cliTranscript) await(t *testing.T, part string) (text string) {
	t.Helper()
	cluster.Eventually(t, strconv.Quote(part), func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		before, _, found := strings.Cut(string(s.text[s.seen:]), part)
		if !found {
			return fmt.Errorf("the output is %q", before)
		}
		text = before + part
		s.seen += len(text)
		return nil
	})
	return text
}

func (u cliUser) start(cmd *exec.Cmd) *cliTranscript {
	u.t.Helper()
	said := new(cliTranscript)
	cmd.Stdout, cmd.Stderr = said, said
	if err := cmd.Start(); err != nil {
		u.t.Fatal(err)
	}
	u.t.Cleanup(func() { _ = cmd.Wait() })
	return said
}

func (u cliUser) awaitRunning(marker string) {
	u.t.Helper()
	cluster.Eventually(u.t, "the statement to run", func() error {
		if running := u.ok("sql", "--format", "csv", "-c", "SELECT query FROM system.queries WHERE state = 'running'"); !strings.Contains(running, marker) {
			return fmt.Errorf("these run: %s", running)
		}
		return nil
	})
}

const cliEndless = "SELECT count(*) AS endless FROM generate_series(1, 100000000000000) g WHERE g % 7 = 9;"

func TestCLISQL(t *testing.T) {
	node := cluster.Start(t, 1).Nodes[0]
	as := func(t *testing.T) cliUser { return cliUser{t: t, url: node.URL()} }

	t.Run("script", func(t *testing.T) {
		u := as(t)
		script := "\ufeffCREATE TABLE s (id int, name text); -- a comment;\r\nCOPY s FROM STDIN;\n1\ta;b\n2\t\\N\n\\.\nINSERT INTO s VALUES (3, '');\nSELECT * FROM s ORDER BY id"
		const want = "CREATE TABLE\nCOPY 2\nINSERT 0 1\nid | name\n---+-----\n 1 | a;b\n 2 | NULL\n 3 | \n(3 rows)\n"
		if got := u.ok("sql", "-f", u.file("s.sql", script)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		if o := u.run("4,d\n", "sql", "-c", "COPY s FROM STDIN (FORMAT csv)", "-c", "COPY (SELECT * FROM s WHERE id > 2 ORDER BY id) TO STDOUT"); o.out != "COPY 1\n3\t\n4\td\n" {
			t.Errorf("COPY in and out: %+v", o)
		}
		o := u.run("DELETE FROM s WHERE id > 2; SELECT id, name, ARRAY[id] AS a FROM s ORDER BY id;", "sql", "--format", "json")
		if want := "[\n" + `{"id":1,"name":"a;b","a":[1]},` + "\n" + `{"id":2,"name":null,"a":[2]}` + "\n]\n"; o.out != want || o.complaints != "DELETE 2\n" {
			t.Errorf("JSON: %+v", o)
		}
		u.wantRows("SELECT id FROM s WHERE id > 9", "")
	})

	t.Run("errors", func(t *testing.T) {
		u := as(t)
		o := u.run("CREATE TABLE e (a int);\nSELECT 'é',\n  'é', nothing FROM e;\nINSERT INTO e VALUES (1);", "sql")
		if o.code != 1 || !strings.Contains(o.complaints, `standard input, line 3: column "nothing" does not exist (SQLSTATE 42703)`) {
			t.Errorf("got %+v", o)
		}
		if lines := strings.Split(o.complaints, "\n"); len(lines) < 3 || slices.Index([]rune(lines[2]), '^') != slices.Index([]rune(lines[1]), 'n') {
			t.Errorf("the caret is not under the name:\n%s", o.complaints)
		}
		u.wantRows("SELECT count(*) FROM e", "0")
		u.fails("no such file", "sql", "-f", filepath.Join(t.TempDir(), "absent.sql"))
	})

	t.Run("connecting", func(t *testing.T) {
		nobody := "127.0.0.1:" + strconv.Itoa(cluster.FreePorts(t))
		cliUser{t: t, url: strings.Replace(node.URL(), "@", "@"+nobody+",", 1)}.wantRows("SELECT 1", "1")
		cliUser{t: t, url: "postgres://" + nobody}.fails("cannot connect to "+nobody+" (connection refused)", "status")
		cliUser{t: t, url: "postgres://" + node.Address()}.fails("needs a password", "sql", "-c", "SELECT 1")
		cliUser{t: t, url: "postgres://admin:wrong@" + node.Address()}.fails("password authentication failed", "status")
	})

	t.Run("interrupt", func(t *testing.T) {
		u := as(t)
		cmd := u.command("sql", "-c", cliEndless)
		said := u.start(cmd)
		u.awaitRunning("endless")
		_ = cmd.Process.Signal(os.Interrupt)
		said.await(t, "57014")
		_ = cmd.Wait()
		if cmd.ProcessState.ExitCode() != 130 {
			t.Errorf("ended with %v", cmd.ProcessState)
		}
	})

	t.Run("prompt", func(t *testing.T) {
		need.File(t, "a pseudo-terminal", "/dev/ptmx")
		u := as(t)
		u.env = []string{"TERM=xterm"} // without one, lines cannot be edited
		cmd := u.command("sql", "--format", "csv")
		terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 200})
		must(t, err)
		defer terminal.Close()
		said := new(cliTranscript)
		var copying sync.WaitGroup
		copying.Go(func() { _, _ = io.Copy(said, terminal) })
		for _, step := range [][2]string{
			{"", "hyades> "}, {"SELECT\n", "...> "}, {"'a' || chr(27) || '[2J' AS x;\n", `a\x1b[2J`},
			{"SELECT 'unfinished\n", "...> "}, {"\x03", "hyades> "}, {"SELEC 1;\n", "42601"},
			{"CREATE TABLE p (shown int);\n", "CREATE TABLE\r\n"}, {"\\d p\n", "shown,integer"},
			{cliEndless + "\n", ""}, {"\x03", "57014"}, {"SELECT 6 * 7;\n", "42\r\n"}, {"", "hyades> "}, {"\x1b[A\n", "42\r\n"}, {"", "hyades> "}, {"\x04", ""},
		} {
			_, _ = terminal.WriteString(step[0])
			said.await(t, step[1])
			if strings.Contains(step[0], "endless") {
				u.awaitRunning("endless")
			}
		}
		if err := cmd.Wait(); err != nil {
			t.Error(err)
		}
		copying.Wait()
	})
}

func (u cliUser) awaitHealth(want string, code int) {
	u.t.Helper()
	cluster.Eventually(u.t, "the cluster to be "+want, func() error {
		o := u.run("", "status", "--json")
		var status struct{ Health string }
		if err := json.Unmarshal([]byte(o.out), &status); err != nil || status.Health != want || o.code != code {
			return fmt.Errorf("got %+v", o)
		}
		return nil
	})
}

func TestCLIDemoAndStatus(t *testing.T) {
	dir, listen := t.TempDir(), "127.0.0.1:"+strconv.Itoa(cliDemoPorts(t))
	const totals = "SELECT count(*), count(DISTINCT city) FROM sales JOIN stores USING (store_id) JOIN products USING (product_id)"
	var u cliUser
	var pids []int
	start := func() (*exec.Cmd, *cliTranscript) {
		demo := cliUser{t: t}.command("demo", "--data", dir, "--listen", listen)
		demo.Cancel = func() error { return demo.Process.Signal(os.Interrupt) }
		said := cliUser{t: t}.start(demo)
		welcome := said.await(t, "The cluster is ready")
		u, pids = cliUser{t: t, url: regexp.MustCompile(`HYADES_URL='(.*)'`).FindStringSubmatch(welcome)[1]}, nil
		for _, match := range regexp.MustCompile(`pid (\d+)`).FindAllStringSubmatch(welcome, -1) {
			pid, _ := strconv.Atoi(match[1])
			pids = append(pids, pid)
		}
		return demo, said
	}
	stop := func(demo *exec.Cmd) {
		_ = demo.Process.Signal(os.Interrupt)
		if err := demo.Wait(); err != nil {
			t.Errorf("the demo ended with %v", err)
		}
		for _, pid := range pids {
			if syscall.Kill(pid, 0) == nil {
				t.Errorf("node %d outlived the demo", pid)
			}
		}
	}

	demo, said := start()
	u.wantRows(totals, "250000,12")
	u.awaitHealth("healthy", 0)
	u.fails("in use by another running cluster", "demo", "--data", dir, "--listen", listen)
	u.fails("is in use; choose other ports", "demo", "--listen", listen)
	u.ok("sql", "-c", "CREATE TABLE fragile WITH (hash = 'store_id', copies = 1) AS SELECT * FROM stores")

	if err := syscall.Kill(pids[0], syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	said.await(t, "Node n1 has ended")
	u.awaitHealth("unavailable", 3)
	if o := u.run("", "status"); !regexp.MustCompile(`n1 +\| down`).MatchString(o.out) || !strings.Contains(o.complaints, "table fragile has no good copy of zone") {
		t.Errorf("status: %+v", o)
	}
	u.ok("sql", "-c", "DROP TABLE fragile", "-c", "DELETE FROM sales WHERE sale_id <= 10")
	u.awaitHealth("degraded", 2)
	u.wantRows(totals, "249990,12")
	stop(demo)

	demo, _ = start()
	u.wantRows(totals, "249990,12")
	u.awaitHealth("healthy", 0)
	stop(demo)
}

// cliDemoPorts reserves three blocks of ports in a row.
func cliDemoPorts(t *testing.T) int {
	blocks := []int{cluster.FreePorts(t), cluster.FreePorts(t), cluster.FreePorts(t)}
	for blocks[1] != blocks[0]+10 || blocks[2] != blocks[0]+20 {
		blocks = append(blocks[1:], cluster.FreePorts(t))
	}
	return blocks[0]
}
