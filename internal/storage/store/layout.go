package store

import (
	"context"

	"hyades/internal/base/disk"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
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
//	chosen      the column that this copy has chosen to sort by; absent until it first does
//
// Format 1 has none of the last three, nor a zone's count of rows. A file is migrated when it is first opened.

// tableName is that of one of those tables.
type tableName string

const (
	rowsTable       tableName = "rows"
	deletesTable    tableName = "ends"
	zonesTable      tableName = "zones"
	unfinishedTable tableName = "unfinished"
	wideTable       tableName = "wide"
	chosenTable     tableName = "chosen"
)

func (f *File) table(name tableName) *tree.EngineTable { return f.tableAs(name, "") }

func (f *File) tableAs(name tableName, alias string) *tree.EngineTable {
	return &tree.EngineTable{Database: f.name, Name: string(name), Alias: alias}
}

// where returns the rows of one of the file's tables that meet some conditions. Nil ones are left out.
func (f *File) where(name tableName, conditions ...tree.Scalar) tree.Relation {
	return tree.Where(f.table(name), allOf(conditions...))
}

func bigintColumn(name string) *tree.Column { return &tree.Column{Name: name, Typ: tree.Bigint} }

// The columns of those tables.
var (
	zoneColumn    = &tree.Column{Name: schema.ZoneColumn, Typ: tree.Integer}
	commitColumn  = bigintColumn(schema.CommitColumn)
	ordinalColumn = bigintColumn(schema.OrdinalColumn)
	beginColumn   = bigintColumn(schema.BeginColumn)
	endColumn     = bigintColumn(schema.EndColumn)
	// deleterColumn has the commit that staged a delete.
	deleterColumn = bigintColumn("_by")
	// rowIDColumn is the engine's position of a row, which a checkpoint may change.
	rowIDColumn = bigintColumn("rowid")

	// zoneKeyColumn is the zone in the tables that have one row for each.
	zoneKeyColumn  = &tree.Column{Name: "zone", Typ: tree.Integer}
	oldestColumn   = bigintColumn("oldest")
	appliedColumn  = bigintColumn("applied")
	liveColumn     = bigintColumn("live")
	applyingColumn = bigintColumn("applying")
	bytesColumn    = bigintColumn("bytes")

	// identityOutputs select a row's identity.
	identityOutputs = tree.Keep(zoneColumn, commitColumn, ordinalColumn)
)

func (f *File) createTable(name tableName, columns ...*tree.Column) tree.CreateTable {
	definitions := lists.Map(columns, func(c *tree.Column) tree.ColumnDefinition { return tree.ColumnDefinition{Name: c.Name, Type: c.Typ} })
	return tree.CreateTable{Table: f.table(name), Columns: definitions}
}

// createTables makes all the tables of a new file.
func (f *File) createTables(t *schema.Table) []tree.Command {
	rows := f.createTable(rowsTable, zoneColumn, commitColumn, ordinalColumn, beginColumn)
	rows.Columns = append(rows.Columns, tree.ColumnDefinition{Name: endColumn.Name, Type: endColumn.Typ, Default: tree.Num(schema.Never)})
	rows.Columns = append(rows.Columns, lists.Map(storedColumns(t), definition)...)
	return append([]tree.Command{
		rows,
		f.createTable(deletesTable, deleterColumn, zoneColumn, commitColumn, ordinalColumn),
		f.createTable(zonesTable, zoneKeyColumn, oldestColumn, appliedColumn, liveColumn),
	}, f.createFormatTwo()...)
}

// createFormatTwo makes the tables that format 1 lacks.
func (f *File) createFormatTwo() []tree.Command {
	return []tree.Command{f.createTable(unfinishedTable, zoneKeyColumn, applyingColumn), f.createTable(wideTable, bytesColumn)}
}

// migration takes the rows that a zone has for those that it should have. CHECK compares their sum with the commits'.
func (f *File) migration() []tree.Command {
	zone, applied := of("z", zoneKeyColumn), of("z", appliedColumn)
	visible := tree.JoinOn(f.tableAs(zonesTable, "z"), tree.LeftJoin, f.tableAs(rowsTable, "r"),
		tree.Cmp(of("r", zoneColumn), tree.Eq, zone), tree.Cmp(of("r", beginColumn), tree.Le, applied), tree.Cmp(of("r", endColumn), tree.Gt, applied))
	counted := &tree.Aggregate{
		Input: visible,
		Keys:  tree.Keep(zone, of("z", oldestColumn), applied),
		Calls: []tree.Output{tree.Out(liveColumn.Name, tree.Agg("count", tree.Bigint, of("r", zoneColumn)))},
	}
	return append([]tree.Command{tree.ReplaceTable{Table: f.table(zonesTable), Rows: counted}}, f.createFormatTwo()...)
}

// storageVersion is the engine's. It is named so that a newer engine goes on writing the same format.
const storageVersion = "v2.0.0"

func (f *File) attachSQL() string {
	attach := tree.Attach{Database: f.name, StorageVersion: storageVersion, ReadOnly: f.store.cfg.ReadOnly}
	if f.memory == nil {
		attach.Path = f.path
	}
	return tree.CommandSQL(attach)
}

// create makes a new file, and leaves it attached.
func (f *File) create(ctx context.Context, t *schema.Table) error {
	for _, c := range storedColumns(t) {
		f.columns[c.StoredName()] = true
	}
	f.counted = true
	return f.attachAnd(ctx, func() error {
		if _, err := f.engine.Exec(ctx, f.attachSQL()); err != nil {
			return err
		}
		if err := f.define(ctx, f.createTables(t)); err != nil {
			return err
		}
		return disk.SyncDir(f.store.cfg.Dir)
	})
}

// define changes the tables of a file that nobody else can use yet.
func (f *File) define(ctx context.Context, commands []tree.Command) error {
	c, err := f.engine.Conn()
	if err != nil {
		return err
	}
	defer c.Close()
	return c.Transact(ctx, func() error {
		if _, err := c.Exec(ctx, tree.CommandSQL(commands...)); err != nil {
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
	// One query reads them all. Its first column says which table a row is from.
	columns := func(kind int, values ...tree.Scalar) []tree.Output {
		return tree.Unnamed(lists.Map(append([]tree.Scalar{tree.Num(kind)}, values...), bigint)...)
	}
	ranges := func(live tree.Scalar) tree.Relation {
		return tree.Select(f.table(zonesTable), columns(zoneRow, zoneKeyColumn, oldestColumn, appliedColumn, live)...)
	}
	read := func() ([][]int64, error) {
		zero := tree.Num(0)
		marks := tree.Select(f.table(unfinishedTable), columns(unfinishedRow, zoneKeyColumn, applyingColumn, zero, zero)...)
		wide := &tree.Aggregate{Input: f.table(wideTable), Calls: columns(wideRow, tree.Agg("sum", tree.Bigint, bytesColumn), zero, zero, zero)}
		return f.integersUnleased(ctx, tree.Unite(marks, wide, ranges(liveColumn)))
	}
	rows, err := read()
	if duckdb.KindOf(err) == duckdb.Undefined {
		rows, err = f.integersUnleased(ctx, ranges(tree.Num(uncounted)))
		if err == nil && !f.store.cfg.ReadOnly {
			// Nothing says yet whether the file is wide.
			if err := f.withRowGroups(true, func() error { return f.define(ctx, f.migration()) }); err != nil {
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
	f.ranges = Ranges{}
	f.unfinished = Unfinished{}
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
