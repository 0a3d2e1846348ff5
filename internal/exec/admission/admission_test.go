package admission

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// arrival is a task at a controller.
type arrival struct {
	ctx  context.Context
	done chan struct{}
	slot *Ticket
	err  error
}

func ordinary(role schema.RoleID) User { return User{Role: role, Ordinary: true} }

func arrive(t *testing.T, c *Controller, work Request) *arrival {
	ctx, stop := context.WithCancelCause(t.Context())
	v := &arrival{ctx: ctx, done: make(chan struct{})}
	go func() {
		defer close(v.done)
		v.slot, v.err = c.Admit(ctx, work, stop)
		if v.err == nil {
			v.slot.Started()
		}
	}()
	t.Cleanup(func() {
		<-v.done
		if v.slot != nil {
			v.slot.Release()
		}
	})
	synctest.Wait()
	return v
}

func arriveMany(t *testing.T, c *Controller, n int, work Request) (all []*arrival) {
	for range n {
		all = append(all, arrive(t, c, work))
	}
	return all
}

func (v *arrival) admitted() bool {
	synctest.Wait()
	select {
	case <-v.done:
		return v.err == nil
	default:
		return false
	}
}

func wantAdmitted(t *testing.T, who string, v *arrival, want bool) {
	t.Helper()
	if v.admitted() != want {
		t.Fatalf("%s: admitted is not %v", who, want)
	}
}

func TestController(t *testing.T) {
	const heavySlots = 2
	for name, test := range map[string]func(*testing.T, *Controller){
		"users are served in rotation": func(t *testing.T, c *Controller) {
			var all []*arrival
			var owners []schema.RoleID
			for role := range schema.RoleID(8) {
				all = append(all, arriveMany(t, c, 5, Request{Weight: Heavy, User: ordinary(role)})...)
				owners = append(owners, slices.Repeat([]schema.RoleID{role}, 5)...)
			}
			served := map[schema.RoleID]int{}
			for range 17 {
				i := slices.IndexFunc(all, func(v *arrival) bool { return v != nil && v.admitted() && v.slot.account.served == oldest(c) })
				all[i].slot.Release()
				all[i] = nil
				served[owners[i]]++
			}
			for role := range schema.RoleID(8) {
				if served[role] < 1 || served[role] > 4 { // the first had two slots to begin with
					t.Errorf("of 17 slots, users had %v", served)
				}
			}
		},
		"a superuser gets into a lane that others have filled": func(t *testing.T, c *Controller) {
			for role := range schema.RoleID(heavySlots + spareUsers) {
				wantAdmitted(t, "a user", arrive(t, c, Request{Weight: Heavy, User: ordinary(role + 1)}), true)
			}
			wantAdmitted(t, "one user too many", arrive(t, c, Request{Weight: Heavy, User: ordinary(99)}), false)
			wantAdmitted(t, "a superuser", arrive(t, c, Request{Weight: Heavy}), true)
		},
		"a full queue is one user's": func(t *testing.T, c *Controller) {
			all := arriveMany(t, c, heavySlots+maxQueued+1, Request{Weight: Heavy, User: ordinary(1)})
			if last := all[len(all)-1]; last.admitted() || !sqlerr.Is(last.err, sqlerr.InsufficientResources) {
				t.Fatalf("got %v", last.err)
			}
			others := arriveMany(t, c, 2, Request{Weight: Heavy, User: ordinary(2)})
			others[0].slot.Release()
			wantAdmitted(t, "another user's second task", others[1], true)
		},
		"an exclusive task holds up only the user's own heavy tasks": func(t *testing.T, c *Controller) {
			arrive(t, c, Request{Weight: Heavy, User: ordinary(2)})
			lone := arrive(t, c, Request{Weight: Exclusive, User: ordinary(1)})
			wantAdmitted(t, "the lone task", lone, false)
			wantAdmitted(t, "another user", arrive(t, c, Request{Weight: Heavy, User: ordinary(3)}), true)
			time.Sleep(exclusiveWait)
			wantAdmitted(t, "the lone task", lone, true)
			wantAdmitted(t, "a light task", arrive(t, c, Request{User: ordinary(1)}), true)
			wantAdmitted(t, "yet another user", arrive(t, c, Request{Weight: Heavy, User: ordinary(4)}), true)
			wantAdmitted(t, "its user's heavy task", arrive(t, c, Request{Weight: Heavy, User: ordinary(1)}), false)
		},
		"slow light tasks become heavy, or are stopped": func(t *testing.T, c *Controller) {
			for user, want := range map[User]int{ordinary(1): 5 - heavySlots, {}: 0} {
				all := arriveMany(t, c, 5, Request{User: user, Restartable: true})
				time.Sleep(lightTime + time.Millisecond)
				stopped := 0
				for _, v := range all {
					if errors.Is(context.Cause(v.ctx), ErrDemoted) {
						stopped++
					}
					v.slot.Release()
				}
				if stopped != want {
					t.Errorf("%d of %v's were stopped, want %d", stopped, user, want)
				}
			}
		},
		"results that stream are bounded": func(t *testing.T, c *Controller) {
			for i := range c.limit[streamLane] + heavySlots + 1 {
				slot := arrive(t, c, Request{User: ordinary(1), Restartable: true}).slot
				streams := slot.Stream() || slot.StreamAsHeavy(false) == nil
				if streams != (i < c.limit[streamLane]+heavySlots) {
					t.Fatalf("result %d streams: %v", i, streams)
				}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := NewController(heavySlots*memoryPerHeavy, 4)
			synctest.Test(t, func(t *testing.T) { test(t, c) })
			if c.Census() != (Census{}) || len(c.accounts) > 0 || c.exclusive != 0 || c.users != [noLane]int{} {
				t.Errorf("left %+v and the accounts %v", c.Census(), c.accounts)
			}
		})
	}
}

// oldest returns when the running user who was served longest ago was served.
func oldest(c *Controller) uint64 {
	synctest.Wait()
	served := c.admissions
	for _, a := range c.accounts {
		if a.held[heavyLane] > 0 {
			served = min(served, a.served)
		}
	}
	return served
}
