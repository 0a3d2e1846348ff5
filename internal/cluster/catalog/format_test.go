package catalog

import (
	"fmt"
	"testing"

	"hyades/internal/cluster/kv"
)

func TestTheFormatRisesOnlyOnceEveryMemberReadsIt(t *testing.T) {
	s := emptySnapshot()
	for _, step := range []struct {
		kv       kv.KV
		mayRaise bool
	}{
		{kv.KV{Key: "node/a", Value: []byte(`{"id": "a", "version": "dev"}`)}, false},
		{kv.KV{Key: clusterKey, Value: []byte(`{"format": 1}`)}, false},
		{kv.KV{Key: "node/b", Value: fmt.Appendf(nil, `{"id": "b", "version": "dev", "format": %d}`, Format)}, false},
		{kv.KV{Key: "node/a", Deleted: true}, true},
		{kv.KV{Key: clusterKey, Value: encode(clusterInfo{Format: Format})}, false},
	} {
		var err error
		s, err = s.advance([]kv.KV{step.kv}, s.Revision+1)
		if err != nil {
			t.Fatal(err)
		}
		if got := s.mayRaiseFormat(); got != step.mayRaise {
			t.Errorf("after %s = %s: got %v", step.kv.Key, step.kv.Value, got)
		}
	}
}
