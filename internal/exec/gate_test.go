package exec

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

// visitor is a task at a gate.
type visitor struct {
	ctx  context.Context
	done chan struct{}
	slot *ticket
	err  error
}

func ordinary(role schema.RoleID) User { return User{Role: role, Ordinary: true} }

func visit(t *testing.T, g *gate, work task) *visitor {
	ctx, stop := context.WithCancelCause(t.Context())
	v := &visitor{ctx: ctx, done: make(chan struct{})}
	go func() {
		defer close(v.done)
		v.slot, v.err = g.admit(ctx, work, stop)
		if v.err == nil {
			v.slot.started()
		}
	}()
	t.Cleanup(func() {
		<-v.done
		if v.slot != nil {
			v.slot.release()
		}
	})
	synctest.Wait()
	return v
}

func visitMany(t *testing.T, g *gate, n int, work task) (all []*visitor) {
	for range n {
		all = append(all, visit(t, g, work))
	}
	return all
}

func (v *visitor) admitted() bool {
	synctest.Wait()
	select {
	case <-v.done:
		return v.err == nil
	default:
		return false
	}
}

func wantAdmitted(t *testing.T, who string, v *visitor, want bool) {
	t.Helper()
	if v.admitted() != want {
		t.Fatalf("%s: admitted is not %v", who, want)
	}
}

func TestGate(t *testing.T) {
	const heavySlots = 2
	for name, test := range map[string]func(*testing.T, *gate){
		"users take turns": func(t *testing.T, g *gate) {
			var all []*visitor
			var owners []schema.RoleID
			for role := range schema.RoleID(8) {
				all = append(all, visitMany(t, g, 5, task{Weight: heavy, User: ordinary(role)})...)
				owners = append(owners, slices.Repeat([]schema.RoleID{role}, 5)...)
			}
			served := map[schema.RoleID]int{}
			for range 17 {
				i := slices.IndexFunc(all, func(v *visitor) bool { return v != nil && v.admitted() && v.slot.account.served == oldest(g) })
				all[i].slot.release()
				all[i] = nil
				served[owners[i]]++
			}
			for role := range schema.RoleID(8) {
				if served[role] < 1 || served[role] > 4 { // the first had two slots to begin with
					t.Errorf("of 17 turns, users had %v", served)
				}
			}
		},
		"a superuser gets into a lane that others have filled": func(t *testing.T, g *gate) {
			for role := range schema.RoleID(heavySlots + spareUsers) {
				wantAdmitted(t, "a user", visit(t, g, task{Weight: heavy, User: ordinary(role + 1)}), true)
			}
			wantAdmitted(t, "one user too many", visit(t, g, task{Weight: heavy, User: ordinary(99)}), false)
			wantAdmitted(t, "a superuser", visit(t, g, task{Weight: heavy}), true)
		},
		"a full queue is one user's": func(t *testing.T, g *gate) {
			all := visitMany(t, g, heavySlots+maxQueued+1, task{Weight: heavy, User: ordinary(1)})
			if last := all[len(all)-1]; last.admitted() || !sqlerr.Is(last.err, sqlerr.InsufficientResources) {
				t.Fatalf("got %v", last.err)
			}
			others := visitMany(t, g, 2, task{Weight: heavy, User: ordinary(2)})
			others[0].slot.release()
			wantAdmitted(t, "another user's second task", others[1], true)
		},
		"running alone holds up only the user's own heavy tasks": func(t *testing.T, g *gate) {
			visit(t, g, task{Weight: heavy, User: ordinary(2)})
			lone := visit(t, g, task{Weight: alone, User: ordinary(1)})
			wantAdmitted(t, "the lone task", lone, false)
			wantAdmitted(t, "another user", visit(t, g, task{Weight: heavy, User: ordinary(3)}), true)
			time.Sleep(aloneWait)
			wantAdmitted(t, "the lone task", lone, true)
			wantAdmitted(t, "a light task", visit(t, g, task{User: ordinary(1)}), true)
			wantAdmitted(t, "yet another user", visit(t, g, task{Weight: heavy, User: ordinary(4)}), true)
			wantAdmitted(t, "its user's heavy task", visit(t, g, task{Weight: heavy, User: ordinary(1)}), false)
		},
		"slow light tasks become heavy, or are stopped": func(t *testing.T, g *gate) {
			for user, want := range map[User]int{ordinary(1): 5 - heavySlots, {}: 0} {
				all := visitMany(t, g, 5, task{User: user, Restartable: true})
				time.Sleep(lightTime + time.Millisecond)
				stopped := 0
				for _, v := range all {
					if errors.Is(context.Cause(v.ctx), errDemoted) {
						stopped++
					}
					v.slot.release()
				}
				if stopped != want {
					t.Errorf("%d of %v's were stopped, want %d", stopped, user, want)
				}
			}
		},
		"results that stream are bounded": func(t *testing.T, g *gate) {
			for i := range g.limit[streamLane] + heavySlots + 1 {
				slot := visit(t, g, task{User: ordinary(1), Restartable: true}).slot
				streams := slot.stream() || slot.streamAsHeavy(false) == nil
				if streams != (i < g.limit[streamLane]+heavySlots) {
					t.Fatalf("result %d streams: %v", i, streams)
				}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGate(heavySlots*memoryPerHeavy, 4)
			synctest.Test(t, func(t *testing.T) { test(t, g) })
			if g.census() != (census{}) || len(g.accounts) > 0 || g.exclusive != 0 || g.users != [noLane]int{} {
				t.Errorf("left %+v and the accounts %v", g.census(), g.accounts)
			}
		})
	}
}

// oldest returns the turn of the running user who was served longest ago.
func oldest(g *gate) uint64 {
	synctest.Wait()
	turn := g.turn
	for _, a := range g.accounts {
		if a.held[heavyLane] > 0 {
			turn = min(turn, a.served)
		}
	}
	return turn
}
