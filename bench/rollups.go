package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	warmingViews, timedViews = 20, 10
	warmingIdle              = 30 * time.Second
)

// rollups races each dashboard against embedded DuckDB, with new filters in every view.
func (b *bench) rollups(ctx context.Context) error {
	for _, d := range boards {
		if b.boards != "" && !slices.Contains(strings.Split(b.boards, ","), d.name) {
			continue
		}
		if err := b.raceBoard(ctx, d); err != nil {
			return fmt.Errorf("%s: %w", d.name, err)
		}
	}
	return nil
}

// boardRace is a dashboard's tables in both databases.
type boardRace struct {
	*bench
	board
	ours *cluster
	duck *rival
	rng  *rand.Rand
}

func (b *bench) raceBoard(ctx context.Context, d board) (err error) {
	r := &boardRace{bench: b, board: d, rng: rand.New(rand.NewPCG(rand.Uint64(), 0))}
	r.ours, err = b.startCluster(ctx, b.boardNodes)
	if err != nil {
		return err
	}
	defer r.ours.close()
	r.duck, err = openDuck(ctx, filepath.Join(b.scratch, d.name+".duckdb"))
	if err != nil {
		return err
	}
	defer r.duck.close()
	if err := r.loadBoard(ctx); err != nil {
		return err
	}
	if err := r.warm(ctx); err != nil {
		return err
	}
	title := fmt.Sprintf("%s dashboard, %d million rows, %d nodes", d.name, b.boardRows/1e6, b.boardNodes)
	if err := r.timeViews(ctx, r.duck, title+", speed against DuckDB", timedViews, 8); err != nil {
		return err
	}
	if b.boardClickHouse {
		if err := r.raceClickHouse(ctx, title); err != nil {
			return err
		}
	}
	if err := r.recordDisk(ctx, title); err != nil {
		return err
	}
	if err := r.recordThroughput(ctx, title); err != nil {
		return err
	}
	if _, err := r.duck.run(d.change...); err != nil {
		return err
	}
	if _, err := r.ours.run(ctx, strings.Join(d.change, "; ")); err != nil {
		return err
	}
	return r.timeViews(ctx, r.duck, title+", the first view after 0.1% change", 1, 4)
}

func (r *boardRace) loadBoard(ctx context.Context) error {
	for i, t := range r.tables {
		query := strings.ReplaceAll(t.query, "ROWS", strconv.FormatInt(r.boardRows, 10))
		placed := ""
		if i == 0 && r.boardNodes > 1 {
			placed = " WITH (hash = 'id')"
		}
		if _, err := r.ours.runAll(ctx, "CREATE TABLE "+t.name+placed+" AS "+query); err != nil {
			return err
		}
		if _, err := r.duck.run("CREATE TABLE "+t.name+" AS "+strings.ReplaceAll(query, "jsonb", "json"), "CHECKPOINT"); err != nil {
			return err
		}
	}
	return nil
}

// view returns the charts' queries under one new filter.
func (r *boardRace) view() (queries []string) {
	filter := r.filter(r.rng)
	for _, chart := range r.charts {
		queries = append(queries, fmt.Sprintf(chart, filter))
	}
	return queries
}

func (r *boardRace) warm(ctx context.Context) error {
	if _, err := r.ours.run(ctx, "SET hyades.rollups = on"); err != nil {
		return err
	}
	for range warmingViews {
		if _, err := r.ours.runAll(ctx, r.view()...); err != nil {
			return err
		}
	}
	select {
	case <-time.After(warmingIdle):
	case <-ctx.Done():
	}
	_, err := r.duck.run(r.view()...)
	return err
}

// timeViews runs each view on Hyades first, so that no background work is given the peer's time.
func (r *boardRace) timeViews(ctx context.Context, peer *rival, name string, views int, target float64) error {
	ours, theirs := make([]time.Duration, len(r.charts)), make([]time.Duration, len(r.charts))
	for range views {
		queries := r.view()
		answers := make([]answer, len(queries))
		for i, query := range queries {
			var err error
			answers[i], err = r.ours.run(ctx, query)
			if err != nil {
				return fmt.Errorf("%s: %w", query, err)
			}
			ours[i] += answers[i].Took
		}
		if err := r.awaitCurrent(ctx); err != nil {
			return err
		}
		for i, query := range queries {
			want, err := peer.run(query)
			if err == nil {
				err = sameRowsBy(answers[i].Rows, want.Rows, peer.compare)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", query, err)
			}
			theirs[i] += want.Took
		}
	}
	perView := func(d time.Duration) string { return duration(d / time.Duration(views)) }
	for i := 0; r.verbose && i < len(ours); i++ {
		progress("  chart %-2d %10s %10s %6.1f", i+1, perView(ours[i]), perView(theirs[i]), ratio(theirs[i], ours[i]))
	}
	r.record(figure{name, perView(total(ours)), perView(total(theirs)), ratio(total(theirs), total(ours)), target, true})
	return nil
}

