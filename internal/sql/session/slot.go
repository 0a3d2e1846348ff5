package session

// Slot names something that a higher package keeps in each session, such as a cache. The session closes it
// as it closes. A slot is a package-level variable, and is known by its address.
type Slot[T closer] struct{ key slotKey }

type closer interface{ Close() }

// slotKey has a size so that two never share an address.
type slotKey struct{ _ byte }

type slotValue struct {
	key   *slotKey
	value closer
}

// Get returns what a session has in the slot.
func (k *Slot[T]) Get(s *Session) (value T, ok bool) {
	for _, held := range s.slots {
		if held.key == &k.key {
			return held.value.(T), true
		}
	}
	return value, false
}

// Set closes what a session has in the slot, and puts a value there.
func (k *Slot[T]) Set(s *Session, value T) {
	for i, held := range s.slots {
		if held.key == &k.key {
			held.value.Close()
			s.slots[i].value = value
			return
		}
	}
	s.slots = append(s.slots, slotValue{&k.key, value})
}

func (s *Session) closeSlots() {
	for _, held := range s.slots {
		held.value.Close()
	}
	s.slots = nil
}
