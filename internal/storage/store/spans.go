package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
)

// A transaction stages its rows in pieces, each labelled with a commit id. Its reads name them by
// spans of labels, and before it commits it gives them all one label.

// Span is the commit ids from First up to and including Last.
type Span struct{ First, Last schema.CommitID }

// Within reports whether a label is in any of the spans.
func Within(spans []Span, label schema.CommitID) bool {
	return slices.ContainsFunc(spans, func(s Span) bool { return label >= s.First && label <= s.Last })
}

// spansOf returns the fewest spans that have some labels and no others.
func spansOf(labels []schema.CommitID) (spans []Span) {
	for _, label := range slices.Sorted(slices.Values(labels)) {
		if n := len(spans); n > 0 && spans[n-1].Last+1 == label {
			spans[n-1].Last = label
		} else {
			spans = append(spans, Span{label, label})
		}
	}
	return spans
}

// staging says where a part is staged: in which table, and in which column after what is added to a label.
var staging = [2]struct {
	table, column string
	base          schema.CommitID
}{Added: {"rows", "_born", schema.CommitID(firstProvisional)}, Ended: {"ends", "_by", 0}}

// fewSpans are written as alternatives, which the engine can settle for a whole block by its least and greatest labels.
const fewSpans = 8

// labelled returns the condition that a staged row of a part is in one of at least one span.
func labelled(part Part, spans []Span) string {
	at := staging[part]
	between := func(s Span) string {
		return fmt.Sprintf("%s BETWEEN %d AND %d", at.column, at.base+s.First, at.base+s.Last)
	}
	if len(spans) == 1 {
		return between(spans[0])
	}
	// The outer bounds prune, and bisection finds a label's span among many.
	spans = slices.SortedFunc(slices.Values(spans), func(a, b Span) int { return int(a.First - b.First) })
	var search strings.Builder
	var bisect func([]Span)
	bisect = func(spans []Span) {
		if len(spans) <= fewSpans {
			search.WriteString("(" + strings.Join(lists.Map(spans, between), " OR ") + ")")
			return
		}
		half := len(spans) / 2
		fmt.Fprintf(&search, "CASE WHEN %s < %d THEN ", at.column, at.base+spans[half].First)
		bisect(spans[:half])
		search.WriteString(" ELSE ")
		bisect(spans[half:])
		search.WriteString(" END")
	}
	bisect(spans)
	return between(Span{spans[0].First, spans[len(spans)-1].Last}) + " AND " + search.String()
}

// CountStaged counts the rows that some pieces have in sorted zones.
func (f *File) CountStaged(ctx context.Context, pieces []Span, zones []schema.Zone) (Tally, error) {
	rows, err := f.integers(ctx, "SELECT (SELECT count(*) FROM %[1]s.rows WHERE %[2]s AND %[4]s), (SELECT count(*) FROM %[1]s.ends WHERE %[3]s AND %[4]s)",
		f.name, labelled(Added, pieces), labelled(Ended, pieces), inZones("_zone", zones))
	if err != nil {
		return Tally{}, err
	}
	return Tally{rows[0][0], rows[0][1]}, nil
}

// Relabel gives one label to the rows that some pieces have in sorted zones. It fails unless that label then has as many as wanted.
func (f *File) Relabel(ctx context.Context, pieces []Span, as schema.CommitID, zones []schema.Zone, want Tally) error {
	defer f.stagings.Add(1)
	for part, at := range staging {
		others := fmt.Sprintf("%s AND %s <> %d AND %s", labelled(Part(part), pieces), at.column, at.base+as, inZones("_zone", zones))
		if err := f.updateWhere(ctx, at.table, fmt.Sprint(at.column, " = ", at.base+as), others, want[part]); err != nil {
			return err
		}
	}
	got, err := f.CountStaged(ctx, []Span{{as, as}}, zones)
	if err == nil && got != want {
		return fmt.Errorf("relabelled %v staged rows of %v: %w", got, want, ErrIncomplete)
	}
	return err
}
