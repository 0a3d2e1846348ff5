package stmt

import (
	"context"
	"io"
	"strconv"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
)

// Result is the outcome of a statement.
type Result struct {
	Fields []schema.Field
	// Rows is nil for a statement that returns none. Close it.
	Rows batch.Reader
	// Live says that the next rows may be long in coming, so those before should be sent at once.
	Live bool
	// Tag gives the command tag, such as "INSERT 0 3".
	Tag func(rowsSent int64) string

	// Changed counts the rows that were written or copied.
	Changed int64
	// Materialized says that Rows have all been computed, and do not need the transaction.
	Materialized bool

	run *running // nil without Rows
}

// Suspend says that the client has put the rows aside, which it may for any time.
func (r *Result) Suspend() {
	if r.run != nil {
		r.run.suspend()
	}
}

// Resume says that the client wants more of them.
func (r *Result) Resume() {
	if r.run != nil {
		r.run.resume()
	}
}

// Copier carries the data of a COPY statement.
type Copier interface {
	// In asks the client for data. The reader may be read from another thread,
	// though never after Execute has returned, and must end with ctx.
	In(ctx context.Context, binary bool, columns int) (io.Reader, error)
	// Out announces data, and returns the function that sends each row. Given nil, it sends what has gathered.
	Out(binary bool, columns int) (emit func([]byte) error, err error)
}

// Tagged is the result of a statement that has only a tag.
func Tagged(tag string) *Result { return &Result{Tag: func(int64) string { return tag }} }

// RowsSent is the tag of a statement that returns rows.
func RowsSent(command string) func(int64) string {
	return func(n int64) string { return command + " " + strconv.FormatInt(n, 10) }
}

// Counted is the result of a statement that changed or copied rows.
func Counted(command string, rows int64) *Result {
	if command == "INSERT" {
		command += " 0" // once the new row's OID
	}
	result := Tagged(command + " " + strconv.FormatInt(rows, 10))
	result.Changed = rows
	return result
}
