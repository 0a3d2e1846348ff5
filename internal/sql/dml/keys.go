package dml

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/format/pgvalue"
	"hyades/internal/query/bind"
	"hyades/internal/query/tree"
	"hyades/internal/storage/spool"
	"hyades/internal/storage/store"
	"hyades/internal/txn/commit"
)

// Up to this many rows and bytes are written into a query as constants, from which
// the planner can tell the zones to read. More take a join.
const (
	fewRows  = 256
	fewBytes = 64 << 10
)

// constants is some rows as engine constants, for as long as they are few.
type constants struct {
	rows  [][]tree.Scalar
	types []schema.Type // of the columns that they came from
	bytes int
	many  bool
}

func (c *constants) append(row []tree.Scalar) {
	for _, value := range row {
		c.bytes += tree.Size(value)
	}
	c.rows = append(c.rows, row)
	if c.many || len(c.rows) > fewRows || c.bytes > fewBytes {
		*c = constants{many: true}
	}
}

// appendColumns appends the rows of some stored columns, and leaves out those with a NULL if they are keys.
func (c *constants) appendColumns(columns []schema.Column, values []arrow.Array, keys bool) error {
	if c.many {
		return nil
	}
	c.types = lists.Map(columns, func(column schema.Column) schema.Type { return column.Type })
	encoders := make([]pgvalue.Encoder, len(columns))
	for i, column := range columns {
		var err error
		encoders[i], err = pgvalue.NewEncoder(column.Type, values[i], pgvalue.Text, pgvalue.Settings{ExtraFloatDigits: 1})
		if err != nil {
			return err
		}
	}
	for row := 0; row < values[0].Len() && !c.many; row++ {
		if keys && slices.ContainsFunc(values, func(a arrow.Array) bool { return a.IsNull(row) }) {
			continue
		}
		cells := make([]tree.Scalar, len(columns))
		for i, column := range columns {
			if values[i].IsNull(row) {
				cells[i] = tree.Null(tree.TypeOf(column.Type))
				continue
			}
			text, err := encoders[i](nil, row)
			if err == nil {
				cells[i], err = constantOf(column.Type, string(text))
			}
			if err != nil { // such as a date that only the engine can spell; a join needs no spelling
				*c = constants{many: true}
				return nil
			}
		}
		c.append(cells)
	}
	return nil
}

// constantOf returns a stored value of type t, given PostgreSQL's text for it.
func constantOf(t schema.Type, text string) (tree.Scalar, error) {
	stored := tree.TypeOf(t)
	if stored == tree.Boolean {
		return tree.Bool(text == "t"), nil
	}
	if t.Kind == schema.Numeric && !t.IsWide() {
		t.Precision = t.Digits()
	}
	elements, err := pgvalue.EngineElements(t, text, pgvalue.Settings{})
	if err != nil {
		return nil, err
	}
	if !t.Array {
		return &tree.Constant{Text: *elements[0], Typ: stored}, nil
	}
	texts := lists.Map(elements, func(element *string) tree.Scalar {
		if element == nil {
			return tree.Null(tree.Type{})
		}
		return tree.String(*element)
	})
	return tree.CastTo(&tree.List{Elements: texts, Typ: tree.ListOf(tree.Varchar)}, stored), nil
}

// values returns the rows, of which there must be at least one, under the names of some columns.
func (c *constants) values(columns []schema.Column, alias string) tree.Relation {
	return &tree.Values{Alias: alias, Fields: tree.StoredFields(columns), Rows: c.rows}
}

// distinct lists once each value at a position, as a key that can be compared with one of another type.
func (c *constants) distinct(position int, other schema.Type) (keys []tree.Scalar) {
	var seen tree.Map[bool]
	for _, row := range c.rows {
		if _, repeated := seen.Get(row[position]); !repeated {
			seen.Set(row[position], true)
			keys = append(keys, bind.Key(row[position], c.types[position], other))
		}
	}
	return keys
}

// keys is the values that rows have, or had, in the columns of one constraint.
type keys struct {
	constants
	// generation is that of the rows' table at the time, and since comes before any that were added.
	generation schema.GenerationID
	since      commit.Position
	// wroteBefore says that the set had written to the table before.
	wroteBefore bool
	// verified means that the statement has already made sure that they break nothing.
	verified bool
}

func (k *keys) add(columns []schema.Column, values []arrow.Array) error {
	return k.appendColumns(columns, values, true)
}

func (k *keys) none() bool { return !k.many && len(k.rows) == 0 }

// in returns the keys as they can be looked for in t. A rewrite may have changed every one.
func (k *keys) in(t *schema.Table) *keys {
	if k.generation != t.Generation && !k.none() {
		return everyKey
	}
	return k
}

var everyKey = &keys{constants: constants{many: true}}

// site identifies a constraint and the side from which a write could break it. It survives a rename of the constraint.
type site struct {
	role    role
	table   schema.RelationID
	columns string
}

type role int

const (
	adding    role = iota // a unique key
	referring             // to a parent
	removing              // a parent's key
)

func uniqueSite(t *schema.Table, key schema.Key) site {
	return site{adding, t.ID, fmt.Sprint(key.Columns)}
}

func foreignSite(r role, child *schema.Table, key schema.ForeignKey) site {
	return site{r, child.ID, fmt.Sprint(key.Columns, key.Parent, key.ParentColumns)}
}

type sites map[site]*keys

// merge adds a statement's keys to its transaction's.
func (s sites) merge(more sites) {
	for at, k := range more {
		if k.none() {
			continue
		}
		if s[at] == nil {
			s[at] = &keys{generation: k.generation}
			s[at].types = k.types
		}
		if k.many || k.generation != s[at].generation {
			s[at].constants = constants{many: true}
		}
		for _, row := range k.rows {
			s[at].append(row)
		}
	}
}

// inputRows is rows that a statement has computed or received, and joins to tables.
type inputRows struct {
	columns []schema.Column
	few     constants
	all     *spool.Spool
}

func (s *WriteSet) newInputRows(columns []schema.Column) *inputRows {
	fields := lists.Map(columns, store.Column)
	return &inputRows{columns: columns, all: spool.Scratch(s.cfg.TempDir, arrow.NewSchema(fields, nil))}
}

func (g *inputRows) add(values []arrow.Array) error {
	if err := g.few.appendColumns(g.columns, values, false); err != nil {
		return err
	}
	rec := batch.RecordOf(values)
	defer rec.Release()
	return g.all.Add(rec)
}

func (g *inputRows) close() { g.all.Close() }
