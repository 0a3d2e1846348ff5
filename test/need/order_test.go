package need

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// probe is a test that notes how it was ended.
type probe struct {
	testing.TB
	name, ending string
}

func (p *probe) Name() string { return p.name }

func (p *probe) Fatalf(format string, args ...any) {
	p.ending = "failed: " + fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func (p *probe) Skipf(string, ...any) {
	p.ending = "skipped"
	runtime.Goexit()
}

func TestAskingLateFailsEvenForWhatIsThere(t *testing.T) {
	t.Setenv("CI", "")
	t.Setenv(logVariable, "")
	present := func(t testing.TB) { File(t, "this file", "order_test.go") }
	missing := func(t testing.TB) { Program(t, "no-such-program") }
	start := func(t testing.TB) { Starting(t, "a node") }
	for _, c := range []struct {
		name, want string
		steps      []func(testing.TB)
	}{
		{"early", "", []func(testing.TB){present, start, present}},
		{"early/subtest", "", []func(testing.TB){start, present}},
		{"early/skipped", "skipped", []func(testing.TB){missing}},
		{"earlyish", "failed: the test asks for this file after it has started a node", []func(testing.TB){start, present}},
		{"late", "failed: the test asks for no-such-program after", []func(testing.TB){start, missing}},
	} {
		p := &probe{TB: t, name: c.name}
		var running sync.WaitGroup
		running.Go(func() {
			for _, step := range c.steps {
				step(p)
			}
		})
		running.Wait()
		if !strings.HasPrefix(p.ending, c.want) || c.want == "" && p.ending != "" {
			t.Errorf("%s: got %q, want %q", c.name, p.ending, c.want)
		}
	}
}

// A test that found a program or some data by itself would escape the rule. These are on every machine that can build the program, or are probed for.
var (
	bypass   = regexp.MustCompile(`exec\.LookPath\(|"(\.\./)+shared|exec\.Command\("\w+"|exec\.CommandContext\([\w.()]+, "[\w.-]+"`)
	ordinary = regexp.MustCompile(`"(go|sh|diff|unshare)"$`)
)

func TestNoTestFindsThingsByItself(t *testing.T) {
	files := 0
	must(t, filepath.WalkDir(repositoryRoot(t), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, "_test.go") || filepath.Base(filepath.Dir(path)) == "need" {
			return err
		}
		files++
		text, err := os.ReadFile(path)
		for _, found := range bypass.FindAll(text, -1) {
			if !ordinary.Match(found) {
				t.Errorf("%s has %s: ask package need", path, found)
			}
		}
		return err
	}))
	if files == 0 {
		t.Error("found no tests")
	}
}
