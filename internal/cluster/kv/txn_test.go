package kv

import (
	"strconv"
	"testing"
)

// A DROP deletes several keys for each relation, and must fit however many relations there are.
func TestDeletesDoNotCountAgainstTheLimitOnPuts(t *testing.T) {
	var txn Txn
	for i := range MaxOps {
		txn.Put(strconv.Itoa(i), nil)
		for _, kind := range []string{"a", "b", "c", "d"} {
			txn.Delete(kind + strconv.Itoa(i))
		}
	}
	if !txn.Fits() {
		t.Error("the deletes were counted")
	}
	txn.Put("one more", nil)
	if txn.Fits() {
		t.Error("the puts were not counted")
	}
}
