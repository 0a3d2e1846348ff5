package tree

import "strconv"

// Command is a statement that changes the engine's own databases or tables. A user's
// statement never becomes one: it is a Modify, whose rows go through a commit.
type Command interface{ print(p *printer) }

// CommandSQL returns the engine's SQL for one or more commands.
func CommandSQL(commands ...Command) string {
	var p printer
	for i, c := range commands {
		if i > 0 {
			p.write("; ")
		}
		c.print(&p)
	}
	return p.out.Text().String()
}

// InsertRows adds a query's rows to a table. Columns are matched by name, and the others get their defaults.
type InsertRows struct {
	Table *EngineTable
	Rows  Relation
}

func (c InsertRows) print(p *printer) {
	p.write("INSERT INTO ")
	c.Table.printItem(p)
	p.clause(" BY NAME ", c.Rows)
}

// InsertValues adds at least one row, with a value for each of the table's columns in order.
type InsertValues struct {
	Table *EngineTable
	Rows  [][]Scalar
}

func (c InsertValues) print(p *printer) {
	p.write("INSERT INTO ")
	c.Table.printItem(p)
	open := " VALUES ("
	for _, row := range c.Rows {
		p.list(open, row, ", ", ")")
		open = ", ("
	}
}

// UpdateRows sets some columns of the rows that meet a condition.
type UpdateRows struct {
	Table *EngineTable
	Set   []Output
	// From, if it is not nil, is joined to the table by Where.
	From  Relation
	Where Scalar
}

func (c UpdateRows) print(p *printer) {
	p.write("UPDATE ")
	c.Table.printItem(p)
	words := " SET "
	for _, o := range c.Set {
		p.write(words, o.Name)
		p.clause(" = ", o.Value)
		words = ", "
	}
	if c.From != nil {
		p.write(" FROM ")
		p.fromList(c.From)
	}
	p.where(c.Where)
}

// DeleteRows removes the rows that meet a condition.
type DeleteRows struct {
	Table *EngineTable
	Where Scalar
}

func (c DeleteRows) print(p *printer) {
	p.write("DELETE FROM ")
	c.Table.printItem(p)
	p.where(c.Where)
}

// where writes a WHERE clause of one condition. Brackets around all of it would only cost the engine's parser time.
func (p *printer) where(condition Scalar) {
	if and, ok := condition.(*And); ok {
		p.list(" WHERE ", and.Args, " AND ", "")
	} else {
		p.clause(" WHERE ", condition)
	}
}

// ColumnDefinition is a column of an EngineTable.
type ColumnDefinition struct {
	Name string
	Type Type
	// Default is nil for NULL.
	Default Scalar
}

func (d ColumnDefinition) print(p *printer) {
	p.write(d.Name, " ", d.Type.String())
	p.clause(" DEFAULT ", d.Default)
}

// CreateTable makes an empty table.
type CreateTable struct {
	Table   *EngineTable
	Columns []ColumnDefinition
}

func (c CreateTable) print(p *printer) {
	p.write("CREATE TABLE ")
	c.Table.printItem(p)
	words := " ("
	for _, column := range c.Columns {
		p.write(words)
		column.print(p)
		words = ", "
	}
	p.write(")")
}

// ReplaceTable makes a table of a query's rows, in place of any of its name. The query may read the old one.
type ReplaceTable struct {
	Table *EngineTable
	Rows  Relation
}

func (c ReplaceTable) print(p *printer) {
	p.write("CREATE OR REPLACE TABLE ")
	c.Table.printItem(p)
	p.clause(" AS ", c.Rows)
}

// DropTable removes a table, if it exists.
type DropTable struct{ Table *EngineTable }

func (c DropTable) print(p *printer) {
	p.write("DROP TABLE IF EXISTS ")
	c.Table.printItem(p)
}

// AddColumn gives a table a column, unless it has one of that name.
type AddColumn struct {
	Table  *EngineTable
	Column ColumnDefinition
}

func (c AddColumn) print(p *printer) {
	p.write("ALTER TABLE ")
	c.Table.printItem(p)
	p.write(" ADD COLUMN IF NOT EXISTS ")
	c.Column.print(p)
}

// Attach opens a database, and creates it if it does not exist.
type Attach struct {
	Database string
	// Path is empty for a database in memory, to which the other fields do not apply.
	Path           string
	StorageVersion string
	ReadOnly       bool
	// BlockSize is in bytes, and applies to a new file. 0 is the engine's default.
	BlockSize int
}

func (c Attach) print(p *printer) {
	if c.Path == "" {
		p.write("ATTACH ':memory:' AS ", c.Database)
		return
	}
	p.write("ATTACH ")
	p.quoted(c.Path)
	p.write(" AS ", c.Database, " (TYPE duckdb, STORAGE_VERSION ")
	p.quoted(c.StorageVersion)
	if c.BlockSize > 0 {
		p.write(", BLOCK_SIZE ", strconv.Itoa(c.BlockSize))
	}
	p.write(", READ_ONLY ", strconv.FormatBool(c.ReadOnly), ")")
}

// Detach closes a database, if it is open.
type Detach struct{ Database string }

func (c Detach) print(p *printer) { p.write("DETACH DATABASE IF EXISTS ", c.Database) }

// Checkpoint writes a database's log into its file.
type Checkpoint struct{ Database string }

func (c Checkpoint) print(p *printer) { p.write("CHECKPOINT ", c.Database) }
