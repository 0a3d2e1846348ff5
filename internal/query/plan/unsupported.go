package plan

import "fmt"

// Unsupported is a shape of query that cannot be split. That is no failure: the
// query gathers its tables on one node instead, and EXPLAIN gives Shape as the reason.
type Unsupported struct {
	// Shape completes "because of".
	Shape string
}

// unsupported abandons the reading or the splitting that catchUnsupported began.
// Both recurse deeply and share nothing, so they unwind by a panic, as go/parser does.
func unsupported(format string, args ...any) {
	panic(&Unsupported{fmt.Sprintf(format, args...)})
}

// catchUnsupported runs work, and returns the shape that made it stop, or nil.
// Any other panic is a bug, and goes on to fail the statement as an internal error.
func catchUnsupported(work func()) (shape *Unsupported) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case *Unsupported:
			shape = p
		default:
			panic(p)
		}
	}()
	work()
	return nil
}
