package conflict

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
)

// TestDecide runs testdata/decide, whose head explains its lines. Regenerate the results with -rewrite.
func TestDecide(t *testing.T) {
	datadriven.RunTest(t, "testdata/decide", func(t *testing.T, d *datadriven.TestData) string {
		latest := newSnapshot()
		h := History{Base: latest.clone(), Latest: latest, Group: map[schema.GenerationID][]catalog.Change{}}
		h.KeysChecked = h.Base
		var f Footprint
		for line := range strings.Lines(d.Input) {
			words := strings.Fields(line)
			switch words[0] {
			case "snapshot":
				h.Base = latest.clone()
				h.KeysChecked = h.Base
				continue
			case "recheck":
				h.KeysChecked = latest.clone()
				continue
			}
			w := parseWrite(t, tables[words[1]], words[2:])
			generation := w.Table.Generation
			switch words[0] {
			case "commit":
				latest.append(generation, *w.Change)
			case "truncate":
				delete(latest.logs, generation)
			case "replace":
				latest.tables[w.Table.ID] = &schema.Table{ID: w.Table.ID, Generation: generation + 100}
			case "drop":
				delete(latest.tables, w.Table.ID)
			case "group":
				h.Group[generation] = append(h.Group[generation], *w.Change)
			case "rewrite":
				f.Rewrites = append(f.Rewrites, w.Table)
			case "write":
				f.Writes = append(f.Writes, w)
			default:
				d.Fatalf(t, "unknown line %q", line)
			}
		}
		decision := Decide(f, h)
		if decision.Verdict != Conflict {
			return map[Verdict]string{Commit: "commit", Recheck: "recheck"}[decision.Verdict]
		}
		reasons := map[Reason]string{RewriteOutdated: "rewrite outdated", SameRow: "same row", SameKey: "same key", TableReplaced: "table replaced"}
		return fmt.Sprintf("conflict: %s in %s", reasons[decision.Reason], decision.Table.Name.Name)
	})
}

var tables = map[string]*schema.Table{
	"parent": {ID: 1, Generation: 1, Name: schema.Name{Name: "parent"}},
	"child":  {ID: 2, Generation: 2, Name: schema.Name{Name: "child"}},
	"index":  {ID: 3, Generation: 3, Name: schema.Name{Name: "index"}, Kind: schema.IndexTable},
}

func parseWrite(t *testing.T, table *schema.Table, args []string) Write {
	number := func(text string) int64 {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			t.Fatal(err)
		}
		return n
	}
	row := func(text string) catalog.RowID {
		zone, ordinal, _ := strings.Cut(text, ".")
		return catalog.RowID{Zone: schema.Zone(number(zone)), Ordinal: number(ordinal)}
	}
	change, holders := new(catalog.Change), []schema.NodeID{"a"}
	w := Write{Table: table, Change: change}
	for _, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		switch name {
		case "insert":
			change.Zones = append(change.Zones, catalog.ZoneChange{Zone: schema.Zone(number(value)), Added: 1})
		case "delete":
			change.Ends = append(change.Ends, row(value))
			change.Zones = append(change.Zones, catalog.ZoneChange{Zone: row(value).Zone, Ended: 1})
		case "staged-insert":
			change.Zones = append(change.Zones, catalog.ZoneChange{Zone: schema.Zone(number(value)), Added: 1, Holders: holders})
		case "staged-delete":
			change.Zones = append(change.Zones, catalog.ZoneChange{Zone: schema.Zone(number(value)), Ended: 1, Holders: holders})
		case "lock":
			change.Locks = append(change.Locks, row(value))
		case "lock-all":
			change.LocksAll = true
		case "added", "removed", "refers":
			opposite := map[string]Opposite{
				"added":   {Table: table.ID, Kind: "added"},
				"removed": {Table: tables["child"].ID, Kind: "refers"},
				"refers":  {Table: tables["parent"].ID, Kind: "removed"},
			}[name]
			keys := &KeySet{Kind: catalog.KeyEvent(name), Exact: true, Opposites: []Opposite{opposite}}
			if value != "many" {
				keys.Hashes = map[uint64]bool{}
				for hash := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' }) {
					keys.Hashes[uint64(number(hash))] = true
				}
			}
			w.Keys = append(w.Keys, keys)
			change.KeyHashes = append(change.KeyHashes, catalog.KeyHashes{Kind: keys.Kind, Hashes: slices.Collect(maps.Keys(keys.Hashes)), Many: value == "many"})
		case "inexact":
			w.Keys[len(w.Keys)-1].Exact = false
		case "new-foreign-key":
			w.Keys[len(w.Keys)-1].Opposites[0].Unlisted = true
		default:
			t.Fatalf("unknown argument %q", arg)
		}
	}
	return w
}

// snapshot keeps heads and logs as the catalog does.
type snapshot struct {
	revision schema.Revision
	tables   map[schema.RelationID]*schema.Table
	heads    map[schema.GenerationID]catalog.Head
	logs     map[schema.GenerationID]catalog.Log
}

func newSnapshot() *snapshot {
	s := &snapshot{1, map[schema.RelationID]*schema.Table{}, map[schema.GenerationID]catalog.Head{}, map[schema.GenerationID]catalog.Log{}}
	for _, t := range tables {
		s.tables[t.ID] = t
		s.heads[t.Generation] = catalog.Head{Revision: s.revision}
	}
	return s
}

func (s *snapshot) clone() *snapshot {
	return &snapshot{s.revision, maps.Clone(s.tables), maps.Clone(s.heads), maps.Clone(s.logs)}
}

func (s *snapshot) append(generation schema.GenerationID, change catalog.Change) {
	s.revision++
	head := s.heads[generation]
	s.logs[generation] = append(s.logs[generation], &catalog.Record{Previous: head.Revision, Revision: s.revision, Changes: []catalog.Change{change}})
	if change.Contends() {
		head.DeletedAfter = head.Revision
	}
	head.Revision = s.revision
	s.heads[generation] = head
}

func (s *snapshot) TableByID(id schema.RelationID) *schema.Table     { return s.tables[id] }
func (s *snapshot) Head(generation schema.GenerationID) catalog.Head { return s.heads[generation] }

func (s *snapshot) Since(generation schema.GenerationID, revision schema.Revision) (catalog.Log, bool) {
	records := s.logs[generation].After(revision)
	if len(records) == 0 {
		return nil, s.heads[generation].Revision <= revision
	}
	return records, records[0].Previous <= revision
}
