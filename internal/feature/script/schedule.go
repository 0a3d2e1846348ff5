package script

import (
	"slices"
	"time"

	"hyades/internal/feature/script/wire"
)

// schedule decides which node runs each task of a fork. It does no I/O.
type schedule struct {
	lanes []lane
	tasks []taskState
	// settled is the first task that has never been finished.
	settled int
}

// lane is a node's part in a fork.
type lane struct {
	free int // slots
	lost bool
	// allowed is nil if it may run any task. No task before next waits for it.
	allowed []bool
	next    int
	// size is how many tasks to send at once. It grows while they take less time than sending them.
	size int
}

type taskState struct {
	stage stage
	// lane is the one whose fold it counts in. With orphan, that lane is lost, and the result comes back from wherever it runs.
	lane   int
	orphan bool
	// once is set when it has been finished, even if it must be run again.
	once bool
	// result is kept if it is the fork's, or if the task must not be run again.
	result  wire.Value
	refused []int // lanes
	reason  string
}

type stage int

const (
	waiting stage = iota
	running
	finished
)

func (s *schedule) may(l, task int) bool {
	return !s.lanes[l].lost && (s.lanes[l].allowed == nil || s.lanes[l].allowed[task]) && !slices.Contains(s.tasks[task].refused, l)
}

// assign gives a free slot of a lane its next tasks, if there are any.
func (s *schedule) assign(l int) (tasks []int) {
	lane := &s.lanes[l]
	size := max(1, min(lane.size, (len(s.tasks)-lane.next)/(16*len(s.lanes))))
	for ; lane.free > 0 && lane.next < len(s.tasks) && len(tasks) < size; lane.next++ {
		if t := &s.tasks[lane.next]; t.stage == waiting && s.may(l, lane.next) {
			t.stage = running
			tasks = append(tasks, lane.next)
			if !t.orphan {
				t.lane = l
			}
		}
	}
	if tasks != nil {
		lane.free--
	}
	return tasks
}

// release frees a slot whose tasks took some time.
func (s *schedule) release(l int, took time.Duration) {
	lane := &s.lanes[l]
	lane.free++
	if took < 10*time.Millisecond {
		lane.size = min(2*lane.size+1, 255)
	} else {
		lane.size /= 2
	}
}

func (s *schedule) finish(task int, result wire.Value) {
	t := &s.tasks[task]
	t.stage = finished
	t.once = true
	t.result = result
	for s.settled < len(s.tasks) && s.tasks[s.settled].once {
		s.settled++
	}
}

// requeue makes a task wait again.
func (s *schedule) requeue(task int) {
	s.tasks[task].stage = waiting
	for l := range s.lanes {
		s.lanes[l].next = min(s.lanes[l].next, task)
	}
}

// lose gives up a lane with its fold. Those of its tasks that are running come back through requeue or finish.
func (s *schedule) lose(l int) {
	s.lanes[l].lost = true
	for i := range s.tasks {
		if t := &s.tasks[i]; t.stage != waiting && t.lane == l {
			t.orphan = true
			if t.stage == finished && t.result == nil {
				s.requeue(i)
			}
		}
	}
}

// stranded returns a task that waits, and that no lane may run; or -1.
func (s *schedule) stranded(among []int) int {
next:
	for _, task := range among {
		for l := range s.lanes {
			if s.tasks[task].stage != waiting || s.may(l, task) {
				continue next
			}
		}
		return task
	}
	return -1
}
