package test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"hyades/test/cluster"
	"hyades/test/need"
)

func buildEstate(u cliUser) { u.ok("sql", "-f", "testdata/estate.sql") }

// describeEstate returns all that testdata/estate.sql makes, as text.
func describeEstate(t *testing.T, conn *pgx.Conn) string {
	t.Helper()
	var all strings.Builder
	for _, query := range []string{
		"SELECT * FROM shop.customers WHERE id <= 6 ORDER BY id",
		"SELECT count(*), md5(string_agg(id || ' ' || customer || ' ' || total, ',' ORDER BY id)) FROM orders",
		"SELECT count(*), sum(total) FROM orders WHERE customer = 7",
		"SELECT count(*), sum(order_id) FROM lines JOIN orders ON id = order_id",
		"SELECT * FROM students ORDER BY 1", "SELECT * FROM kinds ORDER BY a", "SELECT count(*) FROM nothing",
		"SELECT * FROM spent ORDER BY name LIMIT 3", "SELECT * FROM top ORDER BY name",
		"SELECT table_name, placement, row_count FROM system.tables ORDER BY 1",
	} {
		all.WriteString(query + "\n" + queryText(t, conn, query) + "\n\n")
	}
	return all.String()
}

// wantEstateAlive requires that constraints, sequences and refreshes go on from where they were.
func wantEstateAlive(t *testing.T, conn *pgx.Conn) {
	t.Helper()
	wantError(t, conn, "INSERT INTO shop.customers (name) VALUES ('c1')", "23505", "customers_name_key")
	wantError(t, conn, "INSERT INTO shop.customers (name) VALUES ('')", "23514", "check")
	wantError(t, conn, "INSERT INTO orders (customer) VALUES (999)", "23503", "foreign key")
	wantError(t, conn, "INSERT INTO lines VALUES (999999, 1)", "23503", "foreign key")
	wantError(t, conn, "DROP VIEW spent", "2BP01", "depend")
	wantText(t, conn, "INSERT INTO orders (customer, total) VALUES (7, 1e9) RETURNING id > 6000", "t")
	wantText(t, conn, "SELECT nextval('tickets')", "7")
	mustExec(t, conn, "REFRESH top", "CREATE TABLE newer AS SELECT 1 AS x", "CHECK CLUSTER")
	wantText(t, conn, "SELECT name FROM top ORDER BY total DESC LIMIT 1", "c7")
}

func filesUnder(t *testing.T, dir string) (paths []string, bytes int64) {
	t.Helper()
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			info, _ := entry.Info()
			paths, bytes = append(paths, path), bytes+info.Size()
		}
		return err
	}))
	return paths, bytes
}

