package script

import (
	"bufio"
	"bytes"
	"encoding/gob"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"hyades/internal/base/sqlerr"
	"hyades/internal/base/tz"
	"hyades/internal/feature/script/sandbox"
	"hyades/internal/feature/script/wire"
)

const minProcesses = 32

// process is a child that runs Starlark. It has nothing of the node's environment, and ends when its input does.
type process struct {
	service *Service
	cmd     *exec.Cmd
	in      *bufio.Writer
	encoder *gob.Encoder
	decoder *gob.Decoder
	stderr  stderrHead
	// failed is set once it cannot be written to, and closed once it has been waited for.
	failed, closed bool
}

// stderrHead keeps the start of what Go's runtime says as it dies.
type stderrHead struct{ text []byte }

func (w *stderrHead) Write(p []byte) (int, error) {
	w.text = append(w.text, p[:min(len(p), 4096-len(w.text))]...)
	return len(p), nil
}

// zoneFile gives the processes our time zones. Starlark's module time asks Go for them, which would read the machine's.
type zoneFile struct {
	writing sync.Mutex
	written bool
}

func (f *zoneFile) export(dir string) (path string, err error) {
	f.writing.Lock()
	defer f.writing.Unlock()
	path = filepath.Join(dir, "zoneinfo.zip")
	if !f.written {
		err = tz.Export(path)
		f.written = err == nil
	}
	return path, err
}

func (s *Service) startProcess() (p *process, err error) {
	zones, err := s.zones.export(s.TempDir)
	if err != nil {
		return nil, sqlerr.New(sqlerr.InsufficientResources, "node %s could not write the time zones for a script's process: %v", s.Name, err)
	}
	select {
	case s.processes <- struct{}{}:
	default:
		return nil, sqlerr.New(sqlerr.InsufficientResources, "node %s already runs its limit of %d scripts, jobs and tasks", s.Name, cap(s.processes))
	}
	// This is the node's own program, even after an upgrade has replaced its file.
	p = &process{service: s, cmd: exec.Command("/proc/self/exe", sandbox.Command)} //nolint:noctx // kill ends it
	p.cmd.Args[0], p.cmd.Env, p.cmd.Stderr = os.Args[0], []string{"GOMAXPROCS=1", "MALLOC_ARENA_MAX=1", "TZ=UTC", "ZONEINFO=" + zones}, &p.stderr
	var out io.Reader
	in, err := p.cmd.StdinPipe()
	if err == nil {
		out, err = p.cmd.StdoutPipe()
	}
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		<-s.processes
		return nil, sqlerr.New(sqlerr.InsufficientResources, "node %s could not start a script's process: %v", s.Name, err)
	}
	p.in = bufio.NewWriter(in)
	p.encoder, p.decoder = gob.NewEncoder(p.in), gob.NewDecoder(out)
	p.send(wire.Setup{Node: s.Name, Memory: s.Memory})
	return p, nil
}

// send leaves any failure for receive to find.
func (p *process) send(m wire.Message) {
	if p.encoder.Encode(wire.Envelope{Message: m}) != nil || p.in.Flush() != nil {
		p.failed = true
		p.kill()
	}
}

func (p *process) receive() (wire.Message, *sqlerr.Error) {
	var e wire.Envelope
	err := p.decoder.Decode(&e)
	if err == nil {
		return e.Message, nil
	}
	p.close()
	for _, sign := range []string{"out of memory", "cannot allocate", "stack overflow", "pthread_create", "runtime.gcDrain"} {
		if bytes.Contains(p.stderr.text, []byte(sign)) {
			return nil, sqlerr.New(sqlerr.OutOfMemory, "the script needed more than the limit of %d MB", p.service.Memory>>20).WithHint("Read large tables through a cursor.")
		}
	}
	if len(p.stderr.text) > 0 {
		p.service.Log.Error("a script's process failed", "error", string(p.stderr.text))
	}
	return nil, sqlerr.New(sqlerr.ScriptError, "the script's process ended: %v", p.cmd.ProcessState)
}

// interrupt and kill may be called from any goroutine.
func (p *process) interrupt() { _ = p.cmd.Process.Signal(sandbox.Interrupt) }
func (p *process) kill()      { _ = p.cmd.Process.Kill() }

func (p *process) close() {
	if !p.closed {
		p.closed = true
		p.kill()
		_ = p.cmd.Wait()
		<-p.service.processes
	}
}
