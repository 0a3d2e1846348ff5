package command

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgcopy"
	"hyades/internal/query/parse"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/dml"
	"hyades/internal/sql/stmt"
)

// showCopy hides a file's name or a program's command, which could hold a password.
func showCopy(st *pg_query.CopyStmt, text string) string {
	if st.Filename != "" {
		return "COPY"
	}
	return text
}

func checkCopy(st *pg_query.CopyStmt) error {
	switch {
	case st.IsProgram || st.Filename != "":
		return sqlerr.New(sqlerr.InsufficientPrivilege, "COPY cannot use a file or a program on the server").
			WithHint(`Use STDIN or STDOUT, psql's \copy, or "hyades load".`)
	case st.WhereClause != nil:
		return sqlerr.Unsupported("COPY ... WHERE")
	}
	return nil
}

func copyRows(ctx context.Context, c *stmt.Context, st *pg_query.CopyStmt) (*stmt.Result, error) {
	if err := checkCopy(st); err != nil {
		return nil, err
	}
	nodes, create, err := splitCreateOption(st)
	if err != nil {
		return nil, err
	}
	options, err := pgcopy.ParseOptions(nodes)
	if err != nil {
		return nil, err
	}
	var n int64
	if st.IsFrom {
		n, err = copyIn(ctx, c, st, options, create)
	} else {
		n, err = copyOut(ctx, c, st, options)
	}
	return stmt.Counted("COPY", n), err
}

// splitCreateOption separates CREATE 'CREATE TABLE ...', by which one commit creates a table and fills it.
func splitCreateOption(st *pg_query.CopyStmt) (others []*pg_query.Node, create *pg_query.CreateStmt, err error) {
	for _, node := range st.Options {
		option := node.GetDefElem()
		if option.Defname != "create" {
			others = append(others, node)
			continue
		}
		statements, err := parse.Parse(option.Arg.GetString_().GetSval())
		if err != nil {
			return nil, nil, withoutPosition(err)
		}
		if !st.IsFrom || create != nil || len(statements) != 1 || statements[0].Node.GetCreateStmt() == nil {
			return nil, nil, sqlerr.New(sqlerr.SyntaxError, "option CREATE is for COPY FROM, and takes one CREATE TABLE statement").At(option.Location)
		}
		create = statements[0].Node.GetCreateStmt()
		if create.Relation.Schemaname != st.Relation.Schemaname || create.Relation.Relname != st.Relation.Relname {
			return nil, nil, sqlerr.New(sqlerr.InvalidParameterValue, "option CREATE must name the table as COPY does").At(option.Location)
		}
	}
	return others, create, nil
}

func copyIn(ctx context.Context, c *stmt.Context, st *pg_query.CopyStmt, options pgcopy.Options, create *pg_query.CreateStmt) (n int64, err error) {
	c.Command = "COPY FROM"
	err = c.Write(ctx, func() error {
		// A table further along the search path is the target, and must not be hidden by a new one.
		if _, err := c.Target(st.Relation); create != nil && (err != nil || !create.IfNotExists) {
			if err := c.Define(ctx, func(d *ddl.Definer) error { return d.CreateTable(create) }); err != nil {
				return withoutPosition(err)
			}
		}
		t, err := c.Usable(st.Relation, schema.Insert)
		if err != nil {
			return err
		}
		given, err := copiedColumns(t, st.Attlist)
		if slices.ContainsFunc(given, func(i int) bool { return t.Columns[i].Hidden }) {
			err = sqlerr.New(sqlerr.GeneratedAlways, "cannot give a value to a stream's offset or time")
		}
		if err != nil {
			return err
		}
		n, err = c.Writer().Load(ctx, t, func() (batch.Reader, error) { return receive(ctx, c, t, given, options) })
		return err
	})
	if err != nil && sqlerr.From(err).Row > 0 && sqlerr.From(err).Where == "" {
		e := *sqlerr.From(err)
		e.Where = fmt.Sprintf("COPY %s, row %d", st.Relation.Relname, e.Row)
		return 0, &e
	}
	return n, err
}

// copiedColumns returns the positions of the listed columns, or of all if there is no list.
func copiedColumns(t *schema.Table, list []*pg_query.Node) (positions []int, err error) {
	if len(list) == 0 {
		for i := range t.Visible() {
			positions = append(positions, i)
		}
	}
	for _, name := range ddl.Names(list) {
		i := t.ColumnIndex(name)
		if i < 0 {
			return nil, sqlerr.New(sqlerr.UndefinedColumn, "column %q of relation %q does not exist", name, t.Name.Name)
		}
		if slices.Contains(positions, i) {
			return nil, sqlerr.New(sqlerr.DuplicateColumn, "column %q specified more than once", name)
		}
		positions = append(positions, i)
	}
	return positions, nil
}

