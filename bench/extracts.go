package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"hyades/internal/base/quote"
	"hyades/test/postgres"
)

// origin is a PostgreSQL server that extracts are read from.
type origin struct {
	*postgres.Server
	session
	psql string
}

func startOrigin(ctx context.Context) (*origin, error) {
	bin, err := postgres.Find()
	if err != nil {
		return nil, err
	}
	o := &origin{psql: filepath.Join(bin, "psql")}
	o.Server, err = postgres.Start(ctx, bin, "fsync=off", "shared_buffers=2GB", "autovacuum=off", "max_wal_size=8GB")
	if err != nil {
		return nil, err
	}
	o.conn, err = pgconn.Connect(ctx, o.URL)
	if err != nil {
		o.Stop()
		return nil, err
	}
	return o, nil
}

func (o *origin) close() {
	o.session.close()
	o.Stop()
}

// copy runs psql's \copy, and returns how long it took.
func (o *origin) copy(ctx context.Context, command string) (time.Duration, error) {
	start := time.Now()
	if out, err := exec.CommandContext(ctx, o.psql, "-Xq", o.URL, "-c", `\copy `+command).CombinedOutput(); err != nil {
		return 0, fmt.Errorf("psql: %w: %s", err, out)
	}
	return time.Since(start), nil
}

// runAll returns the last statement's answer.
func (s session) runAll(ctx context.Context, statements ...string) (a answer, err error) {
	for _, statement := range statements {
		a, err = s.run(ctx, statement)
		if err != nil {
			return a, fmt.Errorf("%.60s: %w", statement, err)
		}
	}
	return a, nil
}

// agree checks that two servers give one answer.
func agree(ctx context.Context, ours, theirs session, query string) error {
	want, err := theirs.run(ctx, query)
	if err != nil {
		return err
	}
	got, err := ours.run(ctx, query)
	if err != nil {
		return err
	}
	return sameRows(got.Rows, want.Rows)
}

// extract copies TPC-H's lineitem out of PostgreSQL, in full and then by increments.
func (b *bench) extract(ctx context.Context) error {
	t, err := b.tpch(ctx, b.scale)
	if err != nil {
		return err
	}
	o, err := startOrigin(ctx)
	if err != nil {
		return err
	}
	defer o.close()
	columns := t.Tables[slices.IndexFunc(t.Tables, func(t table) bool { return t.Name == "lineitem" })].Columns
	if _, err := o.run(ctx, "CREATE TABLE loaded ("+columns+")"); err != nil {
		return err
	}
	if _, err := o.copy(ctx, "loaded FROM "+quote.String(t.csv("lineitem"))+" (FORMAT csv, HEADER)"); err != nil {
		return err
	}
	if _, err := o.runAll(ctx, "CREATE TABLE lineitem AS SELECT *, row_number() OVER () AS version FROM loaded", "DROP TABLE loaded",
		"CREATE INDEX ON lineitem (version)", "CREATE INDEX ON lineitem (l_orderkey)", "VACUUM ANALYZE lineitem", "CHECKPOINT"); err != nil {
		return err
	}
	c, err := b.startCluster(ctx, 1, b.memoryFlag()...)
	if err != nil {
		return err
	}
	defer c.close()
	if _, err := c.run(ctx, "CREATE SOURCE shop WITH (url = "+quote.String(o.URL)+")"); err != nil {
		return err
	}
	const check = "SELECT count(*), sum(l_quantity), sum(version), max(l_comment), max(l_shipdate) FROM lineitem"
	var full, baseline best
	for range b.rounds {
		took, err := b.copyAndLoad(ctx, o, columns+", version BIGINT")
		if err != nil {
			return err
		}
		baseline.add(took)
		a, err := c.runAll(ctx, "DROP EXTRACT IF EXISTS lineitem", "CREATE EXTRACT lineitem FROM shop AS 'select * from lineitem'")
		if err == nil {
			err = agree(ctx, c.session, o.session, check)
		}
		if err != nil {
			return err
		}
		full.add(a.Took)
	}
	b.record(figure{name: fmt.Sprintf(`full extract of TPC-H %g lineitem, against \copy and DuckDB's load`, b.scale), hyades: duration(full.time), baseline: duration(baseline.time), ratio: ratio(full.time, baseline.time), target: 1})

	keyed, err := c.run(ctx, "ALTER EXTRACT lineitem SET (key = 'l_orderkey, l_linenumber', watermark = 'version')")
	if err != nil {
		return err
	}
	b.record(figure{name: "the same with a key, against none", hyades: duration(keyed.Took), baseline: duration(full.time), ratio: ratio(keyed.Took, full.time)})
	changes := 0
	for _, mode := range []struct {
		verify string
		target float64
	}{{"always", 0.5}, {"never", 0.1}} {
		var increment best
		for range b.rounds {
			changes++
			if _, err := o.runAll(ctx, fmt.Sprintf("UPDATE lineitem SET l_quantity = l_quantity + 1, version = version + %d * 1e9 WHERE version %% 1000 = %[1]d", changes), "ANALYZE lineitem"); err != nil {
				return err
			}
			a, err := c.runAll(ctx, "ALTER EXTRACT lineitem SET (verify = "+mode.verify+")", "REFRESH lineitem")
			if err == nil {
				err = agree(ctx, c.session, o.session, check)
			}
			if err != nil {
				return err
			}
			increment.add(a.Took)
		}
		b.record(figure{name: "refresh of 0.1% of its rows, verify " + mode.verify + ", against the full one", hyades: duration(increment.time), baseline: duration(full.time), ratio: ratio(increment.time, full.time), target: mode.target})
	}
	resident := c.stop()
	b.record(figure{name: "peak resident over --memory, in those refreshes", hyades: megabytes(resident), baseline: megabytes(b.memoryMB * 1e6), ratio: ratio(resident, b.memoryMB*1e6), target: 1.5})
	return nil
}

func (b *bench) copyAndLoad(ctx context.Context, o *origin, columns string) (time.Duration, error) {
	file, database := filepath.Join(b.scratch, "copy.csv"), filepath.Join(b.scratch, "copy.duckdb")
	defer os.Remove(file)
	defer os.Remove(database)
	copying, err := o.copy(ctx, "lineitem TO "+quote.String(file)+" (FORMAT csv)")
	if err != nil {
		return 0, err
	}
	d, err := openDuck(ctx, database)
	if err != nil {
		return 0, err
	}
	defer d.close()
	a, err := d.run("CREATE TABLE lineitem ("+columns+")", "COPY lineitem FROM "+quote.String(file)+" (HEADER false)")
	return copying + a.Took, err
}
