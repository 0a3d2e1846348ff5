package script

import (
	"hyades/internal/base/schema"
	"hyades/internal/query/parse"
)

// RunScript is RUN SCRIPT 'source' [WITH (options)] [USING 'argument', ...].
type RunScript struct {
	Source  string
	Options schema.Options
	Args    []string
}

// CancelJob is CANCEL JOB 'name', or with an id.
type CancelJob struct{ Job string }

func parseRunScript(c *parse.Cursor) *RunScript {
	if !c.Accept("run", "script") {
		return nil
	}
	c.HideLiterals()
	s := &RunScript{Source: c.Literal(), Options: c.WithOptions()}
	if c.Accept("using") {
		s.Args = parse.List(c, c.Literal)
	}
	return s
}

func parseCancelJob(c *parse.Cursor) *CancelJob {
	if !c.Accept("cancel", "job") {
		return nil
	}
	return &CancelJob{c.OptionValue()}
}
