// Package sandbox is the process in which a script runs, with the script's built-ins. Starlark
// can reach nothing by itself, and the built-ins reach only the node at the other end of the pipes.
package sandbox

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"hyades/internal/base/sqlerr"
	"hyades/internal/feature/script/wire"
)

// Command is the program's only argument when it is to call Main.
const Command = "script-process"

// Interrupt stops the order that a process is running.
const Interrupt = syscall.SIGUSR1

var dialect = &syntax.FileOptions{Set: true, While: true, TopLevelControl: true, GlobalReassign: true, Recursion: true}

// self is the process's state. Only the main goroutine uses it, apart from thread.
var self struct {
	node    string
	out     *bufio.Writer
	encoder *gob.Encoder
	decoder *gob.Decoder
	thread  atomic.Pointer[starlark.Thread]

	// sources has the text of every file that a function may come from.
	sources map[string]string
	prompt  starlark.StringDict
	code    code
	// broken is the error that has cut an iteration short, which Starlark has no way to report.
	broken error
	// hasDecimals is set by the first. Until then, nothing needs to look for one.
	hasDecimals bool
}

// Main obeys the node until that has gone, and never returns.
func Main() {
	self.out = bufio.NewWriter(os.Stdout)
	self.encoder, self.decoder, self.sources, self.prompt = gob.NewEncoder(self.out), gob.NewDecoder(os.Stdin), map[string]string{}, starlark.StringDict{}
	self.thread.Store(new(starlark.Thread))
	go watch()
	setup := receive().(wire.Setup)
	self.node = setup.Node
	confine(setup.Memory)
	declare()
	for {
		send(obey(receive()))
	}
}

// watch passes interrupts on, and ends a process that has outlived its node.
func watch() {
	signal.Ignore(os.Interrupt) // which a terminal sends to a node's children too
	signals, parent := make(chan os.Signal, 1), os.Getppid()
	signal.Notify(signals, Interrupt)
	for ticks := time.Tick(time.Second / 4); os.Getppid() == parent; {
		select {
		case <-signals:
			self.thread.Load().Cancel("interrupted")
		case <-ticks:
		}
	}
	os.Exit(0)
}

// confine makes the process the first to give way to its node.
func confine(memory int64) {
	const runtimeOwn = 192 << 20 // thread stacks and libraries, most of which are never touched
	debug.SetMemoryLimit(memory / 4 * 3)
	limit := uint64(memory + runtimeOwn)
	if err := syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: limit, Max: limit}); err != nil {
		panic(err)
	}
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
}

func send(m wire.Message) {
	if self.encoder.Encode(wire.Envelope{Message: m}) != nil || self.out.Flush() != nil {
		os.Exit(0)
	}
}

func receive() wire.Message {
	var e wire.Envelope
	if self.decoder.Decode(&e) != nil {
		os.Exit(0)
	}
	return e.Message
}

// ask returns the last reply to a request, and has see take each.
func ask(request wire.Message, see ...func(wire.Reply)) (wire.Reply, error) {
	if self.broken != nil {
		return wire.Reply{}, self.broken
	}
	for send(request); ; {
		reply := receive().(wire.Reply)
		if reply.Error != nil {
			return reply, reply.Error
		}
		for _, see := range see {
			see(reply)
		}
		if !reply.More {
			return reply, nil
		}
	}
}

const maxPrinted = 1 << 20

func printText(_ *starlark.Thread, text string) {
	if len(text) > maxPrinted {
		text = text[:maxPrinted] + "..."
	}
	if self.broken == nil {
		send(wire.Print{Text: clean(text)})
	}
}

// clean makes text fit for the protocol.
func clean(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

func obey(order wire.Message) (done wire.Done) {
	thread := &starlark.Thread{Print: printText}
	self.thread.Store(thread)
	var result starlark.Value
	var err error
	place := ""
	switch o := order.(type) {
	case wire.Run:
		err = run(thread, o)
	case wire.Load:
		self.code, err = load(o.Code)
	case wire.Call:
		result, err = self.code.call(thread, o.Args)
		if err == nil && o.Show {
			done.Shown = clean(fmt.Sprintf("%.1000s", result))
		}
		place = o.Place + " "
	case wire.Fold:
		result, err = fold(thread, self.code.reduce, o.Values)
		place = "reduce "
	}
	if self.broken != nil {
		err = errors.Join(self.broken, err)
	}
	self.broken = nil
	if err == nil && result != nil {
		done.Value, err = pack(result)
	}
	if err != nil {
		_, done.Retry = errors.AsType[retried](err)
		done.Error = report(err, place+"on node "+self.node)
	}
	return done
}

func run(thread *starlark.Thread, o wire.Run) error {
	if o.Prompt {
		o.Name = fmt.Sprintf("%s %d", o.Name, len(self.sources)+1)
	}
	self.sources[o.Name], starlark.Universe["args"] = o.Source, listOf(o.Args)
	file, err := parse(o.Name, o.Source)
	if err != nil {
		return err
	}
	if !o.Prompt {
		program, err := starlark.FileProgram(file, starlark.StringDict(nil).Has)
		if err == nil {
			_, err = program.Init(thread, nil)
		}
		return err
	}
	var last *syntax.ExprStmt
	if n := len(file.Stmts); n > 0 {
		last, _ = file.Stmts[n-1].(*syntax.ExprStmt)
		if last != nil {
			file.Stmts = file.Stmts[:n-1]
		}
	}
	if err := starlark.ExecREPLChunk(file, thread, self.prompt); err != nil || last == nil {
		return err
	}
	value, err := starlark.EvalExprOptions(dialect, thread, last.X, self.prompt)
	if err == nil && value != starlark.None {
		printText(thread, value.String())
	}
	return err
}

// report puts in Where the line and the place of an error, and in Detail the calls that led there.
func report(err error, place string) *sqlerr.Error {
	e := sqlerr.New(sqlerr.ScriptError, "%s", err)
	if cause, ok := errors.AsType[*sqlerr.Error](err); ok {
		e = new(*cause)
	}
	var lines []string
	if failure, ok := errors.AsType[*starlark.EvalError](err); ok {
		for _, frame := range failure.CallStack {
			if frame.Pos.Line > 0 {
				lines = append(lines, fmt.Sprintf("%s:%d", frame.Pos.Filename(), frame.Pos.Line))
			}
		}
	} else if failure, ok := errors.AsType[syntax.Error](err); ok {
		e.Code, e.Message, lines = sqlerr.SyntaxError, failure.Msg, []string{failure.Pos.String()}
	} else if failures, ok := errors.AsType[resolve.ErrorList](err); ok {
		e.Code, e.Message, lines = sqlerr.SyntaxError, failures[0].Msg, []string{failures[0].Pos.String()}
	}
	if e.Where != "" {
		e.Message += " (" + e.Where + ")"
	}
	e.Message = clean(fmt.Sprintf("%.4000s", e.Message))
	e.Where = place
	if len(lines) > 0 {
		e.Where = lines[len(lines)-1] + ", " + place
	}
	if n := len(lines); n > 1 && e.Detail == "" {
		e.Detail = "Called from " + strings.Join(lines[max(0, n-6):n-1], ", then ") + "."
	}
	return e
}
