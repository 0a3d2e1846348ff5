package session

import (
	"cmp"
	"context"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/bind"
	"hyades/internal/sql/settings"
)

func isReset(st *pg_query.VariableSetStmt) bool {
	return st.Kind == pg_query.VariableSetKind_VAR_RESET || st.Kind == pg_query.VariableSetKind_VAR_RESET_ALL
}

// set is SET and RESET.
func (c *call) set(ctx context.Context, st *pg_query.VariableSetStmt) (*Result, error) {
	result := tagged("SET")
	if isReset(st) {
		result = tagged("RESET")
	}
	switch {
	case st.IsLocal && c.alone:
		c.warn(sqlerr.NoActiveSQLTransaction, "SET LOCAL can only be used in transaction blocks")
	case st.Name == "TRANSACTION" && c.alone:
		c.warn(sqlerr.NoActiveSQLTransaction, "SET TRANSACTION can only be used in transaction blocks")
	}
	switch st.Kind {
	case pg_query.VariableSetKind_VAR_SET_VALUE:
		value, err := settings.Text(st.Name, st.Args)
		if err != nil {
			return nil, err
		}
		return result, c.carryOut(ctx, bind.Assignment{Name: st.Name, Value: value, Local: st.IsLocal})
	case pg_query.VariableSetKind_VAR_SET_DEFAULT, pg_query.VariableSetKind_VAR_RESET:
		return result, c.carryOut(ctx, bind.Assignment{Name: st.Name, Reset: true, Local: st.IsLocal})
	case pg_query.VariableSetKind_VAR_RESET_ALL:
		return result, c.resetAll()
	case pg_query.VariableSetKind_VAR_SET_CURRENT:
		return nil, sqlerr.Unsupported("SET ... FROM CURRENT")
	}
	switch {
	case st.Name == "TRANSACTION":
		return result, c.setModes("", st.Args)
	case st.Name == "SESSION CHARACTERISTICS" && !st.IsLocal:
		return result, c.setModes("default_", st.Args)
	}
	return nil, sqlerr.Unsupported("this form of SET %s", st.Name)
}

func (c *call) assigned(v settings.Values, a bind.Assignment) (settings.Values, error) {
	if a.Reset {
		return v.Reset(a.Name, c.initial)
	}
	return v.Set(a.Name, a.Value)
}

func (c *call) trySetting(a bind.Assignment) (string, error) {
	v, err := c.assigned(c.settings, a)
	if err != nil {
		return "", err
	}
	setting, err := v.Get(a.Name)
	return setting.Value, err
}

func (c *call) carryOut(ctx context.Context, a bind.Assignment) error {
	if err := c.alter(a.Local, func(v settings.Values) (settings.Values, error) { return c.assigned(v, a) }); err != nil {
		return err
	}
	if err := c.keepSettings(ctx, c.settings.Size()); err != nil {
		return err // which undoes the setting
	}
	if !strings.EqualFold(a.Name, "role") || c.settings.Role() == "" {
		return nil
	}
	_, err := c.describingView(ctx) // which refuses a role that may not be taken; the failure then undoes the setting
	return err
}

// assign carries out a query's calls of set_config, if it has a row.
func (c *call) assign(ctx context.Context, rows batch.Reader, assignments []bind.Assignment) (batch.Reader, error) {
	rows, count, err := c.hold(rows)
	for i := 0; err == nil && count > 0 && i < len(assignments); i++ {
		if err = c.carryOut(ctx, assignments[i]); err != nil {
			rows.Close()
		}
	}
	return rows, err
}

// roleDefaults returns the change that ALTER ROLE ... SET makes.
func (c *call) roleDefaults(st *pg_query.VariableSetStmt) func(schema.Options) (schema.Options, error) {
	return func(was schema.Options) (schema.Options, error) {
		name := strings.ToLower(st.Name)
		switch {
		case st.Kind == pg_query.VariableSetKind_VAR_RESET_ALL:
			return nil, nil
		case isReset(st) || st.Kind == pg_query.VariableSetKind_VAR_SET_DEFAULT:
			return was.Without(name), nil
		case st.Kind != pg_query.VariableSetKind_VAR_SET_VALUE || name == "role":
			return nil, sqlerr.Unsupported("this form of SET for a role")
		}
		value, err := settings.Text(name, st.Args)
		if err != nil {
			return nil, err
		}
		now := was.With(schema.Option{Name: name, Value: value})
		_, err = c.manager.defaults(&schema.Role{Settings: now})
		return now, err
	}
}

// alter changes the settings now and, unless the change is local, after a commit.
func (c *call) alter(local bool, change func(settings.Values) (settings.Values, error)) error {
	now, err := change(c.settings)
	if err != nil {
		return err
	}
	if c.tx.set != nil && c.settings.ReadOnly() && !now.ReadOnly() {
		return sqlerr.New(sqlerr.ActiveSQLTransaction, "transaction read-write mode must be set before any query")
	}
	c.settings = now
	if !local {
		c.tx.after, err = change(c.tx.after)
	}
	return err
}

func (c *call) resetAll() error {
	return c.alter(false, func(v settings.Values) (settings.Values, error) { return v.ResetAll(c.initial), nil })
}

// setModes applies ISOLATION LEVEL, READ ONLY and DEFERRABLE, which the parser names after their settings.
func (c *call) setModes(prefix string, modes []*pg_query.Node) error {
	for _, node := range modes {
		name := prefix + node.GetDefElem().Defname
		value, err := settings.Text(name, []*pg_query.Node{node.GetDefElem().Arg})
		if err == nil {
			err = c.alter(false, func(v settings.Values) (settings.Values, error) { return v.Set(name, value) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) show(name string) (*Result, error) {
	if name == "all" {
		var rows [][]string
		for _, setting := range s.settings.All() {
			rows = append(rows, []string{setting.Name, setting.Value, setting.Description})
		}
		return textResult("SHOW", []schema.Field{textField("name"), textField("setting"), textField("description")}, rows)
	}
	setting, err := s.settings.Get(name)
	if err != nil {
		return nil, err
	}
	return textResult("SHOW", []schema.Field{textField(setting.Name)}, [][]string{{setting.Value}})
}

// discard is DISCARD. A session has no plans to lose.
func (c *call) discard(ctx context.Context, target pg_query.DiscardMode) (*Result, error) {
	tag := strings.ReplaceAll(target.String(), "_", " ")
	if target == pg_query.DiscardMode_DISCARD_SEQUENCES {
		c.drawn.Discard()
	}
	if target == pg_query.DiscardMode_DISCARD_TEMP {
		return tagged(tag), c.discardTemporary(ctx)
	}
	if target != pg_query.DiscardMode_DISCARD_ALL {
		return tagged(tag), nil
	}
	if err := c.checkAlone(tag); err != nil {
		return nil, err
	}
	c.deallocateAll()
	c.closeCursors(func(*cursor) bool { return true })
	c.drawn.Discard()
	return tagged(tag), cmp.Or(c.resetAll(), c.alter(false, func(v settings.Values) (settings.Values, error) { return v.Reset("role", c.initial) }), c.discardTemporary(ctx))
}
