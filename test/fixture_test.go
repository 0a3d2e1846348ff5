package test

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"hyades/test/cluster"
	"hyades/test/need"
)

var newFixture = flag.String("new-fixture", "", "write this version's data directory and backup to testdata/formats/NAME; never rewrite one")

func fixtureNode(t *testing.T) *cluster.Node {
	return (&cluster.Cluster{Password: "fixture", Secret: "fixture"}).NewNode(t)
}

func runTar(t *testing.T, args ...string) {
	t.Helper()
	if out, err := exec.CommandContext(t.Context(), need.Program(t, "tar"), args...).CombinedOutput(); err != nil {
		t.Fatalf("tar: %v\n%s", err, out)
	}
}

// writeFixture stops the node with kill -9, so that the directory has logs to replay.
func writeFixture(t *testing.T, dir string) {
	must(t, os.Mkdir(dir, 0o750))
	n := fixtureNode(t)
	n.Launch(t)
	n.AwaitReady(t)
	u, conn, backup := cliUser{t: t, url: n.URL()}, n.Connect(t), t.TempDir()
	buildEstate(u)
	mustExec(t, conn, "CREATE SOURCE erp WITH (url = 'postgres://reader:secret@127.0.0.1:1/erp')")
	u.ok("backup", backup)
	mustExec(t, conn, "UPDATE orders SET total = 0 WHERE id = 3000")
	u.ok("backup", "--incremental", backup)
	must(t, os.WriteFile(filepath.Join(dir, "contents.txt"), []byte(describeEstate(t, conn)), 0o600))
	n.Kill()
	anonymous := []string{"--owner=0", "--group=0", "--numeric-owner", "-Sczf"}
	runTar(t, append(anonymous, filepath.Join(dir, "data.tar.gz"), "-C", n.Dir, "--exclude=ballast", "--exclude=tls", "--exclude=*.tmp", ".")...)
	runTar(t, append(anonymous, filepath.Join(dir, "backup.tar.gz"), "-C", backup, ".")...)
}

func TestEveryFormatStillOpens(t *testing.T) {
	t.Parallel()
	need.Program(t, "tar")
	if *newFixture != "" {
		writeFixture(t, filepath.Join("testdata", "formats", *newFixture))
	}
	dirs, _ := filepath.Glob("testdata/formats/*")
	if len(dirs) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, dir := range dirs {
		want, err := os.ReadFile(filepath.Join(dir, "contents.txt"))
		must(t, err)
		opened, restored, backup := fixtureNode(t), fixtureNode(t), t.TempDir()
		must(t, os.Mkdir(opened.Dir, 0o700))
		runTar(t, "-xzf", filepath.Join(dir, "data.tar.gz"), "-C", opened.Dir)
		runTar(t, "-xzf", filepath.Join(dir, "backup.tar.gz"), "-C", backup)
		for _, n := range []*cluster.Node{opened, restored} {
			n.Launch(t)
			n.AwaitReady(t)
			if n == restored {
				cliUser{t: t, url: n.URL()}.ok("restore", backup)
			}
			conn := n.Connect(t)
			if got := describeEstate(t, conn); got != string(want) {
				t.Fatalf("%s:\n%s\nwant:\n%s", dir, got, want)
			}
			wantEstateAlive(t, conn)
			mustExec(t, conn, "ALTER SOURCE erp SET (connections = 2)") // which opens its credentials
			n.Kill()
		}
	}
}
