package pgcatalog

import (
	"cmp"
	"slices"
	"strings"

	"hyades/internal/base/schema"
	"hyades/internal/format/pgvalue"
)

// This file has the tables that describe relations and their parts.

func init() { defineRelations(); defineParts(); defineSummaries() }

const (
	heapOID  = "2"
	btreeOID = "403"
)

var actionLetters = map[schema.Action]string{schema.NoAction: "a", schema.Restrict: "r", schema.Cascade: "c", schema.SetNull: "n", schema.SetDefault: "d"}

func defineRelations() {
	define("pg_class", `oid oid, relname name, relnamespace oid, reltype oid=0, reloftype oid=0, relowner oid, relam oid, relfilenode oid=0, reltablespace oid=0,
		relpages int4=0, reltuples float4, relallvisible int4=0, reltoastrelid oid=0, relhasindex bool, relisshared bool=f, relpersistence char, relkind char,
		relnatts int2, relchecks int2, relhasrules bool=f, relhastriggers bool, relhassubclass bool=f, relrowsecurity bool=f, relforcerowsecurity bool=f,
		relispopulated bool=t, relreplident char=d, relispartition bool=f, relrewrite oid=0, relfrozenxid oid=0, relminmxid oid=0,
		relacl text[], reloptions text[], relpartbound text=NULL`, func(m reading, add add) {
		for _, r := range m.relations {
			checks, triggers := 0, false
			if r.kind == tableKind { // psql looks for foreign keys only where there are triggers
				checks, triggers = len(r.table.Checks), len(r.table.ForeignKeys)+len(m.snapshot.References(r.table.ID)) > 0
			}
			add(r.oid.String(), r.name.Name, m.schemaOID(r.name.Schema).String(), m.roleOID(m.owner(r.object)).String(),
				pick(r.kind == tableKind, heapOID, pick(r.kind == indexKind, btreeOID, "0")), cmp.Or(m.rows(r), "-1"), flag(r.indexes != nil), pick(r.name.Temporary(), "t", "p"), pick(r.name.Schema == schema.SystemSchema, viewKind, r.kind),
				number(len(r.columns)), number(checks), flag(triggers), pick(r.kind == indexKind, null, m.acl(r.object)), array(m.options(r)))
		}
	})
	define("pg_attribute", `attrelid oid, attname name, atttypid oid, attlen int2, attnum int2, attcacheoff int4=-1, atttypmod int4, attndims int2, attbyval bool=f,
		attalign char=i, attstorage char, attcompression char=, attnotnull bool, atthasdef bool, atthasmissing bool=f, attidentity char, attgenerated char=,
		attisdropped bool=f, attislocal bool=t, attinhcount int2=0, attcollation oid, attstattarget int2=NULL, attacl text[]=NULL, attoptions text[]=NULL,
		attfdwoptions text[]=NULL, attmissingval text[]=NULL`, func(m reading, add add) {
		for _, r := range m.relations {
			for i, c := range r.columns {
				if r.kind == indexKind {
					c = schema.Column{Name: c.Name, Type: c.Type}
				}
				add(r.oid.String(), c.Name, number(pgvalue.OID(c.Type)), number(pgvalue.Size(c.Type)), number(i+1), number(pgvalue.Modifier(c.Type)),
					pick(c.Type.Array, "1", "0"), storage(c.Type), flag(c.NotNull), flag(c.Default != "" && c.Identity == ""),
					pick(c.Identity == schema.Always, "a", pick(c.Identity == "", "", "d")), collation(c.Type))
			}
		}
	})
	define("pg_attrdef", "oid oid, adrelid oid, adnum int2, adbin text", func(m reading, add add) {
		for r := range m.ofKind(tableKind) {
			for i, c := range r.columns {
				if text := m.defaultOf(c); text != null {
					add(m.number(r.object.Key()+" default "+number(c.ID)).String(), r.oid.String(), number(i+1), text)
				}
			}
		}
	})
	define("pg_sequence", "seqrelid oid, seqtypid oid, seqstart int8, seqincrement int8, seqmax int8, seqmin int8, seqcache int8=1, seqcycle bool", func(m reading, add add) {
		for r := range m.ofKind(sequenceKind) {
			q := r.sequence
			add(r.oid.String(), number(pgvalue.OID(schema.Of(q.Kind))), number(q.Start), number(q.Increment), number(q.Max), number(q.Min), flag(q.Cycle))
		}
	})
	define("pg_depend", "classid oid=1259, objid oid, objsubid int4=0, refclassid oid=1259, refobjid oid, refobjsubid int4, deptype char", func(m reading, add add) {
		for r := range m.ofKind(sequenceKind) {
			if owner := m.relation(r.sequence.Table); owner != nil && owner.seen {
				column := []schema.ColumnID{r.sequence.Column}
				add(r.oid.String(), owner.oid.String(), owner.numbers(column)[0], pick(owner.some(column)[0].Identity != "", "i", "a"))
			}
		}
	})
	define("pg_description", "objoid oid, classoid oid, objsubid int4, description text", func(m reading, add add) {
		describe := func(o oid, class string, column int, text string) {
			if text != null {
				add(o.String(), wellKnown["pg_catalog."+class].String(), number(column), text)
			}
		}
		for _, name := range m.schemas {
			describe(m.schemaOID(name), "pg_namespace", 0, m.comment(schema.Object{Schema: name}, 0, ""))
		}
		for _, r := range m.relations {
			describe(r.oid, "pg_class", 0, m.commentOn(r))
			for i := 0; r.kind != indexKind && i < len(r.columns); i++ {
				describe(r.oid, "pg_class", i+1, m.comment(r.object, r.columns[i].ID, ""))
			}
			for _, c := range r.constraints {
				describe(c.oid, "pg_constraint", 0, m.comment(r.object, 0, c.name))
			}
		}
	})
}

