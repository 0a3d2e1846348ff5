package schema

import (
	"encoding/json"
	"testing"
)

var testKind = NewRelationKind("ledger", Traits{Numbered: true})

type ledger struct {
	Ledger *struct {
		Days int `json:"days,omitempty"`
	} `json:"ledger"`
}

func (l *ledger) Uses() []Object { return nil }

func (l *ledger) Kind() RelationKind {
	if l.Ledger == nil {
		return PlainTable
	}
	return testKind
}

func init() { RegisterExtension("ledger", func() Extension { return new(ledger) }) }

// roundTrip decodes a stored value, and checks that it is encoded to the same bytes.
func roundTrip[T any](t *testing.T, stored string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(stored), &value); err != nil {
		t.Fatal(err)
	}
	if again, err := json.Marshal(value); err != nil || string(again) != stored {
		t.Errorf("%s was written again as %s (%v)", stored, again, err)
	}
	return value
}

func TestKindIsDerivedAndNotStored(t *testing.T) {
	// The table's name is the extension's member, which must not make it a ledger.
	const plain = `{"id":1,"name":{"schema":"public","name":"ledger"},"generation":2,"columns":[],"layout":{"zones":1,"copies":2}`
	for members, want := range map[string]RelationKind{
		``:                              PlainTable,
		`,"index":{"base":3,"key":[1]}`: IndexTable,
		`,"in_memory":true`:             MemoryTable,
		`,"state_of":3`:                 StateTable,
		`,"ledger":{}`:                  testKind,
		`,"ledger":{"days":7}`:          testKind,
	} {
		table := roundTrip[Table](t, plain+members+"}")
		if table.Kind != want || (table.Extension != nil) != (want == testKind) {
			t.Errorf("a table with %q is a %s with the extension %v, want a %s", members, table.Kind, table.Extension, want)
		}
	}
}

func TestStoredObjects(t *testing.T) {
	for stored, key := range map[string]string{
		`{}`: "database", `{"schema":"s"}`: "schema/s", `{"relation":7}`: "relation/7", `{"source":8}`: "source/8",
	} {
		if got := roundTrip[Object](t, stored).Key(); got != key {
			t.Errorf("%s has the key %s, want %s", stored, got, key)
		}
	}
}
