package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"hyades/internal/base/batch"
	"hyades/internal/base/disk"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/query/tree"
)

// A commit that is too large for its record is staged: each copy of a zone stores the rows, fsynced, before it commits.
//
//   - Inserted rows go straight into the table as provisional versions. Their begin revision is past every
//     real one, so no reader sees them, and applying the commit only updates that column.
//   - Deleted rows' identities wait in a table of their own, under the commit's id.
//
// Staging takes no lock and moves no range. If the commit never happens its rows are garbage,
// which the caller finds with CountProvisional and removes with Discard.

// Part is one of the two kinds of row in a write set.
type Part int

// The parts, which also index Tally.
const (
	Added Part = iota // rows with their zones and identities
	Ended             // identities
)

// Tally counts each part of a write set.
type Tally [2]int64

// Plus returns the tally with a zone's part of a change added.
func (t Tally) Plus(z catalog.ZoneChange) Tally { return Tally{t[Added] + z.Added, t[Ended] + z.Ended} }

// TallyIn counts a change's rows in some zones.
func TallyIn(change catalog.Change, zones []schema.Zone) (t Tally) {
	for _, z := range change.Zones {
		if slices.Contains(zones, z.Zone) {
			t = t.Plus(z)
		}
	}
	return t
}

// A provisional row's begin revision is past every revision, and says which commit staged it. Its identity
// cannot: the entries that fill a new index have those of their rows.
const firstProvisional schema.Revision = 1 << 62

func provisional(commit schema.CommitID) schema.Revision {
	return firstProvisional + schema.Revision(commit)
}

// ErrIncomplete means that a change did not have as many rows as its record says.
var ErrIncomplete = errors.New("rows are missing")

// Stage writes one part of a commit's rows in sorted zones, invisible and fsynced, and closes them. After an error
// some may stay. Added rows go straight into the table, so that applying them is only an update of their begin revision.
func (f *File) Stage(ctx context.Context, commit schema.CommitID, zones []schema.Zone, part Part, rows batch.Reader) (int64, error) {
	return f.stage(commit, part, rows, func(p piece, how insertion) error {
		if err := acquire(ctx, f.stagers, 1); err != nil {
			return err
		}
		defer f.stagers.Release(1)
		if slices.Contains(f.fenced, commit) {
			return errFenced
		}
		return f.insert(ctx, zones, p, how)
	})
}

// stage calls insert with each piece of one part of a commit's rows.
func (f *File) stage(commit schema.CommitID, part Part, rows batch.Reader, insert func(piece, insertion) error) (n int64, err error) {
	defer f.stagings.Add(1)
	how := insertion{table: rowsTable, outputs: slices.Concat(everyColumn, assign(beginColumn, provisional(commit))), among: stagedBy(commit)}
	if part == Ended {
		how = insertion{table: deletesTable, outputs: slices.Concat(assign(deleterColumn, commit), identityOutputs), among: is(deleterColumn, commit)}
	}
	err = f.store.eachPiece(f.charged(rows), f.store.cfg.PieceBytes, func(p piece) error {
		if err := disk.CheckRoom(f.store.cfg.Dir, 0); err != nil && part == Added {
			return err
		}
		n += p.rows
		return insert(p, how)
	})
	return n, err
}

// A writer that gets no answer to a chunk counts the node out, and may then have it copy the rows from
// a holder. If the chunk was only late, the node would have those rows twice. So Restage first fences
// the commit off from Stage. That need not be on disk, since no request outlives the process.

// maxFenced is far more commits than are restaged in a file while a late chunk is on its way.
const maxFenced = 4096

var errFenced = sqlerr.New(sqlerr.Unavailable, "the chunk is late: its rows have been copied from another node")

// fence waits for the pieces that are being staged, and has Stage refuse any more of a commit.
func (f *File) fence(ctx context.Context, commit schema.CommitID) error {
	if err := acquire(ctx, f.stagers, allWriters); err != nil {
		return err
	}
	defer f.stagers.Release(allWriters)
	if !slices.Contains(f.fenced, commit) {
		f.fenced = append(f.fenced[max(len(f.fenced)+1-maxFenced, 0):], commit)
	}
	return nil
}

