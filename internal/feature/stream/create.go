package stream

import (
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/parse"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/settings"
)

// kindNamed returns the kind that a statement names by the word ENGINE or STREAM.
func kindNamed(engine bool) schema.RelationKind {
	if engine {
		return EngineKind
	}
	return Kind
}

func readRetention(value string) (s retention, err error) {
	count, byRows := strings.CutSuffix(strings.ToLower(strings.TrimSpace(value)), "rows")
	s.KeepRows, _ = strconv.ParseInt(strings.TrimSpace(count), 10, 64)
	if byRows && s.KeepRows > 0 {
		return s, nil
	}
	s.KeepFor, err = ddl.Span(schema.Option{Name: "retention", Value: value})
	if err != nil {
		err = sqlerr.From(err).WithDetail("It takes an interval without months, such as '7 days', or a count, such as '1000 rows'.")
	}
	return s, err
}

// createStream is CREATE STREAM. It returns nil if there is none to create.
func createStream(d *ddl.Definer, st *pg.CreateStmt) (*schema.Table, error) {
	name, create, err := d.NewNumberedName(st, Kind)
	if !create {
		return nil, err
	}
	var keep retention
	table := &pg.CreateStmt{Relation: st.Relation, TableElts: slices.Clone(st.TableElts)}
	for _, node := range st.Options {
		switch option := node.GetDefElem(); option.Defname {
		case "retention":
			keep, err = readRetention(ddl.OptionText(option.Arg))
		case "key":
			names, _ := settings.SplitNames(ddl.OptionText(option.Arg))
			key := &pg.Constraint{Contype: pg.ConstrType_CONSTR_PRIMARY}
			for _, name := range names {
				key.Keys = append(key.Keys, pg.MakeStrNode(name))
			}
			table.TableElts = append(table.TableElts, &pg.Node{Node: &pg.Node_Constraint{Constraint: key}})
			if names == nil {
				err = ddl.InvalidOption("key", ddl.OptionText(option.Arg))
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
	return d.CreateNumbered(name, table, &extension{Retention: &keep})
}

// createStreamOf creates a stream that has some columns.
func createStreamOf(d *ddl.Definer, ref *pg.RangeVar, fields []schema.Field, ifNotExists bool) (*schema.Table, error) {
	st := &pg.CreateStmt{Relation: ref, IfNotExists: ifNotExists}
	for _, f := range fields {
		cast, err := parse.ParseExpression("NULL::" + ddl.Declared(f.Type).String())
		if err != nil {
			return nil, err
		}
		st.TableElts = append(st.TableElts, pg.MakeSimpleColumnDefNode(f.Name, cast.GetTypeCast().TypeName, nil, -1))
	}
	return createStream(d, st)
}

// addEngine makes a stream that the statement has created an engine, and gives it a table for its checkpoint.
func addEngine(d *ddl.Definer, ownStream *schema.Table, e engineDefinition) {
	e.State = d.AddStateTable(ownStream, schema.Column{Name: "part", Type: schema.Of(schema.Int4)}, schema.Column{Name: "data", Type: schema.Of(schema.Bytea)})
	d.Extend(ownStream.ID, &extension{Retention: new(retentionOf(ownStream)), Engine: &e})
}

// alterStream renames a stream or an engine, or changes a stream's retention.
func alterStream(d *ddl.Definer, st *AlterStream) error {
	t, err := d.TableToAlter(st.Name, kindNamed(st.Engine), st.IfExists)
	switch {
	case t == nil:
		return err
	case st.NewName != "":
		return d.RenameTable(t, st.NewName)
	case st.Engine || len(st.Set.Without("retention")) > 0 || slices.ContainsFunc(st.Reset, func(name string) bool { return name != "retention" }):
		return sqlerr.Unsupported("changing any option but a stream's retention")
	}
	var keep retention
	if st.Set != nil {
		keep, err = readRetention(st.Set.Get("retention"))
	}
	d.Extend(t.ID, &extension{Retention: &keep})
	return err
}
