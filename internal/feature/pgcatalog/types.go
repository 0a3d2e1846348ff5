package pgcatalog

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"hyades/internal/base/schema"
	"hyades/internal/format/pgvalue"
	"hyades/internal/query/bind"
	"hyades/internal/query/functions"
)

// This file has the tables that describe what is built in: types, functions and the like.

func typeName(t schema.Type) string {
	if t.Vector {
		return t.String()
	}
	return pick(t.Array, "_", "") + string(t.Kind)
}

func storage(t schema.Type) string {
	return pick(pgvalue.Size(t) > 0, "p", pick(t.Kind == schema.Numeric && !t.Array, "m", "x"))
}

func collation(t schema.Type) string {
	return pick(t.Kind == schema.NameKind, "950", pick(t.Kind == schema.Text || t.Kind == schema.Varchar || t.Kind == schema.Char, "100", "0"))
}

// operatorClass numbers the one that a type has.
func operatorClass(t schema.Type) string { return number(5000 + pgvalue.OID(t)) }

var categories = map[schema.Kind]string{
	schema.Bool: "B", schema.Text: "S", schema.Varchar: "S", schema.Char: "S", schema.NameKind: "S", schema.OneChar: "Z", schema.Interval: "T",
	schema.Date: "D", schema.Time: "D", schema.Timestamp: "D", schema.TimestampTZ: "D", schema.Bytea: "U", schema.UUID: "U", schema.JSON: "U", schema.JSONB: "U",
}

// allTypes includes the arrays.
var allTypes = sync.OnceValue(func() (types []schema.Type) {
	for _, t := range pgvalue.Types() {
		types = append(types, t)
		if !t.Vector {
			types = append(types, schema.Type{Kind: t.Kind, Array: true})
		}
	}
	return types
})

// inputOutput names a type's four functions, by which clients tell an array from the rest.
func inputOutput(t schema.Type) (names []string) {
	stem := typeName(t)
	if t.Array && !t.Vector {
		stem = "array_"
	} else if strings.ContainsAny(categories[t.Kind], "DTU") && t.Kind != schema.Bytea || t.Kind == schema.Numeric {
		stem += "_"
	}
	return []string{stem + "in", stem + "out", stem + "recv", stem + "send"}
}

// function is a row of pg_proc. Its number is firstFunction plus its place.
type function struct{ name, kind string }

const firstFunction = 12000

var procedures = sync.OnceValue(func() (list []function) {
	for name, kind := range bind.FunctionKinds {
		list = append(list, function{name, kind})
	}
	for _, t := range allTypes() {
		for _, name := range inputOutput(t) {
			list = append(list, function{name, "f"})
		}
	}
	slices.SortFunc(list, func(a, b function) int { return cmp.Compare(a.name, b.name) })
	return slices.Compact(list)
})

func functionOID(name string) (oid, bool) {
	i, found := slices.BinarySearchFunc(procedures(), name, func(f function, name string) int { return cmp.Compare(f.name, name) })
	return oid(firstFunction + i), found
}

func init() {
	define("pg_type", `oid oid, typname name, typnamespace oid=11, typowner oid=10, typlen int2, typbyval bool, typtype char, typcategory char, typispreferred bool=f,
		typisdefined bool=t, typdelim char, typrelid oid=0, typsubscript regproc=0, typelem oid, typarray oid, typstorage char, typcollation oid,
		typinput regproc, typoutput regproc, typreceive regproc, typsend regproc, typmodin regproc=0, typmodout regproc=0, typanalyze regproc=0, typalign char=i,
		typnotnull bool=f, typbasetype oid=0, typtypmod int4=-1, typndims int4=0, typdefaultbin text=NULL, typdefault text=NULL, typacl text[]=NULL`, func(_ reading, add add) {
		for _, t := range allTypes() {
			size := pgvalue.Size(t)
			row := []string{
				number(pgvalue.OID(t)), typeName(t), number(size), flag(size > 0 && size <= 8), "b", pick(t.Array, "A", cmp.Or(categories[t.Kind], "N")), ",",
				pick(t.Array, number(pgvalue.OID(t.Element())), pick(t.Kind == schema.NameKind, "18", "0")), pick(t.Array, "0", number(pgvalue.OID(schema.Type{Kind: t.Kind, Array: true}))), storage(t), collation(t),
			}
			for _, name := range inputOutput(t) {
				o, _ := functionOID(name)
				row = append(row, o.String())
			}
			add(row...)
		}
		for _, p := range functions.PseudoTypes {
			add(number(p.OID), p.Name, "-1", "f", "p", "P", ",", "0", "0", "p", "0", "0", "0", "0", "0")
		}
	})
	define("pg_proc", `oid oid, proname name, pronamespace oid=11, proowner oid=10, prolang oid=12, procost float4=1, prorows float4=0, provariadic oid=0,
		prosupport regproc=0, prokind char, prosecdef bool=f, proleakproof bool=f, proisstrict bool, proretset bool, provolatile char, proparallel char, pronargs int2,
		pronargdefaults int2, prorettype oid, proargtypes oidvector, proallargtypes oid[], proargmodes char[], proargnames text[], proargdefaults text, protrftypes oid[],
		prosrc text, probin text, prosqlbody text, proconfig text[], proacl text[]`, func(_ reading, add add) {
		for i, f := range procedures() { // one row stands for every signature, so those are NULL
			add(number(firstFunction+i), f.name, f.kind)
		}
	})
	define("pg_opclass", "oid oid, opcmethod oid=403, opcname name, opcnamespace oid=11, opcowner oid=10, opcfamily oid=0, opcintype oid, opcdefault bool=t, opckeytype oid=0",
		func(_ reading, add add) {
			for _, t := range allTypes() {
				add(operatorClass(t), typeName(t)+"_ops", number(pgvalue.OID(t)))
			}
		})
	define("pg_am", "oid oid, amname name, amhandler regproc=0, amtype char", func(_ reading, add add) {
		add(heapOID, "heap", "t")
		add(btreeOID, "btree", "i")
	})
	define("pg_collation", `oid oid, collname name, collnamespace oid=11, collowner oid=10, collprovider char, collisdeterministic bool=t, collencoding int4=-1,
		collcollate text, collctype text, colllocale text=NULL, collicurules text=NULL, collversion text=NULL`, func(_ reading, add add) {
		add("100", "default", "d")
		add("950", "C", "c", "C", "C")
		add("951", "POSIX", "c", "POSIX", "POSIX")
	})
	define("pg_language", "oid oid=12, lanname name=internal, lanowner oid=10, lanispl bool=f, lanpltrusted bool=f, lanplcallfoid oid=0, laninline oid=0, lanvalidator oid=0, lanacl text[]",
		func(_ reading, add add) { add() })
	define("pg_tablespace", "oid oid=1663, spcname name=pg_default, spcowner oid=10, spcacl text[], spcoptions text[]", func(_ reading, add add) { add() })
}
