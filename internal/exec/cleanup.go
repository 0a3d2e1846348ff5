package exec

import (
	"slices"

	"hyades/internal/base/batch"
)

// cleanup collects what must be undone, and undoes it last first.
type cleanup []func()

func (c *cleanup) add(undo func()) { *c = append(*c, undo) }

func (c *cleanup) run() {
	for _, undo := range slices.Backward(*c) {
		undo()
	}
	*c = nil
}

// with hands the cleanup over to rows, or runs it if there are none.
func (c *cleanup) with(rows batch.Reader, err error) (batch.Reader, error) {
	if err != nil {
		c.run()
		return nil, err
	}
	return batch.OnClose(rows, c.run), nil
}
