package cluster

import "syscall"

// dieWithParent keeps a test that is itself killed from leaving nodes behind.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
