package store

import (
	"context"
	"fmt"
	"strings"
	"time"

	"hyades/internal/batch"
	"hyades/internal/engine"
	"hyades/internal/fault"
	"hyades/internal/schema"
)

// Tx is one transaction on some zones of a file. It is fsynced when it ends.
type Tx struct {
	// Small says that the rows to come are few and in memory, which saves a little on each statement.
	Small bool

	ctx   context.Context
	file  *File
	conn  *engine.Conn
	zones []schema.Zone
	// oldest is set by Clear.
	oldest *schema.Revision
}

func (f *File) transact(ctx context.Context, zones []schema.Zone, body func(*Tx) error) error {
	c, err := f.engine.Conn()
	if err != nil {
		return err
	}
	defer c.Close()
	defer f.writing()()
	return c.Transact(ctx, func() error { return body(&Tx{ctx: ctx, file: f, conn: c, zones: zones}) })
}

// sql writes a statement in which {file} names the file and {zones} selects the transaction's zones.
func (tx *Tx) sql(format string, args ...any) string {
	return strings.NewReplacer("{file}", tx.file.name, "{zones}", inZones("_zone", tx.zones)).Replace(fmt.Sprintf(format, args...))
}

func (tx *Tx) exec(format string, args ...any) (int64, error) {
	return tx.conn.Exec(tx.ctx, tx.sql(format, args...))
}

// consume runs a statement whose first verb is filled by rows, and closes them.
func (tx *Tx) consume(rows batch.Reader, format string, args ...any) (int64, error) {
	// A small estimate makes the input the side that a join builds on.
	const estimate = 1000
	in, err := tx.file.engine.Input(rows, estimate)
	if err != nil {
		return 0, err
	}
	defer in.Close()
	run := tx.conn.Load
	if tx.Small {
		run = tx.conn.Exec
	}
	return run(tx.ctx, tx.sql(format, append([]any{in.SQL()}, args...)...))
}

// Advance brings sorted zones up to a revision. The changes that body makes and
// the zones' new ranges reach the disk together.
func (f *File) Advance(ctx context.Context, zones []schema.Zone, applied schema.Revision, body func(*Tx) error) error {
	before, after := f.Ranges(), Ranges{}
	err := f.transact(ctx, zones, func(tx *Tx) error {
		if err := body(tx); err != nil {
			return err
		}
		if err := fault.At(fault.Applying); err != nil {
			return err
		}
		simple := tx.oldest == nil
		for _, zone := range zones {
			r, known := before[zone]
			if simple = simple && known; tx.oldest != nil {
				r.Oldest = *tx.oldest
			}
			after[zone] = Range{r.Oldest, applied}
		}
		if simple {
			_, err := tx.exec("UPDATE {file}.zones SET applied = %d WHERE %s", applied, inZones("zone", zones))
			return err
		}
		return tx.putRanges(after)
	})
	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil {
		f.ranges = before // undoes Clear
		return err
	}
	f.setRanges(after)
	return nil
}

// putRanges replaces the ranges of the transaction's zones on disk.
func (tx *Tx) putRanges(ranges Ranges) error {
	_, err := tx.exec("DELETE FROM {file}.zones WHERE %s", inZones("zone", tx.zones))
	if err != nil || len(ranges) == 0 {
		return err
	}
	var values []string
	for zone, r := range ranges {
		values = append(values, fmt.Sprintf("(%d, %d, %d)", zone, r.Oldest, r.Applied))
	}
	_, err = tx.exec("INSERT INTO {file}.zones VALUES %s", strings.Join(values, ", "))
	return err
}

// Clear removes every version, to make way for a full copy whose history starts
// at oldest. It shuts readers out, and waits for those that are in.
func (tx *Tx) Clear(oldest schema.Revision) error {
	for !tx.file.shutOut(tx.zones, true) {
		select {
		case <-tx.file.unpinned:
		case <-tx.ctx.Done():
			return context.Cause(tx.ctx)
		}
	}
	tx.oldest = &oldest
	_, err := tx.exec("DELETE FROM {file}.rows WHERE {zones} AND _born < %d", firstUnborn)
	return err
}

// Insert adds the versions of the transaction's zones from rows, which have the stored columns by name.
func (tx *Tx) Insert(rows batch.Reader) (int64, error) {
	return tx.consume(rows, "INSERT INTO {file}.rows BY NAME SELECT * FROM %s WHERE {zones}")
}

// End marks rows as dead. Each of deaths has an identity and _died.
func (tx *Tx) End(deaths batch.Reader) (int64, error) {
	return tx.consume(deaths, endSQL, firstUnborn, schema.Never)
}

// endSQL leaves out staged rows, among which an abandoned twin of a row may lie.
const endSQL = `UPDATE {file}.rows r SET _died = e._died FROM (SELECT * FROM %s WHERE {zones}) e
	WHERE r._commit = e._commit AND r._ordinal = e._ordinal AND r._born < %[2]d AND r._died = %[3]d`

// Number gives the rows that a commit staged for a stream their offsets, from the first of its transaction's, and their time.
func (tx *Tx) Number(commit schema.CommitID, base int64, at time.Time) error {
	_, err := tx.exec("UPDATE {file}.rows SET %s = %d - 1 - %[1]s, %[3]s = make_timestamptz(%d) WHERE {zones} AND _born = %d AND %[1]s < 0",
		schema.Offset.ID.Physical(), base, schema.Appended.ID.Physical(), at.UnixMicro(), unborn(commit))
	return err
}

// Publish gives the rows that a commit staged their birth.
func (tx *Tx) Publish(commit schema.CommitID, born schema.Revision) (int64, error) {
	return tx.exec("UPDATE {file}.rows SET _born = %d WHERE {zones} AND _born = %d", born, unborn(commit))
}

// EndStaged ends the rows whose identities a commit staged.
func (tx *Tx) EndStaged(commit schema.CommitID, died schema.Revision) (int64, error) {
	ends := fmt.Sprintf("(SELECT _zone, _commit, _ordinal, %d AS _died FROM {file}.ends WHERE _by = %d)", died, commit)
	n, err := tx.exec(endSQL, ends, firstUnborn, schema.Never)
	if err == nil {
		_, err = tx.exec("DELETE FROM {file}.ends WHERE _by = %d AND {zones}", commit)
	}
	return n, err
}
