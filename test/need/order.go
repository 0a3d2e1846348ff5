package need

import (
	"fmt"
	"os"
	"sync"
	"testing"
)

// A test that is skipped halfway leaves its nodes, servers and goroutines at work, and so may fail on a
// machine that lacks something, which CI never sees. So asking late fails everywhere, even if the thing
// is there. A test may ask again for what it, or a test that encloses it, has asked for in time.

// logVariable names a file that gets a line for each test that asks for something: its directory and its name.
const logVariable = "HYADES_TEST_NEEDS_LOG"

type record struct {
	started string // the first thing that the test started
	asked   map[string]bool
}

var tests = struct {
	sync.Mutex
	running map[string]*record // by name
}{running: map[string]*record{}}

// recordOf must be called with the lock held.
func recordOf(t testing.TB) *record {
	r := tests.running[t.Name()]
	if r == nil {
		r = &record{asked: map[string]bool{}}
		tests.running[t.Name()] = r
		t.Cleanup(func() {
			tests.Lock()
			defer tests.Unlock()
			delete(tests.running, t.Name())
		})
	}
	return r
}

// Starting notes that a test starts a node, a server or a client. From then on it can ask for nothing new.
func Starting(t testing.TB, what string) {
	tests.Lock()
	defer tests.Unlock()
	if r := recordOf(t); r.started == "" {
		r.started = what
	}
}

// ask fails a test that is too late to ask for something.
func ask(t testing.TB, what string) {
	t.Helper()
	if started := admit(t, what); started != "" {
		t.Fatalf("the test asks for %s after it has started %s: ask first, so that a skip leaves nothing running", what, started)
	}
	path := os.Getenv(logVariable)
	if path == "" {
		return
	}
	dir, err := os.Getwd()
	must(t, err)
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(t, err)
	defer log.Close()
	_, err = fmt.Fprintln(log, dir, t.Name())
	must(t, err)
}

// admit records a request, or returns what the test has started if it comes too late.
func admit(t testing.TB, what string) (started string) {
	tests.Lock()
	defer tests.Unlock()
	name := t.Name() + "/"
	for i, c := range name {
		if enclosing := tests.running[name[:i]]; c == '/' && enclosing != nil && enclosing.asked[what] {
			return ""
		}
	}
	r := recordOf(t)
	if r.started == "" {
		r.asked[what] = true
	}
	return r.started
}
