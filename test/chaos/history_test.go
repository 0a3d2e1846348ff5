package chaos

import (
	"errors"
	"fmt"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
)

type fate int

const (
	unknown  fate = iota + 1 // running, or its answer was lost
	happened                 // acknowledged, or seen by a reader
	failed                   // refused
)

// history is the numbered writes of one workload. Its query gives the number and the row count of each that it sees.
type history struct {
	name, query   string
	writes, reads pulse

	mu    sync.Mutex
	last  int64
	fates map[int64]fate
	sizes map[int64]int64 // in rows
}

func newHistory(name, query string) *history {
	return &history{name: name, query: query, fates: map[int64]fate{}, sizes: map[int64]int64{}}
}

func (h *history) begin(rows int64) int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.last++
	h.fates[h.last], h.sizes[h.last] = unknown, rows
	return h.last
}

// end notes a write's answer, and returns a violation if that contradicts a reader.
func (h *history) end(id int64, answer error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	e, refused := errors.AsType[*pgconn.PgError](answer)
	switch {
	case answer == nil:
		h.fates[id] = happened
	case !refused || e.Code == "08007" || e.Severity == "FATAL":
	case h.fates[id] == happened:
		return fmt.Errorf("%s: write %d was seen, and then refused: %w", h.name, id, answer)
	default:
		h.fates[id] = failed
	}
	return nil
}

// expected lists the writes that a read must see, if it starts now.
func (h *history) expected() (ids []int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for id, f := range h.fates {
		if f == happened {
			ids = append(ids, id)
		}
	}
	return ids
}

func (h *history) judge(expected []int64, seen map[int64]int64) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, id := range expected {
		if seen[id] == 0 {
			return fmt.Errorf("%s: write %d is missing", h.name, id)
		}
	}
	for id, rows := range seen {
		switch {
		case h.fates[id] == 0:
			return fmt.Errorf("%s: write %d was never made", h.name, id)
		case h.fates[id] == failed:
			return fmt.Errorf("%s: write %d was refused, and is there", h.name, id)
		case rows != h.sizes[id]:
			return fmt.Errorf("%s: write %d has %d rows, and should have %d", h.name, id, rows, h.sizes[id])
		}
		h.fates[id] = happened
	}
	return nil
}
