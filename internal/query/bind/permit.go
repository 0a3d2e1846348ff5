package bind

import "hyades/internal/base/schema"

// Use is something that a statement does to a relation.
type Use struct {
	Relation schema.RelationID
	// Any lists the privileges of which one is needed.
	Any schema.Privileges
	// Within is the view or the table whose stored text does it, with its owner's privileges; 0 for the statement's own text.
	Within schema.RelationID
}

func (b *binder) permit(relation schema.RelationID, any schema.Privileges) {
	if b.env.Permit == nil {
		return
	}
	use := Use{Relation: relation, Any: any}
	if b.views > 0 {
		use.Within = b.within
	}
	at := b.at
	b.at = -1 // as in PostgreSQL
	b.must(b.env.Permit(use))
	b.at = at
}

// guarded marks a write's target, whose columns only a role that may read them may use.
func (s *source) guarded(t *schema.Table) *source {
	s.guard = t.ID
	return s
}
