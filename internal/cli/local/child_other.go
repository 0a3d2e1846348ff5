//go:build !linux

package local

import "syscall"

// childAttributes keeps the terminal's Ctrl-C from a node.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
