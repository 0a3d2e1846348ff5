package local

import "syscall"

// childAttributes keeps the terminal's Ctrl-C from a node, and stops it if its parent is killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
