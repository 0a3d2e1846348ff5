package command

import (
	"cmp"
	"context"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/bind"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/session"
	"hyades/internal/sql/settings"
	"hyades/internal/sql/stmt"
)

func isReset(st *pg_query.VariableSetStmt) bool {
	return st.Kind == pg_query.VariableSetKind_VAR_RESET || st.Kind == pg_query.VariableSetKind_VAR_RESET_ALL
}

// set is SET and RESET.
func set(ctx context.Context, c *stmt.Context, st *pg_query.VariableSetStmt) error {
	switch {
	case st.IsLocal && c.Autocommit:
		c.Session.Warn(sqlerr.New(sqlerr.NoActiveSQLTransaction, "SET LOCAL can only be used in transaction blocks"))
	case st.Name == "TRANSACTION" && c.Autocommit:
		c.Session.Warn(sqlerr.New(sqlerr.NoActiveSQLTransaction, "SET TRANSACTION can only be used in transaction blocks"))
	}
	switch st.Kind {
	case pg_query.VariableSetKind_VAR_SET_VALUE:
		value, err := settings.Text(st.Name, st.Args)
		if err != nil {
			return err
		}
		return assign(ctx, c, bind.Assignment{Name: st.Name, Value: value, Local: st.IsLocal})
	case pg_query.VariableSetKind_VAR_SET_DEFAULT, pg_query.VariableSetKind_VAR_RESET:
		return assign(ctx, c, bind.Assignment{Name: st.Name, Reset: true, Local: st.IsLocal})
	case pg_query.VariableSetKind_VAR_RESET_ALL:
		return resetAll(c.Session)
	case pg_query.VariableSetKind_VAR_SET_CURRENT:
		return sqlerr.Unsupported("SET ... FROM CURRENT")
	}
	switch {
	case st.Name == "TRANSACTION":
		return setModes(c.Session, "", st.Args)
	case st.Name == "SESSION CHARACTERISTICS" && !st.IsLocal:
		return setModes(c.Session, "default_", st.Args)
	}
	return sqlerr.Unsupported("this form of SET %s", st.Name)
}

// assign changes a setting. An error fails the transaction, which undoes the change.
func assign(ctx context.Context, c *stmt.Context, a bind.Assignment) error {
	if err := c.Session.Assign(ctx, a); err != nil {
		return err
	}
	if !strings.EqualFold(a.Name, "role") || c.Settings().Role() == "" {
		return nil
	}
	return c.ReadDefinitions(ctx) // which refuses a role that may not be taken
}

// assignAfter carries out a query's calls of set_config, if it has a row.
func assignAfter(ctx context.Context, c *stmt.Context, rows batch.Reader, assignments []bind.Assignment) (batch.Reader, error) {
	rows, count, err := c.Session.Materialize(rows)
	if err != nil || count == 0 {
		return rows, err
	}
	for _, a := range assignments {
		if err := assign(ctx, c, a); err != nil {
			rows.Close()
			return nil, err
		}
	}
	return rows, nil
}

func resetAll(s *session.Session) error {
	return s.ChangeSettings(false, func(v settings.Values) (settings.Values, error) { return v.ResetAll(s.InitialSettings()), nil })
}

func show(_ context.Context, c *stmt.Context, st *pg_query.VariableShowStmt) (*stmt.Result, error) {
	fields, rows, err := settingRows(c.Settings(), st.Name)
	if err != nil {
		return nil, err
	}
	return stmt.TextResult(c.Command, fields, rows)
}

func describeShow(_ context.Context, c *stmt.Context, st *pg_query.VariableShowStmt, declared []schema.Type) (d stmt.Description, err error) {
	d = stmt.Undescribed(declared)
	d.Fields, _, err = settingRows(c.Settings(), st.Name)
	return d, err
}

func settingRows(values settings.Values, name string) (fields []schema.Field, rows [][]string, err error) {
	if name == "all" {
		for _, setting := range values.All() {
			rows = append(rows, []string{setting.Name, setting.Value, setting.Description})
		}
		return stmt.Fields("name text, setting text, description text"), rows, nil
	}
	setting, err := values.Get(name)
	if err != nil {
		return nil, nil, err
	}
	return []schema.Field{{Name: setting.Name, Type: schema.Of(schema.Text)}}, [][]string{{setting.Value}}, nil
}

func discardTag(st *pg_query.DiscardStmt) string {
	return strings.ReplaceAll(st.Target.String(), "_", " ")
}

// discard is DISCARD. No plan that a session keeps can be out of date, so DISCARD PLANS does nothing.
func discard(ctx context.Context, c *stmt.Context, st *pg_query.DiscardStmt) error {
	s := c.Session
	switch st.Target {
	case pg_query.DiscardMode_DISCARD_SEQUENCES:
		s.Sequences().Discard()
	case pg_query.DiscardMode_DISCARD_TEMP:
		return discardTemporary(ctx, c)
	case pg_query.DiscardMode_DISCARD_ALL:
		if err := c.CheckAutocommit(); err != nil {
			return err
		}
		s.DeallocateAll()
		s.CloseCursors()
		s.Sequences().Discard()
		resetRole := func(v settings.Values) (settings.Values, error) { return v.Reset("role", s.InitialSettings()) }
		return cmp.Or(resetAll(s), s.ChangeSettings(false, resetRole), discardTemporary(ctx, c))
	}
	return nil
}

func discardTemporary(ctx context.Context, c *stmt.Context) error {
	private := c.Session.Private()
	if private.Schema == "" {
		return nil
	}
	clear(private.Shared)
	if err := c.ReadDefinitions(ctx); err != nil || !c.Snapshot.HasSchema(private.Schema) {
		return err
	}
	c.Command = "DISCARD"
	return c.WriteDefinitions(ctx, func(d *ddl.Definer) error { return d.DropTemporary(private.Schema) })
}
