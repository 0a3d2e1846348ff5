package ddl

import (
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
)

// A session's temporary objects are ordinary ones, in a schema that no other session can name.

// temporaryName is newName for a temporary relation.
func (s Scope) temporaryName(ref *pg_query.RangeVar) (schema.Name, error) {
	if ref.Schemaname != "" && ref.Schemaname != schema.TempAlias && ref.Schemaname != s.Private.Schema {
		return schema.Name{}, sqlerr.New(sqlerr.InvalidTableDefinition, "cannot create temporary relation in non-temporary schema").At(ref.Location)
	}
	return schema.Name{Schema: s.Private.Schema, Name: ref.Relname}, s.Require(schema.Object{}, schema.Temporary)
}

// addPrivateSchema has a delta create the session's schema, if it puts the first thing there.
func (d *Definer) addPrivateSchema(delta *catalog.Delta) {
	if own := d.Private.Schema; !d.Snapshot.HasSchema(own) && slices.ContainsFunc(d.touchedIDs(), func(id schema.RelationID) bool { return d.Snapshot.NameOf(id).Schema == own }) && own != "" {
		delta.CreateSchemas = append(delta.CreateSchemas, own)
		delta.PutAccess = append(delta.PutAccess, (schema.Access{Object: schema.Object{Schema: own}}).With(schema.Public, schema.Usage|schema.Create, 0))
	}
}

// CheckLifetimes refuses a statement that has made something lasting depend on something temporary, or has tied the two by a key.
func (d *Definer) CheckLifetimes() error {
	temporary := func(id schema.RelationID) bool { return d.Snapshot.NameOf(id).Temporary() }
	for _, step := range d.steps {
		var ties [][2]schema.RelationID
		for _, v := range step.Delta.PutViews {
			for _, used := range v.Uses {
				ties = append(ties, [2]schema.RelationID{v.ID, used})
			}
		}
		for _, t := range step.Delta.PutTables {
			for _, used := range catalog.Uses(t) {
				ties = append(ties, [2]schema.RelationID{t.ID, used})
			}
			for _, key := range t.ForeignKeys {
				ties = append(ties, [2]schema.RelationID{t.ID, key.Parent}, [2]schema.RelationID{key.Parent, t.ID})
			}
			for _, r := range d.Snapshot.References(t.ID) {
				ties = append(ties, [2]schema.RelationID{t.ID, r.Child.ID})
			}
		}
		for _, tie := range ties {
			if !temporary(tie[0]) && temporary(tie[1]) && d.Snapshot.NameOf(tie[0]).Name != "" {
				return sqlerr.New(sqlerr.InvalidTableDefinition, "%s cannot be tied to the temporary %q", d.byID(tie[0]), d.Snapshot.NameOf(tie[1]).Name)
			}
		}
	}
	return nil
}

// DropTemporary drops a session's schema, with all that is in it.
func (d *Definer) DropTemporary(name string) error {
	if !d.Snapshot.HasSchema(name) {
		return nil
	}
	err := d.newDrop().schemas([]string{name}, pg_query.DropBehavior_DROP_CASCADE)
	d.Notices = nil
	return err
}

// EndTransaction does what the session's tables ask for ON COMMIT.
func (d *Definer) EndTransaction(wrote func(*schema.Table) bool) error {
	drops := d.newDrop()
	for _, o := range d.inSchemas([]string{d.Private.Schema}) {
		switch t := d.Snapshot.TableByID(o.id); {
		case t != nil && t.OnCommit == schema.DropTable:
			drops.relation(o.id)
		case t != nil && t.OnCommit == schema.DeleteRows && wrote(t):
			d.renew(d.edit(o.id))
		}
	}
	err := drops.finish(pg_query.DropBehavior_DROP_CASCADE)
	d.Notices = nil
	return err
}
