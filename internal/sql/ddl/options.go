package ddl

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/quote"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/placement"
	"hyades/internal/format/pgvalue"
	"hyades/internal/query/bind"
	"hyades/internal/query/functions"
	"hyades/internal/sql/settings"
)

// maxCopies bounds a count of copies; beyond it, 'all' is what was meant.
const maxCopies = 64

// tableOptions are the values of a WITH clause; empty when not given.
type tableOptions struct{ hash, zone, zones, copies, attach, orderBy string }

// place sets where a table's rows go.
func (d *Definer) place(t *schema.Table, o tableOptions) (err error) {
	t.Layout, t.HashKey, t.ZoneBy = schema.Replicated, nil, ""
	for i := range t.ForeignKeys {
		t.ForeignKeys[i].Attaches = false
	}
	switch {
	case o.attach != "":
		return d.attach(t, o)
	case o.zone != "" && (o.hash != "" || o.zones != ""):
		return sqlerr.New(sqlerr.InvalidParameterValue, `option "zone" cannot be combined with "hash" or "zones"`).
			WithDetail("The expression gives each row's zone, and a zone comes into being on first write.")
	case o.zone != "":
		t.Layout = schema.Layout{Copies: schema.DefaultCopies, Owner: t.ID}
		t.ZoneBy, err = bind.DefineZone(t, o.zone)
	case o.hash != "":
		t.Layout.Copies = schema.DefaultCopies
		t.HashKey, err = hashKey(t, o.hash)
	}
	if err != nil {
		return err
	}
	return o.size(&t.Layout)
}

// size applies the options zones and copies.
func (o tableOptions) size(layout *schema.Layout) (err error) {
	if o.zones != "" {
		layout.Zones, err = strconv.Atoi(o.zones)
		if err != nil || layout.Zones < 1 || layout.Zones > schema.MaxZones {
			return InvalidOption("zones", o.zones).WithDetail("It takes a number from 1 to %d.", schema.MaxZones)
		}
	}
	if strings.EqualFold(o.copies, "all") {
		layout.Copies = schema.AllCopies
	} else if o.copies != "" {
		layout.Copies, err = strconv.Atoi(o.copies)
		if err != nil || layout.Copies < 1 || layout.Copies > maxCopies {
			return InvalidOption("copies", o.copies).WithDetail("It takes 'all' or a number from 1 to %d.", maxCopies)
		}
	}
	return nil
}

// PlacementOf returns the WITH clause that gives a table its present placement.
func PlacementOf(snapshot *catalog.Snapshot, t *schema.Table) schema.Options {
	o := optionsOf(snapshot, t)
	all := schema.Options{{Name: "attach", Value: o.attach}, {Name: "hash", Value: o.hash}, {Name: "zone", Value: o.zone}, {Name: "zones", Value: o.zones}, {Name: "copies", Value: o.copies}}
	return slices.DeleteFunc(all, func(option schema.Option) bool { return option.Value == "" })
}

// WithClause returns all of a table's options.
func WithClause(snapshot *catalog.Snapshot, t *schema.Table) schema.Options {
	options := PlacementOf(snapshot, t)
	if len(t.OrderBy) > 0 {
		options = options.With(schema.Option{Name: OrderOption, Value: orderOf(t)})
	}
	return options
}

// optionsOf returns the fewest options that give a table its present placement.
func optionsOf(snapshot *catalog.Snapshot, t *schema.Table) (o tableOptions) {
	names := ColumnNames(t, t.HashKey)
	for i, name := range names {
		names[i] = functions.QuoteIdent(name)
	}
	o.hash, o.zone = strings.Join(names, ", "), t.ZoneBy
	if parent := t.AttachedTo(); parent != 0 {
		o.attach = bind.Spell(snapshot.TableByID(parent).Name)
	}
	if t.ZoneBy == "" && t.Layout.Zones != schema.DefaultZones {
		o.zones = strconv.Itoa(t.Layout.Zones)
	}
	switch keyed := o.hash != "" || o.zone != ""; {
	case keyed && t.Layout.Copies == schema.AllCopies:
		o.copies = "all"
	case keyed && t.Layout.Copies != schema.DefaultCopies, !keyed && t.Layout.Copies != schema.AllCopies:
		o.copies = strconv.Itoa(t.Layout.Copies)
	}
	return o
}

