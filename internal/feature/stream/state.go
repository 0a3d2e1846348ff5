package stream

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"runtime"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"hyades/internal/base/schema"
	"hyades/internal/feature/stream/window"
	"hyades/internal/format/pgvalue"
	"hyades/internal/sql/stmt"
	"hyades/internal/storage/duckdb"
)

// state is all that an engine remembers. It follows from the rows that it has taken, however they were batched.
type state struct {
	keys
	functions []window.Function // one for each of the program's calls
}

// keys gives each key a slot. Its gob form starts a checkpoint, which is a storage format.
type keys struct {
	Slots map[string]window.Slot
	// Seen has the time at which each slot's last row was appended.
	Seen []arrow.Timestamp
	Free []window.Slot
}

func newState(p *program) *state {
	s := &state{keys: keys{Slots: map[string]window.Slot{}}}
	for _, c := range p.calls {
		s.functions = append(s.functions, c.make())
	}
	return s
}

// advance advances the state by a page, and returns that with a column for each call. After an error the state is of no use.
func (s *state) advance(ctx context.Context, e *duckdb.Engine, p *program, def *engineDefinition, page arrow.RecordBatch) (arrow.RecordBatch, error) {
	slots, expired, err := s.assign(p.row, def, page)
	if err != nil {
		return nil, err
	}
	defer s.release(expired)
	rows := window.NewRows(slots, len(s.Seen))
	for depth := 1; ; depth++ {
		var calls []call
		var functions []window.Function
		var arguments projection
		for i, c := range p.calls {
			if c.depth == depth {
				calls = append(calls, c)
				functions = append(functions, s.functions[i])
				arguments.values = append(arguments.values, c.args...)
			}
		}
		if calls == nil {
			return page, nil
		}
		args, err := arguments.over(ctx, e, def.TimeZone, page)
		if err != nil {
			return nil, err
		}
		values := make([]arrow.Array, len(calls))
		var group errgroup.Group
		group.SetLimit(runtime.GOMAXPROCS(0))
		for i, c := range calls {
			own := args[:len(c.args)]
			args = args[len(own):]
			group.Go(func() error {
				return stmt.Guard(func() error { values[i] = functions[i].Apply(rows, own); return nil })
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		page = widened(page, calls, values)
	}
}

// assign returns each row's slot. A key that has been idle for too long gets a new one, and its old one is among those expired.
func (k *keys) assign(input *schema.Table, def *engineDefinition, page arrow.RecordBatch) (slots, expired []window.Slot, err error) {
	positions := input.Positions(def.Key)
	encoders := make([]pgvalue.Encoder, len(positions))
	for i, at := range positions {
		encoders[i], err = pgvalue.NewEncoder(input.Columns[at].Type, page.Column(at), pgvalue.Binary, pgvalue.Settings{})
		if err != nil {
			return nil, nil, err
		}
	}
	slots = make([]window.Slot, page.NumRows())
	var key []byte
	for row, now := range timesOf(page) {
		key = key[:0]
		for i, at := range positions {
			key, err = encoders[i].AppendField(key, page.Column(at), row)
			if err != nil {
				return nil, nil, err
			}
		}
		slot, known := k.Slots[string(key)]
		if known && k.idle(slot, now, def.Expire) {
			expired = append(expired, slot)
			known = false
		}
		if !known {
			if n := len(k.Free); n > 0 {
				slot = k.Free[n-1]
				k.Free = k.Free[:n-1]
			} else {
				slot = window.Slot(len(k.Seen))
				k.Seen = append(k.Seen, 0)
			}
			k.Slots[string(key)] = slot
		}
		slots[row], k.Seen[slot] = slot, now
	}
	return slots, expired, nil
}

func (k *keys) idle(slot window.Slot, now arrow.Timestamp, limit time.Duration) bool {
	return limit > 0 && int64(now-k.Seen[slot]) > limit.Microseconds()
}

func (s *state) release(slots []window.Slot) {
	for _, slot := range slots {
		for _, f := range s.functions {
			f.Forget(slot)
		}
	}
	s.Free = append(s.Free, slots...)
}

// save drops the keys that any later row would find expired, and returns the rest as a checkpoint.
func (s *state) save(expire time.Duration) ([]byte, error) {
	var latest arrow.Timestamp
	for _, seen := range s.Seen {
		latest = max(latest, seen)
	}
	for key, slot := range s.Slots {
		if s.idle(slot, latest, expire) {
			delete(s.Slots, key)
			s.release([]window.Slot{slot})
		}
	}
	var out bytes.Buffer
	e := gob.NewEncoder(&out)
	err := e.Encode(s.keys)
	for _, f := range s.functions {
		err = errors.Join(err, f.Save(e))
	}
	return out.Bytes(), err
}

func (s *state) load(checkpoint []byte) error {
	d := gob.NewDecoder(bytes.NewReader(checkpoint))
	err := d.Decode(&s.keys)
	for i := 0; err == nil && i < len(s.functions); i++ {
		err = s.functions[i].Load(d)
	}
	return err
}
