package test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"hyades/test/cluster"
)

// The examples that DolphinDB publishes, with _ for NULL.
var stateVectors = []struct {
	call, input, output string
	digits              int
}{
	{"mavg(x, 4)", "7 4 6 0 -5 32 9 8", "_ _ _ 4.25 1.25 8.25 9 11", 9},
	{"mavg(x, 4)", "7 4 6 _ -5 32 9 8", "_ _ _ 5.67 1.67 11 12 11", 2},
	{"msum(x, 3)", "2 1 3 _ 6 5 4", "_ _ 6 4 9 11 15", 9},
	{"msum(x, 3, 1)", "2 1 3 _ 6 5 4", "2 3 6 4 9 11 15", 9},
	{"mmax(x, 3)", "2 1 3 _ 6 5 4", "_ _ 3 3 6 6 6", 9},
	{"mcount(x, 3)", "1 2 3 _ 5", "1 2 3 2 2", 9},
	{"mstd(x, 3)", "1 2 5 4 3", "_ _ 2.081666 1.527525 1", 6},
	{"ema(x, 3)", "12.1 12.2 12.6 12.8 11.9 11.6 11.2", "_ _ 12.3 12.55 12.225 11.9125 11.55625", 9},
	{"cumsum(x)", "1 1 2 3 4 5 _ 8", "1 2 4 7 11 16 16 24", 9},
	{"prev(x)", "3 9 5 1 4", "_ 3 9 5 1", 9},
	{"deltas(x)", "_ 1 2 _ 3", "_ _ 1 _ _", 9},
	{"ratios(x)", "3 12 0 -5 32", "_ 4 0 _ -6.4", 9},
	{"ffill(x)", "1 2 3 _ _ 4", "1 2 3 3 3 4", 9},
	// Ours: nothing is left of a value that has gone.
	{"least(msum(x, 2), 9)", "1e20 1 0.1 0.25", "9 9 1.1 0.35", 9},
	{"least(mvar(x, 2), 9)", "1e20 1 2 4", "9 9 0.5 2", 9},
}

func TestStateFunctionVectors(t *testing.T) {
	t.Parallel()
	conn := cluster.Start(t, 1).Nodes[0].Connect(t)
	for i, v := range stateVectors {
		rows := strings.ReplaceAll(strings.ReplaceAll(v.input, "_", "NULL"), " ", "), (")
		mustExec(t, conn, fmt.Sprintf("CREATE ENGINE e%d (x float8) INTO o%[1]d AS SELECT %s AS y", i, v.call), fmt.Sprintf("INSERT INTO e%d VALUES (%s)", i, rows))
	}
	for i, v := range stateVectors {
		awaitText(t, conn, fmt.Sprintf("SELECT string_agg(coalesce(round(y::numeric, %d)::float8::text, '_'), ' ' ORDER BY _offset) FROM o%d", v.digits, i), v.output)
	}

	// A bare NUMERIC keeps its digits, whatever its column held when the engine was made, and from either input.
	const emitted = "SELECT string_agg(concat_ws(' ', trim_scale(x), trim_scale(twice), trim_scale(before)), ', ' ORDER BY _offset) FROM exact_out"
	mustExec(t, conn, "CREATE STREAM amounts (x numeric)", "CREATE ENGINE exact ON amounts INTO exact_out AS SELECT x, x * 2 AS twice, prev(x) AS before",
		"INSERT INTO amounts VALUES (1.25)")
	awaitText(t, conn, emitted, "1.25 2.5")
	mustExec(t, conn, "INSERT INTO exact VALUES (3)")
	awaitText(t, conn, emitted, "1.25 2.5, 3 6 1.25")
	mustExec(t, conn, "INSERT INTO amounts VALUES (1e-9), (1e40)")
	zeros := strings.Repeat("0", 40)
	awaitText(t, conn, emitted, "1.25 2.5, 3 6 1.25, 0.000000001 0.000000002 3, 1"+zeros+" 2"+zeros+" 0.000000001")
}

// The same metrics as window functions, which DuckDB computes. w has no frame.
var windowForms = [][2]string{
	{"mavg(x, 5, 1)", "avg(x) OVER (w ROWS 4 PRECEDING)"},
	{"msum(x, 7)", "CASE WHEN row_number() OVER w >= 7 THEN sum(x) OVER (w ROWS 6 PRECEDING) END"},
	{"mcount(x, 3)", "count(x) OVER (w ROWS 2 PRECEDING)"},
	{"mmin(x, 9, 4)", "CASE WHEN count(x) OVER (w ROWS 8 PRECEDING) >= 4 THEN min(x) OVER (w ROWS 8 PRECEDING) END"},
	{"mmax(x, 1)", "x"},
	{"mstd(x, 6, 1)", "stddev_samp(x) OVER (w ROWS 5 PRECEDING)"},
	{"mvar(x + y, 40, 1)", "var_samp(x + y) OVER (w ROWS 39 PRECEDING)"},
	{"mcorr(x, y, 10, 1)", "corr(x, y) OVER (w ROWS 9 PRECEDING)"},
	{"tmavg(at, x, '20 seconds')", "avg(x) OVER (PARTITION BY k ORDER BY at RANGE '19.5 seconds' PRECEDING)"},
	{"tmsum(id, x, 30)", "sum(x) OVER (w RANGE 29 PRECEDING)"},
	{"tmcount(id, x, 8)", "count(x) OVER (w RANGE 7 PRECEDING)"},
	{"cumsum(x)", "sum(x) OVER w"},
	{"cumavg(x)", "avg(x) OVER w"},
	{"cumcount(x)", "count(x) OVER w"},
	{"cummin(x)", "min(x) OVER w"},
	{"cummax(x)", "max(x) OVER w"},
	{"move(x, 3)", "lag(x, 3) OVER w"},
	{"deltas(id)", "id - lag(id) OVER w"},
	{"ratios(x)", "x / lag(x) OVER w"},
	{"ffill(x)", "arg_max(x, id) FILTER (WHERE x IS NOT NULL) OVER w"},
	{"msum(prev(x) * 2, 3, 1)", "2 * sum(x) OVER (w ROWS BETWEEN 3 PRECEDING AND 1 PRECEDING)"},
}

