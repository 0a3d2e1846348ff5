package store

import (
	"context"
	"fmt"
	"slices"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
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
	table  tableName
	column *tree.Column
	base   schema.CommitID
}{Added: {rowsTable, beginColumn, schema.CommitID(firstProvisional)}, Ended: {deletesTable, deleterColumn, 0}}

// fewSpans are written as alternatives, which the engine can settle for a whole block by its least and greatest labels.
const fewSpans = 8

// labelled returns the condition that a staged row of a part is in one of at least one span.
func labelled(part Part, spans []Span) tree.Scalar {
	at := staging[part]
	between := func(s Span) tree.Scalar { return tree.InRange(at.column, at.base+s.First, at.base+s.Last) }
	if len(spans) == 1 {
		return between(spans[0])
	}
	// The outer bounds prune, and bisection finds a label's span among many.
	spans = slices.SortedFunc(slices.Values(spans), func(a, b Span) int { return int(a.First - b.First) })
	var bisect func([]Span) tree.Scalar
	bisect = func(spans []Span) tree.Scalar {
		if len(spans) <= fewSpans {
			return tree.Any(lists.Map(spans, between)...)
		}
		half := len(spans) / 2
		return tree.If(below(at.column, at.base+spans[half].First), bisect(spans[:half]), bisect(spans[half:]))
	}
	return tree.All(between(Span{spans[0].First, spans[len(spans)-1].Last}), bisect(spans))
}

// CountStaged counts the rows that some pieces have in sorted zones.
func (f *File) CountStaged(ctx context.Context, pieces []Span, zones []schema.Zone) (Tally, error) {
	count := func(part Part) tree.Scalar {
		staged := f.where(staging[part].table, labelled(part, pieces), inZones(zones))
		return &tree.Subquery{Query: tree.Summarize(staged, tree.CountRows()), Typ: tree.Bigint}
	}
	rows, err := f.integers(ctx, tree.Select(&tree.OneRow{}, tree.Unnamed(count(Added), count(Ended))...))
	if err != nil {
		return Tally{}, err
	}
	return Tally{rows[0][0], rows[0][1]}, nil
}

// Relabel gives one label to the rows that some pieces have in sorted zones. It fails unless that label then has as many as wanted.
func (f *File) Relabel(ctx context.Context, pieces []Span, as schema.CommitID, zones []schema.Zone, want Tally) error {
	if err := acquire(ctx, f.restaging, 1); err != nil {
		return err
	}
	defer f.restaging.Release(1)
	// If the request is late, Restage may have put all the rows under the label, and the other pieces must stay out.
	before, err := f.CountStaged(ctx, pieces, zones)
	if err != nil {
		return err
	}
	if before != want {
		return fmt.Errorf("found %v staged rows to relabel, of %v: %w", before, want, ErrIncomplete)
	}
	defer f.stagings.Add(1)
	for part, at := range staging {
		others := allOf(labelled(Part(part), pieces), tree.Cmp(at.column, tree.Ne, tree.Num(at.base+as)), inZones(zones))
		if err := f.updateWhere(ctx, at.table, assign(at.column, at.base+as), others, want[part]); err != nil {
			return err
		}
	}
	got, err := f.CountStaged(ctx, []Span{{as, as}}, zones)
	if err == nil && got != want {
		return fmt.Errorf("relabelled %v staged rows of %v: %w", got, want, ErrIncomplete)
	}
	return err
}
