package pgcatalog

// These tables are always empty: they list kinds of object that do not exist here, for which clients look all the same.
func init() {
	for _, t := range [][2]string{
		{"pg_aggregate", "aggfnoid regproc, aggkind char, aggnumdirectargs int2, aggtransfn regproc, aggfinalfn regproc, aggsortop oid, aggtranstype oid, agginitval text"},
		{"pg_available_extensions", "name name, default_version text, installed_version text, comment text"},
		{"pg_cast", "oid oid, castsource oid, casttarget oid, castfunc oid, castcontext char, castmethod char"},
		{"pg_enum", "oid oid, enumtypid oid, enumsortorder float4, enumlabel name"},
		{"pg_event_trigger", "oid oid, evtname name, evtevent name, evtowner oid, evtfoid oid, evtenabled char, evttags text[]"},
		{"pg_extension", "oid oid, extname name, extowner oid, extnamespace oid, extrelocatable bool, extversion text, extconfig oid[], extcondition text[]"},
		{"pg_foreign_data_wrapper", "oid oid, fdwname name, fdwowner oid, fdwhandler oid, fdwvalidator oid, fdwacl text[], fdwoptions text[]"},
		{"pg_foreign_server", "oid oid, srvname name, srvowner oid, srvfdw oid, srvtype text, srvversion text, srvacl text[], srvoptions text[]"},
		{"pg_foreign_table", "ftrelid oid, ftserver oid, ftoptions text[]"},
		{"pg_inherits", "inhrelid oid, inhparent oid, inhseqno int4, inhdetachpending bool"},
		{"pg_locks", "locktype text, database oid, relation oid, pid int4, mode text, granted bool"},
		{"pg_matviews", "schemaname name, matviewname name, matviewowner name, tablespace name, hasindexes bool, ispopulated bool, definition text"},
		{"pg_operator", "oid oid, oprname name, oprnamespace oid, oprowner oid, oprkind char, oprleft oid, oprright oid, oprresult oid, oprcom oid, oprnegate oid, oprcode regproc"},
		{"pg_partitioned_table", "partrelid oid, partstrat char, partnatts int2, partdefid oid, partattrs int2vector, partclass oidvector, partcollation oidvector, partexprs text"},
		{"pg_policy", "oid oid, polname name, polrelid oid, polcmd char, polpermissive bool, polroles oid[], polqual text, polwithcheck text"},
		{"pg_prepared_xacts", "transaction oid, gid text, prepared timestamptz, owner name, database name"},
		{"pg_publication", "oid oid, pubname name, pubowner oid, puballtables bool, pubinsert bool, pubupdate bool, pubdelete bool, pubtruncate bool, pubviaroot bool"},
		{"pg_publication_namespace", "oid oid, pnpubid oid, pnnspid oid"},
		{"pg_publication_rel", "oid oid, prpubid oid, prrelid oid, prqual text, prattrs int2vector"},
		{"pg_range", "rngtypid oid, rngsubtype oid, rngmultitypid oid, rngcollation oid, rngsubopc oid, rngcanonical regproc, rngsubdiff regproc"},
		{"pg_rewrite", "oid oid, rulename name, ev_class oid, ev_type char, ev_enabled char, is_instead bool, ev_qual text, ev_action text"},
		{"pg_statistic_ext", "oid oid, stxrelid oid, stxname name, stxnamespace oid, stxowner oid, stxkeys int2vector, stxstattarget int2, stxkind char[], stxexprs text"},
		{"pg_stats", "schemaname name, tablename name, attname name, inherited bool, null_frac float4, avg_width int4, n_distinct float4, correlation float4"},
		{"pg_trigger", `oid oid, tgrelid oid, tgparentid oid, tgname name, tgfoid oid, tgtype int2, tgenabled char, tgisinternal bool, tgconstrrelid oid, tgconstrindid oid,
			tgconstraint oid, tgdeferrable bool, tginitdeferred bool, tgnargs int2, tgattr int2vector, tgargs bytea, tgqual text, tgoldtable name, tgnewtable name`},
		{"information_schema.column_privileges", "grantor name, grantee name, table_catalog name, table_schema name, table_name name, column_name name, privilege_type varchar, is_grantable varchar"},
		{"information_schema.domains", "domain_catalog name, domain_schema name, domain_name name, data_type varchar"},
		{"information_schema.parameters", "specific_catalog name, specific_schema name, specific_name name, ordinal_position int4, parameter_mode varchar, parameter_name name, data_type varchar"},
		{"information_schema.routines", `specific_catalog name, specific_schema name, specific_name name, routine_catalog name, routine_schema name, routine_name name,
			routine_type varchar, data_type varchar, routine_definition varchar`},
		{"information_schema.triggers", `trigger_catalog name, trigger_schema name, trigger_name name, event_manipulation varchar, event_object_catalog name,
			event_object_schema name, event_object_table name, action_statement varchar, action_timing varchar`},
	} {
		define(t[0], t[1], nil)
	}
}