// Restage makes whole what a commit has staged in a zone, by replacing it with another holder's rows.
// After an error the zone may have fewer than before, which are of no more use than those were.
func (f *File) Restage(ctx context.Context, commit schema.CommitID, zone schema.Zone, want Tally, fetch func(Part) (batch.Reader, error)) error {
	if err := acquire(ctx, f.restaging, 1); err != nil {
		return err
	}
	defer f.restaging.Release(1)
	if err := f.fence(ctx, commit); err != nil {
		return err
	}
	counted, err := f.CountProvisional(ctx)
	if err != nil || counted.Staged[commit][zone] == want {
		return err
	}
	zones := []schema.Zone{zone}
	if counted.Staged[commit][zone] != (Tally{}) {
		if err := f.unstage(ctx, []Span{{commit, commit}}, inZones(zones), time.Time{}); err != nil {
			return err
		}
	}
	for _, part := range []Part{Added, Ended} {
		if want[part] == 0 {
			continue
		}
		rows, err := fetch(part)
		if err != nil {
			return err
		}
		n, err := f.stage(commit, part, rows, func(p piece, how insertion) error { return f.insert(ctx, zones, p, how) })
		if err != nil {
			return err
		}
		if n != want[part] {
			return fmt.Errorf("got %d staged rows of %d: %w", n, want[part], ErrIncomplete)
		}
	}
	return nil
}

func (f *File) unstage(ctx context.Context, pieces []Span, where tree.Scalar, until time.Time) error {
	for part, at := range staging {
		if _, err := f.removeWhere(ctx, at.table, allOf(labelled(Part(part), pieces), where), until); err != nil {
			return err
		}
	}
	return nil
}

// Discard deletes all that is staged under some ids, at least one. If it is given a time to stop at, the rest waits for the next call.
func (f *File) Discard(ctx context.Context, commits []schema.CommitID, until time.Time) error {
	if err := f.unstage(ctx, spansOf(commits), nil, until); !errors.Is(err, errTimeUp) {
		return err
	}
	return nil
}

// Staged streams one part of what a commit has staged in sorted zones, and not yet applied.
func (f *File) Staged(ctx context.Context, commit schema.CommitID, zones []schema.Zone, part Part) (batch.Reader, error) {
	if part == Added {
		columns := &tree.Star{Except: []string{beginColumn.Name, endColumn.Name}}
		return f.query(ctx, tree.Select(f.where(rowsTable, inZones(zones), stagedBy(commit)), tree.Unnamed(columns)...))
	}
	return f.query(ctx, tree.Select(f.where(deletesTable, is(deleterColumn, commit), inZones(zones)), identityOutputs...))
}

// Provisional is what is staged in a file, by commit and zone.
type Provisional struct {
	Staged   map[schema.CommitID]map[schema.Zone]Tally
	stagings int64
}

// CountProvisional counts the staged rows.
func (f *File) CountProvisional(ctx context.Context) (Provisional, error) {
	counted := Provisional{map[schema.CommitID]map[schema.Zone]Tally{}, f.stagings.Load()}
	count := func(part Part, rows tree.Relation, commit tree.Scalar) tree.Relation {
		return &tree.Aggregate{Input: rows, Keys: tree.Unnamed(commit, bigint(zoneColumn)), Calls: tree.Unnamed(bigint(tree.Num(part)), tree.CountRows())}
	}
	inserts := f.where(rowsTable, tree.Cmp(beginColumn, tree.Ge, tree.Num(firstProvisional)))
	inserter := tree.Subtract.Call(tree.Bigint, beginColumn, tree.Num(firstProvisional))
	rows, err := f.integers(ctx, tree.Unite(count(Added, inserts, inserter), count(Ended, f.table(deletesTable), deleterColumn)))
	for _, row := range rows {
		commit, zone := schema.CommitID(row[0]), schema.Zone(row[1])
		if counted.Staged[commit] == nil {
			counted.Staged[commit] = map[schema.Zone]Tally{}
		}
		tally := counted.Staged[commit][zone]
		tally[row[2]] = row[3]
		counted.Staged[commit][zone] = tally
	}
	return counted, err
}

// StagedSince reports whether rows have been staged since a count.
func (f *File) StagedSince(counted Provisional) bool { return f.stagings.Load() != counted.stagings }
