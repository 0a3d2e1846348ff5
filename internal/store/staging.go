package store

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"hyades/internal/batch"
	"hyades/internal/catalog"
	"hyades/internal/schema"
)

// Part is one of the two kinds of row in a change set.
type Part int

// The parts, which also index Tally.
const (
	Added Part = iota // rows with their zones and identities
	Ended             // identities
)

// Tally counts each part of a change set.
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

// A staged row's _born is past every revision, and says which commit staged it. Its identity
// cannot: the entries that fill a new index have those of their rows.
const firstUnborn schema.Revision = 1 << 62

func unborn(commit schema.CommitID) schema.Revision { return firstUnborn + schema.Revision(commit) }

// ErrIncomplete means that a change did not have as many rows as its record says.
var ErrIncomplete = errors.New("rows are missing")

// Stage writes one part of a commit's rows in sorted zones, invisible and fsynced.
// Added rows go straight into the table, so that applying them is only an update of _born.
func (f *File) Stage(ctx context.Context, commit schema.CommitID, zones []schema.Zone, part Part, rows batch.Reader) (n int64, err error) {
	defer f.stagings.Add(1)
	defer rows.Close()
	err = f.transact(ctx, zones, func(tx *Tx) error {
		n, err = tx.stage(commit, part, f.charged(rows))
		return err
	})
	return n, err
}

func (tx *Tx) stage(commit schema.CommitID, part Part, rows batch.Reader) (int64, error) {
	if err := CheckRoom(filepath.Dir(tx.file.path), 0); err != nil && part == Added {
		rows.Close()
		return 0, err
	}
	if part == Added {
		return tx.consume(rows, "INSERT INTO {file}.rows BY NAME SELECT *, %[2]d AS _born FROM %[1]s WHERE {zones}", unborn(commit))
	}
	return tx.consume(rows, "INSERT INTO {file}.ends SELECT %[2]d, _zone, _commit, _ordinal FROM %[1]s WHERE {zones}", commit)
}

// Restage replaces whatever a commit has staged in sorted zones by another holder's rows, if they are complete.
func (f *File) Restage(ctx context.Context, commit schema.CommitID, zones []schema.Zone, want Tally, fetch func(Part) (batch.Reader, error)) error {
	select {
	case f.restaging <- struct{}{}:
		defer func() { <-f.restaging }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer f.stagings.Add(1)
	return f.transact(ctx, zones, func(tx *Tx) error {
		if err := tx.unstage(commit, "{zones}"); err != nil {
			return err
		}
		for _, part := range []Part{Added, Ended} {
			if want[part] == 0 {
				continue
			}
			rows, err := fetch(part)
			if err != nil {
				return err
			}
			n, err := tx.stage(commit, part, rows)
			if err != nil {
				return err
			}
			if n != want[part] {
				return fmt.Errorf("got %d staged rows of %d: %w", n, want[part], ErrIncomplete)
			}
		}
		return nil
	})
}

func (tx *Tx) unstage(commit schema.CommitID, where string) error {
	_, err := tx.exec(`DELETE FROM {file}.rows WHERE _born = %[2]d AND %[3]s;
		DELETE FROM {file}.ends WHERE _by = %[1]d AND %[3]s`, commit, unborn(commit), where)
	return err
}

// Discard deletes all that a commit has staged.
func (f *File) Discard(ctx context.Context, commit schema.CommitID) error {
	return f.transact(ctx, nil, func(tx *Tx) error { return tx.unstage(commit, "true") })
}

// Staged streams one part of what a commit has staged in sorted zones, and not yet applied.
func (f *File) Staged(ctx context.Context, commit schema.CommitID, zones []schema.Zone, part Part) (batch.Reader, error) {
	if part == Added {
		return f.query(ctx, "SELECT * EXCLUDE (_born, _died) FROM %s.rows WHERE %s AND _born = %d", f.name, inZones("_zone", zones), unborn(commit))
	}
	return f.query(ctx, "SELECT * EXCLUDE (_by) FROM %s.ends WHERE _by = %d AND %s", f.name, commit, inZones("_zone", zones))
}

// Census is what is staged in a file, by commit and zone.
type Census struct {
	Staged   map[schema.CommitID]map[schema.Zone]Tally
	stagings int64
}

// Census counts the staged rows.
func (f *File) Census(ctx context.Context) (Census, error) {
	census := Census{map[schema.CommitID]map[schema.Zone]Tally{}, f.stagings.Load()}
	rows, err := f.integers(ctx, `SELECT _born - %[4]d, _zone::BIGINT, %[1]d::BIGINT, count(*) FROM %[3]s.rows WHERE _born >= %[4]d GROUP BY ALL
		UNION ALL SELECT _by, _zone::BIGINT, %[2]d::BIGINT, count(*) FROM %[3]s.ends GROUP BY ALL`, Added, Ended, f.name, firstUnborn)
	for _, row := range rows {
		commit, zone := schema.CommitID(row[0]), schema.Zone(row[1])
		if census.Staged[commit] == nil {
			census.Staged[commit] = map[schema.Zone]Tally{}
		}
		tally := census.Staged[commit][zone]
		tally[row[2]] = row[3]
		census.Staged[commit][zone] = tally
	}
	return census, err
}

// Outdated reports whether rows have been staged since a census.
func (f *File) Outdated(census Census) bool { return f.stagings.Load() != census.stagings }
