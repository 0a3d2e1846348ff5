package plan

import (
	"runtime"
	"testing"
)

func TestBugIsNotAnUnsupportedShape(t *testing.T) {
	if shape := catchUnsupported(func() { unsupported("a %s", "shape") }); shape == nil || shape.Shape != "a shape" {
		t.Errorf("caught %v", shape)
	}
	defer func() {
		if _, isBug := recover().(runtime.Error); !isBug {
			t.Error("an index out of range did not reach the caller")
		}
	}()
	catchUnsupported(func() { callOf(def{}) })
}
