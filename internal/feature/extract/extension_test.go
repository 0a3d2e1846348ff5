package extract

import (
	"encoding/json"
	"slices"
	"testing"

	"hyades/internal/base/schema"
)

// A refresh's owner and its workers compare hashes of these bytes, and may run different releases.
func TestDefinitionsKeepTheirStoredForm(t *testing.T) {
	const table = `{"id":1,"name":{"schema":"public","name":"t"},"generation":2,"columns":[],"layout":{"zones":12,"copies":0},"last_column":3,`
	for member, uses := range map[string]schema.Object{
		`"extract":{"source":7,"query":"select 1","options":[{"name":"key","value":"id"}]}}`:                        {GlobalClass: "source", Global: 7},
		`"extract":{"derived":{"id":0,"name":{"schema":"","name":""},"query":"SELECT 1","columns":[],"uses":[8]}}}`: {Relation: 8},
	} {
		var decoded schema.Table
		if err := json.Unmarshal([]byte(table+member), &decoded); err != nil {
			t.Fatal(err)
		}
		if decoded.Kind != Kind || !slices.Equal(decoded.Extension.Uses(), []schema.Object{uses}) {
			t.Errorf("%s gave the %s %+v", member, decoded.Kind, definitionOf(&decoded))
		}
		if again, err := json.Marshal(&decoded); err != nil || string(again) != table+member {
			t.Errorf("%s was written again as %s (%v)", member, again, err)
		}
	}
}
