// Package test drives real nodes through real clients.
package test

import (
	"testing"

	"hyades/test/cluster"
)

func TestMain(m *testing.M) { cluster.Main(m) }
