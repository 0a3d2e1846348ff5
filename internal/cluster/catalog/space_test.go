package catalog

import (
	"errors"
	"slices"
	"testing"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/kv"
)

type note struct {
	Text string `json:"text"`
}

type server struct {
	ID   schema.GlobalID `json:"id"`
	Name string          `json:"name"`
}

func (s *server) Object() schema.Object { return schema.GlobalObject("server", s.ID) }
func (s *server) GlobalName() string    { return s.Name }

var (
	notes   = NewSpace[schema.RelationID, note]("note")
	servers = NewGlobalClass[*server]("server")
)

// committedAt returns the snapshot that a mirror makes from a change's writes.
func committedAt(t *testing.T, txn *Txn, revision schema.Revision) *Snapshot {
	t.Helper()
	changes := slices.Collect(txn.raw.Writes())
	for i := range changes {
		changes[i].Modified = revision
	}
	next, err := txn.base.advance(changes, revision)
	if err != nil {
		t.Fatal(err)
	}
	return next
}

func TestASpaceIsImmutableInEachSnapshot(t *testing.T) {
	empty := emptySnapshot()
	txn := &Txn{base: empty}
	notes.Put(txn, 10, note{"ten"})
	notes.Put(txn, 9, note{"nine"})
	if first := slices.Collect(txn.raw.Writes())[0]; first.Key != "note/10" || string(first.Value) != `{"text":"ten"}` {
		t.Errorf("stored %s as %s", first.Value, first.Key)
	}
	earlier := committedAt(t, txn, 5)

	txn = &Txn{base: earlier}
	notes.Delete(txn, 9)
	notes.Put(txn, 10, note{"X"})
	later := committedAt(t, txn, 6)

	for s, want := range map[*Snapshot][]note{empty: nil, earlier: {{"nine"}, {"ten"}}, later: {{"X"}}} {
		if got := notes.Values(s); !slices.Equal(got, want) {
			t.Errorf("at revision %d: got %v, want %v", s.Revision, got, want)
		}
	}
	if got, want := notes.Entry(later, 10), (Entry[note]{note{"X"}, 6, len(`{"text":"X"}`)}); got != want {
		t.Errorf("got the entry %v, want %v", got, want)
	}
}

func TestOnlyUnknownKeysArePassedOver(t *testing.T) {
	for key, want := range map[string]error{"note/1": errUnreadable, "server/1": errUnreadable, "later/1": nil} {
		if _, err := emptySnapshot().advance([]kv.KV{{Key: key, Value: []byte("{")}}, 1); !errors.Is(err, want) {
			t.Errorf("key %s gave %v, want %v", key, err, want)
		}
	}
}

func TestAPrefixHasOneOwner(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("a space took the prefix of tables")
		}
	}()
	NewSpace[int64, note](tableKind)
}

func TestGlobalObjectsAreDefinitions(t *testing.T) {
	base := emptySnapshot()
	create := func(id schema.GlobalID, name string) []Delta {
		return []Delta{{PutGlobals: []schema.Global{&server{id, name}}}}
	}
	txn := &Txn{base: base}
	txn.Redefine(base.With(create(1, "shop")...))
	latest := committedAt(t, txn, 5)
	if got := servers.Named(latest, "shop"); got == nil || got != servers.ByID(latest, 1) || latest.Class(got.Object()) != "server" {
		t.Fatalf("found %v", got)
	}
	if latest.DefinitionBytes == 0 {
		t.Error("the object does not count towards the limit of definitions")
	}
	if _, ok := latest.Rebase(base, create(2, "shop")); ok {
		t.Error("two transactions gave one name to two objects")
	}
	if _, ok := latest.Rebase(base, create(2, "mill")); !ok {
		t.Error("objects with different names conflict")
	}
}
