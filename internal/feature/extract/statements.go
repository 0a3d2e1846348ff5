package extract

import (
	"context"
	"path"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/quote"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/database"
	"hyades/internal/format/datafile"
	"hyades/internal/sql/command"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/stmt"
)

// Statements returns the entries for the table of statements.
func (s *Service) Statements() []stmt.Entry {
	return []stmt.Entry{
		&stmt.Kind[*CreateSource]{Grammar: parseCreateSource, Tag: "CREATE SOURCE", Secret: true, Writes: true, Do: asSuperuser(s.createSource)},
		&stmt.Kind[*AlterSource]{Grammar: parseAlterSource, Tag: "ALTER SOURCE", Secret: true, Writes: true, Do: asSuperuser(s.alterSource)},
		&stmt.Kind[*DropSource]{Grammar: parseDropSource, Tag: "DROP SOURCE", Writes: true, Do: asSuperuser(dropSources)},
		&stmt.Kind[*GrantOnSources]{
			Grammar: parseGrantOnSources, TagOf: func(st *GrantOnSources) string { return command.GrantTag(st.GrantStmt) },
			Define: func(d *ddl.Definer, st *GrantOnSources) error { return d.GrantOnGlobals(SourceClass, st.GrantStmt) },
		},

		&stmt.Kind[*CreateExtract]{Grammar: parseCreateExtract, Tag: "CREATE EXTRACT", Writes: true, Standalone: true, Do: s.runCreate},
		&stmt.Kind[*CreateExtracts]{Grammar: parseCreateExtracts, Tag: "CREATE EXTRACTS", Writes: true, Standalone: true, Do: s.runCreateAll},
		&stmt.Kind[*AlterExtract]{Grammar: parseAlterExtract, When: changesRows, Tag: "ALTER EXTRACT", Writes: true, Standalone: true, Do: s.runAlter},
		&stmt.Kind[*AlterExtract]{Tag: "ALTER EXTRACT", Define: alterInPlace},
		&stmt.Kind[*DropExtract]{Grammar: parseDropExtract, Tag: "DROP EXTRACT", Define: dropExtracts},
		command.GrantOnTables("extract"),

		&stmt.Kind[*Refresh]{Grammar: parseRefresh, Tag: "REFRESH", Writes: true, Standalone: true, Do: s.runRefresh},
		&stmt.Kind[*CancelRefresh]{Grammar: parseCancelRefresh, Tag: "CANCEL REFRESH", Writes: true, Standalone: true, Do: s.runCancel},
	}
}

// asSuperuser runs a change of definitions that no other role may make.
func asSuperuser[T any](define func(*ddl.Definer, T) error) func(context.Context, *stmt.Context, T) error {
	return func(ctx context.Context, call *stmt.Context, st T) error {
		return call.WriteDefinitions(ctx, func(d *ddl.Definer) error {
			if err := d.RequireSuperuser("run " + call.Command); err != nil {
				return err
			}
			return define(d, st)
		})
	}
}

func dropSources(d *ddl.Definer, st *DropSource) error {
	return d.DropGlobals(SourceClass, st.Names, st.IfExists, st.Behavior)
}

func dropExtracts(d *ddl.Definer, st *DropExtract) error { return d.DropTables(st.DropStmt, Kind) }

func (s *Service) runCreate(ctx context.Context, call *stmt.Context, st *CreateExtract) error {
	return s.refreshFor(ctx, call, true, func(d *ddl.Definer) (request, error) { return create(d, call, st) })
}

func (s *Service) runCreateAll(ctx context.Context, call *stmt.Context, st *CreateExtracts) error {
	return s.refreshFor(ctx, call, true, func(d *ddl.Definer) (request, error) { return s.createAll(ctx, d, call, st) })
}

func (s *Service) runAlter(ctx context.Context, call *stmt.Context, st *AlterExtract) error {
	return s.refreshFor(ctx, call, true, func(d *ddl.Definer) (request, error) { return alter(d, st) })
}

func (s *Service) runRefresh(ctx context.Context, call *stmt.Context, st *Refresh) error {
	return s.refreshFor(ctx, call, !st.NoWait, func(d *ddl.Definer) (request, error) {
		targets, err := resolve(d, st.Targets)
		return request{Full: st.Full, Targets: targets}, err
	})
}

func (s *Service) runCancel(ctx context.Context, call *stmt.Context, st *CancelRefresh) error {
	return s.cancelAll(ctx, call.Definer(), call, st)
}

