package ddl

import (
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
)

// appendColumn gives a column an id that the table has never used. The result is good until the next call.
func appendColumn(t *schema.Table, c schema.Column) *schema.Column {
	c.ID = t.LastColumn + 1
	if len(t.Columns) > 0 {
		c.ID = max(c.ID, t.Columns[len(t.Columns)-1].ID+1)
	}
	t.Columns = append(t.Columns, c)
	return &t.Columns[len(t.Columns)-1]
}

var serials = map[string]schema.Kind{
	"smallserial": schema.Int2, "serial2": schema.Int2, "serial": schema.Int4, "serial4": schema.Int4, "bigserial": schema.Int8, "serial8": schema.Int8,
}

func (d *Definer) columnType(def *pg_query.ColumnDef) (schema.Type, error) {
	switch {
	case def.CollClause != nil && !isByteOrder(Names(def.CollClause.Collname)):
		return schema.Type{}, sqlerr.Unsupported("COLLATE %q", strings.Join(Names(def.CollClause.Collname), ".")).
			At(def.CollClause.Location).WithHint("Text is ordered as in C.UTF-8.")
	case def.Compression != "" || def.StorageName != "" || len(def.Fdwoptions) > 0:
		return schema.Type{}, sqlerr.Unsupported("a column's COMPRESSION, STORAGE or OPTIONS").At(def.Location)
	}
	t, err := bind.ColumnType(def.TypeName)
	if t.IsWide() && d.Snapshot.Format < catalog.WideNumericFormat {
		return t, sqlerr.Unsupported("a NUMERIC precision above %d, until every node has been upgraded,", schema.MaxPrecision)
	}
	return t, err
}

// isByteOrder reports whether a collation is the one that all text has.
func isByteOrder(collation []string) bool {
	name := strings.TrimPrefix(strings.Join(collation, "."), "pg_catalog.")
	return name == "default" || name == "C.UTF-8" || name == "C.utf8"
}

// addColumn adds a column, and returns its other constraints as the table's.
func (d *Definer) addColumn(t *schema.Table, def *pg_query.ColumnDef) (others []*pg_query.Constraint, err error) {
	c := appendColumn(t, schema.Column{Name: def.Colname})
	kind, serial := serials[strings.Join(Names(def.TypeName.Names), ".")]
	if serial && len(def.TypeName.ArrayBounds)+len(def.TypeName.Typmods) == 0 {
		c.Type, c.NotNull = schema.Of(kind), true
		err = d.addSequence(t, c, nil)
	} else {
		c.Type, err = d.columnType(def)
	}
	if err != nil {
		return nil, err
	}
	nullable := false
	for _, node := range def.Constraints {
		constraint := node.GetConstraint()
		gives := constraint.Contype == pg_query.ConstrType_CONSTR_DEFAULT || constraint.Contype == pg_query.ConstrType_CONSTR_IDENTITY
		if gives && c.Default != "" {
			return nil, sqlerr.New(sqlerr.SyntaxError, "multiple default values specified for column %q of table %q", c.Name, t.Name.Name).At(constraint.Location)
		}
		switch constraint.Contype {
		case pg_query.ConstrType_CONSTR_NULL:
			nullable = true
		case pg_query.ConstrType_CONSTR_NOTNULL:
			c.NotNull = true
		case pg_query.ConstrType_CONSTR_DEFAULT:
			c.Default, err = bind.DefineDefault(constraint.RawExpr, c.Type, d.Env)
		case pg_query.ConstrType_CONSTR_IDENTITY:
			c.NotNull, err = true, d.addIdentity(t, c, constraint)
		default:
			constraint = proto.CloneOf(constraint)
			name := []*pg_query.Node{pg_query.MakeStrNode(c.Name)}
			constraint.Keys, constraint.FkAttrs = name, name
			others = append(others, constraint)
		}
		if err != nil {
			return nil, err
		}
	}
	if nullable && c.NotNull {
		return nil, sqlerr.New(sqlerr.SyntaxError, "conflicting NULL/NOT NULL declarations for column %q of table %q", def.Colname, t.Name.Name).At(def.Location)
	}
	return others, nil
}

var identities = map[string]schema.Identity{"a": schema.Always, "d": schema.ByDefault}

func (d *Definer) addIdentity(t *schema.Table, c *schema.Column, constraint *pg_query.Constraint) error {
	c.Identity = identities[constraint.GeneratedWhen]
	return d.addSequence(t, c, constraint.Options)
}

