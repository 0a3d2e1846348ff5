//go:build !linux

package cluster

import "syscall"

// DieWithParent can do nothing on this system.
func DieWithParent() *syscall.SysProcAttr { return nil }

// awaitStop does not wait on this system.
func awaitStop(int) {}
