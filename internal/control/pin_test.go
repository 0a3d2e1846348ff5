package control_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"hyades/internal/base/schema"
	"hyades/test/testnode"
)

func TestANewZoneThatIsPinnedToOneNodeStartsWithAllItsCopies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := testnode.NewCluster(t, "a", "b", "c").Members[0]
		table := a.CreateTable("t", func(table *schema.Table) {
			table.HashKey, table.ZoneBy, table.Layout = nil, "id", schema.Layout{Copies: 2, Owner: table.ID}
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		testnode.Must(t, a.Controller.Place(ctx, table, []schema.Zone{5}, []schema.NodeID{"b"}))
		if ready := a.Catalog.Latest().Placement(table).Ready(5); len(ready) != 2 || !slices.Contains(ready, "b") {
			t.Errorf("the zone is ready on %v", ready)
		}
	})
}
