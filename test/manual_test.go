package test

import (
	"flag"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"hyades/test/cluster"
	"hyades/test/need"
)

// An example whose fence goes on with "elsewhere" needs other machines, or a cluster in another state.
var fence = regexp.MustCompile("(?ms)^```(sql|python|sh)\n(.*?)^```")

// TestManual runs each page's examples in order, on the demo, in a schema of the page's own.
func TestManual(t *testing.T) {
	t.Parallel()
	need.Program(t, "curl")
	bash, psql, shop := need.Program(t, "bash"), need.PostgresProgram(t, "psql"), need.Postgres(t)
	mustExec(t, connectTo(t, shop), "DROP SCHEMA public CASCADE; CREATE SCHEMA public; CREATE TABLE customers AS SELECT 1 AS id",
		"CREATE TABLE sales AS SELECT 1 AS id, now() AS updated_at, current_date AS day, 2.5 AS total")
	d, bin := startDemo(t), t.TempDir()
	must(t, os.Symlink(cluster.Binary(t), filepath.Join(bin, "hyades")))
	pages, _ := filepath.Glob("../docs/*.md")
	for _, page := range append(pages, "../README.md") {
		text, err := os.ReadFile(page)
		must(t, err)
		name, dir := "page_"+strings.ToLower(strings.TrimSuffix(filepath.Base(page), ".md")), t.TempDir()
		u := cliUser{t: t, url: d.url + "?options=" + url.QueryEscape("-csearch_path="+name+",public")}
		u.ok("sql", "-c", "CREATE SCHEMA "+name)
		ours := strings.NewReplacer("'postgres://reader@db.example.com/shop', password = '...'", "'"+shop+"'", "/backups/", dir+"/")
		for _, block := range fence.FindAllStringSubmatch(string(text), -1) {
			cmd := u.command(map[string]string{"sql": "sql", "python": "run"}[block[1]])
			cmd.Stdin = strings.NewReader(ours.Replace(block[2]))
			if block[1] == "sh" {
				cmd.Path, cmd.Args, cmd.Stdin = bash, []string{"bash", "-ec", ours.Replace(block[2])}, nil
			}
			cmd.Dir, cmd.Env = dir, append(cmd.Env, "PATH="+bin+":"+filepath.Dir(psql)+":"+os.Getenv("PATH"), "CONSOLE="+d.console, "PASSWORD="+d.password, "NO_PROXY=*")
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%s:\n%s%v: %s", page, block[2], err, out[max(0, len(out)-500):])
			}
		}
	}
}

var packages = flag.String("packages", "", "test the tarball and the .deb in this directory, and a clone")

func TestPackages(t *testing.T) {
	if *packages == "" {
		t.Skip("`make dist-test` runs this")
	}
	dir, err := os.MkdirTemp("", "hyades-packages-") //nolint:usetesting // another user must reach it
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	unpack := exec.CommandContext(t.Context(), "sh", "-ec", `chmod 755 .; mkdir tar; tar -C tar --strip-components 1 -xf "$0"/*.tar.gz; dpkg-deb -x "$0"/*.deb deb
		git clone -q "file://$(git -C "$0" rev-parse --show-toplevel)" clone; make -sC clone
		ls tar/licenses/github.com/duckdb/*/LICENSE* deb/usr/share/doc/hyades/licenses/console.txt deb/lib/systemd/system/hyades.service`, *packages)
	unpack.Dir = dir
	if out, err := unpack.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for _, program := range []string{"tar/hyades", "deb/usr/bin/hyades", "clone/bin/hyades"} {
		t.Run(program, func(t *testing.T) {
			d := startDemo(t, func(cmd *exec.Cmd) {
				cmd.Path, cmd.Dir = filepath.Join(dir, program), "/"
				if os.Geteuid() == 0 {
					cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
				}
			})
			u := cliUser{t: t, url: d.url}
			u.wantRows("SELECT count(*) FROM sales", "250000")
			u.wantPrinted("print(fork(node))", `["n1", "n2", "n3"]`)
		})
	}
}
