package retry

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

var (
	errPassing = errors.New("passing")
	errLasting = errors.New("lasting")
	errGaveUp  = errors.New("the caller gave up")
)

func TestDo(t *testing.T) {
	const second = time.Second
	for _, c := range []struct {
		name     string
		policy   Policy
		failures int
		then     error
		want     error
		starts   string
	}{
		{"success", Policy{Pause: second}, 0, nil, nil, "[0s]"},
		{"an error that is not marked", Policy{Pause: second}, 1, errLasting, errLasting, "[0s 1s]"},
		{"no pause", Policy{}, 2, nil, nil, "[0s 0s 0s]"},
		{"growing pauses", Policy{Pause: second, MaxPause: 3 * second}, 4, nil, nil, "[0s 1s 3s 6s 9s]"},
		{"attempts run out", Policy{Pause: second, MaxAttempts: 3}, 9, nil, errPassing, "[0s 1s 2s]"},
		{"time runs out", Policy{Pause: 2 * second, Timeout: 5 * second}, 9, nil, errPassing, "[0s 2s 4s]"},
		{"the context ends", Policy{Pause: 25 * time.Minute}, 9, nil, errGaveUp, "[0s 25m0s 50m0s]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeoutCause(t.Context(), time.Hour, errGaveUp)
				defer cancel()
				began := time.Now()
				var starts []time.Duration
				err := c.policy.Do(ctx, func() error {
					starts = append(starts, time.Since(began))
					if len(starts) <= c.failures {
						return Again(errPassing)
					}
					return c.then
				})
				if !errors.Is(err, c.want) || fmt.Sprint(starts) != c.starts {
					t.Errorf("got %v after attempts at %v, want %v after %s", err, starts, c.want, c.starts)
				}
			})
		})
	}
}

func TestPauseAfter(t *testing.T) {
	policy := Policy{Pause: time.Second, MaxPause: time.Minute}
	for failures, want := range map[int]time.Duration{0: 0, 1: time.Second, 4: 8 * time.Second, 7: time.Minute, 1 << 30: time.Minute} {
		if got := policy.PauseAfter(failures); got != want {
			t.Errorf("after %d failures: got %v, want %v", failures, got, want)
		}
	}
}
