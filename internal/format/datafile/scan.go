package datafile

import (
	"context"
	"errors"
	"io"
	"runtime"

	"golang.org/x/sync/errgroup"

	"hyades/internal/base/schema"
)

// scanner cuts a file into pieces, in order.
type scanner interface {
	header() header
	// next returns a function, safe on any goroutine, that parses the next
	// piece. It must be called. After the last piece next returns io.EOF.
	next() (func() (*grid, error), error)
	close()
}

// scan opens the file. Targets holds the columns' types, where they are settled.
func (f *file) scan(ctx context.Context, targets map[string]schema.Type) (scanner, error) {
	switch f.format {
	case Parquet:
		return f.scanParquet(ctx, targets)
	case JSONLines, JSON:
		return f.scanJSON()
	case XLSX:
		return f.scanWorkbook(ctx)
	}
	return f.scanDelimited()
}

// errEnough ends a pass early.
var errEnough = errors.New("enough rows")

// each runs work on the table's grids in parallel, and visits the results in the
// file's order, so that the error is always that of the first bad row's piece.
func each[T any](ctx context.Context, f *file, targets map[string]schema.Type, work func(*grid) (T, error), visit func(T) error) error {
	return eachRaw(ctx, f, targets, func(ctx context.Context, g *grid) (result T, err error) {
		if f.isTabular() {
			if err := f.dropTotals(ctx, g); err != nil {
				return result, err
			}
		}
		g.addColumns(f.folderColumns)
		return work(g)
	}, visit)
}

// eachRaw is each for grids that still have their totals, and lack the columns of their folders.
func eachRaw[T any](ctx context.Context, f *file, targets map[string]schema.Type, work func(context.Context, *grid) (T, error), visit func(T) error) error {
	type outcome struct {
		value T
		err   error
	}
	group, ctx := errgroup.WithContext(ctx)
	rows, err := f.scan(ctx, targets)
	if err != nil {
		return err
	}
	defer rows.close()
	queue := make(chan chan outcome, min(runtime.GOMAXPROCS(0), 16))
	group.Go(func() error {
		defer close(queue)
		for {
			result := make(chan outcome, 1)
			select {
			case queue <- result:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
			parse, err := rows.next()
			if err != nil {
				result <- outcome{err: err}
				return nil
			}
			group.Go(func() error {
				var o outcome
				var g *grid
				g, o.err = parse()
				if o.err == nil {
					f.dropRepeatedHeaders(g)
					o.value, o.err = work(ctx, g)
					g.release()
				}
				result <- o
				return nil
			})
		}
	})
	group.Go(func() error {
		for result := range queue {
			o := <-result
			if o.err == io.EOF { //nolint:errorlint // a wrapped one is a failure
				return nil
			}
			if o.err == nil {
				o.err = visit(o.value)
			}
			if o.err != nil {
				return o.err
			}
		}
		return nil
	})
	return group.Wait()
}
