package ddl

import (
	"slices"
	"strconv"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/dialect"
	"hyades/internal/placement"
	"hyades/internal/schema"
	"hyades/internal/session/settings"
	"hyades/internal/sql"
	"hyades/internal/sqlerr"
)

// maxCopies bounds a count of copies; beyond it, 'all' is what was meant.
const maxCopies = 64

// tableOptions are the values of a WITH clause; empty when not given.
type tableOptions struct{ hash, zone, zones, copies string }

// place sets where a table's rows go from its WITH clause.
func place(t *schema.Table, nodes []*pg_query.Node) error {
	o, err := readOptions(nodes)
	if err != nil {
		return err
	}
	t.Layout = schema.Replicated
	switch {
	case o.zone != "" && (o.hash != "" || o.zones != ""):
		return sqlerr.New(sqlerr.InvalidParameterValue, `option "zone" cannot be combined with "hash" or "zones"`).
			WithDetail("The expression gives each row's zone, and a zone comes into being on first write.")
	case o.zone != "":
		t.Layout = schema.Layout{Copies: schema.DefaultCopies, Owner: t.ID}
		t.ZoneBy, err = dialect.DefineZone(t, o.zone)
	case o.hash != "":
		t.Layout.Copies = schema.DefaultCopies
		t.HashKey, err = hashKey(t, o.hash)
	}
	if err != nil {
		return err
	}
	if o.zones != "" {
		if t.Layout.Zones, err = strconv.Atoi(o.zones); err != nil || t.Layout.Zones < 1 || t.Layout.Zones > schema.MaxZones {
			return invalidOption("zones", o.zones).WithDetail("It takes a number from 1 to %d.", schema.MaxZones)
		}
	}
	if strings.EqualFold(o.copies, "all") {
		t.Layout.Copies = schema.AllCopies
	} else if o.copies != "" {
		if t.Layout.Copies, err = strconv.Atoi(o.copies); err != nil || t.Layout.Copies < 1 || t.Layout.Copies > maxCopies {
			return invalidOption("copies", o.copies).WithDetail("It takes 'all' or a number from 1 to %d.", maxCopies)
		}
	}
	return nil
}

func readOptions(nodes []*pg_query.Node) (o tableOptions, err error) {
	for _, node := range nodes {
		option := node.GetDefElem()
		name := option.Defname
		if option.Defnamespace != "" {
			name = option.Defnamespace + "." + name
		}
		var value *string
		switch name {
		case "hash":
			value = &o.hash
		case "zone":
			value = &o.zone
		case "zones":
			value = &o.zones
		case "copies":
			value = &o.copies
		default:
			return o, sqlerr.New(sqlerr.InvalidParameterValue, "unrecognized parameter %q", name).
				At(option.Location).WithHint("A table's options are hash, zone, zones and copies.")
		}
		if *value != "" {
			return o, sqlerr.New(sqlerr.InvalidParameterValue, "parameter %q specified more than once", name).At(option.Location)
		}
		if *value = strings.TrimSpace(OptionText(option.Arg)); *value == "" {
			return o, sqlerr.New(sqlerr.InvalidParameterValue, "parameter %q requires a value", name).At(option.Location)
		}
	}
	return o, nil
}

// OptionText returns the value of an option as text; empty if it has none.
func OptionText(arg *pg_query.Node) string {
	switch value := arg.GetNode().(type) {
	case *pg_query.Node_Integer:
		return strconv.Itoa(int(value.Integer.Ival))
	case *pg_query.Node_Float:
		return value.Float.Fval
	case *pg_query.Node_TypeName: // how the grammar reads a bare name
		return sql.Ident(strings.Join(Names(value.TypeName.Names), "."))
	}
	return arg.GetString_().GetSval()
}

func invalidOption(name, value string) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for option %q: %s", name, value)
}

func hashKey(t *schema.Table, list string) ([]schema.ColumnID, error) {
	names, ok := settings.SplitNames(list)
	if !ok {
		return nil, invalidOption("hash", list).WithDetail("It takes column names with commas between them.")
	}
	var key []schema.ColumnID
	for _, name := range names {
		i := t.ColumnIndex(name)
		if i < 0 {
			return nil, sqlerr.New(sqlerr.UndefinedColumn, "column %q named in the hash key does not exist", name)
		}
		if slices.Contains(key, t.Columns[i].ID) {
			return nil, sqlerr.New(sqlerr.DuplicateColumn, "column %q appears twice in the hash key", name)
		}
		if err := placement.CheckKey(t.Columns[i].Type); err != nil {
			return nil, err
		}
		key = append(key, t.Columns[i].ID)
	}
	return key, nil
}
