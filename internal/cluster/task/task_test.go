package task

import (
	"fmt"
	"testing"

	"hyades/internal/cluster/catalog"
)

func TestTasksStartInOrderWithinTheirLimits(t *testing.T) {
	table := func(name string) catalog.Need { return catalog.Need{Resource: name, Amount: 1, Of: 1} }
	pool := func(n int) catalog.Need { return catalog.Need{Resource: "pool", Amount: n, Of: 4} }
	var tasks []catalog.Task
	for i, needs := range [][]catalog.Need{
		{table("a"), pool(1)},
		{table("b"), pool(2)},
		{table("a"), table("c")}, // waits for 0
		{table("c")},             // may not overtake 2
		{pool(2)},
		{pool(1)}, // would fit, but 4 would then starve
		{table("d")},
	} {
		tasks = append(tasks, catalog.Task{ID: int64(i), Needs: needs})
	}
	for first, want := range []string{"[0 1 6]", "[1 2 4 6]", "[2 4 5 6]", "[3 4 5 6]"} {
		var got []int64
		for _, task := range Startable(tasks[first:]) {
			got = append(got, task.ID)
		}
		if fmt.Sprint(got) != want {
			t.Errorf("from task %d: got %v, want %s", first, got, want)
		}
	}
}
