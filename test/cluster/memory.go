package cluster

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
)

// PeakMemory returns the most bytes that the node's present process has had resident, or 0 off Linux.
func (n *Node) PeakMemory(t testing.TB) int64 {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Log("memory is measured only on Linux")
		return 0
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.process.Pid))
	must(t, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kilobytes int64
	_, err = fmt.Sscan(rest, &kilobytes)
	must(t, err)
	return kilobytes << 10
}

// WantWithinMemory fails the test if the node has ever had more than 1.25 times its --memory resident.
func (n *Node) WantWithinMemory(t testing.TB) {
	t.Helper()
	peak, limit := n.PeakMemory(t), int64(n.Metric(t, "hyades_memory_limit_bytes"))
	t.Logf("%s peaked at %d MiB, %.2f times its --memory", n.Name, peak>>20, float64(peak)/float64(limit))
	if peak > limit+limit/4 {
		t.Errorf("%s had %d MiB resident, more than 1.25 times its --memory of %d MiB", n.Name, peak>>20, limit>>20)
	}
}
