package backup

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"mime/multipart"
	"net/url"
	"reflect"
	"slices"

	"hyades/internal/base/certs"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/feature/extract"
	"hyades/internal/feature/stream"
	"hyades/internal/format/database"
	"hyades/internal/format/pgcopy"
	"hyades/internal/sql/dml"
	"hyades/internal/sql/stmt"
)

const maxContents = 256 << 20

var errStream = sqlerr.New(sqlerr.BadCopyFileFormat, "the data is not that of a backup")

func (s service) restore(ctx context.Context, st *stmt.Context, req Request) error {
	set, err := dml.Begin(ctx, s.Runner.DML)
	if err != nil {
		return err
	}
	defer set.Abort()
	if now := set.Snapshot().WithoutTemporary(); len(now.Tables())+len(now.Views())+len(now.Sequences())+len(extract.Sources.All(now)) > 0 || len(now.Roles()) > 1 {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the cluster is not empty: it has tables, views, sequences, sources or roles").
			WithHint("Restore into a new cluster, or drop them first.")
	}
	data, err := st.CopyIn(ctx)
	if err != nil {
		return err
	}
	parts := multipart.NewReader(data, req.Boundary)
	var contents Contents
	if part, err := parts.NextPart(); err != nil || json.NewDecoder(io.LimitReader(part, maxContents)).Decode(&contents) != nil {
		return errStream
	}
	if err := contents.CheckFormat(); err != nil {
		return err
	}
	d := &contents.Definitions
	options, err := unseal(d.Sources, req.Key)
	if err != nil {
		return err
	}
	ids := renumber(d, set.NewID)
	for i, source := range d.Sources {
		source.Sealed = s.Sealer.Seal(source.ID, options[i])
	}
	set.Define(d.bare(set.Snapshot()))
	if err := s.load(ctx, st, set, parts, contents.Tables, ids); err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, data); err != nil { // the client may yet give up
		return err
	}
	d.complete(set)
	return set.Commit(ctx)
}

// unseal returns the options of each source.
func unseal(sources []*extract.Source, key []byte) (options [][]byte, err error) {
	for _, source := range sources {
		plain, err := json.Marshal(schema.Options{{Name: "url", Value: bareURL(source)}})
		if len(key) > 0 {
			sealer, _ := certs.NewSealer(key) // its size has been checked
			plain, err = sealer.Open(source.ID, source.Sealed)
		}
		if err != nil {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "the passphrase does not open the credentials of source %q", source.Name).
				WithHint("Set HYADES_BACKUP_PASSPHRASE to the backup's, which by default is the password that it was made with; or add --without-credentials.")
		}
		options = append(options, plain)
	}
	return options, nil
}

// bareURL is that of a source whose options are lost. They had its TLS mode, so it gets a new source's.
func bareURL(source *extract.Source) string {
	u, err := url.Parse(source.Address)
	if err != nil || !database.LacksTLS(u) {
		return source.Address
	}
	return database.WithTLS(*u).String()
}

// renumber replaces every id by one of this cluster's, in the same order, and returns what each has become.
func renumber(d *Definitions, newID func() int64) map[int64]int64 {
	ids := map[int64]int64{}
	eachID(reflect.ValueOf(d), func(id reflect.Value) { ids[id.Int()] = 0 })
	for _, old := range slices.Sorted(maps.Keys(ids)) {
		ids[old] = newID()
	}
	eachID(reflect.ValueOf(d), func(id reflect.Value) { id.SetInt(ids[id.Int()]) })
	return ids
}

// eachID finds ids by their types, so that a new field cannot be forgotten.
func eachID(v reflect.Value, visit func(reflect.Value)) {
	switch t := v.Type(); {
	case t == reflect.TypeFor[schema.RelationID]() || t == reflect.TypeFor[schema.GenerationID]() || t == reflect.TypeFor[schema.GlobalID]() ||
		t == reflect.TypeFor[schema.RoleID]():
		if v.Int() > 0 {
			visit(v)
		}
	case (t.Kind() == reflect.Pointer || t.Kind() == reflect.Interface) && !v.IsNil():
		eachID(v.Elem(), visit)
	case t.Kind() == reflect.Slice:
		for i := range v.Len() {
			eachID(v.Index(i), visit)
		}
	case t.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				eachID(value, visit)
			}
		}
	}
}

