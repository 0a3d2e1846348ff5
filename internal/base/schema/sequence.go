package schema

// Sequence is the definition of a sequence. How far it has got is kept apart,
// because that is no part of any transaction.
type Sequence struct {
	ID   RelationID `json:"id"`
	Name Name       `json:"name"`
	// Generation names the counter, which gives First first. RESTART starts a new one.
	Generation GenerationID `json:"generation"`
	First      int64        `json:"first"`

	Kind  Kind  `json:"kind"`
	Start int64 `json:"start"`
	Steps `json:"steps"`

	// Table and Column are the owner, with which the sequence is dropped; 0 for none.
	Table  RelationID `json:"table,omitempty"`
	Column ColumnID   `json:"column,omitempty"`

	// Pending is set on a definition that has not been committed.
	Pending bool `json:"-"`
	// DrawnBy is the user whose transaction draws on a pending definition.
	DrawnBy RoleID `json:"-"`
}

// Steps say which value of a sequence follows which.
type Steps struct {
	Increment int64 `json:"increment"`
	Min       int64 `json:"min"`
	Max       int64 `json:"max"`
	Cycle     bool  `json:"cycle,omitempty"`
}