// refreshFor runs the refresh that a statement needs, if it needs one. The refresh commits any new definitions.
func (s *Service) refreshFor(ctx context.Context, call *stmt.Context, wait bool, plan func(*ddl.Definer) (request, error)) error {
	d := call.Definer()
	req, err := plan(d)
	for _, n := range d.Notices {
		call.Notice(n)
	}
	if err != nil || len(req.Targets) == 0 {
		return err
	}
	req.Creator = d.Env.Role
	return s.submit(ctx, call, d.Snapshot, req, wait)
}

// resolve returns once each extract that a statement names, itself or by its source.
func resolve(d *ddl.Definer, named Targets) (targets []target, err error) {
	add := func(t *schema.Table) {
		if !slices.ContainsFunc(targets, func(known target) bool { return known.ID == t.ID }) {
			targets = append(targets, target{ID: t.ID, Name: t.Name})
		}
	}
	for _, ref := range named.Extracts {
		t, err := d.TableOfKind(ref, Kind)
		if err != nil {
			return nil, err
		}
		if err := d.Require(schema.Object{Relation: t.ID}, schema.Refresh); err != nil {
			return nil, err
		}
		add(t)
	}
	for _, name := range named.Sources {
		from, err := findSource(d, name, false)
		if err != nil {
			return nil, err
		}
		for _, t := range d.Snapshot.MaterializedTables() {
			if definitionOf(t).Source == from.ID {
				if err := d.Require(schema.Object{Relation: t.ID}, schema.Refresh); err != nil {
					return nil, err
				}
				add(t)
			}
		}
	}
	return targets, nil
}

// withZone keeps the session's time zone, so that every refresh has the same one.
func withZone(options schema.Options, call *stmt.Context) schema.Options {
	if zone := call.Settings().TimeZone(); zone != "UTC" && options.Get("timezone") == "" {
		return options.With(schema.Option{Name: "timezone", Value: zone})
	}
	return options
}

func create(d *ddl.Definer, call *stmt.Context, st *CreateExtract) (request, error) {
	t, err := d.NewMaterialized(st.Name, Kind, st.IfNotExists)
	if t == nil {
		return request{}, err
	}
	e := Definition{Options: withZone(st.Options, call)}
	if st.Source != "" {
		from, err := UsableSource(d, st.Source)
		if err != nil {
			return request{}, err
		}
		e.Source = from.ID
	}
	return redefine(d, t, e, st.Query)
}

// redefine returns the request that gives an extract, which need not exist, a new definition.
func redefine(d *ddl.Definer, t *schema.Table, e Definition, query queryClause) (_ request, err error) {
	next := target{ID: t.ID, Name: t.Name, Was: definitionOf(t), Define: &e}
	switch {
	case query == queryClause{} && definitionOf(t) != nil:
	case (query.Select == nil) == (e.Source == 0):
		return request{}, sqlerr.New(sqlerr.SyntaxError, "an extract has either FROM a source and AS a string, or only AS a query").
			WithHint("Write CREATE EXTRACT t FROM shop AS 'select ...', or CREATE EXTRACT t AS SELECT ....")
	case query.Select == nil:
		e.Query = query.Text
	default:
		next.Select, next.Path = query.Text, strings.Join(lists.Map(d.Path, quote.Ident), ", ")
		e.Derived, err = d.DefineStoredQuery(t, Kind, query.Select)
		if err != nil {
			return request{}, err
		}
		// It is built in its inputs' refreshes, and its failure is theirs.
		for _, id := range inputs(d.Snapshot, e.Derived) {
			if input := (schema.Object{Relation: id}); d.Snapshot.Class(input) == schema.MaterializedClass && !d.Rights().Has(input, schema.Refresh) {
				return request{}, sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied for %s", d.Describe(input)).
					WithDetail("An extract is refreshed with those that it reads, and so needs REFRESH on them.")
			}
		}
	}
	return request{Full: true, Targets: []target{next}}, checkExtract(&e, originOf(Sources.ByID(d.Snapshot, e.Source)))
}

func changesRows(st *AlterExtract) bool {
	named := append(lists.Map(st.Set, func(o schema.Option) string { return o.Name }), st.Reset...)
	return st.Query != queryClause{} || slices.ContainsFunc(named, func(name string) bool { return !slices.Contains(laterOptions, name) })
}

