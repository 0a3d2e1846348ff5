package stream

import (
	"context"
	"slices"
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/quote"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/placement"
	"hyades/internal/query/parse"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/stmt"
)

const maxEngines = 1000

func createEngine(d *ddl.Definer, st *CreateEngine, zone string) error {
	e := engineDefinition{TimeZone: zone}
	ownStream, input, err := createOwnStream(d, st)
	if ownStream == nil || err != nil {
		return err
	}
	if len(slices.DeleteFunc(slices.Clone(d.Snapshot.NumberedTables()), func(t *schema.Table) bool { return t.Kind != EngineKind })) >= maxEngines {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a cluster can have at most %d engines", maxEngines)
	}
	if input != nil {
		e.Input, e.Start = input.ID, d.Snapshot.Tail(input.ID).Next
	}
	for _, option := range st.Options {
		if err := configure(&e, d.Snapshot, ownStream, option); err != nil {
			return err
		}
	}
	p, err := compile(ownStream, e.Key, st.Query, d.Env)
	if err != nil {
		return err
	}
	output, err := d.Usable(st.Output, schema.Insert)
	if sqlerr.Is(err, sqlerr.UndefinedTable) {
		output, err = createStreamOf(d, st.Output, p.fields, false)
	}
	if err == nil {
		_, err = p.into(output)
	}
	if err == nil && feeds(d.Snapshot, output.ID, ownStream.ID, e.Input) {
		err = sqlerr.New(sqlerr.InvalidObjectDefinition, "engine %q would take its own output", ownStream.Name)
	}
	if err == nil {
		e.Query, err = parse.Deparse(&pg.Node{Node: &pg.Node_SelectStmt{SelectStmt: st.Query}})
	}
	if err != nil {
		return err
	}
	e.Output = output.ID
	addEngine(d, ownStream, e)
	return nil
}

// createOwnStream creates the stream that has an engine's name. It also returns the stream that the engine is ON, if there is one.
func createOwnStream(d *ddl.Definer, st *CreateEngine) (ownStream, input *schema.Table, err error) {
	if st.Input == nil {
		ownStream, err = createStream(d, st.Table)
		return ownStream, nil, err
	}
	input, err = streamIn(d.Scope, st.Input)
	if sqlerr.Is(err, sqlerr.WrongObjectType) {
		err = sqlerr.From(err).WithHint("For an engine that only takes inserts, list its columns, or write (LIKE %s), in place of ON.", quote.Ident(st.Input.Relname))
	}
	if err != nil {
		return nil, nil, err
	}
	like := &pg.Node{Node: &pg.Node_TableLikeClause{TableLikeClause: &pg.TableLikeClause{Relation: st.Input, Options: ddl.LikeDefaults}}}
	ownStream, err = createStream(d, &pg.CreateStmt{Relation: st.Table.Relation, IfNotExists: st.Table.IfNotExists, TableElts: []*pg.Node{like}})
	return ownStream, input, err
}

func configure(e *engineDefinition, s *catalog.Snapshot, ownStream *schema.Table, option schema.Option) (err error) {
	switch input := s.TableByID(e.Input); {
	case option.Name == "key":
		e.Key, err = ddl.KeyColumns(ownStream, option.Value)
		for _, at := range ownStream.Positions(e.Key) {
			if t := ownStream.Columns[at].Type; t.TakesDigits() || placement.CheckKey(t) != nil {
				return sqlerr.Unsupported("a key of type %s", t)
			}
		}
	case option.Name == "expire":
		e.Expire, err = ddl.Span(option)
	case option.Name == "start" && input != nil && option.Value == string(AtOldest):
		e.Start = s.OldestOffset(input)
	case option.Name == "start" && input != nil:
		offset, err := strconv.ParseInt(option.Value, 10, 64)
		if option.Value == string(AtNext) {
			return nil
		} else if err != nil || offset < 0 || offset > e.Start {
			return sqlerr.New(sqlerr.InvalidParameterValue, "option \"start\" takes 'next', 'oldest' or an offset up to %d", e.Start)
		}
		e.Start = offset
		return checkKept(s, input, offset)
	default:
		return sqlerr.New(sqlerr.InvalidParameterValue, "this engine has no option %q", option.Name).WithHint("An engine takes key and expire and, if it is ON a stream, start.")
	}
	return err
}

// feeds reports whether rows that are written to a table come, through any engines, to one of two others.
func feeds(s *catalog.Snapshot, from, ownStream, input schema.RelationID) bool {
	reached := []schema.RelationID{from}
	for i := 0; i < len(reached); i++ {
		for _, t := range s.NumberedTables() {
			if e := engineOf(t); e != nil && (t.ID == reached[i] || e.Input == reached[i]) && !slices.Contains(reached, e.Output) {
				reached = append(reached, e.Output)
			}
		}
	}
	return slices.Contains(reached, ownStream) || slices.Contains(reached, input)
}

// resume starts an engine that an error has stopped, at the same row or after it.
func (s *Service) resume(ctx context.Context, call *stmt.Context, st *AlterStream) error {
	for {
		d := call.Definer()
		t, err := d.TableToAlter(st.Name, kindNamed(st.Engine), st.IfExists)
		if t == nil {
			return err
		}
		p := ProgressOf(d.Snapshot, t)
		if p.Error == nil {
			return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "engine %q is not stopped", t.Name)
		}
		if input := inputsOf(d.Snapshot, t)[p.Failed]; st.Skip && p.Next != p.Saved {
			return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "engine %q was not stopped by a row", t.Name).WithHint("Use RESUME.")
		} else if st.Skip && input != nil {
			p.Next[p.Failed] = min(max(p.Next[p.Failed]+1, d.Snapshot.OldestOffset(input)), d.Snapshot.Tail(input.ID).Next)
			p.Saved = p.Next
		}
		p.Error = nil
		txn := s.Catalog.Begin(d.Snapshot)
		PutProgress(txn, t.ID, p)
		if revision, err := s.Catalog.Commit(ctx, txn); revision != 0 || err != nil {
			return err
		}
		if err := call.ReadOutside(ctx); err != nil {
			return err
		}
	}
}

// inputsOf returns an engine's inputs, as Progress has them. The first is nil if it is on no stream.
func inputsOf(s *catalog.Snapshot, engine *schema.Table) [2]*schema.Table {
	return [2]*schema.Table{fromStream: s.TableByID(engineOf(engine).Input), fromOwnStream: engine}
}

// lag counts the rows that wait for an engine.
func lag(s *catalog.Snapshot, engine *schema.Table) (rows int64) {
	for i, input := range inputsOf(s, engine) {
		if input != nil {
			rows += s.Tail(input.ID).Next - ProgressOf(s, engine).Next[i]
		}
	}
	return rows
}
