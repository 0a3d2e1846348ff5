//go:build !faults

package fault

// At does nothing in a release build.
func At(Step) error { return nil }
