package ddl

import (
	"cmp"
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/placement"
	"hyades/internal/query/bind"
)

// addKeys adds the keys among some constraints, the primary key first. Two on the same columns are one.
func (d *Definer) addKeys(t *schema.Table, constraints []*pg_query.Constraint) error {
	var keys []*pg_query.Constraint
	for _, kind := range []pg_query.ConstrType{pg_query.ConstrType_CONSTR_PRIMARY, pg_query.ConstrType_CONSTR_UNIQUE} {
		for _, c := range ofKind(constraints, kind) {
			if err := refuseClauses(c); err != nil {
				return err
			}
			if len(keys) > maxConstraints {
				break // adding them will fail
			}
			i := slices.IndexFunc(keys, func(k *pg_query.Constraint) bool {
				return slices.Equal(Names(k.Keys), Names(c.Keys)) && slices.Equal(Names(k.Including), Names(c.Including))
			})
			if i < 0 || kind == pg_query.ConstrType_CONSTR_PRIMARY || len(c.Options) > 0 {
				keys = append(keys, proto.CloneOf(c))
			} else if keys[i].Conname == "" {
				keys[i].Conname = c.Conname
			}
		}
	}
	for _, c := range keys {
		options, err := readIndexOptions(c.Options)
		if err != nil {
			return err
		}
		err = d.addIndex(t, indexSpec{
			name: c.Conname, columns: Names(c.Keys), included: Names(c.Including), options: options,
			key: &schema.Key{Primary: c.Contype == pg_query.ConstrType_CONSTR_PRIMARY},
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func ofKind(constraints []*pg_query.Constraint, kind pg_query.ConstrType) []*pg_query.Constraint {
	return slices.DeleteFunc(slices.Clone(constraints), func(c *pg_query.Constraint) bool { return c.Contype != kind })
}

// refuseClauses refuses the constraints, and the clauses of others, that cannot be given PostgreSQL's meaning.
func refuseClauses(c *pg_query.Constraint) error {
	var what string
	switch {
	case c.Contype == pg_query.ConstrType_CONSTR_EXCLUSION:
		what = "EXCLUDE"
	case c.Contype == pg_query.ConstrType_CONSTR_GENERATED:
		what = "a generated column"
	case c.Deferrable, c.Contype == pg_query.ConstrType_CONSTR_ATTR_DEFERRABLE, c.Contype == pg_query.ConstrType_CONSTR_ATTR_DEFERRED:
		what = "DEFERRABLE"
	case c.NullsNotDistinct:
		what = "NULLS NOT DISTINCT"
	case c.SkipValidation:
		what = "NOT VALID"
	case c.Indexname != "":
		what = "USING INDEX"
	case c.Indexspace != "":
		what = "TABLESPACE"
	case c.FkMatchtype == "f" && len(c.FkAttrs) > 1:
		what = "MATCH FULL on several columns"
	case len(c.FkDelSetCols) > 0:
		what = "a list of columns after SET NULL or SET DEFAULT"
	default:
		return nil
	}
	return sqlerr.Unsupported("%s", what).At(c.Location)
}

// addRules adds the checks and foreign keys among some constraints.
func (d *Definer) addRules(t *schema.Table, constraints []*pg_query.Constraint) error {
	for _, c := range constraints {
		err := refuseClauses(c)
		if err == nil && c.Contype == pg_query.ConstrType_CONSTR_CHECK {
			err = d.addCheck(t, c.Conname, c.RawExpr)
		}
		if err != nil {
			return err
		}
	}
	for _, c := range ofKind(constraints, pg_query.ConstrType_CONSTR_FOREIGN) {
		if err := d.addForeignKey(t, c); err != nil {
			return err
		}
	}
	return nil
}

func (d *Definer) addCheck(t *schema.Table, name string, node *pg_query.Node) (err error) {
	var check schema.Check
	check.Expression, err = bind.DefineCheck(t, node, d.Env)
	if err != nil {
		return err
	}
	columns := bind.ColumnsIn(check.Expression)
	if len(columns) != 1 {
		columns = nil
	}
	check.Name, err = d.constraintName(t, name, columns, "check")
	if err != nil {
		return err
	}
	t.Checks = append(t.Checks, check)
	sortChecks(t)
	d.validateLater(Validation{Table: t, Check: &check})
	return nil
}

// sortChecks puts checks in the order in which PostgreSQL tries them, since the first to fail is reported.
func sortChecks(t *schema.Table) {
	slices.SortFunc(t.Checks, func(a, b schema.Check) int { return cmp.Compare(a.Name, b.Name) })
}

var actions = map[string]schema.Action{"r": schema.Restrict, "c": schema.Cascade, "n": schema.SetNull, "d": schema.SetDefault}

func (d *Definer) addForeignKey(t *schema.Table, c *pg_query.Constraint) error {
	parent, err := d.Usable(c.Pktable, schema.References)
	if err != nil {
		return err
	}
	key := schema.ForeignKey{Name: c.Conname, Parent: parent.ID, OnDelete: actions[c.FkDelAction], OnUpdate: actions[c.FkUpdAction]}
	key.Columns, err = resolveColumns(t, Names(c.FkAttrs), "a foreign key")
	if err != nil {
		return err
	}
	key.ParentColumns, err = resolveColumns(parent, Names(c.PkAttrs), "a foreign key")
	if err != nil {
		return err
	}
	switch primary := primaryKey(parent); {
	case key.ParentColumns == nil && primary == nil:
		return sqlerr.New(sqlerr.UndefinedObject, "there is no primary key for referenced table %q", parent.Name.Name)
	case key.ParentColumns == nil:
		key.ParentColumns = primary
	case !slices.ContainsFunc(parent.Keys, func(k schema.Key) bool { return sameColumns(k.Columns, key.ParentColumns) }):
		return sqlerr.New(sqlerr.InvalidForeignKey, "there is no unique constraint matching given keys for referenced table %q", parent.Name.Name)
	}
	return d.linkForeignKey(t, key)
}

// linkForeignKey adds a foreign key whose parent has the key that it names.
func (d *Definer) linkForeignKey(t *schema.Table, key schema.ForeignKey) (err error) {
	if len(key.Columns) != len(key.ParentColumns) {
		return sqlerr.New(sqlerr.InvalidForeignKey, "number of referencing and referenced columns for foreign key disagree")
	}
	if len(lists.Unique(key.Columns)) < len(key.Columns) {
		return sqlerr.Unsupported("a foreign key that lists a column twice")
	}
	key.Name, err = d.constraintName(t, key.Name, ColumnNames(t, key.Columns), "fkey")
	if err != nil {
		return err
	}
	t.ForeignKeys = append(t.ForeignKeys, key)
	d.put(t)
	d.validateLater(Validation{Table: t, ForeignKey: &key})
	return d.checkTypes(t, key)
}

func primaryKey(t *schema.Table) []schema.ColumnID {
	if i := slices.IndexFunc(t.Keys, func(k schema.Key) bool { return k.Primary }); i >= 0 {
		return t.Keys[i].Columns
	}
	return nil
}

// checkTypes requires that equal values on the two sides of a foreign key hash alike.
func (d *Definer) checkTypes(t *schema.Table, key schema.ForeignKey) error {
	for i, id := range key.Columns {
		child, parent := columnOf(t, id), columnOf(d.Snapshot.TableByID(key.Parent), key.ParentColumns[i])
		a, b := child.Type, parent.Type
		from := func(kinds ...schema.Kind) bool { return !a.Array && !b.Array && slices.Contains(kinds, a.Kind) }
		to := func(kinds ...schema.Kind) bool { return slices.Contains(kinds, b.Kind) }
		switch {
		case a.Kind == b.Kind && a.Array == b.Array, placement.SameFamily(a, b) && a.Kind != schema.Numeric:
		case from(schema.Int2, schema.Int4, schema.Int8, schema.Numeric, schema.Float4, schema.Float8) && to(schema.Float4, schema.Float8),
			from(schema.Date, schema.Timestamp, schema.TimestampTZ) && to(schema.Date, schema.Timestamp, schema.TimestampTZ):
			return sqlerr.Unsupported("a foreign key from type %s to type %s", a, b).WithHint("Give both columns the same type.")
		default:
			return sqlerr.New(sqlerr.DatatypeMismatch, "foreign key constraint %q cannot be implemented", key.Name).
				WithDetail("Key columns %q and %q are of incompatible types: %s and %s.", child.Name, parent.Name, a, b)
		}
	}
	return nil
}

func (d *Definer) dropConstraint(t *schema.Table, cmd *pg_query.AlterTableCmd) error {
	switch name := cmd.Name; {
	case checkNamed(t, name) >= 0:
		i := checkNamed(t, name)
		t.Checks = slices.Delete(t.Checks, i, i+1)
	case foreignKeyNamed(t, name) >= 0:
		d.dropForeignKey(t.ID, name)
	case hasConstraint(t, name):
		drops := d.newDrop("constraint " + name + " on table " + t.Name.String())
		drops.index(t, name)
		return drops.finish(cmd.Behavior)
	default:
		return d.skip(cmd.MissingOk, sqlerr.New(sqlerr.UndefinedObject, "constraint %q of relation %q does not exist", name, t.Name.Name), sqlerr.SuccessfulCompletion)
	}
	return nil
}

func (d *Definer) dropForeignKey(table schema.RelationID, name string) {
	t := d.edit(table)
	t.ForeignKeys = slices.DeleteFunc(t.ForeignKeys, func(k schema.ForeignKey) bool { return k.Name == name })
	d.put(t)
}
