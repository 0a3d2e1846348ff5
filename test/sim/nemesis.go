package sim

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/kv"
)

// Fault is a kind of thing that goes wrong, or that changes the cluster under its clients.
type Fault string

// The faults of one message or one write.
const (
	LostMessage Fault = "lost message"
	LateMessage Fault = "late message"
	// OrphanedRequest fails for its caller, and arrives afterwards.
	OrphanedRequest Fault = "orphaned request"
	// AmbiguousCommit is a client's commit that is lost or orphaned, or whose reply is lost.
	AmbiguousCommit Fault = "ambiguous commit"
	// FailedWrite reports an error from the engine, with the write on disk or not.
	FailedWrite Fault = "failed engine write"
	SlowWrite   Fault = "slow engine write"
)

// The nemesis's faults.
const (
	Crash        Fault = "crash and restart"
	Partition    Fault = "partition"
	LeaseExpiry  Fault = "lease expiry"
	LeaderChange Fault = "leader change"
	Compaction   Fault = "compaction"
	ZoneMove     Fault = "zone move"
	NodeAdded    Fault = "node added"
	NodeRemoved  Fault = "node removed"
	DiskLost     Fault = "disk lost"
)

const (
	// faultInterval is the longest between the nemesis's faults, and outage the longest that one lasts.
	faultInterval = 8 * time.Second
	outage        = 30 * time.Second
	maxNodes      = 6
	voters        = 3
)

// nemesis brings about the faults that are not those of one message or write.
type nemesis struct {
	*world
	// faults are those that this run has, the likelier ones several times.
	faults []Fault
	// outages has a goroutine for each crash or partition, which ends it.
	outages sync.WaitGroup
}

// newNemesis leaves some faults out of each run, since one kind can hide what another would show.
func newNemesis(w *world, dice *rand.Rand) *nemesis {
	n := &nemesis{world: w, faults: []Fault{Crash, Partition}}
	// Two copies survive the loss of one node, so a run loses one disk at most, and then removes no other node.
	departure := pick(dice, []Fault{NodeRemoved, DiskLost})
	for _, fault := range []Fault{Crash, Crash, Partition, LeaseExpiry, LeaderChange, Compaction, ZoneMove, ZoneMove, NodeAdded, departure} {
		if !oneIn(dice, 4) {
			n.faults = append(n.faults, fault)
		}
	}
	return n
}

func (n *nemesis) run(until time.Time) {
	for n.ctx.Err() == nil && time.Now().Before(until) {
		dice := n.park(nil, "nemesis", faultInterval)
		if n.ctx.Err() != nil {
			return
		}
		if serving := n.serving(); len(serving) > 0 {
			n.strike(dice, pick(dice, n.faults), pick(dice, serving))
			n.elect(dice)
		}
	}
}

// strike brings a fault about at a process, or through it, unless the cluster is in no state for it.
func (n *nemesis) strike(dice *rand.Rand, fault Fault, p *process) {
	switch fault {
	case Crash:
		n.crash(p.node)
	case Partition:
		n.partition(dice, p.id)
	case LeaseExpiry:
		if p.etcd.Client.Revoke(n.ctx, p.etcd.lease) == nil {
			n.inject(LeaseExpiry, p.id)
		}
	case LeaderChange:
		n.changeLeader(p)
	case Compaction:
		n.inject(Compaction, n.observer.Latest().Revision)
		n.check(p.etcd.Compact(n.ctx, n.observer.Latest().Revision))
	case ZoneMove:
		n.moveZone(dice, p)
	case NodeAdded:
		if len(n.nodes) < maxNodes {
			n.inject(NodeAdded, n.addNode(pick(dice, []catalog.Role{catalog.Sync, catalog.Sync, catalog.Async})).id)
		}
	case NodeRemoved, DiskLost:
		n.depart(fault, p.node)
	}
}

// afterOutage calls end some time from now.
func (n *nemesis) afterOutage(key string, end func()) {
	n.outages.Go(func() {
		dice := n.park(nil, key, outage)
		if n.ctx.Err() == nil {
			end()
			n.elect(dice)
		}
	})
}

func (n *nemesis) crash(victim *node) {
	n.inject(Crash, victim.id)
	victim.crash()
	n.afterOutage("restart "+string(victim.id), func() {
		if !victim.gone {
			victim.boot()
		}
	})
}

