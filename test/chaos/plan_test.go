package chaos

import (
	"math/rand/v2"
	"slices"
	"testing"

	"hyades/test/cluster"
)

// trait is something that a kind of fault does, which decides what may go with it and what may be expected.
type trait int

const (
	// takesNode: a node cannot serve. While two such faults last, a majority or both copies of a zone may be gone.
	takesNode trait = 1 << iota
	// needsService: injecting it waits for the cluster, so it cannot begin while a node is taken.
	needsService
	// reshapes: it destroys a node's copies, or changes the members. Two of these could destroy both copies of a zone.
	reshapes
	// shortage: statements may be refused for want of resources.
	shortage
	// instant: it does not last, so nothing can happen during it.
	instant
	needsRoot
)

// kind is a fault, which inject also ends. While it lasts, inject calls hold or overlap, where a second fault may strike.
type kind struct {
	name   string
	inject func(*world, *cluster.Node)
	traits trait
}

func (k kind) has(t trait) bool { return k.traits&t != 0 }

var kinds = []kind{
	{"kill", (*world).kill, takesNode},
	{"crash in a commit", (*world).crash, takesNode | needsService},
	{"kill all", (*world).killAll, takesNode | instant},
	{"pause", (*world).pause, takesNode},
	{"partition", func(w *world, n *cluster.Node) { w.partition(n, w.except(n), true) }, takesNode},
	{"one-way partition", func(w *world, n *cluster.Node) { w.partition(n, w.except(n), false) }, takesNode},
	{"broken link", func(w *world, n *cluster.Node) { w.partition(n, w.except(n)[:1], true) }, takesNode | needsRoot},
	{"wiped disk", (*world).wipe, takesNode | needsService | reshapes},
	{"flipped bytes", (*world).flip, takesNode | needsService | reshapes},
	{"full disk", (*world).fill, takesNode | needsService | needsRoot},
	{"add a node", (*world).enlarge, takesNode | needsService | reshapes},
	{"remove a node", (*world).retire, takesNode | needsService | reshapes},
	{"kill the director of a move", (*world).killDirector, takesNode | needsService | reshapes},
	{"memory hogs", (*world).hog, shortage | needsService},
	{"idle cursors", (*world).idleCursors, shortage | needsService},
	{"stalled clients", (*world).stall, shortage | needsService},
	{"failed engine writes", (*world).failWrites, shortage | takesNode | needsService},
	{"few descriptors", (*world).fewDescriptors, shortage | takesNode},
	{"slow move", (*world).slowMove, takesNode | needsService | reshapes},
}

// admits reports whether a second fault may strike while this one lasts.
func (k kind) admits(second kind) bool {
	switch {
	case k.has(instant), k.name == second.name:
		return false
	case k.has(takesNode):
		return !second.has(needsService)
	}
	return true
}

// round is one fault, or two of which the second strikes while the first lasts. The cluster recovers between rounds.
type round []kind

// promisesService reports whether the guarantees promise reads and writes throughout the round.
func (r round) promisesService() bool {
	return len(r) == 1 || !r[0].has(takesNode) || !r[1].has(takesNode)
}

// plan deals some faults into rounds, every kind once before any comes again. Two rounds in three seek a second fault.
func plan(rng *rand.Rand, known []kind, count int) (rounds []round) {
	var deck []kind
	for count > 0 {
		if len(deck) == 0 {
			deck = slices.Clone(known)
			rng.Shuffle(len(deck), func(a, b int) { deck[a], deck[b] = deck[b], deck[a] })
		}
		r := round{deck[0]}
		deck = deck[1:]
		second := slices.IndexFunc(deck, r[0].admits)
		if second >= 0 && count > 1 && len(rounds)%3 != 0 {
			r = append(r, deck[second])
			deck = slices.Delete(deck, second, second+1)
		}
		rounds = append(rounds, r)
		count -= len(r)
	}
	return rounds
}

func TestAPlanHasEachKindOnceAndNeverRisksBothCopies(t *testing.T) {
	for seed := range uint64(200) {
		seen, pairs := map[string]bool{}, 0
		rounds := plan(rand.New(rand.NewPCG(seed, seed)), kinds, len(kinds))
		for _, r := range rounds {
			for _, k := range r {
				seen[k.name] = true
			}
			pairs += len(r) - 1
			if len(r) == 2 && r[0].has(reshapes) && r[1].has(reshapes) {
				t.Errorf("seed %d pairs %s with %s", seed, r[0].name, r[1].name)
			}
		}
		if len(seen) != len(kinds) || len(rounds)+pairs != len(kinds) || pairs == 0 {
			t.Errorf("seed %d has %d kinds in %d rounds, of which %d are pairs", seed, len(seen), len(rounds), pairs)
		}
	}
}