func TestBackupRestoresIntoAnotherCluster(t *testing.T) {
	t.Parallel()
	sourceURL := need.Postgres(t)
	old, fresh, dir := cluster.Start(t, 3), cluster.Start(t, 2), filepath.Join(t.TempDir(), "backups")
	from, to := cliUser{t: t, url: old.Nodes[1].URL()}, cliUser{t: t, url: fresh.Nodes[1].URL()}
	conn, restored := old.Nodes[0].Connect(t), fresh.Nodes[0].Connect(t)
	source := connectTo(t, sourceURL)
	buildEstate(from)
	mustExec(t, source, "CREATE TABLE items AS SELECT i AS id, i AS changed FROM generate_series(1, 100) i")
	mustExec(t, conn, "CREATE SOURCE pg WITH (url = '"+sourceURL+"', timeout = '4321 seconds')",
		"CREATE EXTRACT items FROM pg WITH (key = 'id', watermark = 'changed') AS 'select * from items'")

	first := strings.Fields(from.ok("backup", dir))[1]
	atFirst := describeEstate(t, conn)
	_, full := filesUnder(t, dir)
	mustExec(t, conn, "INSERT INTO orders (customer, total) VALUES (1, 1)", "UPDATE orders SET total = 0 WHERE id % 1000 = 7", "TRUNCATE students", "INSERT INTO students VALUES (3, 'z')")
	from.ok("backup", "--incremental", dir)
	if _, both := filesUnder(t, dir); both-full > full/2 {
		t.Errorf("an increment of a few rows took %d bytes, and the full backup %d", both-full, full)
	}
	mustExec(t, conn, "DELETE FROM orders WHERE id > 5000 AND id % 3 = 0", "INSERT INTO shop.customers (name) VALUES ('late')")
	from.ok("backup", "--incremental", dir)
	mustExec(t, conn, "INSERT INTO orders (customer, total) VALUES (2, 2)")
	from.ok("backup", "--incremental", dir)

	to.fails("passphrase does not open the credentials", "restore", dir)
	wantText(t, restored, "SELECT count(*) FROM system.tables", "0")
	to.env = []string{"HYADES_BACKUP_PASSPHRASE=" + old.Password}
	to.ok("restore", dir)
	if got, want := describeEstate(t, restored), describeEstate(t, conn); got != want {
		t.Fatalf("restored:\n%s\nwant:\n%s", got, want)
	}
	to.fails("the cluster is not empty", "restore", dir)
	wantEstateAlive(t, restored)
	mustExec(t, source, "DELETE FROM items WHERE id = 5", "INSERT INTO items VALUES (101, 101)")
	mustExec(t, restored, "REFRESH items")
	wantText(t, restored, "SELECT count(*), sum(id) FROM items", "100|5146")
	awaitHealthy(t, fresh)

	// The restored cluster's revisions are its own, so an increment must not trust the old one's.
	to.ok("backup", "--incremental", dir)
	for name, want := range map[string]string{first: atFirst, "": describeEstate(t, restored)} {
		n := cluster.Start(t, 1).Nodes[0]
		cliUser{t: t, url: n.URL()}.ok("restore", "--without-credentials", "--name="+name, dir)
		if got := describeEstate(t, n.Connect(t)); got != want {
			t.Fatalf("backup %q:\n%s\nwant:\n%s", name, got, want)
		}
		n.Kill()
	}
	paths, _ := filesUnder(t, dir)
	for _, path := range paths {
		if data, _ := os.ReadFile(path); strings.Contains(string(data), "4321 seconds") {
			t.Errorf("%s shows a source's options", path)
		}
	}
}

func TestBackupIsOneSnapshotAndRefusesDamage(t *testing.T) {
	t.Parallel()
	s3 := startS3(t)
	c, empty, dir := cluster.Start(t, 1), cluster.Start(t, 1).Nodes[0], t.TempDir()
	from, to := cliUser{t: t, url: c.Nodes[0].URL()}, cliUser{t: t, url: empty.URL()}
	conn := c.Nodes[0].Connect(t)
	createPair(t, conn)
	onPair(t, conn, insertRange(0, 10*stagedRows))
	to.fails("no finished backup", "restore", dir)

	stop := make(chan struct{})
	var writer sync.WaitGroup
	stopWriter := sync.OnceFunc(func() {
		close(stop)
		writer.Wait()
	})
	defer stopWriter()
	writer.Go(func() {
		for {
			if _, err := tryText(t.Context(), conn, "UPDATE hashed SET v = v + 1 WHERE k = 1; UPDATE whole SET v = v - 1 WHERE k = 2"); err != nil {
				t.Error(err)
				return
			}
			select {
			case <-stop:
				return
			default:
			}
		}
	})
	from.ok("backup", dir)
	from.env = []string{"AWS_ENDPOINT_URL=http://" + s3.endpoint, "AWS_REGION=us-east-1", "AWS_ACCESS_KEY_ID=" + s3.accessKey, "AWS_SECRET_ACCESS_KEY=" + s3.secretKey}
	to.env = from.env
	from.ok("backup", "--incremental", "s3://data/nightly")
	from.ok("backup", "--incremental", "s3://data/nightly")
	stopWriter()

	paths, _ := filesUnder(t, dir)
	for _, path := range paths {
		good, err := os.ReadFile(path)
		must(t, err)
		flipped := []byte(string(good))
		flipped[len(good)/2] ^= 1
		for _, bad := range [][]byte{flipped, good[:len(good)/2]} {
			must(t, os.WriteFile(path, bad, 0o600))
			to.fails("cannot restore", "restore", dir)
		}
		must(t, os.Remove(path))
		to.fails("cannot restore", "restore", dir)
		must(t, os.WriteFile(path, good, 0o600))
	}
	restored := empty.Connect(t)
	for _, place := range []string{dir, "s3://data/nightly"} {
		wantText(t, restored, "SELECT count(*) FROM system.tables", "0")
		to.ok("restore", place)
		wantText(t, restored, "SELECT count(*), sum(v), max(v) > 1 FROM (TABLE hashed UNION ALL TABLE whole) pair", "400000|400000|t")
		mustExec(t, restored, "DROP TABLE hashed, whole")
	}
}
