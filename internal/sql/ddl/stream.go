package ddl

import (
	"slices"
	"strconv"
	"strings"
	"time"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgvalue"
	"hyades/internal/query/parse"
	"hyades/internal/sql/settings"
)

var streamKinds = map[bool]kind{false: streamKind, true: engineKind}

// Span reads an option that is a length of time.
func Span(option schema.Option) (time.Duration, error) {
	const day, longest = 24 * time.Hour, 36_500
	v, err := pgvalue.ParseInterval([]byte(option.Value), schema.Of(schema.Interval))
	span := time.Duration(v.Days)*day + time.Duration(v.Nanoseconds)
	if _, unitless := strconv.ParseFloat(option.Value, 64); err != nil || unitless == nil || v.Months != 0 || v.Days > longest || v.Days < 0 || span <= 0 {
		return 0, invalidOption(option.Name, option.Value).WithDetail("It takes an interval without months, such as '7 days'.")
	}
	return span, nil
}

func readRetention(value string) (s schema.Stream, err error) {
	count, byRows := strings.CutSuffix(strings.ToLower(strings.TrimSpace(value)), "rows")
	s.KeepRows, _ = strconv.ParseInt(strings.TrimSpace(count), 10, 64)
	if byRows && s.KeepRows > 0 {
		return s, nil
	}
	s.KeepFor, err = Span(schema.Option{Name: "retention", Value: value})
	if err != nil {
		err = sqlerr.From(err).WithDetail("It takes an interval without months, such as '7 days', or a count, such as '1000 rows'.")
	}
	return s, err
}

// KeyColumns reads an option that lists some of a table's columns.
func KeyColumns(t *schema.Table, list string) ([]schema.ColumnID, error) {
	names, ok := settings.SplitNames(list)
	if !ok {
		return nil, invalidOption("key", list)
	}
	visible := &schema.Table{Columns: t.Visible()}
	return resolveColumns(visible, names, "the key")
}

// CreateStream is CREATE STREAM. It returns nil if there is none to create.
func (d *Definer) CreateStream(st *pg_query.CreateStmt) (*schema.Table, error) {
	name, err := d.newName(st.Relation)
	switch {
	case err != nil:
		return nil, err
	case name.Temporary():
		return nil, sqlerr.Unsupported("a temporary stream")
	case d.Snapshot.Taken(name):
		return nil, d.skip(st.IfNotExists, alreadyExists(name), sqlerr.DuplicateTable)
	}
	stream, table := new(schema.Stream), &pg_query.CreateStmt{Relation: st.Relation, TableElts: slices.Clone(st.TableElts), Options: optionNodes(schema.Options{{Name: "zones", Value: "1"}})}
	for _, node := range st.Options {
		switch option := node.GetDefElem(); option.Defname {
		case "retention":
			*stream, err = readRetention(OptionText(option.Arg))
		case "key":
			names, _ := settings.SplitNames(OptionText(option.Arg))
			key := &pg_query.Constraint{Contype: pg_query.ConstrType_CONSTR_PRIMARY}
			for _, name := range names {
				key.Keys = append(key.Keys, pg_query.MakeStrNode(name))
			}
			table.TableElts = append(table.TableElts, &pg_query.Node{Node: &pg_query.Node_Constraint{Constraint: key}})
			if names == nil {
				err = invalidOption("key", OptionText(option.Arg))
			}
		case "copies":
			table.Options = append(table.Options, node)
		default:
			err = sqlerr.New(sqlerr.InvalidParameterValue, "a stream has no option %q", option.Defname).WithHint("It takes retention, key and copies.").At(option.Location)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := d.CreateTable(table); err != nil {
		return nil, err
	}
	t := d.Snapshot.Table(name)
	if t.ForeignKeys != nil || len(t.Keys) > 1 {
		return nil, sqlerr.Unsupported("a foreign key or a second key in a stream")
	}
	t.Kind, t.Stream = schema.StreamTable, stream
	t.Columns = append(t.Columns, schema.Offset, schema.Appended)
	if t.Keys != nil {
		t.OnRepeat = schema.Ignore
	}
	d.put(t)
	return t, checkColumns(t)
}

// NewStream creates a stream that has some columns.
func (d *Definer) NewStream(ref *pg_query.RangeVar, fields []schema.Field, ifNotExists bool) (*schema.Table, error) {
	st := &pg_query.CreateStmt{Relation: ref, IfNotExists: ifNotExists}
	for _, f := range fields {
		cast, err := parse.ParseExpression("NULL::" + Declared(f.Type).String())
		if err != nil {
			return nil, err
		}
		st.TableElts = append(st.TableElts, pg_query.MakeSimpleColumnDefNode(f.Name, cast.GetTypeCast().TypeName, nil, -1))
	}
	return d.CreateStream(st)
}

// AddEngine makes a stream that the statement has created an engine, and gives it a table for its checkpoint.
func (d *Definer) AddEngine(t *schema.Table, e schema.Engine) {
	state := &schema.Table{
		ID: schema.RelationID(d.NewID()), Generation: schema.GenerationID(d.NewID()), Name: beside(t, d.relationName(t, nil, "state")), Layout: t.Layout,
		Kind: schema.StateTable, StateOf: t.ID,
	}
	appendColumn(state, schema.Column{Name: "part", Type: schema.Of(schema.Int4)})
	appendColumn(state, schema.Column{Name: "data", Type: schema.Of(schema.Bytea)})
	d.put(state)
	e.State, t = state.ID, d.edit(t.ID)
	t.Kind, t.Engine = schema.EngineTable, &e
	d.put(t)
}

// StreamToAlter returns a stream or an engine that the role owns, or nil if it need not exist and does not.
func (d *Definer) StreamToAlter(st *parse.AlterStream) (*schema.Table, error) {
	o, err := d.findToAlter(st.Name, streamKinds[st.Engine], st.IfExists)
	if o == nil {
		return nil, err
	}
	return d.Snapshot.TableByID(o.id), nil
}

// AlterStream renames a stream or an engine, or changes a stream's retention.
func (d *Definer) AlterStream(st *parse.AlterStream) error {
	t, err := d.StreamToAlter(st)
	switch {
	case t == nil:
		return err
	case st.NewName != "":
		return d.rename(d.byID(t.ID), beside(t, st.NewName))
	case st.Engine || len(st.Set.Without("retention")) > 0 || slices.ContainsFunc(st.Reset, func(name string) bool { return name != "retention" }):
		return sqlerr.Unsupported("changing any option but a stream's retention")
	}
	stream := new(schema.Stream)
	if st.Set != nil {
		*stream, err = readRetention(st.Set.Get("retention"))
	}
	d.edit(t.ID).Stream = stream
	return err
}

// DropStreams is DROP STREAM and DROP ENGINE.
func (d *Definer) DropStreams(st *parse.DropStream) error {
	return d.dropRelations(st.DropStmt, streamKinds[st.Engine])
}
