package ddl

import (
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
)

const maxComment = 16 << 10

// Comment is COMMENT ON.
func (d *Definer) Comment(st *pg_query.CommentStmt) error {
	if len(st.Comment) > maxComment {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a comment can have at most %d bytes", maxComment)
	}
	o, comment, err := d.commented(st)
	if err == nil {
		err = d.RequireOwner(o)
	}
	if err != nil {
		return err
	}
	a := *d.Snapshot.Access(o)
	a.Comments = slices.DeleteFunc(slices.Clone(a.Comments), func(c schema.Comment) bool { return c.Column == comment.Column && c.Part == comment.Part })
	comment.Text = st.Comment
	if comment.Text != "" {
		a.Comments = append(a.Comments, comment)
	}
	d.apply(catalog.Delta{PutAccess: []*schema.Access{&a}})
	return nil
}

// commented returns an object, and a comment without text that says which part of it is meant.
func (d *Definer) commented(st *pg_query.CommentStmt) (_ schema.Object, c schema.Comment, err error) {
	parts, member := Names(st.Object.GetList().GetItems()), ""
	switch st.Objtype {
	case pg_query.ObjectType_OBJECT_SCHEMA, pg_query.ObjectType_OBJECT_DATABASE:
		o, err := d.namedObject(st.Objtype, st.Object.GetString_().GetSval())
		return o, c, err
	case pg_query.ObjectType_OBJECT_COLUMN, pg_query.ObjectType_OBJECT_TABCONSTRAINT:
		parts, member = parts[:len(parts)-1], parts[len(parts)-1]
		if len(parts) == 0 {
			return schema.Object{}, c, sqlerr.New(sqlerr.SyntaxError, "column name must be qualified")
		}
	default:
		if kinds[st.Objtype] == "" {
			return schema.Object{}, c, unsupportedObject("a comment", st.Objtype)
		}
	}
	ref, err := dottedName(parts)
	if err != nil {
		return schema.Object{}, c, err
	}
	o, err := d.findObject(ref)
	if err != nil {
		return schema.Object{}, c, err
	}
	switch t, v := d.at(o.name); {
	case st.Objtype == pg_query.ObjectType_OBJECT_TABCONSTRAINT:
		c.Part = member
		if t == nil || !hasConstraint(t, member) {
			err = sqlerr.New(sqlerr.UndefinedObject, "constraint %q for table %q does not exist", member, o.name.Name)
		}
	case member != "":
		if t != nil && t.ColumnIndex(member) >= 0 {
			c.Column = t.Columns[t.ColumnIndex(member)].ID
		} else if v != nil {
			c.Column = schema.ColumnID(1 + slices.IndexFunc(v.Columns, func(f schema.Field) bool { return f.Name == member }))
		}
		if c.Column == 0 {
			err = sqlerr.New(sqlerr.UndefinedColumn, "column %q of relation %q does not exist", member, o.name.Name)
		}
	case o.kind != kinds[st.Objtype] && (t == nil || o.kind == indexKind || kinds[st.Objtype] != tableKind):
		err = o.isNot(kinds[st.Objtype])
	case o.kind == indexKind:
		c.Part = o.name.Name
	}
	return schema.Object{Relation: o.id}, c, err
}

// followComments returns a table's record after a step, if its comments on indexes and constraints must follow a new name or go.
func (d *Definer) followComments(t *schema.Table) *schema.Access {
	a := *d.Snapshot.Access(schema.Object{Relation: t.ID})
	was := a.Comments
	a.Comments = nil
	for _, c := range was {
		if c.Part == d.renamedPart[0] {
			c.Part = d.renamedPart[1]
		}
		if c.Part == "" || hasConstraint(t, c.Part) || keyNamed(t, c.Part) >= 0 || d.indexNamed(t, c.Part) != nil {
			a.Comments = append(a.Comments, c)
		}
	}
	if slices.Equal(was, a.Comments) {
		return nil
	}
	return &a
}