func altered(t *schema.Table, st *AlterExtract) (Definition, error) {
	e := *definitionOf(t)
	e.Options = e.Options.Without(st.Reset...)
	// A new schedule or placement takes over from the old one.
	for _, pair := range [][2]string{{"every", "cron"}, {"cron", "every"}, {"hash", "zone"}, {"zone", "hash"}, {"zone", "zones"}} {
		if st.Set.Get(pair[0]) != "" {
			e.Options = e.Options.Without(pair[1])
		}
	}
	e.Options = e.Options.With(st.Set...)
	return e, checkReset(definitionOf(t).Options, st.Reset)
}

func alter(d *ddl.Definer, st *AlterExtract) (request, error) {
	t, err := d.TableToAlter(st.Name, Kind, st.IfExists)
	if t == nil {
		return request{}, err
	}
	e, err := altered(t, st)
	if err != nil {
		return request{}, err
	}
	return redefine(d, t, e, st.Query)
}

func alterInPlace(d *ddl.Definer, st *AlterExtract) error {
	t, err := d.TableToAlter(st.Name, Kind, st.IfExists)
	switch {
	case t == nil:
		return err
	case st.NewName != "":
		return d.Rename(&pg.RenameStmt{RenameType: pg.ObjectType_OBJECT_TABLE, Relation: st.Name, Newname: st.NewName})
	case st.NewSchema != "":
		return d.SetSchema(&pg.AlterObjectSchemaStmt{ObjectType: pg.ObjectType_OBJECT_TABLE, Relation: st.Name, Newschema: st.NewSchema})
	}
	e, err := altered(t, st)
	if err == nil {
		err = checkExtract(&e, originOf(Sources.ByID(d.Snapshot, e.Source)))
	}
	if err != nil {
		return err
	}
	r, _ := readRules(e.Options) // they have been checked
	d.Extend(t.ID, &extension{&e})
	if err := d.SetOrder(t.ID, e.Options.Get(ddl.OrderOption)); err != nil {
		return err
	}
	return r.checkColumns(fieldsOf(t))
}

// createAll is CREATE EXTRACTS.
func (s *Service) createAll(ctx context.Context, d *ddl.Definer, call *stmt.Context, st *CreateExtracts) (req request, err error) {
	from, err := UsableSource(d, st.Source)
	if err != nil {
		return req, err
	}
	options := withZone(st.Options, call)
	if err := checkExtract(&Definition{Options: options}, originOf(from)); err != nil {
		return req, err
	}
	if st.Into != "" && !d.Snapshot.HasSchema(st.Into) {
		if err := d.CreateSchema(&pg.CreateSchemaStmt{Schemaname: st.Into}); err != nil {
			return req, err
		}
		req.Schema = st.Into
	}
	tables, err := s.listTables(ctx, from, st.Theirs)
	if err != nil {
		return req, s.explain(err, "", from.Name)
	}
	if len(tables) == 0 {
		return req, sqlerr.New(sqlerr.UndefinedTable, "source %q has no tables there", from.Name)
	}
	for i, table := range tables {
		if slices.ContainsFunc(tables[:i], func(other database.Table) bool { return other.Name == table.Name }) {
			return req, sqlerr.New(sqlerr.DuplicateTable, "two tables of source %q would both be named %q", from.Name, table.Name)
		}
		t, err := d.NewMaterialized(&pg.RangeVar{Schemaname: st.Into, Relname: table.Name, Location: -1}, Kind, st.IfNotExists)
		if err != nil {
			return req, err
		}
		if t != nil {
			req.Targets = append(req.Targets, target{ID: t.ID, Name: t.Name, Define: &Definition{Source: from.ID, Query: table.Query, Options: options}})
		}
	}
	return req, nil
}

// escapeGlob makes a file's name a pattern that matches only itself.
var escapeGlob = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)

// listTables lists a database's tables, or a folder's files as tables.
func (s *Service) listTables(ctx context.Context, from *Source, within string) (tables []database.Table, err error) {
	a, err := s.unseal(from)
	if err != nil {
		return nil, err
	}
	if originOf(from) == fromDatabase {
		db, err := s.connect(ctx, a, "")
		if err != nil {
			return nil, err
		}
		defer db.Close()
		return db.Tables(ctx, within)
	}
	files, err := s.folder(a)
	if err != nil {
		return nil, err
	}
	listed, err := files.List(ctx, path.Join(escapeGlob.Replace(within), "*"))
	for _, file := range listed {
		if table, known := datafile.TableName(file.Name); known {
			tables = append(tables, database.Table{Name: table, Query: escapeGlob.Replace(file.Name)})
		}
	}
	return tables, err
}
