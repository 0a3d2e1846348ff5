package store

import (
	"context"
	"fmt"
	"strings"

	"hyades/internal/base/disk"
	"hyades/internal/base/quote"
	"hyades/internal/base/schema"
	"hyades/internal/storage/duckdb"
)

// The tables of a file are a storage format:
//
//	rows        every version: its zone, identity, begin (_born) and end (_died) revisions, and the
//	            table's columns under their ids (see addcolumn.go)
//	ends        the identities of the rows that staged changes will delete
//	zones       each zone's Range
//	unfinished  the zones whose rows are ahead of their range (see Unfinished)
//	wide        the sizes of the wide rows that have been written (see wide.go)
//
// Format 1 has neither of the last two, nor a zone's count of rows. A file is migrated when it is first opened.

const formatOneSQL = `
	CREATE TABLE %[1]s.rows (_zone INTEGER, _commit BIGINT, _ordinal BIGINT, _born BIGINT, _died BIGINT DEFAULT %[2]d %[3]s);
	CREATE TABLE %[1]s.ends (_by BIGINT, _zone INTEGER, _commit BIGINT, _ordinal BIGINT);
	CREATE TABLE %[1]s.zones (zone INTEGER, oldest BIGINT, applied BIGINT %[4]s);`

const formatTwoSQL = `
	CREATE TABLE %[1]s.unfinished (zone INTEGER, applying BIGINT);
	CREATE TABLE %[1]s.wide (bytes BIGINT);`

// migrateSQL takes the rows that a zone has for those that it should have. CHECK compares their sum with the commits'.
const migrateSQL = `
	CREATE OR REPLACE TABLE %[1]s.zones AS SELECT z.zone, z.oldest, z.applied, count(r._zone) AS live FROM %[1]s.zones z
		LEFT JOIN %[1]s.rows r ON r._zone = z.zone AND r._born <= z.applied AND r._died > z.applied GROUP BY ALL;` + formatTwoSQL

// attachSQL names the engine's storage version, so that a newer engine goes on writing the same format.
func (f *File) attachSQL() string {
	if f.memory != nil {
		return "ATTACH ':memory:' AS " + f.name
	}
	return fmt.Sprintf("ATTACH %s AS %s (TYPE duckdb, STORAGE_VERSION 'v2.0.0', READ_ONLY %t)", quote.String(f.path), f.name, f.store.cfg.ReadOnly)
}

// create makes a new file, and leaves it attached.
func (f *File) create(ctx context.Context, t *schema.Table) error {
	var columns strings.Builder
	for _, c := range storedColumns(t) {
		columns.WriteString(", " + definition(c))
		f.columns[c.StoredName()] = true
	}
	f.counted = true
	return f.attachAnd(ctx, func() error {
		if _, err := f.engine.Exec(ctx, f.attachSQL()); err != nil {
			return err
		}
		tables := fmt.Sprintf(formatOneSQL, f.name, schema.Never, &columns, ", live BIGINT") + fmt.Sprintf(formatTwoSQL, f.name)
		if err := f.define(ctx, tables); err != nil {
			return err
		}
		return disk.SyncDir(f.store.cfg.Dir)
	})
}

// define changes the tables of a file that nobody else can use yet.
func (f *File) define(ctx context.Context, statements string) error {
	c, err := f.engine.Conn()
	if err != nil {
		return err
	}
	defer c.Close()
	return c.Transact(ctx, func() error {
		if _, err := c.Exec(ctx, statements); err != nil {
			return err
		}
		return c.Commit()
	})
}

// load attaches a file that exists, and reads its small tables.
func (f *File) load(ctx context.Context) error {
	if _, err := f.engine.Exec(ctx, f.attachSQL()); err != nil {
		return err
	}
	const (
		zoneRow = iota
		unfinishedRow
		wideRow
	)
	const zonesSQL = "SELECT 0::BIGINT, zone::BIGINT, oldest, applied, %[2]s FROM %[1]s.zones"
	read := func() ([][]int64, error) {
		return f.integersUnleased(ctx, `SELECT 1::BIGINT, zone::BIGINT, applying, 0::BIGINT, 0::BIGINT FROM %[1]s.unfinished
			UNION ALL SELECT 2, sum(bytes)::BIGINT, 0, 0, 0 FROM %[1]s.wide UNION ALL `+zonesSQL, f.name, "live")
	}
	rows, err := read()
	if duckdb.KindOf(err) == duckdb.Undefined {
		rows, err = f.integersUnleased(ctx, zonesSQL, f.name, fmt.Sprint(uncounted, "::BIGINT"))
		if err == nil && !f.store.cfg.ReadOnly {
			// Nothing says yet whether the file is wide.
			if err := f.withRowGroups(true, func() error { return f.define(ctx, fmt.Sprintf(migrateSQL, f.name)) }); err != nil {
				return err
			}
			rows, err = read()
		}
	}
	if duckdb.KindOf(err) == duckdb.Undefined {
		return damaged("the file has no tables")
	}
	if err == nil {
		err = f.readColumns(ctx)
	}
	if err != nil {
		return err
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	before := f.ranges
	f.ranges, f.unfinished = Ranges{}, Unfinished{}
	for _, row := range rows {
		switch zone := schema.Zone(row[1]); row[0] {
		case zoneRow:
			// A vacuum narrows the range in memory first.
			f.ranges[zone] = Range{max(schema.Revision(row[2]), before[zone].Oldest), schema.Revision(row[3]), row[4]}
		case unfinishedRow:
			f.unfinished[zone] = schema.Revision(row[2])
		case wideRow:
			f.wideBytes.Store(max(row[1], f.wideBytes.Load()))
		}
	}
	return nil
}
