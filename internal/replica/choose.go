package replica

import (
	"context"
	"maps"
	"slices"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/storage/store"
)

// Where no order is declared, each node chooses one column for its own copy, by the queries that it has run:
//
//   - A candidate is a column that recurring queries compare with values, and whose order would at least halve what they read.
//   - The one that would save the most is chosen, unless that would undo an order that other statements rely on.
//   - A choice stands until its column has fallen out of use, which takes more than a day. So orders do not alternate.

const (
	// minChosenBlocks is the size of a copy below which a scan is quick in any order.
	minChosenBlocks = 8
	// A column's filters recur from so many repeats, an order is relied on from so many uses, and a choice lapses below so many.
	// They are a little under whole numbers, since counts start to decay at once.
	recurringRepeats = 7.5
	reliedUses       = 1.5
	lapsedUses       = 1
	// reliedShare is the most of a file that filters read and still count as served by its order.
	reliedShare = 0.75
	// Look-ups by identity keep a table in the order of writing if there is one for every so many of a candidate's filters.
	filtersPerLookup = 4
	// unknownSelectivity is assumed for a comparison with a value that is computed, such as a week ago.
	unknownSelectivity = 0.25
)

// MayChooseOrder reports whether the filters on a table of so many rows are of interest.
func (r *Replica) MayChooseOrder(t *schema.Table, rows int64) bool {
	return rows >= minChosenBlocks*r.cfg.Store.BlockRows() && len(t.OrderBy) == 0 && sortable(t)
}

// sortable leaves out indexes, streams and the other tables that only Hyades writes, or that have no file.
func sortable(t *schema.Table) bool {
	return t.Kind == schema.PlainTable || t.Kind.Materialized()
}

// demand is the columns of a table that statements have use for, in order of id.
type demand struct{ recurring, used []schema.ColumnID }

func demandOf(t *schema.Table, uses map[schema.ColumnID]columnUse, now time.Time) (d demand) {
	for _, id := range slices.Sorted(maps.Keys(uses)) {
		if !hasOrderable(t, id) || uses[id].uses.at(now) < reliedUses {
			continue
		}
		d.used = append(d.used, id)
		if uses[id].repeats.at(now) >= recurringRepeats {
			d.recurring = append(d.recurring, id)
		}
	}
	return d
}

func hasOrderable(t *schema.Table, id schema.ColumnID) bool {
	return slices.ContainsFunc(t.Columns, func(c schema.Column) bool { return c.ID == id && c.Type.Orderable() })
}

// reads is the share of a file that a column's filters read as it is, and would read in the column's order.
type reads struct{ now, sorted float64 }

// choose returns the column to sort by, or 0.
func choose(d demand, uses map[schema.ColumnID]columnUse, now time.Time, measure func(schema.ColumnID) (reads, error)) (schema.ColumnID, error) {
	var best schema.ColumnID
	var saving float64
	measured := map[schema.ColumnID]reads{}
	for _, id := range d.recurring {
		r, err := measure(id)
		if err != nil {
			return 0, err
		}
		measured[id] = r
		if saved := uses[id].repeats.at(now) * (r.now - r.sorted); r.sorted <= r.now/2 && saved > saving {
			best, saving = id, saved
		}
	}
	if best == 0 || uses[ByIdentity].uses.at(now)*filtersPerLookup >= uses[best].repeats.at(now) {
		return 0, nil
	}
	for _, id := range d.used {
		r, known := measured[id]
		if !known {
			var err error
			r, err = measure(id)
			if err != nil {
				return 0, err
			}
		}
		if id != best && r.now <= reliedShare {
			return 0, nil
		}
	}
	return best, nil
}

// measureReads takes a filter to read the rows that pass it, and the rest of their blocks.
func measureReads(ctx context.Context, file *store.File, extents store.Extents, c schema.Column, use columnUse) (reads, error) {
	survey, err := file.Survey(ctx, extents, []schema.Column{c})
	if err != nil || survey.Uniform {
		return reads{1, 1}, err
	}
	var selectivity float64 // that of a join or a sort is not known, so the order may be worth a great deal
	if len(use.examples) > 0 {
		known := slices.DeleteFunc(slices.Clone(use.examples), func(filter []store.Comparison) bool { return len(filter) == 0 })
		mean, err := file.Selectivity(ctx, c, known)
		if err != nil {
			return reads{}, err
		}
		unknown := len(use.examples) - len(known)
		selectivity = (mean*float64(len(known)) + unknownSelectivity*float64(unknown)) / float64(len(use.examples))
	}
	return reads{min(1, selectivity+survey.Width), min(1, selectivity+survey.Target)}, nil
}
