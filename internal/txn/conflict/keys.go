package conflict

import (
	"slices"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
)

// A statement checks its unique and foreign keys with queries at its snapshot. Key hashes close the
// gap from there to its commit. Each record lists the hashes of the keys that it added, removed or
// came to refer to, and these pairs must not share a key:
//
//   - added and added, for one unique key;
//   - referred to in a child table, and removed from its parent.
//
// Hashes cannot settle it, and the verdict is Recheck, if either side has too many to list, if
// equal hashes leave out a column of the key, or if the records have been truncated.

// KeySet is the keys to which a write did one kind of thing.
type KeySet struct {
	Kind catalog.KeyEvent
	// Hashes is nil if there are too many to list.
	Hashes map[uint64]bool
	// Exact is false if the key has a column that cannot be hashed, so that equal hashes prove nothing.
	Exact bool
	// Opposites are the key sets of other commits that must not share a key with this one.
	Opposites []Opposite
}

// Opposite names a kind of key set in the records of a table.
type Opposite struct {
	Table schema.RelationID
	Kind  catalog.KeyEvent
	// Unlisted says that other commits did not know to list these keys, because the write set
	// itself adds the foreign key. Any row that they deleted may then have had one.
	Unlisted bool
}

// Empty reports whether the set has no key.
func (k *KeySet) Empty() bool { return k.Hashes != nil && len(k.Hashes) == 0 }

func (h History) decideKeys(keys *KeySet, opposite Opposite) Decision {
	// Nobody else can have written a table that the write set itself creates.
	was := h.Base.TableByID(opposite.Table)
	if keys.Empty() || was == nil {
		return Decision{Verdict: Commit}
	}
	now := h.Latest.TableByID(opposite.Table)
	if now == nil || now.Generation != was.Generation {
		return Decision{Conflict, TableReplaced, was}
	}
	others, certain := h.since(h.KeysChecked, now.Generation)
	for other := range others {
		verdict := keys.compare(opposite.Kind, other)
		if verdict == Conflict {
			return Decision{Conflict, SameKey, now}
		}
		if verdict == Recheck || opposite.Unlisted && other.Contends() {
			certain = false
		}
	}
	if !certain {
		return Decision{Verdict: Recheck}
	}
	return Decision{Verdict: Commit}
}

// compare judges the keys by those of one kind in another change.
func (k *KeySet) compare(kind catalog.KeyEvent, other *catalog.Change) Verdict {
	for _, theirs := range other.KeyHashes {
		switch {
		case theirs.Kind != kind:
			continue
		case k.Hashes == nil || theirs.Many:
			return Recheck
		case !slices.ContainsFunc(theirs.Hashes, func(hash uint64) bool { return k.Hashes[hash] }):
			return Commit
		case k.Exact:
			return Conflict
		default:
			return Recheck
		}
	}
	return Commit
}
