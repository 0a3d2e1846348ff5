package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/tree"
)

// Conflict is an ON CONFLICT clause. It is resolved by a second query, once the
// proposed rows are known, so that their keys can say which zones to read.
type Conflict struct {
	// Keys are the arbiters. There is exactly one if Updates is set.
	Keys    []schema.Key
	Updates bool
	// LastWins keeps the last of the proposed rows that share a key, where DO UPDATE would fail.
	LastWins bool

	statement *pg.InsertStmt
	env       *Env
}

// Proposal is the rows that an INSERT proposes, and those that they may conflict with.
type Proposal struct {
	// Table is the target, with the scales that the proposed values need.
	Table *schema.Table
	// Rows has Table's stored columns, and then Serial.
	Rows tree.Relation
	// Single says that there is only one row.
	Single bool
	// Existing has a relation for each arbiter, which includes the rows that share a key
	// with a proposed one. For DO UPDATE they are whole, and otherwise only the key is needed.
	Existing []tree.Relation
}

// Serial numbers proposed rows from 0.
var Serial = schema.Column{ID: 0, Type: schema.Of(schema.Int8)}

// Resolve binds the clause. The query gives, in the order proposed, each row that
// is to be written: for DO UPDATE the row to delete, or NULLs; the row to insert; its Serial;
// for each arbiter the first Serial (or for LastWins the last) with the same key, or NULL; and RETURNING.
func (c *Conflict) Resolve(p Proposal) (*Write, error) {
	s := c.statement
	return write(c.env, s.Relation, s.WithClause, schema.Insert, func(b *binder, w *Write) *relation { return c.resolve(b, w, p) })
}

func (b *binder) onConflict(w *Write, s *pg.InsertStmt) {
	clause := s.OnConflictClause
	c := &Conflict{Updates: clause.Action == pg.OnConflictAction_ONCONFLICT_UPDATE, statement: s, env: b.env}
	b.at = clause.Location
	if c.Updates && clause.Infer == nil {
		b.raise(sqlerr.New(sqlerr.SyntaxError, "ON CONFLICT DO UPDATE requires inference specification or constraint name").
			WithHint("For example, ON CONFLICT (column_name)."))
	}
	w.Conflict = c
	c.Keys = w.Table.Keys
	if clause.Infer != nil {
		c.Keys = []schema.Key{b.arbiter(w.Table, s.Relation, clause.Infer)}
	}
	// Bound now for its errors, its parameters' types and RETURNING's.
	tables := b.tables
	none := &tree.OneRow{}
	c.resolve(b, w, Proposal{Table: w.Table, Rows: none, Existing: slices.Repeat([]tree.Relation{none}, len(c.Keys))})
	b.tables = tables
}

// onRepeat gives an INSERT the ON CONFLICT clause that its table implies.
func (b *binder) onRepeat(w *Write, s *pg.InsertStmt) {
	t := w.Table
	clause := &pg.OnConflictClause{Action: pg.OnConflictAction_ONCONFLICT_NOTHING, Location: -1}
	if i := slices.IndexFunc(t.Keys, func(k schema.Key) bool { return k.Primary }); i >= 0 && t.OnRepeat == schema.Replace {
		clause.Action = pg.OnConflictAction_ONCONFLICT_UPDATE
		clause.Infer = &pg.InferClause{Conname: t.Keys[i].Name, Location: -1}
		for _, c := range slices.DeleteFunc(slices.Clone(t.Columns), func(c schema.Column) bool { return c.Identity == schema.Always }) {
			value := pg.MakeColumnRefNode([]*pg.Node{pg.MakeStrNode("excluded"), pg.MakeStrNode(c.Name)}, -1)
			clause.TargetList = append(clause.TargetList, pg.MakeResTargetNodeWithNameAndVal(c.Name, value, -1))
		}
	}
	b.onConflict(w, &pg.InsertStmt{Relation: s.Relation, WithClause: s.WithClause, ReturningList: s.ReturningList, OnConflictClause: clause})
	w.Conflict.LastWins = w.Conflict.Updates
}

// Repeats returns the write that takes rows from elsewhere into a table that has OnRepeat. It has no Query.
func Repeats(t *schema.Table, env *Env) (*Write, error) {
	s := &pg.InsertStmt{Relation: &pg.RangeVar{Schemaname: t.Name.Schema, Relname: t.Name.Name, Location: -1}}
	return write(env, s.Relation, nil, schema.Insert, func(b *binder, w *Write) *relation {
		b.onRepeat(w, s)
		return &relation{}
	})
}

