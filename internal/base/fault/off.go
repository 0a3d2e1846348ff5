//go:build !faults

package fault

// At does nothing in a release build.
func At(Step) error { return nil }

// Limit returns the usual value in a release build.
func Limit(_ string, usual int64) int64 { return usual }
