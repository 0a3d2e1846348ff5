package script

import (
	"bytes"
	"context"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/retry"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/feature/extract"
	"hyades/internal/feature/script/wire"
	"hyades/internal/feature/stream"
	"hyades/internal/format/database"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/session"
	"hyades/internal/sql/stmt"
)

// pageRows bounds the rows of one reply.
const pageRows = 2048

func paramsOf(st wire.Statement) []bind.Param {
	return lists.Map(st.Args, func(a wire.Arg) bind.Param { return bind.Param(a) })
}

func (h *host) control(ctx context.Context, text string) error {
	statements, err := h.Runner.Parse(ctx, h.session, text)
	if err != nil {
		return err
	}
	return h.Runner.Run(ctx, h.session, statements, nil, nil, func(*stmt.Result) error { return nil })
}

// admit refuses the statements that a script must not run here.
func (h *host) admit(ctx context.Context, st parse.Statement) error {
	switch st.Own.(type) {
	case nil, *ddl.Share, *pg.GrantStmt, *extract.GrantOnSources, *stream.Subscribe, *stream.Acknowledge:
	case *RunScript:
		return sqlerr.Unsupported("RUN SCRIPT in a script")
	default: // it may commit by itself
		return h.noteWrite(ctx)
	}
	if kind := st.Node.GetTransactionStmt().GetKind(); h.inTask && kind != 0 && kind <= pg.TransactionStmtKind_TRANS_STMT_ROLLBACK {
		return sqlerr.New(sqlerr.ActiveSQLTransaction, "a task is one transaction, which commits when it returns")
	}
	return nil
}

func (h *host) runSQL(ctx context.Context, request wire.SQL) (reply wire.Reply, err error) {
	statements, err := h.Runner.Parse(ctx, h.session, request.Text)
	for i := 0; err == nil && i < len(statements); i++ {
		err = h.admit(ctx, statements[i])
	}
	if err != nil {
		return reply, err
	}
	// The session runs any other lone statement again by itself, but cannot read a COPY's data twice.
	loneCopy := request.Data != nil && h.session.Status() == session.NotInBlock
	err = afterConflict.Do(ctx, func() error {
		left := len(statements)
		err := h.Runner.Run(ctx, h.session, statements, paramsOf(request.Statement), data(request.Data), func(result *stmt.Result) error {
			reply = wire.Reply{Fields: result.Fields, Number: result.Changed}
			left--
			if result.Rows == nil {
				return nil
			}
			return batch.Each(result.Rows, func(rec arrow.RecordBatch) error {
				if left > 0 {
					return nil
				}
				rows, err := pack(h.session, result.Fields, rec)
				h.process.send(wire.Reply{More: true, Fields: result.Fields, Rows: rows})
				if err == nil && h.process.failed {
					err = errGone
				}
				return err
			})
		})
		if loneCopy && sqlerr.Is(err, sqlerr.SerializationFailure) {
			return retry.Again(err)
		}
		return err
	})
	return reply, err
}

var errGone = sqlerr.New(sqlerr.ScriptError, "the script's process has ended")

// data is the client's end of a COPY.
type data []byte

var errCopy = sqlerr.Unsupported("COPY in a script").WithHint("Use query, or a table's append.")

func (d data) In(context.Context, bool, int) (io.Reader, error) {
	if d == nil {
		return nil, errCopy
	}
	return bytes.NewReader(d), nil
}

func (data) Out(bool, int) (func([]byte) error, error) { return nil, errCopy }

func pack(s *session.Session, fields []schema.Field, rec arrow.RecordBatch) (rows wire.Value, err error) {
	cells := make([]wire.Arg, len(fields))
	err = stmt.EachText(s, fields, rec, func(values [][]byte) error {
		for i, value := range values {
			cells[i] = wire.Arg{Type: fields[i].Type, Text: string(value), Null: value == nil}
		}
		rows.AddRow(cells)
		return nil
	})
	return rows, err
}

// askSource connects for one query, so that a script that waits keeps none of the source's connections.
func (h *host) askSource(ctx context.Context, request wire.SQL) (reply wire.Reply, err error) {
	scope, err := h.scope(ctx)
	if err != nil {
		return reply, err
	}
	source, err := sourceIn(scope, request.Source)
	if err != nil {
		return reply, err
	}
	release, err := h.reserve(ctx, extract.ConnectionNeed(source))
	if err != nil {
		return reply, err
	}
	defer release()
	db, err := h.Sources.Connect(ctx, source)
	if err != nil {
		return reply, err
	}
	defer db.Close()
	question := database.Question{Text: request.Text, Blank: request.Blank, Args: lists.Map(request.Args, func(a wire.Arg) database.Value { return database.Value(a) })}
	reply.Fields, err = db.Ask(ctx, question, func(row []database.Value) error {
		reply.Rows.AddRow(lists.Map(row, func(v database.Value) wire.Arg { return wire.Arg(v) }))
		if len(reply.Rows[0].Parts) == pageRows {
			h.process.send(wire.Reply{More: true, Rows: reply.Rows})
			reply.Rows = nil
		}
		if h.process.failed {
			return errGone
		}
		return nil
	})
	return reply, err
}
