package catalog

import (
	"cmp"

	"hyades/internal/base/schema"
)

// Rights answers what one role may do.
type Rights struct {
	// Role is nil if it has been dropped. It may then do nothing.
	Role *schema.Role
	// Private is the one temporary schema that it sees.
	Private string

	// seen is what a statement reads, base the same without its transaction's changes, and latest the cluster's.
	seen, base, latest *Snapshot
	inherits           map[schema.RoleID]bool
}

// Rights returns a role's rights at a snapshot.
func (s *Snapshot) Rights(role schema.RoleID) Rights { return s.RightsSince(s, s, role) }

// RightsSince is Rights for a transaction that began at base and now sees s. What the
// transaction has not changed itself is judged at latest, so that a REVOKE reaches it.
func (s *Snapshot) RightsSince(base, latest *Snapshot, role schema.RoleID) Rights {
	return Rights{seen: s, base: base, latest: latest}.As(role)
}

// As returns the rights of another role.
func (r Rights) As(role schema.RoleID) Rights {
	r.Role, r.inherits = r.role(role), nil
	if !r.Superuser() {
		r.inherits = groups(r.role, role, true)
	}
	return r
}

// At returns the rights after the transaction has made further changes.
func (r Rights) At(seen *Snapshot) Rights {
	r.seen = seen
	return r
}

func (r Rights) role(id schema.RoleID) *schema.Role {
	if own := r.seen.RoleByID(id); own != r.base.RoleByID(id) {
		return own
	}
	return r.latest.RoleByID(id)
}

// Access returns the record by which an object is judged.
func (r Rights) Access(o schema.Object) *schema.Access {
	if key := o.Key(); r.seen.access[key] != r.base.access[key] || r.latest.Class(o) == "" {
		return r.seen.Access(o)
	}
	return r.latest.Access(o)
}

// Superuser reports whether the role may do everything.
func (r Rights) Superuser() bool { return r.Role != nil && r.Role.IsSuperuser() }

// Inherits reports whether the role has another's privileges.
func (r Rights) Inherits(other schema.RoleID) bool { return r.Superuser() || r.inherits[other] }

// MayBecome reports whether the role may act as another.
func (r Rights) MayBecome(other schema.RoleID) bool {
	return r.Superuser() || r.Role != nil && r.Belongs(r.Role.ID, other)
}

// Belongs reports whether one role is another or, at any remove, a member of it.
func (r Rights) Belongs(member, group schema.RoleID) bool {
	return groups(r.role, member, false)[group]
}

// Owns reports whether the role may alter, drop and grant an object.
func (r Rights) Owns(o schema.Object) bool { return r.Superuser() || r.inherits[r.Access(o).Owner] }

// Has reports whether the role has any of some privileges. Everyone may read the built-in relations, which hide what they must.
func (r Rights) Has(o schema.Object, oneOf schema.Privileges) bool {
	var held schema.Privileges
	switch builtIn := o.Relation < 0 || schema.IsBuiltIn(o.Schema); {
	case r.Role == nil:
		return false
	case r.Owns(o):
		return true
	case o.Relation != 0 && (builtIn || r.inherits[schema.ReadAllData]):
		held = schema.Select
	case o.Schema != "" && (builtIn || r.inherits[schema.ReadAllData]):
		held = schema.Usage
	}
	for _, g := range r.Access(o).Grants {
		if g.Role == schema.Public || r.inherits[g.Role] {
			held |= g.Privileges
		}
	}
	return held&oneOf != 0
}

// Sees reports whether the role may know of an object: whether it can do anything with it.
func (r Rights) Sees(o schema.Object) bool {
	if t := r.seen.TableByID(o.Relation); t != nil && t.Kind == schema.IndexTable {
		o.Relation = t.Index.Base
	}
	if in := cmp.Or(o.Schema, r.seen.NameOf(o.Relation).Schema); schema.TempID(in) != 0 && in != r.Private {
		return false
	}
	return r.Has(o, ^schema.Privileges(0))
}

// SeesRelation is Sees for a table, an index, a view or a sequence.
func (r Rights) SeesRelation(id schema.RelationID) bool { return r.Sees(schema.Object{Relation: id}) }

// Seen returns the snapshot that the rights are about.
func (r Rights) Seen() *Snapshot { return r.seen }
