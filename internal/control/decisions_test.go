package control

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/kv"
	"hyades/internal/cluster/kv/memkv"
	"hyades/internal/cluster/placement"
	"hyades/internal/replica"
)

// TestDecisions runs the files in testdata. Regenerate their results with -rewrite.
//
// Each file has a catalog of its own. The command "set" changes it, a line at a time:
//
//	node NAME [down] [stale] [draining=remove|async] [voter] [epoch=N]
//	table NAME LAYOUT            LAYOUT is a number of copies; tables with the same one share a placement
//	drop NAME
//	place LAYOUT ZONE...         a ZONE is its copies, such as a,b-,c+ where b is leaving and c is joining
//	commit TABLE [holders=a,b] [mib=N]
//	truncate TABLE
//	intent NODE EPOCH
//
// The other commands print a decision, and change nothing unless they have the argument "apply".
// Their lines are what a round has learnt, and commits are numbered from 1 in each table:
//
//	silent NODE                  a live node has not answered; all others have, and are current
//	behind NODE TABLE ZONE COMMIT
//	reads NODE TABLE COMMIT      its oldest snapshot
//	down NODE DURATION
func TestDecisions(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		w := newWorld(t)
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			w.t = t
			if d.Cmd == "set" {
				for line := range strings.Lines(d.Input) {
					w.set(strings.Fields(line))
				}
				return ""
			}
			return cmp.Or(strings.Join(w.decide(d), "\n"), "nothing")
		})
	})
}

const replaceAfter = 10 * time.Minute

type world struct {
	t       *testing.T
	store   kv.Store
	catalog *catalog.Catalog
	tables  map[string]*schema.Table
	// commits has the revision of each of a table's commits, after that of its creation.
	commits  map[string][]schema.Revision
	balanced balanceInputs
}

func newWorld(t *testing.T) *world {
	etcd := memkv.New()
	etcd.AddVoter("test")
	w := &world{t: t, store: etcd.Connect("test"), tables: map[string]*schema.Table{}, commits: map[string][]schema.Revision{}}
	w.catalog = catalog.New(w.store, slog.New(slog.DiscardHandler))
	var mirror sync.WaitGroup
	t.Cleanup(mirror.Wait)
	mirror.Go(func() { _ = w.catalog.Mirror(t.Context()) }) // if it fails, so does the next change
	w.must(w.catalog.Bootstrap(t.Context(), "test", schema.Role{Name: "admin"}))
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) number(text string) int {
	n, err := strconv.Atoi(text)
	w.must(err)
	return n
}

func (w *world) layout(copies string) schema.Layout { return schema.Layout{Copies: w.number(copies)} }

// revision returns that of a table's commit.
func (w *world) revision(table, commit string) schema.Revision {
	return w.commits[table][w.number(commit)]
}

func (w *world) apply(write func(*catalog.Txn)) {
	txn := w.catalog.Begin(w.catalog.Latest())
	write(txn)
	applied, err := w.catalog.ApplyPastLimits(w.t.Context(), txn)
	w.must(err)
	if !applied {
		w.t.Fatal("the conditions of a change failed")
	}
}

