// Package wire is what a node and a script's process say to each other. The node gives an
// order; the process makes any number of requests, each answered by replies, and ends with Done.
// The package knows nothing of Starlark or of sessions.
package wire

import (
	"encoding/gob"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// Message is one of the types below.
type Message interface{ message() }

// Envelope carries a message through gob.
type Envelope struct{ Message Message }

type (
	// Setup is the first thing that a process hears. It has no answer.
	Setup struct {
		Node   string
		Memory int64
	}
	// Run runs a file. With Prompt it adds to those before, and prints the value of a last expression.
	Run struct {
		Name, Source string
		Args         []string
		Prompt       bool
	}
	// Load gives the code for the calls and folds that follow.
	Load struct{ Code Value }
	// Call calls the loaded function. Place says, for errors, as which task or job.
	Call struct {
		Args  Value
		Place string
		Show  bool
	}
	// Fold reduces some values, in order.
	Fold struct{ Values []Value }
	// Done ends an order. Retry marks an Error that came from retry().
	Done struct {
		Value Value
		Shown string
		Error *sqlerr.Error
		Retry bool
	}

	// Print has no reply.
	Print struct{ Text string }
	// SQL runs statements in the cluster, or with Source a query there. Data is for COPY FROM.
	SQL struct {
		Statement
		Source string
		Data   []byte
	}
	// Open starts a cursor. If Table is set, the query is run for each of Zones or, without any, of its zones.
	Open struct {
		Statement
		Table schema.Name
		Zones []schema.Zone
		// Live marks a subscription.
		Live bool
	}
	// Next takes up to Count rows of a cursor. A reply without rows is the end, which closes it.
	Next struct{ Cursor, Count int64 }
	// Close has no reply.
	Close struct{ Cursor int64 }
	// Describe asks about a table, or about a source.
	Describe struct{ Table, Source string }
	// Fork runs a function for each of Tasks, which are its arguments. Only has, for each node, the tasks that it may run.
	Fork struct {
		Code   Value
		Tasks  []Value
		Nodes  []string
		Only   [][]int
		Reduce bool
	}
	// Nodes asks for the names of those that are alive.
	Nodes struct{ Unused bool }
	// Sleep waits, which does not count as computing.
	Sleep struct{ Seconds float64 }
	// Submit queues a job.
	Submit struct {
		Name    string
		Code    Value
		Restart bool
	}
	// AskJob asks about a job, by its id or its name.
	AskJob struct {
		Job          string
		Wait, Cancel bool
	}

	// Reply answers a request. With More, another follows.
	Reply struct {
		Error *sqlerr.Error
		More  bool
		// Rows is a list of lists, for Fields.
		Fields []schema.Field
		Rows   Value
		// Number is a count of rows changed, or a cursor.
		Number int64
		Names  []string
		Table  *Table
		// Values has each task's result or, for each node, what is left to fold.
		Values [][]Value
		Job    *Job
	}
)

// ZoneMark stands for the zone's number in the query of an Open.
const ZoneMark = "\x00"

// Statement is SQL with its arguments. Blank is Text with NULL for each.
type Statement struct {
	Text, Blank string
	Args        []Arg
}

// Arg is a value as PostgreSQL's input text. Without a type it takes the one that its place needs.
type Arg struct {
	Type schema.Type
	Text string
	Null bool
}

// Table describes a table or a view.
type Table struct {
	Name         schema.Name
	Columns, Key []string
	// Placing lists the columns that decide a row's zone.
	Placing []string
	// Zones is empty unless it is Stored. Holders names the nodes of each.
	Stored  bool
	Zones   []schema.Zone
	Holders [][]string
	Engine  bool
	// An attached table's Tie are the columns that equal ParentTie of Parent.
	Parent         schema.Name
	Tie, ParentTie []string
}

// Job is how far a job has got.
type Job struct {
	ID                    int64
	Name, State, Messages string
	Result                Value
	Error                 *sqlerr.Error
}

func (Setup) message()    {}
func (Run) message()      {}
func (Load) message()     {}
func (Call) message()     {}
func (Fold) message()     {}
func (Done) message()     {}
func (Print) message()    {}
func (SQL) message()      {}
func (Open) message()     {}
func (Next) message()     {}
func (Close) message()    {}
func (Describe) message() {}
func (Fork) message()     {}
func (Nodes) message()    {}
func (Sleep) message()    {}
func (Submit) message()   {}
func (AskJob) message()   {}
func (Reply) message()    {}

func init() {
	for _, m := range []Message{Setup{}, Run{}, Load{}, Call{}, Fold{}, Done{}, Print{}, SQL{}, Open{}, Next{}, Close{}, Describe{}, Fork{}, Nodes{}, Sleep{}, Submit{}, AskJob{}, Reply{}} {
		gob.Register(m)
	}
}