// partition cuts a node off from etcd, from some peers or from both, perhaps in one direction only. Or etcd loses its quorum.
func (n *nemesis) partition(dice *rand.Rand, victim schema.NodeID) {
	var cut []link
	oneWay := oneIn(dice, 4)
	sever := func(a, b schema.NodeID) {
		cut = append(cut, link{a, b})
		if !oneWay {
			cut = append(cut, link{b, a})
		}
	}
	noQuorum, fromEtcd := oneIn(dice, 8), oneIn(dice, 2)
	for _, other := range n.nodes {
		switch {
		case noQuorum || fromEtcd && other.id == victim:
			sever(etcdID, other.id)
		case other.id != victim && !oneIn(dice, 3):
			sever(other.id, victim)
		}
	}
	if len(cut) == 0 {
		return
	}
	n.inject(Partition, cut)
	for _, l := range cut {
		n.partitions[l]++
	}
	n.afterOutage(fmt.Sprint("mend ", cut), func() {
		for _, l := range cut {
			n.partitions[l]--
		}
	})
}

// changeLeader lets the old leader believe for a while that it still leads, so that two controllers run.
func (n *nemesis) changeLeader(p *process) {
	if p.etcd.Remote() || p.etcd.Leading() {
		return
	}
	if old := n.node(schema.NodeID(p.etcd.Leader())).process; old != nil {
		old.etcd.leadsUntil = time.Now().Add(2 * time.Second)
	}
	n.inject(LeaderChange, p.id)
	n.etcd.SetLeader(string(p.id))
}

// elect does what etcd and the nodes that ask it for votes would: it fills the free seats, and replaces a leader that is lost.
func (w *world) elect(dice *rand.Rand) {
	group := w.etcd.Connect("")
	var candidates []string
	for _, n := range w.nodes {
		if n.process == nil || n.role != catalog.Sync || w.partitions[link{etcdID, n.id}] > 0 {
			continue
		}
		votes := slices.ContainsFunc(group.Members(), func(m kv.Member) bool { return m.Name == string(n.id) })
		if !votes && !n.leaving && len(group.Members()) < voters {
			w.etcd.AddVoter(string(n.id))
			votes = true
		}
		if votes {
			candidates = append(candidates, string(n.id))
		}
	}
	if len(candidates) > 0 && !slices.Contains(candidates, group.Leader()) {
		w.etcd.SetLeader(pick(dice, candidates))
	}
}

// staying returns the sync members that are not on their way out.
func (n *nemesis) staying() []*node {
	return slices.DeleteFunc(slices.Clone(n.nodes), func(m *node) bool { return m.role != catalog.Sync || !m.registered || m.leaving })
}

// moveZone pins a zone to a node, as an administrator would. The statement may fail, or be cut short.
func (n *nemesis) moveZone(dice *rand.Rand, p *process) {
	s := n.observer.Latest()
	t := s.TableByID(pick(dice, n.tables))
	if t.Layout.Copies == schema.AllCopies {
		return
	}
	zone, to := schema.Zone(1+dice.IntN(zones)), pick(dice, n.staying()).id
	if slices.Contains(s.Placement(t).Ready(zone), to) {
		return
	}
	n.inject(ZoneMove, fmt.Sprint(t.Name, " zone ", zone, " to ", to))
	p.start("place", func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, lateness)
		defer cancel()
		_ = p.Controller.Place(ctx, t, []schema.Zone{zone}, []schema.NodeID{to})
	})
}

// depart has a node removed from the cluster, perhaps after it has lost its disk.
func (n *nemesis) depart(fault Fault, victim *node) {
	const copies = 2
	if staying := n.staying(); !slices.Contains(staying, victim) || len(staying) <= copies || n.diskLost {
		return
	}
	n.inject(fault, victim.id)
	victim.leaving = true
	if fault == DiskLost {
		n.diskLost = true
		victim.destroy()
	}
	n.goroutines.Go(func() { n.remove(victim) })
}

// remove asks for a node's removal until it has happened, and then takes the node away.
func (n *nemesis) remove(victim *node) {
	for {
		dice := n.park(nil, "remove "+string(victim.id), lateness)
		if n.ctx.Err() != nil {
			return
		}
		if _, member := n.observer.Latest().Node(victim.id); !member {
			victim.destroy()
			n.elect(dice)
			return
		}
		if serving := n.serving(); len(serving) > 0 {
			pick(dice, serving).use(time.Second, func(ctx context.Context, p *process) { _ = p.Controller.Remove(ctx, string(victim.id)) })
		}
	}
}

// heal returns when every node that has a disk is up, and no link is cut.
func (n *nemesis) heal() { n.outages.Wait() }