func (w *world) set(words []string) {
	name, options := words[1], map[string]string{}
	for _, word := range words[2:] {
		key, value, _ := strings.Cut(word, "=")
		options[key] = cmp.Or(value, "yes")
	}
	t := w.tables[name]
	switch words[0] {
	case "node":
		w.setNode(name, options)
	case "table":
		id := len(w.tables) + 1
		t = &schema.Table{ID: schema.RelationID(id), Generation: schema.GenerationID(id), Name: schema.Name{Schema: schema.PublicSchema, Name: name}, Layout: w.layout(words[2])}
		w.tables[name] = t
		w.apply(func(txn *catalog.Txn) {
			txn.Redefine(txn.Base().With(catalog.Delta{PutTables: []*schema.Table{t}}))
			txn.Append(t.Generation, nil)
		})
		w.commits[name] = []schema.Revision{w.catalog.Latest().Revision}
	case "drop":
		w.apply(func(txn *catalog.Txn) { txn.Redefine(txn.Base().With(catalog.Delta{Drop: []schema.RelationID{t.ID}})) })
	case "place":
		w.apply(func(txn *catalog.Txn) { txn.PutPlacement(w.layout(name), parsePlacement(words[2:])) })
	case "commit":
		zone := catalog.ZoneChange{Zone: 1, Added: 1}
		if holders := options["holders"]; holders != "" {
			zone.Holders = lists.Map(strings.Split(holders, ","), func(name string) schema.NodeID { return schema.NodeID(name) })
		}
		rows := make([]byte, w.number(cmp.Or(options["mib"], "0"))<<20*3/4) // base64 makes it whole
		w.apply(func(txn *catalog.Txn) {
			txn.Append(t.Generation, []catalog.Change{{Zones: []catalog.ZoneChange{zone}, Rows: rows}})
		})
		w.commits[name] = append(w.commits[name], w.catalog.Latest().Revision)
	case "truncate":
		w.apply(func(txn *catalog.Txn) { txn.Truncate(t, txn.Base().Head(t.Generation).Revision) })
	case "intent":
		const counterBits = 40
		commit := schema.CommitID(w.number(words[2])<<counterBits + len(w.catalog.Latest().Intents()))
		w.apply(func(txn *catalog.Txn) { txn.PutIntent(catalog.Intent{Commit: commit, Node: schema.NodeID(name)}) })
	default:
		w.t.Fatalf("unknown line %q", words)
	}
}

// setNode writes the keys that a running node would. Its memory gives the log the least budget, 4 MiB.
func (w *world) setNode(name string, options map[string]string) {
	record, err := json.Marshal(catalog.Node{
		ID: schema.NodeID(name), Name: name, Role: catalog.Sync, Address: schema.Address{Host: "unused.invalid", Port: 1}, Memory: 1, Voter: options["voter"] != "",
		Draining: catalog.Drain(options["draining"]), Epoch: int64(w.number(cmp.Or(options["epoch"], "1"))),
	})
	w.must(err)
	var txn kv.Txn
	txn.Put("node/"+name, record)
	for key, on := range map[string]bool{"alive/": options["down"] == "", "stale/": options["stale"] != ""} {
		if on {
			txn.Put(key+name, nil)
		} else {
			txn.Delete(key + name)
		}
	}
	revision, _, err := w.store.Commit(w.t.Context(), &txn)
	w.must(err)
	_, err = w.catalog.Reach(w.t.Context(), revision)
	w.must(err)
}

func parsePlacement(zones []string) (m placement.Map) {
	for i, copies := range zones {
		entry := placement.Entry{Zone: schema.Zone(i + 1)}
		for c := range strings.SplitSeq(copies, ",") {
			node := schema.NodeID(strings.TrimRight(c, "+-"))
			entry.Copies = append(entry.Copies, placement.Copy{Node: node, Ready: !strings.HasSuffix(c, "+"), Leaving: strings.HasSuffix(c, "-")})
		}
		m = append(m, entry)
	}
	return m
}

func formatPlacement(m placement.Map) string {
	return strings.Join(lists.Map(m, func(e placement.Entry) string {
		return strings.Join(lists.Map(e.Copies, func(c placement.Copy) string {
			switch {
			case c.Leaving:
				return string(c.Node) + "-"
			case !c.Ready:
				return string(c.Node) + "+"
			}
			return string(c.Node)
		}), ",")
	}), " ")
}

func (w *world) observe(s *catalog.Snapshot, input string) (polls, downtimes) {
	answers, down := map[schema.NodeID]*replica.Progress{}, downtimes{}
	for _, n := range s.Nodes() {
		if n.Alive {
			answers[n.ID] = &replica.Progress{Oldest: s.Revision}
		} else {
			down[n.ID] = 0
		}
	}
	for line := range strings.Lines(input) {
		words := strings.Fields(line)
		node := schema.NodeID(words[1])
		switch words[0] {
		case "silent":
			delete(answers, node)
		case "behind":
			c := replica.Copy{Generation: w.tables[words[2]].Generation, Zone: schema.Zone(w.number(words[3])), Applied: w.revision(words[2], words[4])}
			answers[node].Behind = append(answers[node].Behind, c)
		case "reads":
			answers[node].Oldest = w.revision(words[2], words[3])
		case "down":
			downtime, err := time.ParseDuration(words[2])
			w.must(err)
			down[node] = downtime
		default:
			w.t.Fatalf("unknown line %q", line)
		}
	}
	all := polls{}
	for node, answer := range answers {
		all.add(node, *answer)
	}
	return all, down
}

