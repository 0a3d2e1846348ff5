package cluster

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// DieWithParent keeps a test that is itself killed from leaving nodes behind.
func DieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// awaitStop returns once a child has stopped or gone. On a busy machine its threads may answer requests for a while after the signal.
func awaitStop(pid int) {
	var info unix.Siginfo
	for {
		err := unix.Waitid(unix.P_PID, pid, &info, unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil)
		if !errors.Is(err, unix.EINTR) {
			return
		}
	}
}