func TestEnginesAgreeWithWindowFunctions(t *testing.T) {
	t.Parallel()
	n := cluster.Start(t, 1).Nodes[0]
	conn := n.Connect(t)
	var metrics, windows, differences []string
	for i, form := range windowForms {
		metrics, windows = append(metrics, fmt.Sprintf("%s AS m%d", form[0], i)), append(windows, fmt.Sprintf("%s AS m%d", form[1], i))
		differences = append(differences, fmt.Sprintf("CASE WHEN coalesce(abs(o.m%d - e.m%[1]d) > 1e-9 * (1 + abs(e.m%[1]d)), (o.m%[1]d IS NULL) <> (e.m%[1]d IS NULL)) THEN %[1]d END", i))
	}
	mustExec(t, conn, "CREATE STREAM s (id int, k int, at timestamp, x float8, y float8)", "CREATE ENGINE e ON s INTO o WITH (key = 'k') AS SELECT id, "+strings.Join(metrics, ", "))
	r, id := rand.New(rand.NewPCG(8, 1)), 0
	orNull := func(v any) any { return map[bool]any{true: "NULL", false: v}[r.IntN(6) == 0] }
	for round := range 60 {
		var rows []string
		for range 1 + r.IntN(1<<r.IntN(10)) {
			id++
			rows = append(rows, fmt.Sprintf("(%d, %v, timestamp '2024-01-01' + interval '%[1]d s', %[3]v, %v)", id, orNull(r.IntN(1+round/4)), orNull(r.NormFloat64()*100), orNull(r.Float64())))
		}
		mustExec(t, conn, "INSERT INTO s VALUES "+strings.Join(rows, ", "))
		switch round {
		case 30: // the state is then loaded from a checkpoint, and later replayed
			awaitText(t, conn, "SELECT state_bytes > 0 FROM system.engines", "t")
		case 45:
			n.Restart(t)
			conn = n.Connect(t)
		}
	}
	awaitText(t, conn, "SELECT count(*) FROM o", fmt.Sprint(id))
	wantText(t, conn, fmt.Sprintf(`SELECT DISTINCT coalesce(%s) FROM o FULL JOIN (SELECT id, %s FROM s WINDOW w AS (PARTITION BY k ORDER BY id)) e USING (id)`,
		strings.Join(differences, ", "), strings.Join(windows, ", ")), "NULL")
}

func TestEngineStopsAtTheRowThatFails(t *testing.T) {
	t.Parallel()
	n := cluster.Start(t, 1).Nodes[0]
	conn := n.Connect(t)
	mustExec(t, conn, "CREATE STREAM s (n int)", "CREATE TABLE o (count int CHECK (count <> 900), part int)", "CREATE ENGINE e ON s INTO o AS SELECT cumcount(n), 1 / (n - 700)",
		"INSERT INTO s SELECT generate_series(0, 999)")
	const status = "SELECT state, next_offset, lag, sqlstate, (SELECT count(*) FROM o) FROM system.engines"
	awaitText(t, conn, status, "stopped|700|300|22012|700")
	wantText(t, conn, "SELECT error FROM system.engines", "at offset 700 of s: division by zero")
	if got := n.Metric(t, "hyades_engines_stopped"); got != 1 {
		t.Errorf("hyades_engines_stopped is %v", got)
	}
	mustExec(t, conn, "ALTER ENGINE e SKIP")
	awaitText(t, conn, status, "stopped|900|100|23514|899")
	mustExec(t, conn, "ALTER TABLE o DROP CONSTRAINT o_count_check", "ALTER ENGINE e RESUME")
	awaitText(t, conn, status, "running|1000|0|NULL|999")
	wantText(t, conn, "SELECT count(DISTINCT count), max(count) FROM o", "999|999")
}

func TestIdleKeysExpire(t *testing.T) {
	t.Parallel()
	conn := cluster.Start(t, 1).Nodes[0].Connect(t)
	mustExec(t, conn, "CREATE ENGINE e (k text) INTO o WITH (key = 'k', expire = '1 second') AS SELECT cumcount(k) AS n", "INSERT INTO e VALUES ('a'), ('a'), ('b')")
	awaitText(t, conn, "SELECT keys FROM system.engines", "2")
	mustExec(t, conn, "INSERT INTO e VALUES ('a')")
	wantText(t, conn, "SUBSCRIBE o FROM 0 LIMIT 4", "0|a|1\n1|a|2\n2|b|1\n3|a|1")
	awaitText(t, conn, "SELECT keys FROM system.engines", "1")
}
