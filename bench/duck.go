package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/quote"
	"hyades/internal/storage/duckdb"
)

const workerFlag = "duckdb-worker"

func openDuck(ctx context.Context, database string) (*rival, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return startRival("DuckDB", exec.CommandContext(ctx, self, "-"+workerFlag, "--", database))
}

func serveDuck(ctx context.Context, database string) error {
	e, err := duckdb.Open(duckdb.Config{AnyFile: true, SpillDir: database + ".spill"})
	if err != nil {
		return err
	}
	defer e.Close()
	conn, err := e.Conn()
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.Exec(ctx, "ATTACH "+quote.String(database)+" AS bench; USE bench"); err != nil {
		return errors.New(duckdb.Explain(err))
	}
	for in := json.NewDecoder(os.Stdin); in.More(); {
		statement, err := decodeStatement(in)
		if err != nil {
			return err
		}
		if err := json.NewEncoder(os.Stdout).Encode(askDuck(ctx, conn, statement)); err != nil {
			return err
		}
	}
	return nil
}

var selects = regexp.MustCompile(`^[\s(]*(?i:SELECT|WITH|FROM)\b`)

func decodeStatement(in *json.Decoder) (s duckdb.Statement, err error) {
	var request json.RawMessage
	if err := in.Decode(&request); err != nil {
		return s, err
	}
	if json.Unmarshal(request, &s.SQL) != nil {
		err = json.Unmarshal(request, &s.Parameterized)
	}
	s.Utility = !selects.MatchString(s.SQL)
	return s, err
}

func askDuck(ctx context.Context, conn *duckdb.Conn, statement duckdb.Statement) answer {
	var batches []arrow.RecordBatch
	defer func() { batch.Release(batches) }()
	start := time.Now()
	rows, err := conn.Run(ctx, statement)
	if err == nil {
		err = batch.Each(rows, func(rec arrow.RecordBatch) error {
			rec.Retain()
			batches = append(batches, rec)
			return nil
		})
	}
	a := answer{Took: time.Since(start)}
	if err != nil {
		return answer{Error: duckdb.Explain(err)}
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
