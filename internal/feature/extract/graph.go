package extract

import (
	"slices"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
)

// withDependents returns some extracts and the derived ones that are built on them, directly or through views, each after its inputs.
func withDependents(s *catalog.Snapshot, targets []target) (order []target) {
	seen := map[schema.RelationID]bool{}
	var visit func(schema.RelationID)
	visit = func(id schema.RelationID) {
		if seen[id] {
			return
		}
		seen[id] = true
		for _, user := range s.UsedBy(id) {
			visit(user)
		}
		if i := slices.IndexFunc(targets, func(t target) bool { return t.ID == id }); i >= 0 {
			order = append(order, targets[i])
		} else if t := s.TableByID(id); t != nil {
			order = append(order, target{ID: id, Name: t.Name, Follows: true})
		}
	}
	for _, t := range slices.Backward(targets) {
		visit(t.ID)
	}
	slices.Reverse(order)
	return order
}

// inputs lists the extracts that a query reads, directly or through views.
func inputs(s *catalog.Snapshot, query *schema.View) (extracts []schema.RelationID) {
	for reached, i := slices.Clone(query.Uses), 0; i < len(reached); i++ {
		if t := s.TableByID(reached[i]); t != nil && t.Kind.Materialized() {
			extracts = append(extracts, t.ID)
		} else if v := s.ViewByID(reached[i]); v != nil {
			for _, id := range v.Uses {
				if !slices.Contains(reached, id) {
					reached = append(reached, id)
				}
			}
		}
	}
	return extracts
}
