package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

// answer is a statement's rows as text, and the time that it took to get them all.
type answer struct {
	Rows  [][]string
	Took  time.Duration
	Error string
}

// rival is an embedded database in a process of its own, so that its memory can be measured. It reads
// statements and writes answers, as lines of JSON. It does the timing, so the pipe costs it nothing.
type rival struct {
	name    string
	process *exec.Cmd
	in      io.WriteCloser
	out     *json.Decoder
	// compare orders a value of ours against one of its own.
	compare func(ours, theirs string) int
	// translate gives a statement in its dialect.
	translate func(statement string) string
}

func startRival(name string, process *exec.Cmd) (_ *rival, err error) {
	r := &rival{name: name, process: process, compare: compareValues, translate: func(statement string) string { return statement }}
	r.process.Stderr = os.Stderr
	r.in, err = r.process.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := r.process.StdoutPipe()
	if err != nil {
		return nil, err
	}
	r.out = json.NewDecoder(out)
	return r, r.process.Start()
}

// run returns the last statement's rows and the time of all of them.
func (r *rival) run(statements ...string) (a answer, err error) {
	for _, statement := range statements {
		before := a.Took
		a, err = r.ask(r.translate(statement))
		if err != nil {
			return a, err
		}
		a.Took += before
	}
	return a, nil
}

// ask sends a statement's text or, to DuckDB, a duckdb.Parameterized.
func (r *rival) ask(request any) (a answer, err error) {
	if err := json.NewEncoder(r.in).Encode(request); err != nil {
		return a, err
	}
	if err := r.out.Decode(&a); err != nil {
		return a, fmt.Errorf("the %s process has ended: %w", r.name, err)
	}
	if a.Error != "" {
		return a, fmt.Errorf("%s: %s", r.name, a.Error)
	}
	return a, nil
}

// close returns the process's peak resident bytes. It may be called twice.
func (r *rival) close() int64 {
	_ = r.in.Close()
	_ = r.process.Wait()
	return peak(r.process.ProcessState)
}

func peak(ended *os.ProcessState) int64 {
	resident := ended.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "darwin" {
		return resident
	}
	return resident << 10
}
