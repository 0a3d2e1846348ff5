package commit

import (
	"testing"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
)

func TestPiecesStayApartUntilEveryMemberKnowsRuns(t *testing.T) {
	const pieces = 3
	for format, want := range map[int]int{catalog.RunsFormat - 1: pieces, catalog.RunsFormat: 1} {
		s := &WriteSet{base: &catalog.Snapshot{Format: format}, pending: map[schema.GenerationID]pending{1: {table: new(schema.Table)}}}
		for label := range schema.CommitID(pieces) {
			s.addPiece(1, catalog.Change{Commit: label + 1, Zones: []catalog.ZoneChange{{Zone: 1, Added: 1, Holders: []schema.NodeID{"a"}}}}, 0)
		}
		if got := len(s.pending[1].runs); got != want {
			t.Errorf("format %d: got %d runs, want %d", format, got, want)
		}
	}
}