// addSequence makes the sequence of a serial or identity column.
func (d *Definer) addSequence(t *schema.Table, c *schema.Column, nodes []*pg_query.Node) error {
	o, err := readSequenceOptions(nodes, "sequence_name")
	if err != nil {
		return err
	}
	if o["as"] != nil {
		return parse.RedundantOption(o["as"])
	}
	q := &schema.Sequence{ID: schema.RelationID(d.NewID()), Name: siblingName(t, d.relationName(t, []string{c.Name}, "seq"))}
	if named := o["sequence_name"]; named != nil {
		parts := Names(named.Arg.GetList().GetItems())
		if len(parts) > 1 && parts[len(parts)-2] != t.Name.Schema {
			return otherSchema()
		}
		q.Name.Name = parts[len(parts)-1]
		if d.Snapshot.Taken(q.Name) {
			return alreadyExists(q.Name)
		}
	}
	if err := d.configure(q, &c.Type, o); err != nil {
		return err
	}
	d.attachSequence(t, c, q)
	return nil
}

func (d *Definer) attachSequence(t *schema.Table, c *schema.Column, q *schema.Sequence) {
	q.Table, q.Column, c.Default = t.ID, c.ID, bind.NextOf(q.Name)
	d.putSequence(q)
}

func (d *Definer) setNotNull(t *schema.Table, c *schema.Column) {
	if !c.NotNull {
		c.NotNull = true
		d.validateLater(Validation{Table: t, NotNull: new(*c)})
	}
}

// alterColumn is the forms of ALTER COLUMN that leave the rows as they are.
func (d *Definer) alterColumn(t *schema.Table, cmd *pg_query.AlterTableCmd) error {
	c, err := namedColumn(t, cmd.Name)
	if err != nil {
		return err
	}
	isNot := func(code sqlerr.Code, what string) *sqlerr.Error {
		return sqlerr.New(code, "column %q of relation %q %s", c.Name, t.Name.Name, what)
	}
	switch cmd.Subtype {
	case pg_query.AlterTableType_AT_SetNotNull:
		d.setNotNull(t, c)
	case pg_query.AlterTableType_AT_DropNotNull:
		switch {
		case c.Identity != "":
			return isNot(sqlerr.SyntaxError, "is an identity column")
		case slices.Contains(primaryKey(t), c.ID):
			return sqlerr.New(sqlerr.InvalidTableDefinition, "column %q is in a primary key", c.Name)
		case slices.ContainsFunc(t.ForeignKeys, func(k schema.ForeignKey) bool { return k.Attaches && slices.Contains(k.Columns, c.ID) }):
			return isNot(sqlerr.InvalidTableDefinition, "attaches the table to its parent")
		}
		c.NotNull = false
	case pg_query.AlterTableType_AT_ColumnDefault:
		if c.Identity != "" {
			return isNot(sqlerr.SyntaxError, "is an identity column")
		}
		c.Default = ""
		if cmd.Def != nil {
			c.Default, err = bind.DefineDefault(cmd.Def, c.Type, d.Env)
		}
	case pg_query.AlterTableType_AT_AddIdentity:
		switch {
		case largest[c.Type.Kind] == 0:
			return invalidSequence("identity column type must be smallint, integer, or bigint")
		case !c.NotNull:
			return isNot(sqlerr.ObjectNotInPrerequisiteState, "must be declared NOT NULL before identity can be added")
		case c.Default != "":
			return isNot(sqlerr.ObjectNotInPrerequisiteState, "is already an identity column, or has a default value")
		}
		return d.addIdentity(t, c, cmd.Def.GetConstraint())
	default:
		if c.Identity == "" {
			return d.skip(cmd.MissingOk, isNot(sqlerr.ObjectNotInPrerequisiteState, "is not an identity column"), sqlerr.SuccessfulCompletion)
		}
		return d.alterIdentity(c, cmd)
	}
	return err
}

// alterIdentity is DROP IDENTITY, or SET GENERATED and the options of a sequence.
func (d *Definer) alterIdentity(c *schema.Column, cmd *pg_query.AlterTableCmd) error {
	q := *d.sequencesOf(*c)[0]
	if cmd.Subtype == pg_query.AlterTableType_AT_DropIdentity {
		c.Identity, c.Default = "", ""
		drops := d.newDrop("sequence " + q.Name.String())
		drops.relation(q.ID)
		return drops.finish(pg_query.DropBehavior_DROP_RESTRICT)
	}
	o, err := readSequenceOptions(cmd.Def.GetList().GetItems(), "generated")
	if err != nil {
		return err
	}
	if when := o["generated"]; when != nil {
		c.Identity = identities[string(when.Arg.GetInteger().GetIval())]
	}
	if err := d.configure(&q, nil, o); err != nil {
		return err
	}
	d.putSequence(&q)
	return nil
}
