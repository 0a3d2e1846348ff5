//go:build faults

package fault

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// At fires the step if a test has armed it.
func At(step Step) error {
	dir := os.Getenv(DirVariable)
	if dir == "" {
		return nil
	}
	path := filepath.Join(dir, string(step))
	action, err := os.ReadFile(path)
	if err != nil || os.Remove(path) != nil {
		return nil
	}
	if string(action) == Crash {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
	return fmt.Errorf("injected fault at %s", step)
}

// Limit returns the number that a test has put in a variable of the environment, or else the usual one.
func Limit(variable string, usual int64) int64 {
	value, err := strconv.ParseInt(os.Getenv(variable), 10, 64)
	if err != nil {
		return usual
	}
	return value
}
