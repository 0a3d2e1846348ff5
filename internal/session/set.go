package session

import (
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/schema"
	"hyades/internal/session/settings"
	"hyades/internal/sqlerr"
)

func isReset(st *pg_query.VariableSetStmt) bool {
	return st.Kind == pg_query.VariableSetKind_VAR_RESET || st.Kind == pg_query.VariableSetKind_VAR_RESET_ALL
}

// set is SET and RESET.
func (c *call) set(st *pg_query.VariableSetStmt) (*Result, error) {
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
		return result, c.alter(st.IsLocal, func(v settings.Values) (settings.Values, error) { return v.Set(st.Name, value) })
	case pg_query.VariableSetKind_VAR_SET_DEFAULT, pg_query.VariableSetKind_VAR_RESET:
		return result, c.alter(st.IsLocal, func(v settings.Values) (settings.Values, error) { return v.Reset(st.Name, c.initial) })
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

// discard is DISCARD. A session has no plans, sequences or temporary tables of its own to lose.
func (c *call) discard(target pg_query.DiscardMode) (*Result, error) {
	tag := strings.ReplaceAll(target.String(), "_", " ")
	if target == pg_query.DiscardMode_DISCARD_SEQUENCES {
		c.drawn.Discard()
	}
	if target != pg_query.DiscardMode_DISCARD_ALL {
		return tagged(tag), nil
	}
	if err := c.checkAlone(tag); err != nil {
		return nil, err
	}
	c.deallocateAll()
	c.drawn.Discard()
	return tagged(tag), c.resetAll()
}
