package catalog

import (
	"testing"

	"hyades/internal/base/schema"
)

func TestSinceShowsATruncatedLog(t *testing.T) {
	s := emptySnapshot()
	// Both had commits at 10, 20 and 30. The first has lost one record, and the second all.
	s.histories[1] = history{Head{Revision: 30}, Log{{Previous: 10, Revision: 20}, {Previous: 20, Revision: 30}}}
	s.histories[2] = history{head: Head{Revision: 30}}
	for _, c := range []struct {
		generation schema.GenerationID
		after      schema.Revision
		records    int
		complete   bool
	}{
		{1, 9, 2, false}, {1, 10, 2, true}, {1, 15, 2, true}, {1, 20, 1, true}, {1, 30, 0, true},
		{2, 29, 0, false}, {2, 30, 0, true}, {2, 31, 0, true},
		{3, 0, 0, true},
	} {
		if records, complete := s.Since(c.generation, c.after); len(records) != c.records || complete != c.complete {
			t.Errorf("%+v: got %d records, complete %v", c, len(records), complete)
		}
	}
}