func (w *world) decide(d *datadriven.TestData) (lines []string) {
	say := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	s := w.catalog.Latest()
	polls, down := w.observe(s, d.Input)
	// commitArg reads an argument such as expired=(t,2).
	commitArg := func(name string, otherwise schema.Revision) schema.Revision {
		if arg, given := d.Arg(name); given {
			return w.revision(arg.Vals[0], arg.Vals[1])
		}
		return otherwise
	}
	switch d.Cmd {
	case "truncations":
		for _, t := range truncations(s, polls, commitArg("expired", s.Revision)) {
			say("%s through commit %d", t.table.Name.Name, slices.Index(w.commits[t.table.Name.Name], t.through))
		}
	case "vacuum-limits":
		limits := vacuumLimits(s, polls)
		for _, t := range s.Tables() {
			if limit, limited := limits[t.Generation]; limited {
				say("%s through commit %d", t.Name.Name, slices.Index(w.commits[t.Name.Name], limit))
			}
		}
	case "gc-watermark":
		if watermark := nextGCWatermark(s, polls, commitArg("previous", 0)); watermark == s.Revision {
			say("now")
		} else if watermark > 0 {
			say("commit %d", slices.Index(w.commits["t"], watermark))
		}
	case "abandoned-intents":
		abandoned := abandonedIntents(s, down)
		for _, intent := range s.Intents() {
			if slices.Contains(abandoned, intent.Commit) {
				say("of %s in epoch %d", intent.Node, catalog.Epoch(intent.Commit))
			}
		}
		slices.Sort(lines)
	case "progress":
		say("no longer stale: %v, quiescent: %v", noLongerStale(s, polls), quiescent(s, polls))
	case "moves":
		plan := planMoves(s, polls, membersWithLosses(s, down, replaceAfter), w.balanced)
		w.balanced = plan.balanced
		for _, layout := range plan.unused {
			say("delete %d", layout.Copies)
		}
		for _, change := range plan.changes {
			say("place %d %s", change.layout.Copies, formatPlacement(change.next))
			if d.HasArg("apply") {
				w.apply(func(txn *catalog.Txn) { txn.PutPlacement(change.layout, change.next) })
			}
		}
	case "membership": // voters=(a,b,c), of which the first leads
		arg, _ := d.Arg("voters")
		group := voters{lists.Map(arg.Vals, func(name string) kv.Member { return kv.Member{Name: name} }), arg.Vals[0]}
		switch change := nextMembershipChange(s, polls, group, down, replaceAfter); change.action {
		case noChange:
		case transferLeadership, removeVoter:
			say("%s: %s", change.action, change.voter.Name)
		case removeNode:
			say("%s: %s", change.action, change.node.Name)
		case updateNode:
			say("%s: %s role=%s voter=%v draining=%q", change.action, change.node.Name, change.node.Role, change.node.Voter, change.node.Draining)
		}
	case "irreplaceable": // node=a
		arg, _ := d.Arg("node")
		if t, zone := irreplaceableCopy(s, polls, schema.NodeID(arg.Vals[0])); t != nil {
			say("%s zone %d", t.Name.Name, zone)
		}
	default:
		d.Fatalf(w.t, "unknown command %q", d.Cmd)
	}
	return lines
}

func TestTimelineLooksBackAsFarAsItKeeps(t *testing.T) {
	var line timeline
	start := time.Unix(0, 0)
	at := func(seconds float64) time.Time { return start.Add(time.Duration(seconds * float64(time.Second))) }
	for second := range 100 {
		line.add(moment{at(float64(second)), schema.Revision(1000 + second)}, 10*time.Second)
	}
	for seconds, want := range map[float64]schema.Revision{200: 1099, 95.9: 1095, 89: 1089, 80: 0} {
		if got := line.revisionAt(at(seconds)); got != want {
			t.Errorf("at %v s: got revision %d, want %d", seconds, got, want)
		}
	}
}
