package main

import (
	"fmt"
	"os"
	"runtime"
	"text/tabwriter"
	"time"

	"hyades/internal/storage/duckdb"
)

// figure is a measured ratio and its target.
type figure struct {
	name, hyades, baseline string
	ratio, target          float64
	atLeast                bool
}

func (f figure) met() bool {
	if f.atLeast {
		return f.ratio >= f.target
	}
	return f.ratio <= f.target || f.target == 0
}

func ratio[T ~int64](a, b T) float64 { return float64(a) / float64(b) }

func duration(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

func megabytes(n int64) string { return fmt.Sprintf("%d MB", n/1e6) }

func (b *bench) record(f figure) {
	progress("%s: %s against %s, ratio %.2f", f.name, f.hyades, f.baseline, f.ratio)
	b.figures = append(b.figures, f)
}

func (b *bench) print() error {
	fmt.Printf("\n%d cores, %s/%s, DuckDB %s, best of %d\n\n", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, duckdb.Version(), b.rounds)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "figure\tHyades\tbaseline\tratio\ttarget\t")
	missed := 0
	for _, f := range b.figures {
		bound, verdict := "at most", "met"
		if f.atLeast {
			bound = "at least"
		}
		if !f.met() {
			verdict = "MISSED"
			missed++
		}
		bound += fmt.Sprint(" ", f.target)
		if f.target == 0 {
			bound, verdict = "none", ""
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%.3g\t%s\t%s\n", f.name, f.hyades, f.baseline, f.ratio, bound, verdict)
	}
	if err := table.Flush(); err != nil || missed == 0 {
		return err
	}
	return fmt.Errorf("%d of %d targets were missed", missed, len(b.figures))
}
