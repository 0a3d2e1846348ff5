package control

import (
	"time"

	"hyades/internal/base/schema"
)

// timeline remembers which revision the cluster had reached at recent times, oldest first.
// Revisions carry no time, so this is how an age becomes a revision.
type timeline []moment

type moment struct {
	time     time.Time
	revision schema.Revision
}

// add appends the present moment, and forgets those that are not needed to look back as far as keep.
func (t *timeline) add(now moment, keep time.Duration) {
	for len(*t) > 1 && now.time.Sub((*t)[1].time) > keep {
		*t = (*t)[1:]
	}
	*t = append(*t, now)
}

// revisionAt returns a revision that had been reached by a time; 0 if that is too long ago to know.
func (t timeline) revisionAt(then time.Time) (revision schema.Revision) {
	for _, m := range t {
		if !m.time.After(then) {
			revision = m.revision
		}
	}
	return revision
}
