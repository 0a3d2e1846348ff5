package test

import (
	"database/sql"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"

	"hyades/test/cluster"
	"hyades/test/need"
)

const examples = "../examples/scripts/"

// wantOutput compares what a script printed with the comment at its end.
func wantOutput(t *testing.T, path, got string) {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	_, want, _ := strings.Cut(string(text), "# Output:")
	want = strings.ReplaceAll(want, "\n# ", "\n")[1:]
	if got != want {
		t.Errorf("%s printed:\n%swant:\n%s", path, got, want)
	}
}

func (u cliUser) example(path string, args ...string) {
	u.t.Helper()
	wantOutput(u.t, path, u.ok(append([]string{"run", path}, args...)...))
}

func (u cliUser) wantPrinted(script, want string) {
	u.t.Helper()
	if got := u.ok("run", u.file("x.star", script)); got != want+"\n" {
		u.t.Errorf("%s\nprinted %s, want %s", script, got, want)
	}
}

func TestScripts(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3, "--memory", "600MB")
	as := func(t *testing.T) cliUser { return cliUser{t: t, url: c.Nodes[0].URL()} }
	conn := c.Nodes[0].Connect(t)
	as(t).ok("sql", "-f", examples+"setup.sql")
	for _, path := range []string{examples + "groups", examples + "memory", examples + "zones", examples + "staff", examples + "jobs", "testdata/scripts/shipping", "testdata/scripts/sql", "testdata/scripts/decimal"} {
		t.Run(filepath.Base(path), func(t *testing.T) { as(t).example(path + ".star") })
	}

	t.Run("errors", func(t *testing.T) {
		u := as(t)
		for _, bad := range [][2]string{
			{"print(y)", "x.star:1:7, on node n1: undefined: y"},
			{"def f(n):\n  return 1 // (n - 2)\nfork(f, [1, 2, 3])", "x.star:2, task 2 on node n2: floored division by zero"},
			{"\ndecimal(1) < 'a' * 2", "x.star:2, on node n1: decimal < string not implemented"},
			{"decimal(1) % 0", "division by zero"},
			{"decimal('1,5')", `"1,5" is not a decimal`},
			{"fork(print, [1, 2], [1])", "the first has 2 values and argument 3 has 1"},
			{"fork(print, [1], nodes=['n1', 'zz'])", `node "zz" does not exist`},
			{"fork(print, [1, 2], nodes=['n1'], only=[[1]])", "no node run task 2"},
			{"fork(lambda n: retry('not on ' + node()), [1])", "no node is left to run task 1"},
			{"l = []\nfork(lambda n: l.append(n), [1])", "frozen list"},
			{"fork(lambda n: execute('COMMIT'), [1])", "a task is one transaction"},
			{"fork(lambda n: [execute('DELETE FROM states'), fail('late')], [1])", "late"},
			{"for r in table('employees').cursor('1 / (id - 300)'): pass\nprint('ended')", "division by zero"},
			{"execute('BEGIN; DELETE FROM states')", "without a COMMIT"},
			{"query('SELECT ?, ?', 1)", "takes 2 arguments, and was given 1"},
			{"table('states').cursor().join(table('employees'), on={'id': 'state_id'})", "two rows have the key"},
			{"table('states').memory(name='m')\nexecute('DELETE FROM m')", "cannot be changed"},
			{"while True: pass", "x.star:1, on node n1: the script computed for 1s"},
			{"x = []\nwhile True: x.append('a' * 10000000 + str(len(x)))", "more than the limit of 256 MB"},
			{"fork(lambda n: [0] * (1 << 28), [1])", "task 1 on node n1: the script needed more"},
			{"execute('CREATE TEMP VIEW v AS SELECT repeat(md5(n::text), 30) FROM generate_series(1, 200000) n')\ntable('v').memory()", "memory tables may take at most"},
		} {
			limit := map[bool]string{true: "1 second", false: "1 hour"}[strings.HasPrefix(bad[0], "while")]
			if o := u.run("", "run", "--max-compute", limit, u.file("x.star", bad[0])); o.code != 1 || o.out != "" || !strings.Contains(o.complaints, bad[1]) {
				t.Errorf("%s\ngave %+v, want %q", bad[0], o, bad[1])
			}
		}
		wantText(t, conn, "SELECT count(*) FROM states", "3")
		cluster.Eventually(t, "the memory tables to be freed", func() error {
			if n := c.Nodes[1].Metric(t, "hyades_memory_table_bytes"); n > 0 {
				return fmt.Errorf("%v bytes are held", n)
			}
			return nil
		})
	})

	t.Run("privileges", func(t *testing.T) {
		mustExec(t, conn, "CREATE USER ana PASSWORD 'secret-enough'", "GRANT SELECT ON states TO ana", "CREATE SOURCE closed WITH (url = 'postgres://127.0.0.1:1/x')")
		u := cliUser{t: t, url: urlAs(c.Nodes[1], "ana", "secret-enough")}
		u.wantPrinted("print(set(fork(lambda: query('SELECT current_user')[0][0])), submit_job('mine', len, table('states').memory().dup()).result(), query('SELECT name FROM system.jobs'))", `set(["ana"]) 3 [("mine",)]`)
		for script, complaint := range map[string]string{
			"table('employees')": "does not exist", "fork(lambda: execute('DELETE FROM states'))": "permission denied", "connect('closed')": "closed", "job('j1')": "does not exist",
		} {
			u.fails(complaint, "run", u.file("x.star", script))
		}
	})

	t.Run("prompt", func(t *testing.T) {
		cmd := as(t).command("run")
		terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 200})
		must(t, err)
		defer terminal.Close()
		said := new(cliTranscript)
		go func() { _, _ = io.Copy(said, terminal) }()
		for _, step := range [][2]string{
			{"", ">>> "}, {"k = 7\n", ">>> "}, {"def f(n):\n", "... "}, {"  return n * k\n\n", ">>> "}, {"fork(f, [2, 3])\n", "[14, 21]"},
			{"while True: k = k if k != 7 else print('spin' + 'ning') or 8\n\n", "spinning"}, {"\x03", "57014"}, {"k * 100\n", "800"}, {"\x04", ""},
		} {
			_, _ = terminal.WriteString(step[0])
			said.await(t, step[1])
		}
		must(t, cmd.Wait())
	})
}

