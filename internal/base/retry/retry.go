// Package retry repeats work that failed for a passing reason. It owns the loop, the pauses and
// the limits. Which failures pass, and whether the work is safe to repeat, is the caller's to say.
//
// It reads time only through package time, so it follows the clock of a synctest bubble. A policy
// without Jitter uses no randomness, so a simulation that runs it replays from its seed.
package retry

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Policy says how often and how soon to try again. The zero Policy tries again at once, for ever.
type Policy struct {
	// Pause follows the first failure. If MaxPause is greater, each pause is twice the last, up to that.
	Pause, MaxPause time.Duration
	// Jitter makes each pause a random time from none to twice its length, which parts contenders that
	// failed together. It cannot be seeded, so code that is simulated must not use it.
	Jitter bool
	// MaxAttempts counts the first attempt too; 0 is no limit.
	MaxAttempts int
	// Timeout is how long after the first attempt another may start; 0 is no limit. It interrupts none.
	Timeout time.Duration
}

// again is the error of an attempt that asks for another.
type again struct{ error }

// Again asks Do for another attempt. Do returns err, which must not be nil, if there is to be none.
// An attempt must return the result as it is, and not wrapped.
func Again(err error) error { return again{err} }

// Do calls attempt until it returns anything but an Again, and returns that. At the policy's
// limits it returns the last attempt's error, and if ctx ends between attempts, the cause.
func (p Policy) Do(ctx context.Context, attempt func() error) error {
	var result error
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		result = attempt()
		if repeat, ok := result.(again); ok { //nolint:errorlint // only this attempt's own request counts
			return struct{}{}, repeat.error
		}
		return struct{}{}, nil
	}, backoff.WithBackOff(p.schedule()), backoff.WithMaxTries(uint(p.MaxAttempts)), backoff.WithMaxElapsedTime(p.Timeout))
	if err != nil {
		return err
	}
	return result
}

// PauseAfter returns the pause that follows a number of failures in a row, for a caller that
// does other work between its attempts.
func (p Policy) PauseAfter(failures int) (pause time.Duration) {
	const doublings = 63 // after which any pause has reached its limit
	schedule := p.schedule()
	for range min(failures, doublings) {
		pause = schedule.NextBackOff()
	}
	return pause
}

func (p Policy) schedule() backoff.BackOff {
	schedule := &backoff.ExponentialBackOff{InitialInterval: p.Pause, MaxInterval: max(p.Pause, p.MaxPause), Multiplier: 2}
	if p.Jitter {
		schedule.RandomizationFactor = 1
	}
	return schedule
}
