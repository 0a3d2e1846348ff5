package parse

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
)

// RunScript is RUN SCRIPT 'source' [WITH (options)] [USING 'argument', ...].
type RunScript struct {
	Source  string
	Options schema.Options
	Args    []string
}

// CancelJob is CANCEL JOB 'name', or with an id.
type CancelJob struct{ Job string }

// Command implements Own.
func (*RunScript) Command() string { return "RUN SCRIPT" }

// Command implements Own.
func (*CancelJob) Command() string { return "CANCEL JOB" }

func scriptStatement(c *cursor) Own {
	switch {
	case c.accept("run", "script"):
		c.secret = true
		s := &RunScript{Source: c.string()}
		if c.accept("with") {
			s.Options = c.options()
		}
		if c.accept("using") {
			s.Args = list(c, c.string)
		}
		return s
	case c.accept("cancel", "job"):
		if c.nextIs(pg.Token_SCONST) {
			return &CancelJob{c.string()}
		}
		return &CancelJob{c.optionValue()}
	}
	return nil
}