func (b *binder) arbiter(t *schema.Table, name *pg.RangeVar, infer *pg.InferClause) schema.Key {
	b.at = infer.Location
	if infer.Conname != "" {
		if i := slices.IndexFunc(t.Keys, func(k schema.Key) bool { return k.Name == infer.Conname && !k.IndexOnly }); i >= 0 {
			return t.Keys[i]
		}
		if slices.ContainsFunc(t.Checks, func(c schema.Check) bool { return c.Name == infer.Conname }) ||
			slices.ContainsFunc(t.ForeignKeys, func(k schema.ForeignKey) bool { return k.Name == infer.Conname }) {
			b.fail(sqlerr.WrongObjectType, "constraint in ON CONFLICT clause has no associated index")
		}
		b.fail(sqlerr.UndefinedObject, `constraint "%s" for table "%s" does not exist`, infer.Conname, t.Name.Name)
	}
	var columns []schema.ColumnID
	for _, node := range infer.IndexElems {
		element := node.GetIndexElem()
		if element.Expr != nil || len(element.Collation)+len(element.Opclass) > 0 {
			b.unsupported("an expression, a collation or an operator class in ON CONFLICT")
		}
		i := t.ColumnIndex(element.Name)
		if i < 0 {
			b.fail(sqlerr.UndefinedColumn, `column "%s" does not exist`, element.Name)
		}
		columns = append(columns, t.Columns[i].ID)
	}
	if infer.WhereClause != nil { // every key holds for all rows, so any predicate will do
		b.level.visible = b.declare(nil, tableSource(t, ""), name.Alias).sources
		b.condition("WHERE", "index predicates", infer.WhereClause)
	}
	i := slices.IndexFunc(t.Keys, func(k schema.Key) bool { return slices.Equal(lists.Set(k.Columns), lists.Set(columns)) })
	b.at = -1
	if i < 0 {
		b.fail(sqlerr.InvalidColumnReference, "there is no unique or exclusion constraint matching the ON CONFLICT specification")
	}
	return t.Keys[i]
}

func (c *Conflict) resolve(b *binder, w *Write, p Proposal) *relation {
	t := w.Table
	s := c.statement
	l := b.level
	proposed := l.alias()
	excluded := tableSource(p.Table, proposed)
	excluded.name = schema.Name{Name: "excluded"}
	values := b.orOld(t, make([]expr, len(t.Columns)), excluded)
	q := &selection{}
	from := tree.As(p.Rows, proposed)
	for i, key := range c.Keys {
		existing := l.alias()
		join := tree.AntiJoin
		if c.Updates {
			join = tree.LeftJoin
			w.kind = tree.Upsert
			b.permit(t.ID, schema.Update)
			old := b.declare(nil, tableSource(t, existing).guarded(t), s.Relation.Alias).sources
			l.visible = b.joinSources(old, []*source{excluded})
			b.updateOnConflict(w, q, s.OnConflictClause, values)
		}
		sameKey := EqualKeys(proposed, p.Table.ColumnsByID(key.Columns), existing, t.ColumnsByID(key.Columns))
		from = &tree.Join{Kind: join, Left: from, Right: tree.As(p.Existing[i], existing), On: sameKey}
	}
	q.from = []tree.Relation{from}
	first := len(q.targets)
	q.add(values...)
	serial := columnOf(proposed, Serial.ID.Physical(), int8Type)
	serialName := outputName(len(q.targets))
	q.add(serial)
	for _, key := range c.Keys {
		if p.Single {
			q.add(serial)
			continue
		}
		l.windowCalls++
		q.add(c.winner(serial, Keys(proposed, p.Table.ColumnsByID(key.Columns))))
	}
	r := b.returning(w, b.buildSelect(q, false), s.ReturningList, len(q.targets), func(inner []column) []*source {
		return []*source{b.writtenRow(t, s.Relation, inner[first:])}
	})
	if !p.Single {
		r.node = tree.OrderBy(r.node, columnOf("", serialName, int8Type).node)
	}
	return r
}

// winner is the serial of the proposed row that is kept among those with the same key. It is NULL if a part of the key is.
func (c *Conflict) winner(serial expr, key []tree.Scalar) expr {
	call := &tree.AggregateCall{Name: "min", Args: []tree.Scalar{serial.node}, Typ: tree.Bigint}
	if c.LastWins {
		call.Name = "max"
	}
	complete := allOf(lists.Map(key, func(part tree.Scalar) expr { return isTest(expr{node: part}, tree.IsNotNull) }))
	return when(int8Type, complete, expr{node: &tree.WindowCall{Call: call, Over: tree.WindowSpec{Partition: key}}})
}

// updateOnConflict selects the row to delete, and replaces the values of a proposed row that has one.
func (b *binder) updateOnConflict(w *Write, q *selection, clause *pg.OnConflictClause, values []expr) {
	old := b.level.visible[0]
	absent := isTest(old.identity()[0], tree.IsNull)
	b.selectDeleted(q, old, false)
	for i, e := range b.updated(w, old, clause.TargetList) {
		values[i] = when(values[i].dataType, absent, values[i], e)
	}
	if clause.WhereClause != nil {
		q.where = when(boolType, absent, boolean(true), b.condition("WHERE", "WHERE", clause.WhereClause)).node
	}
}
