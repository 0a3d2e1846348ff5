package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// coreShare is the part of a core that a capped node gets, so that several nodes on one machine are like several machines.
const coreShare = 0.3

// capCPU gives each node a control group of its own with a quota, below this process's. Call remove once they have stopped.
func (c *cluster) capCPU() (remove func(), err error) {
	var groups []string
	remove = func() {
		for _, group := range groups {
			_ = os.Remove(group)
		}
	}
	own, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return remove, err
	}
	const period = 100_000
	parent, file, quota := "", "cpu.max", fmt.Sprint(coreShare*period, " ", period)
	for line := range strings.Lines(string(own)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if fields[1] == "cpu" || fields[1] == "cpu,cpuacct" { // version 1
			parent, file, quota = filepath.Join("/sys/fs/cgroup", fields[1], fields[2]), "cpu.cfs_quota_us", fmt.Sprint(coreShare*period)
			break
		}
		parent = filepath.Join("/sys/fs/cgroup", fields[2])
	}
	for _, n := range c.Nodes {
		pid := strconv.Itoa(n.Process.Process.Pid)
		group := filepath.Join(parent, "hyades-bench-"+pid)
		if err := os.Mkdir(group, 0o750); err != nil {
			return remove, err
		}
		groups = append(groups, group)
		if err := os.WriteFile(filepath.Join(group, file), []byte(quota), 0o600); err != nil {
			return remove, err
		}
		if err := os.WriteFile(filepath.Join(group, "cgroup.procs"), []byte(pid), 0o600); err != nil {
			return remove, err
		}
	}
	return remove, nil
}

// cpuTimes returns what each node has used.
func (c *cluster) cpuTimes() (times []time.Duration, err error) {
	const tick = 10 * time.Millisecond
	for _, n := range c.Nodes {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", n.Process.Process.Pid))
		if err != nil {
			return nil, err
		}
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		user, userErr := strconv.Atoi(fields[11])
		system, systemErr := strconv.Atoi(fields[12])
		if err := errors.Join(userErr, systemErr); err != nil {
			return nil, err
		}
		times = append(times, time.Duration(user+system)*tick)
	}
	return times, nil
}

// capped returns the time that some work takes on nodes with equal caps. Where caps are not
// allowed, it is the time that the busiest node's use of the CPU would have taken under one.
func (c *cluster) capped(work func() error) (took time.Duration, err error) {
	remove, refusal := c.capCPU()
	defer remove()
	defer c.stop()
	before, err := c.cpuTimes()
	if err != nil {
		return 0, err
	}
	start := time.Now()
	if err := work(); err != nil || refusal == nil {
		return time.Since(start), err
	}
	progress("no CPU caps (%v), so the busiest node's CPU time stands in", refusal)
	after, err := c.cpuTimes()
	for i := range after {
		took = max(took, time.Duration(float64(after[i]-before[i])/coreShare))
	}
	return took, err
}
