package database

import (
	"context"

	"hyades/internal/base/sqlerr"
)

// PostgreSQL finds a query's tables by the latest catalog, but reads their rows at the snapshot. So a table that
// was filled after the snapshot, and then took another's place, shows as empty or half full, with no error.
//
// Locking the tables first, as pg_dump does, would hold up the source's own work, and could deadlock the sessions
// that share a snapshot. Instead, each session checks at its end the relations that it has locked by reading them.
// A query of the catalog shows it as of the snapshot, and the functions on it show it as it is.

func (*postgres) hold(context.Context, []string) error { return nil }

// replacedRelations finds those with another file (TRUNCATE, a rewrite) or name (RENAME, SET SCHEMA), and those whose
// columns, parent, partitions or view's query were changed by a transaction that the snapshot does not see.
// A row's xmax has 32 bits, which are widened to the transaction id that is nearest to the snapshot's.
const replacedRelations = `
WITH locked AS (
	SELECT DISTINCT l.relation AS oid FROM pg_catalog.pg_locks l
	WHERE l.pid = pg_catalog.pg_backend_pid() AND l.locktype = 'relation' AND l.relation >= 16384
	AND pg_catalog.pg_index_has_property(l.relation, 'index_scan') IS NULL
), definitions (oid, ender) AS (
	SELECT attrelid, a.xmax FROM pg_catalog.pg_attribute a JOIN locked ON locked.oid = attrelid
	UNION ALL SELECT inhparent, i.xmax FROM pg_catalog.pg_inherits i JOIN locked ON locked.oid = inhparent
	UNION ALL SELECT ev_class, r.xmax FROM pg_catalog.pg_rewrite r JOIN locked ON locked.oid = ev_class
)
SELECT locked.oid::regclass::text
FROM locked LEFT JOIN pg_catalog.pg_class c ON c.oid = locked.oid LEFT JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.relfilenode <> pg_catalog.pg_relation_filenode(locked.oid)
OR ARRAY[n.nspname::text, c.relname::text] <> (pg_catalog.pg_identify_object_as_address('pg_catalog.pg_class'::regclass, locked.oid, 0)).object_names
UNION ALL
SELECT oid::regclass::text
FROM definitions, pg_catalog.txid_snapshot_xmin(pg_catalog.txid_current_snapshot()) oldest,
	LATERAL (SELECT (ender::text::int8 - oldest) & 4294967295) d (distance)
WHERE CASE WHEN ender::text <> '0' AND distance < 2147483648 THEN pg_catalog.txid_status(oldest + distance) = 'committed' END`

func (p *postgres) confirm(ctx context.Context) error {
	replaced, err := p.session.texts(ctx, replacedRelations, 1)
	if len(replaced) > 0 {
		return sqlerr.New(sqlerr.SerializationFailure, "%s was truncated, altered or replaced after the snapshot was taken", replaced[0][0])
	}
	return err
}