// bare defines everything but the constraints, which held at the snapshot and would not while only some tables are loaded.
func (d *Definitions) bare(now *catalog.Snapshot) catalog.Delta {
	delta := catalog.Delta{PutViews: d.Views, CreateSchemas: slices.DeleteFunc(d.Schemas, now.HasSchema)}
	for _, source := range d.Sources {
		delta.PutGlobals = append(delta.PutGlobals, source)
	}
	// The admin keeps the password that the operator has just used.
	for _, r := range d.Roles {
		if r.ID == schema.AdminRole {
			r.Verifier = now.RoleByID(r.ID).Verifier
		}
	}
	delta.PutRoles, delta.PutAccess = d.Roles, d.Access
	for _, q := range d.Sequences {
		delta.PutSequences = append(delta.PutSequences, q.Sequence)
	}
	for _, saved := range d.Tables {
		t := saved.ShowChecksum().Clone()
		t.Keys, t.Checks, t.ForeignKeys, t.Retired = nil, nil, nil, nil
		t.Columns = slices.Clone(t.Columns)
		for i := range t.Columns {
			t.Columns[i].Added = schema.Addition{} // every restored row has every column
		}
		delta.PutTables = append(delta.PutTables, t)
	}
	return delta
}

// complete adds what bare left out, and the state that is kept beside definitions.
func (d *Definitions) complete(set *dml.WriteSet) {
	var delta catalog.Delta
	for _, saved := range d.Tables {
		t := set.Snapshot().TableByID(saved.ID).HideChecksum().Clone()
		t.Keys, t.Checks, t.ForeignKeys = saved.Keys, saved.Checks, saved.ForeignKeys
		delta.PutTables = append(delta.PutTables, t)
	}
	set.Define(delta)
	set.Inner().Also(func(txn *catalog.Txn) {
		for _, q := range d.Sequences {
			txn.PutCounter(q.Sequence, q.Counter)
		}
		for _, t := range d.Tables {
			if t.Kind.Materialized() {
				extract.PutFreshness(txn, t.ID, t.Freshness)
			}
			if t.Kind.Numbered() {
				txn.PutTail(t.ID, t.Tail)
			}
			if t.Progress != nil {
				stream.PutProgress(txn, t.ID, *t.Progress)
			}
		}
		for _, subscription := range d.Subscriptions {
			stream.PutSubscription(txn, subscription)
		}
	})
}

func (s service) load(ctx context.Context, st *stmt.Context, set *dml.WriteSet, parts *multipart.Reader, want map[schema.RelationID]Holds, ids map[int64]int64) error {
	workspace, err := s.Runner.Background(set, schema.AdminRole, nil)
	if err != nil {
		return err
	}
	got := map[schema.RelationID]int64{}
	table := func(old schema.RelationID) *schema.Table {
		return set.Snapshot().TableByID(schema.RelationID(ids[int64(old)]))
	}
	for {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped one is a stream cut short
			break
		} else if err != nil {
			return err
		}
		kind, id := ParsePartName(part.FormName())
		t, w := table(id), workspace.Writer()
		if kind != RowsPart || t == nil || t.Kind == schema.IndexTable {
			return errStream
		}
		columns := slices.Clone(t.Columns)
		for i, c := range columns {
			if c.Type.IsWide() {
				columns[i].Type = schema.Type{Kind: schema.Text, Array: c.Type.Array}
			} else if c.Type.BareNumeric() { // which would otherwise be read as text of any scale
				columns[i].Type.Precision = schema.MaxPrecision
			}
		}
		rows, err := pgcopy.NewReader(ctx, part, t.Name.Name, columns, pgcopy.Arrow, w.Env.Values)
		if err != nil {
			return err
		}
		n, err := w.Restore(ctx, t, rows)
		got[id] += n
		if err != nil {
			return err
		}
	}
	for id, holds := range want {
		if t := table(id); t == nil {
			return errStream
		} else if got[id] != holds.Rows {
			return sqlerr.New(sqlerr.DataCorrupted, "the backup has %d rows of table %s, and should have %d", got[id], t.Name, holds.Rows)
		}
	}
	return nil
}
