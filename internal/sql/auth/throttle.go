package auth

import (
	"net/netip"
	"sync"
	"time"

	"hyades/internal/base/sqlerr"
)

// The failed logins that one address may have within a window, for one name and for all.
const (
	window       = time.Minute
	maxForName   = 10
	maxForClient = 100
	maxTallies   = 100_000
	maxNameBytes = 64
)

// ErrThrottled refuses a login without looking at its password.
var ErrThrottled = sqlerr.New(sqlerr.InvalidAuthorizationSpecification, "too many failed logins from this address").WithHint("Wait a minute, and try again.")

// Throttle slows the guessing of passwords. It counts by address, so that nobody can lock a user out from afar. The zero value is ready for use.
type Throttle struct {
	mu     sync.Mutex
	failed map[culprit]tally
}

// tally counts failures since the first of a window.
type tally struct {
	count int
	since time.Time
}

// culprit is an address with a name, or with none for all of them.
type culprit struct {
	network netip.Prefix
	name    string
}

// Try calls check unless the client at HOST:PORT has failed too often, and reports whether it passed.
func (t *Throttle) Try(now time.Time, address, name string, check func() bool) (bool, error) {
	client, _ := netip.ParseAddrPort(address) // any other kind of address shares the zero one
	ip := client.Addr().Unmap()
	network, _ := ip.Prefix(min(ip.BitLen(), 64)) // one machine has a whole /64
	named, all := culprit{network, "=" + name[:min(len(name), maxNameBytes)]}, culprit{network, ""}
	count := func(add int) (throttled bool) {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.failed == nil || len(t.failed) >= maxTallies {
			t.failed = map[culprit]tally{}
		}
		for who, limit := range map[culprit]int{named: maxForName, all: maxForClient} {
			was := t.failed[who]
			if now.Sub(was.since) >= window {
				was = tally{since: now}
			}
			throttled = throttled || was.count >= limit
			if add > 0 {
				t.failed[who] = tally{was.count + add, was.since}
			}
		}
		return throttled
	}
	if count(0) {
		return false, ErrThrottled
	}
	// Guesses that were checked side by side learn nothing once the limit has been passed.
	passed, add := check(), 1
	if passed {
		add = 0
	}
	if count(add) {
		return false, ErrThrottled
	}
	return passed, nil
}
