package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"
)

// memory loads a large CSV file into a small node, streams it back, and reads the node's peak.
func (b *bench) memory(ctx context.Context) error {
	path, err := b.largeFile(ctx)
	if err != nil {
		return err
	}
	var want, got lineSum
	in, err := os.Open(path)
	if err != nil {
		return err
	}
	defer in.Close()
	if _, err := io.Copy(&want, in); err != nil {
		return err
	}

	c, err := b.startCluster(ctx, 1, b.memoryFlag()...)
	if err != nil {
		return err
	}
	defer c.close()
	loading, loader, err := c.command(ctx, nil, "load", "events", path)
	if err != nil {
		return err
	}
	reading, reader, err := c.command(ctx, &got, "sql", "--format", "csv", "-c", "SELECT * FROM events")
	if err != nil {
		return err
	}
	if got.lines != want.lines || got.sum != want.sum {
		return fmt.Errorf("the %d lines that came back are not the file's %d", got.lines, want.lines)
	}
	progress("loaded in %s by a client of %s; streamed back in %s to a client of %s", duration(loading), megabytes(loader), duration(reading), megabytes(reader))
	resident := c.stop()
	b.record(figure{
		name:   fmt.Sprintf("peak resident over --memory, %d MB of CSV in and out", b.csvMB),
		hyades: megabytes(resident), baseline: megabytes(b.memoryMB * 1e6), ratio: ratio(resident, b.memoryMB*1e6), target: 1.5,
	})
	return nil
}

// largeFile returns a CSV file whose values print as they are written.
func (b *bench) largeFile(ctx context.Context) (string, error) {
	path := filepath.Join(b.data, fmt.Sprintf("events-%dMB.csv", b.csvMB))
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	progress("generating %s", path)
	f, err := os.CreateTemp(b.scratch, "")
	if err != nil {
		return "", err
	}
	defer f.Close()
	out := bufio.NewWriterSize(f, 1<<20)
	size, _ := out.WriteString("id,at,account,amount,kind,token,remark\n")
	random, start := rand.New(rand.NewPCG(1, 1)), time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
	words := []string{"order", "refund", "parcel", "late", "paid", "held", "urgent", "review", "gift", "split", "duplicate"}
	word := func() string { return words[random.IntN(len(words))] }
	for id := 1; int64(size) < b.csvMB*1e6; id++ {
		n, err := fmt.Fprintf(out, "%d,%s,%d,%d.%02d,%s,k%016x%016x,\"%s, %s %s %s\"\n", id, start.Add(time.Duration(id)*time.Second).Format(time.DateTime),
			random.IntN(1e6), random.IntN(1e4), random.IntN(100), word(), random.Uint64(), random.Uint64(), word(), word(), word(), word())
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return "", err
		}
		size += n
	}
	if err := cmp.Or(out.Flush(), f.Close()); err != nil {
		return "", err
	}
	return path, os.Rename(f.Name(), path)
}

// lineSum is a checksum of lines in any order.
type lineSum struct {
	lines int64
	sum   uint64
	open  uint32 // of the unfinished line
}

func (s *lineSum) Write(p []byte) (int, error) {
	for line := range bytes.Lines(p) {
		s.open = crc32.Update(s.open, crc32.IEEETable, line)
		if line[len(line)-1] == '\n' {
			s.lines, s.sum, s.open = s.lines+1, s.sum+uint64(s.open), 0
		}
	}
	return len(p), nil
}
