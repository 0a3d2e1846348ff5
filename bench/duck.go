package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/batch"
	"hyades/internal/engine"
	"hyades/internal/sql"
)

const workerFlag = "duckdb-worker"

// answer is a statement's rows as text, and the time that it took to get them all.
type answer struct {
	Rows  [][]string
	Took  time.Duration
	Error string
}

// duck is embedded DuckDB in a process of its own, so that its memory can be
// measured. That process does the timing, so the pipe costs it nothing.
type duck struct {
	process *exec.Cmd
	in      io.WriteCloser
	out     *json.Decoder
}

func openDuck(ctx context.Context, database string) (*duck, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	d := &duck{process: exec.CommandContext(ctx, self, "-"+workerFlag, "--", database)}
	d.process.Stderr = os.Stderr
	if d.in, err = d.process.StdinPipe(); err != nil {
		return nil, err
	}
	out, err := d.process.StdoutPipe()
	if err != nil {
		return nil, err
	}
	d.out = json.NewDecoder(out)
	return d, d.process.Start()
}

// run returns the last statement's rows and the time of all of them.
func (d *duck) run(statements ...string) (a answer, err error) {
	for _, statement := range statements {
		before := a.Took
		if err := json.NewEncoder(d.in).Encode(statement); err != nil {
			return a, err
		}
		a = answer{}
		if err := d.out.Decode(&a); err != nil {
			return a, fmt.Errorf("the DuckDB process has ended: %w", err)
		}
		if a.Error != "" {
			return a, fmt.Errorf("DuckDB: %s", a.Error)
		}
		a.Took += before
	}
	return a, nil
}

// close returns the process's peak resident bytes. It may be called twice.
func (d *duck) close() int64 {
	_ = d.in.Close()
	_ = d.process.Wait()
	return peak(d.process.ProcessState)
}

func peak(ended *os.ProcessState) int64 {
	resident := ended.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "darwin" {
		return resident
	}
	return resident << 10
}

func serveDuck(ctx context.Context, database string) error {
	e, err := engine.Open(engine.Config{AnyFile: true, SpillDir: database + ".spill"})
	if err != nil {
		return err
	}
	defer e.Close()
	conn, err := e.Conn()
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.Exec(ctx, "ATTACH "+sql.String(database)+" AS bench; USE bench"); err != nil {
		return errors.New(engine.Explain(err))
	}
	for in := json.NewDecoder(os.Stdin); in.More(); {
		var statement string
		if err := in.Decode(&statement); err != nil {
			return err
		}
		if err := json.NewEncoder(os.Stdout).Encode(askDuck(ctx, conn, statement)); err != nil {
			return err
		}
	}
	return nil
}

func askDuck(ctx context.Context, conn *engine.Conn, statement string) answer {
	var batches []arrow.RecordBatch
	defer func() { batch.Release(batches) }()
	start := time.Now()
	rows, err := conn.Query(ctx, statement)
	if err == nil {
		err = batch.Each(rows, func(rec arrow.RecordBatch) error {
			rec.Retain()
			batches = append(batches, rec)
			return nil
		})
	}
	a := answer{Took: time.Since(start)}
	if err != nil {
		return answer{Error: engine.Explain(err)}
	}
	for _, rec := range batches {
		for i := range int(rec.NumRows()) {
			row := make([]string, rec.NumCols())
			for j, column := range rec.Columns() {
				if column.IsValid(i) {
					row[j] = strings.Clone(column.ValueStr(i))
				}
			}
			a.Rows = append(a.Rows, row)
		}
	}
	return a
}
