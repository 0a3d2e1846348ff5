package pgcatalog

import (
	"slices"
	"strconv"
	"strings"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/bind"
	"hyades/internal/query/functions"
)

// describe is dialect.Catalog's Describe.
func (m *model) describe(function string, args []string) (result string, ok bool, err error) {
	switch kind, direction, _ := strings.Cut(function, "_"); {
	case direction == "in":
		result, err = m.oidNamed(schema.Kind(kind), args[0])
	case direction == "out":
		result = m.nameOf(schema.Kind(kind), asOID(args[0]))
	case kind == "to":
		result, err = m.oidNamed(schema.Kind(direction), args[0])
		if err != nil {
			result, err = null, nil
		}
	case kind == "has" || function == "pg_has_role":
		result, err = m.hasPrivilege(function, args)
	case function == "pg_get_serial_sequence":
		result, err = m.serialSequence(args[0], args[1])
	case m.snapshot.Dated && strings.HasSuffix(function, "_size"):
		result = null // it is asked of the other nodes
	case function == "pg_database_size":
		result = number(m.bytes(m.relations...))
	default:
		result = m.about(function, asOID(args[0]), args[1:])
	}
	return result, result != null, err
}

// asOID returns 0 for anything but a number.
func asOID(text string) oid {
	n, _ := strconv.ParseUint(text, 10, 32)
	return oid(n)
}

func (m *model) schemaAt(o oid) (string, bool) {
	i := slices.IndexFunc(m.schemas, func(name string) bool { return m.schemaOID(name) == o })
	if i < 0 {
		return "", false
	}
	return m.schemas[i], true
}

func (m *model) roleAt(o oid) *schema.Role {
	if i := slices.IndexFunc(m.roles, func(r *schema.Role) bool { return m.roleOID(r.ID) == o }); i >= 0 {
		return m.roles[i]
	}
	return nil
}

func (m *model) nameOf(kind schema.Kind, o oid) string {
	name, isSchema := m.schemaAt(o)
	switch r, role := m.byOID[o], m.roleAt(o); {
	case o == 0:
		return "-"
	case kind == schema.RegClass && r != nil && r.seen:
		return m.shortName(r)
	case kind == schema.RegNamespace && isSchema:
		return functions.QuoteIdent(name)
	case kind == schema.RegRole && role != nil:
		return functions.QuoteIdent(role.Name)
	case kind == schema.RegProc && o >= firstFunction && int(o-firstFunction) < len(procedures()):
		return procedures()[o-firstFunction].name
	}
	return o.String()
}

func (m *model) relationNamed(written string) (*relation, error) {
	name, err := bind.ParseName(written)
	if r := m.find(name); r != nil || err != nil {
		return r, err
	}
	return nil, noRelation(name)
}

func noRelation(name schema.Name) error {
	return sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", strings.TrimPrefix(name.Schema+"."+name.Name, "."))
}

func (m *model) oidNamed(kind schema.Kind, written string) (string, error) {
	if o := asOID(written); o != 0 || written == "-" || written == "0" {
		return o.String(), nil
	}
	if kind == schema.RegType {
		o, err := bind.TypeNamed(written)
		return number(o), err
	}
	name, err := bind.ParseName(written)
	switch r, role := m.find(name), m.snapshot.Role(name.Name); {
	case err != nil:
		return "", err
	case kind == schema.RegClass && r != nil && r.seen:
		return r.oid.String(), nil
	case kind == schema.RegClass:
		return "", noRelation(name)
	case kind == schema.RegProc:
		if o, found := functionOID(name.Name); found {
			return o.String(), nil
		}
		return "", sqlerr.New(sqlerr.UndefinedFunction, "function %q does not exist", written)
	case kind == schema.RegNamespace && slices.Contains(m.schemas, name.Name):
		return m.schemaOID(name.Name).String(), nil
	case kind == schema.RegNamespace:
		return "", noSchema(name.Name)
	case slices.Contains(m.roles, role):
		return m.roleOID(role.ID).String(), nil
	}
	return "", noRole(name.Name)
}

func noSchema(name string) error {
	return sqlerr.New(sqlerr.InvalidSchemaName, "schema %q does not exist", name)
}
func noRole(name string) error {
	return sqlerr.New(sqlerr.UndefinedObject, "role %q does not exist", name)
}

// about answers a function whose first argument is an object's number.
func (m *model) about(function string, o oid, rest []string) string {
	pretty := len(rest) > 0 && rest[len(rest)-1] == "true"
	name, isSchema := m.schemaAt(o)
	switch r, c, role := m.byOID[o], m.constraints[o], m.roleAt(o); {
	case function == "pg_get_userbyid" && role != nil:
		return role.Name
	case function == "pg_get_userbyid":
		return "unknown (OID=" + o.String() + ")"
	case function == "shobj_description" && o == databaseOID:
		return m.comment(schema.Object{}, 0, "")
	case function == "obj_description" && isSchema:
		return m.comment(schema.Object{Schema: name}, 0, "")
	case function == "obj_description" && c != nil:
		return m.comment(c.on.object, 0, c.name)
	case function == "pg_get_constraintdef" && c != nil:
		return m.constraintDefinition(c, pretty)
	case r != nil && r.seen:
		return m.aboutRelation(function, r, rest, pretty)
	}
	return null
}

