package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"hyades/test/postgres"
)

var (
	functionRows   = flag.Int("function-rows", 1_000_000, "rows for functions")
	functionFilter = flag.String("function", "", "a regular expression for the signatures that functions times")
)

// The most that a call may take, as a multiple of each rival's time.
const (
	duckLimit     = 2
	postgresLimit = 1
)

// unrepeatable matches the functions whose values cannot be compared: they go by chance or by the clock.
var unrepeatable = regexp.MustCompile(`random|uuid|clock_timestamp|timeofday`)

// callTimes are a call's best times. A rival's is zero if it has no such function.
type callTimes struct {
	functionCall
	ours, duck, postgres time.Duration
}

// functionRace has the same table in all three systems.
type functionRace struct {
	ours, postgres session
	duck           *rival
	rounds         int
}

// functions times every function and operator on the allow-list, and the usual casts.
func (b *bench) functions(ctx context.Context) error {
	filter, err := regexp.Compile(*functionFilter)
	if err != nil {
		return err
	}
	calls, err := functionCalls()
	if err != nil {
		return err
	}
	c, err := b.startCluster(ctx, 1)
	if err != nil {
		return err
	}
	defer c.close()
	duck, err := openDuck(ctx, filepath.Join(b.scratch, "functions.duckdb"))
	if err != nil {
		return err
	}
	defer duck.close()
	bin, err := postgres.Find()
	if err != nil {
		return err
	}
	server, err := postgres.Start(ctx, bin, "fsync=off", "shared_buffers=2GB", "work_mem=256MB", "TimeZone=UTC")
	if err != nil {
		return err
	}
	defer server.Stop()
	conn, err := pgconn.Connect(ctx, server.URL)
	if err != nil {
		return err
	}
	race := functionRace{ours: c.session, postgres: session{conn}, duck: duck, rounds: b.rounds}
	defer race.postgres.close()
	if err := race.load(ctx); err != nil {
		return err
	}
	var all []callTimes
	var failures error
	for _, call := range calls {
		if !filter.MatchString(call.String()) || ctx.Err() != nil {
			continue
		}
		times, err := race.run(ctx, call)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", call.ours, err))
			continue
		}
		all = append(all, times)
	}
	b.recordCalls("DuckDB", all, duckLimit, func(t callTimes) time.Duration { return t.duck })
	b.recordCalls("PostgreSQL", all, postgresLimit, func(t callTimes) time.Duration { return t.postgres })
	return errors.Join(failures, printCalls(all))
}

func (r functionRace) load(ctx context.Context) error {
	create := fmt.Sprintf(callSamples, *functionRows)
	if _, err := r.duck.run(inDuckTypes(create), "CHECKPOINT"); err != nil {
		return err
	}
	if _, err := r.ours.runAll(ctx, create, "VACUUM samples"); err != nil {
		return err
	}
	if _, err := r.postgres.runAll(ctx, create, "VACUUM ANALYZE samples"); err != nil {
		return err
	}
	select {
	case <-time.After(allVisibleAfter):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// run checks some of a call's values against PostgreSQL's, and then times it.
func (r functionRace) run(ctx context.Context, call functionCall) (callTimes, error) {
	const firstRows = "samples.id <= 500"
	sample := call.query(call.ours, firstRows)
	got, err := r.ours.run(ctx, sample)
	if err != nil {
		return callTimes{}, err
	}
	want, err := r.postgres.run(ctx, sample)
	var refusal *pgconn.PgError
	const undefinedFunction = "42883"
	inPostgres := !errors.As(err, &refusal) || refusal.Code != undefinedFunction
	if err == nil && !unrepeatable.MatchString(call.Name) {
		err = sameRows(got.Rows, want.Rows)
	}
	if err != nil && inPostgres {
		return callTimes{}, err
	}
	_, err = r.duck.run(call.query(call.duck, firstRows))
	inDuck := err == nil
	if !inDuck && call.duckStated {
		return callTimes{}, err
	}

	// The engine may answer count or max from statistics, and evaluate nothing. PostgreSQL does not.
	all := func(aggregate, expression string) string {
		return "SELECT " + aggregate + "(v) FROM (" + call.query(expression, "true") + ") AS calls"
	}
	var ourBest, duckBest, postgresBest best
	for range r.rounds {
		a, err := r.ours.run(ctx, all("approx_count_distinct", call.ours))
		ourBest.add(a.Took)
		if err == nil && inDuck {
			a, err = r.duck.run(all("approx_count_distinct", call.duck))
			duckBest.add(a.Took)
		}
		if err == nil && inPostgres {
			a, err = r.postgres.run(ctx, all("count", call.ours))
			postgresBest.add(a.Took)
		}
		if err != nil {
			return callTimes{}, err
		}
	}
	return callTimes{call, ourBest.time, duckBest.time, postgresBest.time}, nil
}

// recordCalls records the share of calls that are within a multiple of a rival's time, and their median ratio.
func (b *bench) recordCalls(rival string, all []callTimes, limit float64, theirs func(callTimes) time.Duration) {
	var ratios []float64
	within := 0
	for _, t := range all {
		if theirs(t) == 0 {
			continue
		}
		ratios = append(ratios, ratio(t.ours, theirs(t)))
		if ratio(t.ours, theirs(t)) <= limit {
			within++
		}
	}
	if len(ratios) == 0 {
		return
	}
	slices.Sort(ratios)
	b.record(figure{
		name:   fmt.Sprintf("calls that take at most %v times %s's time (median %.2f)", limit, rival, ratios[len(ratios)/2]),
		hyades: fmt.Sprint(within), baseline: fmt.Sprint(len(ratios)), ratio: float64(within) / float64(len(ratios)), target: 1, atLeast: true,
	})
}

func printCalls(all []callTimes) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "Hyades\tDuckDB\tratio\tPostgreSQL\tratio\t\tcall")
	for _, t := range all {
		verdict := ""
		against := func(theirs time.Duration, limit float64) string {
			if theirs == 0 {
				return none + "\t" + none
			}
			if ratio(t.ours, theirs) > limit {
				verdict = "MISSED"
			}
			return fmt.Sprintf("%s\t%.2f", duration(theirs), ratio(t.ours, theirs))
		}
		rivals := against(t.duck, duckLimit) + "\t" + against(t.postgres, postgresLimit)
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", duration(t.ours), rivals, verdict, t.functionCall.ours)
	}
	return table.Flush()
}