// with returns the options after ALTER TABLE ... SET. A new way of placing rows takes over from the old one.
func (o tableOptions) with(set tableOptions) (tableOptions, error) {
	switch {
	case set.attach != "":
		return set, nil
	case o.attach != "":
		return o, sqlerr.New(sqlerr.InvalidParameterValue, "an attached table follows the placement of %s", o.attach).
			WithHint("Change that table, or RESET (attach) first.")
	case set.zone != "":
		o.hash, o.zone, o.zones = "", set.zone, ""
	case set.hash != "":
		o.zone = ""
	}
	o.hash, o.zones, o.copies = cmp.Or(set.hash, o.hash), cmp.Or(set.zones, o.zones), cmp.Or(set.copies, o.copies)
	return o, nil
}

// without returns the options after ALTER TABLE ... RESET.
func (o tableOptions) without(nodes []*pg_query.Node) (tableOptions, error) {
	was := o
	for _, node := range nodes {
		value, err := o.field(node.GetDefElem())
		if err != nil {
			return o, err
		}
		if node.GetDefElem().Arg != nil {
			return o, sqlerr.New(sqlerr.SyntaxError, "RESET must not include values for parameters")
		}
		*value = ""
	}
	if o.attach != "" && o != was {
		return o.with(tableOptions{})
	}
	return o, nil
}

func (o *tableOptions) field(option *pg_query.DefElem) (*string, error) {
	name := option.Defname
	if option.Defnamespace != "" {
		name = option.Defnamespace + "." + name
	}
	if value := map[string]*string{"hash": &o.hash, "zone": &o.zone, "zones": &o.zones, "copies": &o.copies, "attach": &o.attach, OrderOption: &o.orderBy}[name]; value != nil {
		return value, nil
	}
	return nil, sqlerr.New(sqlerr.InvalidParameterValue, "unrecognized parameter %q", name).
		At(option.Location).WithHint("A table's options are hash, zone, zones, copies, attach and order_by.")
}

func readOptions(nodes []*pg_query.Node) (o tableOptions, err error) {
	for _, node := range nodes {
		option := node.GetDefElem()
		name := option.Defname
		if isHeapOption(option) {
			continue
		}
		value, err := o.field(option)
		if err != nil {
			return o, err
		}
		if *value != "" {
			return o, sqlerr.New(sqlerr.InvalidParameterValue, "parameter %q specified more than once", name).At(option.Location)
		}
		*value = strings.TrimSpace(OptionText(option.Arg))
		if *value == "" {
			return o, sqlerr.New(sqlerr.InvalidParameterValue, "parameter %q requires a value", name).At(option.Location)
		}
	}
	return o, nil
}

// isHeapOption recognizes the options that tune PostgreSQL's pages and vacuum. Dumps have them, and they change no answer.
func isHeapOption(option *pg_query.DefElem) bool {
	return option.Defname == "fillfactor" || strings.HasPrefix(option.Defname, "autovacuum_")
}

// OptionText returns the value of an option as text; empty if it has none.
func OptionText(arg *pg_query.Node) string {
	switch value := arg.GetNode().(type) {
	case *pg_query.Node_Integer:
		return strconv.Itoa(int(value.Integer.Ival))
	case *pg_query.Node_Float:
		return value.Float.Fval
	case *pg_query.Node_TypeName: // how the grammar reads a bare name
		return quote.Ident(strings.Join(Names(value.TypeName.Names), "."))
	}
	return arg.GetString_().GetSval()
}

// InvalidOption refuses the value of an option.
func InvalidOption(name, value string) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for option %q: %s", name, value)
}

func hashKey(t *schema.Table, list string) ([]schema.ColumnID, error) {
	names, ok := settings.SplitNames(list)
	if !ok {
		return nil, InvalidOption("hash", list).WithDetail("It takes column names with commas between them.")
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

// KeyColumns reads an option that lists some of a table's columns.
func KeyColumns(t *schema.Table, list string) ([]schema.ColumnID, error) {
	names, ok := settings.SplitNames(list)
	if !ok {
		return nil, InvalidOption("key", list)
	}
	visible := &schema.Table{Columns: t.Visible()}
	return resolveColumns(visible, names, "the key")
}

// Span reads an option that is a length of time.
func Span(option schema.Option) (time.Duration, error) {
	const day, longest = 24 * time.Hour, 36_500
	v, err := pgvalue.ParseInterval([]byte(option.Value), schema.Of(schema.Interval))
	span := time.Duration(v.Days)*day + time.Duration(v.Nanoseconds)
	if _, unitless := strconv.ParseFloat(option.Value, 64); err != nil || unitless == nil || v.Months != 0 || v.Days > longest || v.Days < 0 || span <= 0 {
		return 0, InvalidOption(option.Name, option.Value).WithDetail("It takes an interval without months, such as '7 days'.")
	}
	return span, nil
}