// receive returns the client's rows with every column of t, of which the client sends those given.
func receive(ctx context.Context, c *stmt.Context, t *schema.Table, given []int, options pgcopy.Options) (batch.Reader, error) {
	var columns []schema.Column
	var names []string
	for _, i := range given {
		columns = append(columns, t.Columns[i])
		names = append(names, t.Columns[i].Name)
	}
	if err := options.Check(true, names); err != nil {
		return nil, err
	}
	data, err := c.Copier.In(ctx, options.Binary(), len(columns))
	if err != nil {
		return nil, err
	}
	rows, err := pgcopy.NewReader(ctx, data, t.Name.Name, columns, options, c.Session.Values())
	if err != nil || slices.Equal(columns, t.Columns) {
		return rows, err
	} else if slices.Equal(columns, t.Visible()) {
		return dml.WithHidden(t, rows), nil
	}
	return withDefaults(ctx, c, t, given, rows)
}

func copyOut(ctx context.Context, c *stmt.Context, st *pg_query.CopyStmt, options pgcopy.Options) (n int64, err error) {
	release, err := c.Read(ctx)
	if err != nil {
		return 0, err
	}
	defer release()
	query, err := copiedQuery(c, st)
	if err != nil {
		return 0, err
	}
	result, err := queryIn(ctx, c, query)
	if err != nil {
		return 0, err
	}
	return send(c, result, options)
}

// CopyResult is COPY (...) TO STDOUT for the rows of a feature's statement, which start gives.
func CopyResult(c *stmt.Context, st *pg_query.CopyStmt, start func() (*stmt.Result, error)) (*stmt.Result, error) {
	options, err := pgcopy.ParseOptions(st.Options)
	if err != nil {
		return nil, err
	}
	if err := checkCopy(st); err != nil {
		return nil, err
	}
	result, err := start()
	if err != nil {
		return nil, err
	}
	n, err := send(c, result, options)
	return stmt.Counted("COPY", n), err
}

// send is the rest of COPY TO. It closes the rows.
func send(c *stmt.Context, result *stmt.Result, options pgcopy.Options) (n int64, err error) {
	defer result.Rows.Close()
	names := schema.FieldNames(result.Fields)
	if err := options.Check(false, names); err != nil {
		return 0, err
	}
	emit, err := c.Copier.Out(options.Binary(), len(names))
	if err != nil {
		return 0, err
	}
	writer := pgcopy.NewWriter(result.Fields, options, c.Session.Values(), emit)
	err = batch.Each(result.Rows, func(rec arrow.RecordBatch) error {
		n += rec.NumRows()
		if err := writer.Write(rec); err != nil || !result.Live {
			return err
		}
		return emit(nil)
	})
	if err != nil {
		return 0, err
	}
	return n, writer.Close()
}

// copiedQuery returns the query whose rows COPY TO sends.
func copiedQuery(c *stmt.Context, st *pg_query.CopyStmt) (*pg_query.SelectStmt, error) {
	if st.Query != nil {
		if !ReturnsRows(st.Query) {
			return nil, sqlerr.Unsupported("COPY of a statement that writes")
		}
		return st.Query.GetSelectStmt(), nil
	}
	t, err := c.Table(st.Relation)
	if sqlerr.Is(err, sqlerr.WrongObjectType) {
		err = sqlerr.From(err).WithHint("Try the COPY (SELECT ...) TO variant.")
	}
	if err != nil {
		return nil, err
	}
	positions, err := copiedColumns(t, st.Attlist)
	if err != nil {
		return nil, err
	}
	targets := make([]*pg_query.Node, len(positions))
	for i, position := range positions {
		targets[i] = pg_query.MakeColumnRefNode([]*pg_query.Node{pg_query.MakeStrNode(t.Columns[position].Name)}, -1)
	}
	return selectOf(targets, &pg_query.Node{Node: &pg_query.Node_RangeVar{RangeVar: st.Relation}}), nil
}

// selectOf returns the tree of SELECT values FROM from.
func selectOf(values []*pg_query.Node, from ...*pg_query.Node) *pg_query.SelectStmt {
	st := &pg_query.SelectStmt{FromClause: from, Op: pg_query.SetOperation_SETOP_NONE, LimitOption: pg_query.LimitOption_LIMIT_OPTION_DEFAULT}
	for _, value := range values {
		st.TargetList = append(st.TargetList, pg_query.MakeResTargetNodeWithVal(value, -1))
	}
	return st
}
