package schema

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"
)

// RoleID names a role for life.
type RoleID int64

// The roles that every cluster has.
const (
	// AdminRole cannot be dropped, renamed or made less than a superuser.
	AdminRole RoleID = 0
	// Public stands for every role in a grant.
	Public RoleID = -1
	// ReadAllData is PostgreSQL's pg_read_all_data.
	ReadAllData RoleID = -2
)

// AdminUser is the name of AdminRole.
const AdminUser = "admin"

// Role is a user, or a group of them.
type Role struct {
	ID   RoleID `json:"id,omitempty"`
	Name string `json:"name"`
	// Verifier is the SCRAM-SHA-256 verifier in PostgreSQL's text form; empty without a password.
	Verifier   string    `json:"verifier"`
	ValidUntil time.Time `json:"valid_until,omitzero"`
	NoLogin    bool      `json:"no_login,omitempty"`
	Superuser  bool      `json:"superuser,omitempty"`
	// NoInherit withholds the privileges of MemberOf until SET ROLE.
	NoInherit bool     `json:"no_inherit,omitempty"`
	MemberOf  []RoleID `json:"member_of,omitempty"`
	// Connections bounds the role's sessions in the whole cluster; nil is no bound.
	Connections *int `json:"connections,omitempty"`
	// Settings are the defaults of its sessions.
	Settings Options `json:"settings,omitempty"`
	// Defaults are granted on whatever it creates.
	Defaults []DefaultGrant `json:"defaults,omitempty"`
}

// IsSuperuser reports whether the role may do everything.
func (r *Role) IsSuperuser() bool { return r.Superuser || r.ID == AdminRole }

// Privileges is a set of privileges. The bits are a storage format.
type Privileges uint16

// The privileges, in the order of PostgreSQL's letters for them.
const (
	Insert Privileges = 1 << iota
	Select
	Update
	Delete
	Truncate
	References
	Trigger
	Usage
	Create
	Temporary
	Connect
	Maintain
	Refresh
)

var privilegeNames = strings.Fields("INSERT SELECT UPDATE DELETE TRUNCATE REFERENCES TRIGGER USAGE CREATE TEMPORARY CONNECT MAINTAIN REFRESH")

const privilegeLetters = "arwdDxtUCTcmf"

// ParsePrivilege returns the privilege with a name, or 0.
func ParsePrivilege(name string) Privileges {
	name = strings.ToUpper(name)
	if name == "TEMP" {
		return Temporary
	}
	if i := slices.Index(privilegeNames, name); i >= 0 {
		return 1 << i
	}
	return 0
}

// Names lists the privileges.
func (p Privileges) Names() (names []string) {
	for i, name := range privilegeNames {
		if p&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// Letters spells the privileges as PostgreSQL's access lists do.
func (p Privileges) Letters() (letters string) {
	for i, letter := range privilegeLetters {
		if p&(1<<i) != 0 {
			letters += string(letter)
		}
	}
	return letters
}

// Object is something that has an owner: a schema, a relation or a global object. The zero Object is the database.
type Object struct {
	Schema   string
	Relation RelationID
	// GlobalClass and Global are set together.
	GlobalClass Class
	Global      GlobalID
}

// MarshalJSON writes at most one member: "schema", "relation", or the class of a global object.
func (o Object) MarshalJSON() ([]byte, error) {
	switch {
	case o.Schema != "":
		return json.Marshal(map[string]string{"schema": o.Schema})
	case o.Relation != 0:
		return json.Marshal(map[string]RelationID{"relation": o.Relation})
	case o.Global != 0:
		return json.Marshal(map[Class]GlobalID{o.GlobalClass: o.Global})
	}
	return []byte("{}"), nil
}

// UnmarshalJSON undoes MarshalJSON.
func (o *Object) UnmarshalJSON(data []byte) error {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(data, &members); err != nil {
		return err
	}
	*o = Object{}
	for name, value := range members {
		switch name {
		case "schema":
			return json.Unmarshal(value, &o.Schema)
		case "relation":
			return json.Unmarshal(value, &o.Relation)
		default:
			o.GlobalClass = Class(name)
			return json.Unmarshal(value, &o.Global)
		}
	}
	return nil
}

// Key names the object among the catalog's keys.
func (o Object) Key() string {
	switch {
	case o.Schema != "":
		return "schema/" + o.Schema
	case o.Relation != 0:
		return "relation/" + strconv.FormatInt(int64(o.Relation), 10)
	case o.Global != 0:
		return string(o.GlobalClass) + "/" + strconv.FormatInt(int64(o.Global), 10)
	}
	return "database"
}

// Class is a kind of object, as GRANT tells them apart.
type Class string

// The classes, beside those of global objects.
const (
	DatabaseClass     Class = "database"
	SchemaClass       Class = "schema"
	TableClass        Class = "table" // views too
	MaterializedClass Class = "extract"
	SequenceClass     Class = "sequence"
)

const tablePrivileges = Insert | Select | Update | Delete | Truncate | References | Trigger | Maintain

// All returns the privileges that objects of the class have.
func (c Class) All() Privileges {
	switch c {
	case "":
		return 0
	case DatabaseClass:
		return Create | Temporary | Connect
	case SchemaClass:
		return Usage | Create
	case TableClass:
		return tablePrivileges
	case MaterializedClass:
		return tablePrivileges | Refresh
	case SequenceClass:
		return Select | Update | Usage
	}
	return Usage // of a global object
}

// Grant is what one role has been given.
type Grant struct {
	Role       RoleID     `json:"role"`
	Privileges Privileges `json:"privileges"`
}

// DefaultGrant is a grant on the tables or the sequences that are yet to be created, in one schema or in any.
type DefaultGrant struct {
	Schema string `json:"schema,omitempty"`
	Class  Class  `json:"class"`
	Grant
}

// Access says who may use an object. It is kept apart from the object's definition, so that
// a GRANT does not conflict with a write. Comments are here for the same reason.
type Access struct {
	Object Object  `json:"object"`
	Owner  RoleID  `json:"owner,omitempty"`
	Grants []Grant `json:"grants,omitempty"`

	Comments []Comment `json:"comments,omitempty"`
}

// Comment describes an object or, if one of the other fields is set, a part of it.
type Comment struct {
	// Column is a table's column id, or a view's column number.
	Column ColumnID `json:"column,omitempty"`
	// Part is the name of an index or a constraint.
	Part string `json:"part,omitempty"`
	Text string `json:"text"`
}

// With returns a with some privileges of a role added, and others taken away.
func (a Access) With(role RoleID, add, remove Privileges) *Access {
	a.Grants = slices.Clone(a.Grants)
	i := slices.IndexFunc(a.Grants, func(g Grant) bool { return g.Role == role })
	if i < 0 {
		i = len(a.Grants)
		a.Grants = append(a.Grants, Grant{Role: role})
	}
	a.Grants[i].Privileges = a.Grants[i].Privileges&^remove | add
	if a.Grants[i].Privileges == 0 || role == a.Owner {
		a.Grants = slices.Delete(a.Grants, i, i+1)
	}
	return &a
}