func TestScriptsQuerySources(t *testing.T) {
	t.Parallel()
	needMariaDB(t)
	dir, postgres := t.TempDir(), need.Postgres(t)
	scores, err := os.ReadFile(examples + "scores.sql")
	must(t, err)
	mustExec(t, connectTo(t, postgres), "DROP TABLE IF EXISTS scores", string(scores))
	address, mariadb := startMariaDB(t)
	sqlite, err := sql.Open("sqlite3", filepath.Join(dir, "demo.db"))
	must(t, err)
	defer sqlite.Close()
	mustRun(t, mariadb, string(scores))
	mustRun(t, sqlite, string(scores))
	n := cluster.Start(t, 2, "--source-dir", dir).Nodes[0]
	u, conn := cliUser{t: t, url: n.URL()}, n.Connect(t)
	for _, url := range []string{postgres, "mysql://root@" + address + "/shop", "sqlite:demo.db"} {
		mustExec(t, conn, "DROP SOURCE IF EXISTS demo", "CREATE SOURCE demo WITH (connections = 1, url = '"+url+"')")
		u.example(examples + "subjects.star")
		u.wantPrinted(`db = connect("demo")
print(db.query("select score from scores where subject in (?) and '?' <> ? order by 1", ["PE", "x' or '1' = '1"], "\\"), db.query("select count(*) as n from scores where score not in (?)", [])[0].n)`, "[(90,)] 5")
		for _, write := range []string{"delete from scores", "commit", "select 1; delete from scores", "select 1 as x) q; delete from scores; select * from (select 1"} {
			u.fails("SQLSTATE", "run", u.file("x.star", fmt.Sprintf("connect('demo').query(%q)", write)))
		}
		u.fails("closed", "run", u.file("x.star", "db = connect('demo')\nprint(len(db.query('select 1 as x from scores')) == 5 or fail())\ndb.close()\ndb.query('select 1')"))
	}
}

func TestScriptsOutliveANode(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3)
	u, conn := cliUser{t: t, url: c.Nodes[0].URL()}, c.Nodes[0].Connect(t)
	u.ok("sql", "-f", examples+"setup.sql")
	mustExec(t, conn, "CREATE TABLE big WITH (hash = 'n') AS SELECT generate_series(1, 50000) AS n", "CREATE TABLE killed (n int)")
	reader := liveOutput(t, u.command("run", u.file("x.star", `
cursor, memory = table("big").cursor(), table("big").memory()
first = cursor.fetch(10)
print("started")
while not query("TABLE killed"): sleep(0.1)
print(sum((first + cursor.fetch()).column("n")), memory.cursor().groups(total="sum(n)"))`)))
	reader("started")
	forked := liveOutput(t, u.command("run", examples+"failover.star"))
	awaitText(t, conn, "SELECT count(*) >= 3 FROM visits", "t")
	c.Nodes[1].Kill()
	forked("True True True", "(10, 10)")
	mustExec(t, conn, "INSERT INTO killed VALUES (1)")
	reader("1250025000 [(1250025000,)]")
	u.example(examples+"zones.star", "students_everywhere")
}

func TestJobs(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3)
	on := func(i int) cliUser { return cliUser{t: t, url: c.Nodes[i].URL()} }
	conn := c.Nodes[0].Connect(t)
	mustExec(t, conn, "CREATE TABLE written (job text)", "CREATE TABLE go (n int)")
	on(0).wantPrinted(`
def work(name, writes):
    if writes: execute("INSERT INTO written VALUES (?)", name)
    print("waiting")
    while not query("TABLE go"): sleep(0.2)
    return {name: [1]}
print([submit_job(name, work, name, name != "reader", restart=name == "again") for name in ["reader", "writer", "again", "doomed"]])`, "[<job reader>, <job writer>, <job again>, <job doomed>]")
	awaitText(t, conn, "SELECT count(*) FROM system.jobs WHERE messages <> ''", "4")
	on(1).wantPrinted(`j = job("doomed")
print(j.status(), j.messages(), j.cancel())`, `running ["waiting"] cancelled`)
	for _, n := range c.Nodes {
		n.Kill()
	}
	for _, n := range c.Nodes {
		n.Launch(t)
	}
	c.AwaitReady(t)
	conn = c.Nodes[0].Connect(t)
	awaitText(t, conn, "SELECT name, state, attempt FROM system.jobs ORDER BY 1", "again|running|2\ndoomed|cancelled|1\nreader|running|2\nwriter|failed|1")
	mustExec(t, conn, "INSERT INTO go VALUES (1)")
	on(2).wantPrinted(`print(job("reader").result(), job("again").result())`, `{"reader": [1]} {"again": [1]}`)
	on(2).fails("after it had committed changes", "run", on(2).file("x.star", `job("writer").result()`))
	wantText(t, conn, "SELECT job, count(*) FROM written GROUP BY 1 ORDER BY 1", "again|2\ndoomed|1\nwriter|1")
	wantError(t, conn, "CANCEL JOB 'nothing'", "42704", "does not exist")
}
