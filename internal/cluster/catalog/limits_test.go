package catalog

import (
	"testing"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

func TestEachUserHasItsOwnUncommittedSequences(t *testing.T) {
	const greedy, other schema.RoleID = 1, 2
	s := emptySnapshot()
	for generation := range schema.GenerationID(maxUncommittedCounters) {
		s.counters[generation] = Counter{User: greedy}
	}
	draw := func(user schema.RoleID) error {
		txn := &Txn{base: s}
		txn.PutCounter(&schema.Sequence{Generation: maxUncommittedCounters, DrawnBy: user}, Counter{})
		return txn.checkLimits()
	}
	if err := draw(greedy); !sqlerr.Is(err, sqlerr.ProgramLimitExceeded) {
		t.Errorf("the user at the limit: got %v", err)
	}
	if err := draw(other); err != nil {
		t.Errorf("another user: got %v", err)
	}
}

func TestPlacementsHaveALimitOfTheirOwn(t *testing.T) {
	s := emptySnapshot()
	s.DefinitionBytes = 2 * s.definitionLimit()
	txn := &Txn{base: s}
	txn.PutPlacement(schema.Layout{Owner: 1}, nil)
	if err := txn.checkLimits(); err != nil {
		t.Errorf("with too many definitions: got %v", err)
	}
	s.placementBytes = s.definitionLimit()
	if err := txn.checkLimits(); !sqlerr.Is(err, sqlerr.ProgramLimitExceeded) {
		t.Errorf("with too many zones: got %v", err)
	}
}