// awaitCurrent keeps the refreshing of rollups from slowing the peer, which has the same cores.
func (r *boardRace) awaitCurrent(ctx context.Context) error {
	for {
		behind, err := r.ours.run(ctx, "SELECT 1 FROM system.rollups WHERE NOT is_current")
		if err != nil || len(behind.Rows) == 0 {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (r *boardRace) recordDisk(ctx context.Context, title string) error {
	if r.verbose {
		all, err := r.ours.run(ctx, "SELECT node, name, row_count, bytes, uses, keys FROM system.rollups ORDER BY 1, 3")
		if err != nil {
			return err
		}
		for _, row := range all.Rows {
			progress("  %s", strings.Join(row, "\t"))
		}
	}
	sizes, err := r.ours.run(ctx, "SELECT coalesce(sum(bytes), 0), pg_relation_size('"+r.tables[0].name+"') FROM system.rollups")
	if err != nil {
		return err
	}
	rollups, _ := strconv.ParseInt(sizes.Rows[0][0], 10, 64)
	table, _ := strconv.ParseInt(sizes.Rows[0][1], 10, 64)
	r.record(figure{title + ", its rollups' disk against the table's", megabytes(rollups), megabytes(table), ratio(rollups, table), 0.25, false})
	return nil
}

// recordThroughput has many users ask for charts without a pause, with rollups and without.
func (r *boardRace) recordThroughput(ctx context.Context, title string) error {
	var rates []float64
	for _, setting := range []string{"on", "off"} {
		url := r.ours.URL() + uncached + "&hyades.rollups=" + setting
		rate, _, err := rateDuring(ctx, []string{url}, dashboardUsers, func(ctx context.Context, conn *pgx.Conn, _ int) (bool, error) {
			rng := rand.New(rand.NewPCG(rand.Uint64(), 0))
			_, err := conn.Exec(ctx, fmt.Sprintf(r.charts[rng.IntN(len(r.charts))], r.filter(rng)))
			return true, err
		}, r.waitSpell)
		if err != nil {
			return err
		}
		rates = append(rates, rate)
	}
	r.record(figure{title + ", 64 users, against rollups off", fmt.Sprintf("%.1f/s", rates[0]), fmt.Sprintf("%.1f/s", rates[1]), rates[0] / rates[1], 0, true})
	return nil
}

// unrepeated times aggregates of which no two want the same rollup, with rollups on and off in turn.
func (b *bench) unrepeated(ctx context.Context) error {
	const queries = 400
	c, err := b.startCluster(ctx, 1)
	if err != nil {
		return err
	}
	defer c.close()
	if _, err := c.run(ctx, "CREATE TABLE orders AS "+strings.ReplaceAll(flatBoard.tables[0].query, "ROWS", "2000000")); err != nil {
		return err
	}
	rng := rand.New(rand.NewPCG(rand.Uint64(), 0))
	took := map[string]time.Duration{}
	for i := range queries {
		key := []string{"region", "category", "status", "day"}[rng.IntN(4)]
		query := fmt.Sprintf("SELECT %s, sum(amount + %d), count(*) FROM orders WHERE %s GROUP BY 1", key, i, flatBoard.filter(rng))
		settings := []string{"on", "off"}
		if i%2 == 0 {
			slices.Reverse(settings)
		}
		for _, setting := range settings {
			a, err := c.runAll(ctx, "SET hyades.rollups = "+setting, query)
			if err != nil {
				return err
			}
			took[setting] += a.Took
		}
	}
	b.record(figure{"aggregates that never repeat, against rollups off", duration(took["on"]), duration(took["off"]), ratio(took["on"], took["off"]), 1.03, false})
	return nil
}
