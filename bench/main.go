// Command bench measures Hyades against embedded DuckDB and PostgreSQL, side by side in one
// run, and prints each figure beside its target. It starts its own nodes, reaches
// them only as a user would, and checks every answer that it times.
//
//	go run ./bench [flags] [NAME...]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/netip"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// bench is one run's settings and findings.
type bench struct {
	program         string
	data            string // kept between runs
	bsbmDir         string
	scratch         string // this run's databases
	listen          netip.AddrPort
	rounds          int
	scale           float64
	small, large    float64
	csvMB           int64
	memoryMB        int64
	lookupRows      int64
	boardRows       int64
	boardNodes      int
	boards          string
	boardClickHouse bool
	spell           time.Duration
	soakFor         time.Duration
	verbose         bool

	figures []figure
}

type benchmark struct {
	name string
	run  func(*bench, context.Context) error
}

var benchmarks = []benchmark{
	{"tpch", (*bench).replicated},
	{"load", (*bench).load},
	{"memory", (*bench).memory},
	{"hashed", (*bench).hashed},
	{"clickhouse", (*bench).clickhouse},
	{"scaling", (*bench).scaling},
	{"cache", (*bench).cache},
	{"lookups", (*bench).lookups},
	{"inserts", (*bench).inserts},
	{"tpcc", (*bench).tpcc},
	{"churn", (*bench).churn},
	{"extract", (*bench).extract},
	{"scaleout", (*bench).scaleOut},
	{"failover", (*bench).failover},
	{"move", (*bench).move},
	{"idle", (*bench).idle},
	{"connections", (*bench).connections},
	{"cached", (*bench).cached},
	{"appends", (*bench).appends},
	{"engine", (*bench).engine},
	{"push", (*bench).push},
	{"tpcds", (*bench).tpcds},
	{"dashboard", (*bench).dashboard},
	{"rollups", (*bench).rollups},
	{"unrepeated", (*bench).unrepeated},
	{"prepared", (*bench).prepared},
	{"soak", (*bench).soak},
	{"bsbm", (*bench).bsbm},
	{"scripts", (*bench).scripts},
	{"functions", (*bench).functions},
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	b := &bench{}
	flag.StringVar(&b.program, "hyades", "bin/hyades", "the executable to measure")
	flag.StringVar(&b.data, "data", filepath.Join("bin", "bench-data"), "where generated data is kept between runs")
	flag.TextVar(&b.listen, "listen", netip.MustParseAddrPort("127.0.0.1:17432"), "the first node's address")
	flag.IntVar(&b.rounds, "rounds", 3, "timed rounds, of which the best counts")
	flag.Float64Var(&b.scale, "scale", 1, "TPC-H scale factor for tpch, load, hashed and cache")
	flag.Float64Var(&b.small, "small", 0.3, "the smaller scale factor for scaling")
	flag.Float64Var(&b.large, "large", 3, "the larger scale factor for scaling")
	flag.Int64Var(&b.csvMB, "csv-mb", 5000, "size of the file for memory")
	flag.Int64Var(&b.memoryMB, "memory-mb", 1000, "each node's --memory, and DuckDB's limit, for memory and scaling")
	flag.Int64Var(&b.lookupRows, "lookup-rows", 20_000_000, "rows in the larger table for lookups")
	flag.Int64Var(&b.boardRows, "board-rows", 20_000_000, "rows in each fact table for rollups")
	flag.IntVar(&b.boardNodes, "board-nodes", 1, "nodes for rollups; with more than one, the facts are hashed")
	flag.BoolVar(&b.boardClickHouse, "board-clickhouse", false, "race ClickHouse too in rollups")
	flag.StringVar(&b.boards, "boards", "", "only these dashboards for rollups, of flat, star and events, with commas between them")
	flag.DurationVar(&b.spell, "spell", 10*time.Second, "how long a rate is measured")
	flag.StringVar(&b.bsbmDir, "bsbm", "../shared/data/bsbm/1m", "a directory with BSBM's data.nt.gz, queries and expected")
	flag.DurationVar(&b.soakFor, "soak", 30*time.Minute, "how long soak lasts")
	flag.BoolVar(&b.verbose, "v", false, "print each query's times")
	worker := flag.Bool(workerFlag, false, "serve as the DuckDB process (internal)")
	flag.Parse()
	if *worker {
		return serveDuck(ctx, flag.Arg(0))
	}
	if b.rounds < 1 {
		return errors.New("-rounds must be at least 1")
	}
	var names []string
	for _, known := range benchmarks {
		names = append(names, known.name)
	}
	for _, name := range flag.Args() {
		if !slices.Contains(names, name) {
			return fmt.Errorf("%q is not one of %s (flags come before names)", name, strings.Join(names, ", "))
		}
	}
	if _, err := os.Stat(b.program); err != nil {
		return fmt.Errorf("build the program first, with make: %w", err)
	}
	if err := os.MkdirAll(b.data, 0o750); err != nil {
		return err
	}
	b.scratch, err = os.MkdirTemp(b.data, "run-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)

	// One failure should not cost the figures of a long run.
	for _, known := range benchmarks {
		if ctx.Err() == nil && (flag.NArg() == 0 || slices.Contains(flag.Args(), known.name)) {
			progress("== %s", known.name)
			if failure := known.run(b, ctx); failure != nil {
				progress("failed: %v", failure)
				err = errors.Join(err, fmt.Errorf("%s: %w", known.name, failure))
			}
		}
	}
	return errors.Join(err, b.print())
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
