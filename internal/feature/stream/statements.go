package stream

import (
	"context"
	"strings"

	"hyades/internal/base/schema"
	"hyades/internal/sql/command"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/stmt"
)

// Statements returns the entries for the table of statements.
func (s *Service) Statements() []stmt.Entry {
	return []stmt.Entry{
		&stmt.Kind[*CreateStream]{Grammar: parseCreateStream, Tag: "CREATE STREAM", Define: runCreateStream},
		&stmt.Kind[*CreateEngine]{Grammar: parseCreateEngine, Tag: "CREATE ENGINE", Writes: true, Do: runCreateEngine},
		&stmt.Kind[*AlterStream]{Grammar: parseAlter, When: (*AlterStream).restarts, Tag: "ALTER ENGINE", Writes: true, Standalone: true, Do: s.resume},
		&stmt.Kind[*AlterStream]{TagOf: func(st *AlterStream) string { return tag("ALTER", st.Engine) }, Define: alterStream},
		&stmt.Kind[*DropStream]{Grammar: parseDrop, TagOf: func(st *DropStream) string { return tag("DROP", st.Engine) }, Define: dropStreams},
		command.GrantOnTables("stream", "engine"),

		&stmt.Kind[*Subscribe]{Grammar: parseSubscribe, Tag: "SUBSCRIBE", Describe: s.describeSubscribe, Run: s.runSubscribe},
		// Acknowledging is part of reading, and so is allowed in a read-only transaction.
		&stmt.Kind[*Acknowledge]{Grammar: parseAcknowledge, Tag: "ACKNOWLEDGE", Describe: describeAcknowledge, Do: s.acknowledge},
		&stmt.Kind[*Unsubscribe]{Grammar: parseUnsubscribe, Tag: "UNSUBSCRIBE", Writes: true, Standalone: true, Do: s.unsubscribe},
	}
}

func tag(verb string, engine bool) string {
	return verb + " " + strings.ToUpper(kindNamed(engine).String())
}

func runCreateStream(d *ddl.Definer, st *CreateStream) error {
	_, err := createStream(d, st.CreateStmt)
	return err
}

func runCreateEngine(ctx context.Context, call *stmt.Context, st *CreateEngine) error {
	return call.WriteDefinitions(ctx, func(d *ddl.Definer) error { return createEngine(d, st, call.Settings().TimeZone()) })
}

func dropStreams(d *ddl.Definer, st *DropStream) error {
	return d.DropTables(st.DropStmt, kindNamed(st.Engine))
}

func (s *Service) describeSubscribe(ctx context.Context, call *stmt.Context, st *Subscribe, declared []schema.Type) (stmt.Description, error) {
	if st.Copy != nil {
		return stmt.Undescribed(declared), nil
	}
	fields, _, err := s.subscribe(ctx, call, st, true)
	return stmt.Description{Fields: fields}, err
}

func (s *Service) runSubscribe(ctx context.Context, call *stmt.Context, st *Subscribe) (*stmt.Result, error) {
	start := func() (*stmt.Result, error) {
		fields, rows, err := s.subscribe(ctx, call, st, false)
		return &stmt.Result{Fields: fields, Rows: rows, Live: true, Tag: stmt.RowsSent("SELECT")}, err
	}
	if st.Copy == nil {
		return start()
	}
	return command.CopyResult(call, st.Copy, start)
}

// describeAcknowledge makes the offset a bigint, unless the client has declared another type.
func describeAcknowledge(_ context.Context, _ *stmt.Context, st *Acknowledge, declared []schema.Type) (stmt.Description, error) {
	params := make([]schema.Type, max(st.Param, len(declared)))
	copy(params, declared)
	if st.Param > 0 && params[st.Param-1].Kind == "" {
		params[st.Param-1] = schema.Of(schema.Int8)
	}
	return stmt.Undescribed(params), nil
}