func (m *model) aboutRelation(function string, r *relation, rest []string, pretty bool) string {
	column := 0
	if len(rest) > 0 {
		column, _ = strconv.Atoi(rest[0]) // 0 for an argument that is not a column's number
	}
	switch hasColumn := 0 < column && column <= len(r.columns); {
	case function == "pg_table_is_visible":
		return flag(m.onPath(r))
	case function == "obj_description" || function == "col_description" && column == 0:
		return m.commentOn(r)
	case function == "col_description" && hasColumn && r.kind != indexKind:
		return m.comment(r.object, r.columns[column-1].ID, "")
	case function == "pg_get_viewdef" && r.view != nil:
		return viewDefinition(r.view)
	case function == "pg_get_indexdef" && r.kind == indexKind && column == 0:
		return m.indexDefinition(r, pretty)
	case function == "pg_get_indexdef" && r.kind == indexKind && hasColumn:
		return functions.QuoteIdent(r.columns[column-1].Name)
	case function == "pg_get_indexdef" && r.kind == indexKind:
		return ""
	case function == "pg_table_size" || function == "pg_relation_size":
		return number(m.bytes(r))
	case function == "pg_indexes_size":
		return number(m.bytes(r.indexes...))
	case function == "pg_total_relation_size":
		return number(m.bytes(r) + m.bytes(r.indexes...))
	}
	return null
}

func (m *model) bytes(relations ...*relation) (total int64) {
	for _, r := range relations {
		if r.table != nil && !r.builtIn() {
			total += m.sizes()[r.table.Generation]
		}
	}
	return total
}

func (m *model) serialSequence(table, column string) (string, error) {
	if _, err := m.oidNamed(schema.RegClass, table); err != nil {
		return "", err
	}
	r, err := m.relationNamed(table)
	if err != nil {
		return "", err
	}
	i := slices.IndexFunc(r.columns, func(c schema.Column) bool { return c.Name == column })
	if i < 0 {
		return "", sqlerr.New(sqlerr.UndefinedColumn, "column %q of relation %q does not exist", column, r.name.Name)
	}
	if q := m.ownedBy(r, r.columns[i]); q != nil {
		return qualified(m.relation(q.ID)), nil
	}
	return null, nil
}

// role returns the one that an argument names or numbers.
func (m *model) role(arg string) (*schema.Role, error) {
	if r := m.snapshot.Role(arg); slices.Contains(m.roles, r) {
		return r, nil
	} else {
		r = m.roleAt(asOID(arg))
		if r != nil {
			return r, nil
		}
	}
	return nil, noRole(arg)
}

// hasPrivilege is has_table_privilege and the like, of a role or the caller's.
func (m *model) hasPrivilege(function string, args []string) (string, error) {
	rights := m.rights
	if len(args) == 3 {
		r, err := m.role(args[0])
		if err != nil {
			return "", err
		}
		rights, args = rights.As(r.ID), args[1:]
	}
	if function == "pg_has_role" {
		r, err := m.role(args[0])
		if err != nil {
			return "", err
		}
		return flag(rights.Inherits(r.ID) || !strings.EqualFold(args[1], "usage") && rights.MayBecome(r.ID)), nil
	}
	o, found, err := m.privileged(function, args[0])
	if !found {
		return null, err
	}
	held := false
	for written := range strings.SplitSeq(strings.ToUpper(args[1]), ",") {
		name, toGrant := strings.CutSuffix(strings.TrimSpace(written), " WITH GRANT OPTION")
		p := schema.ParsePrivilege(name)
		if p == 0 {
			return "", sqlerr.New(sqlerr.InvalidParameterValue, "unrecognized privilege type: %q", name)
		}
		held = held || rights.Has(o, p) && (!toGrant || rights.Owns(o))
	}
	return flag(held), nil
}

// privileged resolves the object of a privilege test. An unknown name is an error, and an unknown number is not.
func (m *model) privileged(function, arg string) (o schema.Object, found bool, err error) {
	byNumber := asOID(arg) != 0 || arg == "0"
	switch {
	case function == "has_database_privilege" && !byNumber && arg != schema.Database:
		return o, false, sqlerr.New(sqlerr.InvalidCatalogName, "database %q does not exist", arg)
	case function == "has_database_privilege":
		return o, !byNumber || asOID(arg) == databaseOID, nil
	case function == "has_schema_privilege" && m.schemaOID(arg) != 0:
		return schema.Object{Schema: arg}, true, nil
	case function == "has_schema_privilege" && byNumber:
		o.Schema, found = m.schemaAt(asOID(arg))
		return o, found, nil
	case function == "has_schema_privilege":
		return o, false, noSchema(arg)
	}
	r := m.byOID[asOID(arg)]
	if !byNumber {
		r, err = m.relationNamed(arg)
	}
	if r == nil {
		return o, false, err
	}
	return r.object, true, nil
}
