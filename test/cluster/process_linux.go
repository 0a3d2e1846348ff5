package cluster

import "syscall"

// DieWithParent keeps a test that is itself killed from leaving nodes behind.
func DieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