func defineParts() {
	define("pg_index", `indexrelid oid, indrelid oid, indnatts int2, indnkeyatts int2, indisunique bool, indnullsnotdistinct bool=f, indisprimary bool,
		indisexclusion bool=f, indimmediate bool=t, indisclustered bool=f, indisvalid bool=t, indcheckxmin bool=f, indisready bool=t, indislive bool=t,
		indisreplident bool=f, indkey int2vector, indcollation oidvector, indclass oidvector, indoption int2vector, indexprs text=NULL, indpred text=NULL`, func(m reading, add add) {
		for r := range m.ofKind(indexKind) {
			var ids []schema.ColumnID
			var collations, classes []string
			for i, c := range r.columns {
				ids = append(ids, c.ID)
				if i < r.keyColumns {
					collations, classes = append(collations, collation(c.Type)), append(classes, operatorClass(c.Type))
				}
			}
			add(r.oid.String(), r.base.oid.String(), number(len(ids)), number(r.keyColumns), flag(r.key != nil), flag(r.key != nil && r.key.Primary),
				strings.Join(r.base.numbers(ids), " "), strings.Join(collations, " "), strings.Join(classes, " "), strings.Repeat("0 ", r.keyColumns))
		}
	})
	define("pg_constraint", `oid oid, conname name, connamespace oid, contype char, condeferrable bool=f, condeferred bool=f, convalidated bool=t, conrelid oid,
		contypid oid=0, conindid oid, conparentid oid=0, confrelid oid, confupdtype char, confdeltype char, confmatchtype char, conislocal bool=t, coninhcount int2=0,
		connoinherit bool, conkey int2[], confkey int2[], conpfeqop oid[]=NULL, conppeqop oid[]=NULL, conffeqop oid[]=NULL, confdelsetcols int2[]=NULL,
		conexclop oid[]=NULL, conbin text`, func(m reading, add add) {
		for _, r := range m.relations {
			for _, c := range r.constraints {
				index, parent, actions, parentKey, check := oid(0), oid(0), []string{" ", " ", " "}, null, null
				switch key := c.foreign; {
				case key != nil:
					index, parent, parentKey = m.referenced(key).oid, m.relation(key.Parent).oid, array(m.relation(key.Parent).numbers(key.ParentColumns))
					actions = []string{actionLetters[key.OnUpdate], actionLetters[key.OnDelete], "s"}
				case c.check != nil:
					check = "(" + c.check.Expression + ")"
				default:
					index = c.index.oid
				}
				add(c.oid.String(), c.name, m.schemaOID(r.name.Schema).String(), c.kind, r.oid.String(), index.String(), parent.String(),
					actions[0], actions[1], actions[2], flag(c.check == nil), array(r.numbers(columnsOf(c))), parentKey, check)
			}
		}
	})
}

func defineSummaries() {
	define("pg_tables", "schemaname name, tablename name, tableowner name, tablespace name=NULL, hasindexes bool, hasrules bool=f, hastriggers bool=f, rowsecurity bool=f", func(m reading, add add) {
		for r := range m.ofKind(tableKind) {
			add(r.name.Schema, r.name.Name, m.roleName(m.owner(r.object)), flag(r.indexes != nil))
		}
	})
	define("pg_views", "schemaname name, viewname name, viewowner name, definition text", func(m reading, add add) {
		for r := range m.ofKind(viewKind) {
			add(r.name.Schema, r.name.Name, m.roleName(m.owner(r.object)), viewDefinition(r.view))
		}
	})
	define("pg_indexes", "schemaname name, tablename name, indexname name, tablespace name=NULL, indexdef text", func(m reading, add add) {
		for r := range m.ofKind(indexKind) {
			add(r.name.Schema, r.base.name.Name, r.name.Name, m.indexDefinition(r, false))
		}
	})
	define("pg_sequences", `schemaname name, sequencename name, sequenceowner name, data_type regtype, start_value int8, min_value int8, max_value int8,
		increment_by int8, cycle bool, cache_size int8=1, last_value int8`, func(m reading, add add) {
		for r := range m.ofKind(sequenceKind) {
			q, counter := r.sequence, m.snapshot.Counter(r.sequence)
			add(r.name.Schema, r.name.Name, m.roleName(m.owner(r.object)), number(pgvalue.OID(schema.Of(q.Kind))), number(q.Start), number(q.Min), number(q.Max),
				number(q.Increment), flag(q.Cycle), pick(counter.Used, number(counter.Value), null))
		}
	})
	for _, name := range []string{"pg_stat_user_tables", "pg_stat_all_tables"} { // what is not counted is NULL
		define(name, `relid oid, schemaname name, relname name, n_live_tup int8, seq_scan int8, seq_tup_read int8, idx_scan int8, idx_tup_fetch int8, n_tup_ins int8,
			n_tup_upd int8, n_tup_del int8, n_dead_tup int8, last_vacuum timestamptz, last_autovacuum timestamptz, last_analyze timestamptz, last_autoanalyze timestamptz`,
			func(m reading, add add) {
				for _, r := range slices.DeleteFunc(slices.Collect(m.ofKind(tableKind)), (*relation).builtIn) {
					add(r.oid.String(), r.name.Schema, r.name.Name, cmp.Or(m.rows(r), null))
				}
			})
	}
}
