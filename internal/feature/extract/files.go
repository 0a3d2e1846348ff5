package extract

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/disk"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/datafile"
	"hyades/internal/format/pgcopy"
	"hyades/internal/storage/duckdb"
)

// maxNotes bounds those that a record keeps for one extract.
const maxNotes = 10

func (j *copyJob) fromFiles(ctx context.Context) (err error) {
	place, err := j.folder(j.access)
	if err != nil {
		return err
	}
	names, err := place.List(ctx, definitionOf(j.want).Query)
	if err != nil {
		return err
	}
	if len(names) == 0 {
		return sqlerr.New(sqlerr.UndefinedFile, "no file matches %q", definitionOf(j.want).Query)
	}
	paths, done, err := place.Fetch(ctx, names)
	if err != nil {
		return err
	}
	// A file that changed explains any fault in it.
	defer func() { err = cmp.Or(done(), err) }()

	options := j.rules.files
	options.TempDir = j.TempDir
	options.Parquet = &duckdb.FileReader{Memory: j.Memory}
	if j.old != nil && !j.Full {
		options.Former = fieldsOf(j.old)
	}
	options.CheckRoom = func(size int64) error { return disk.CheckRoom(j.TempDir, size) }
	files, err := datafile.OpenPaths(ctx, paths, options)
	if err != nil {
		return fileFailure(sqlerr.BadCopyFileFormat, err)
	}
	defer files.Close()
	start, err := j.set.Savepoint(ctx)
	if err != nil {
		return err
	}
	// Most files are like their first rows, and so are read only once.
	err = j.loadFiles(ctx, files, datafile.Sample)
	if errors.Is(err, datafile.ErrSample) {
		j.set.RollBack(start)
		j.step(func(step *refreshStep) { step.Read = 0 })
		err = j.loadFiles(ctx, files, datafile.AllRows)
	}
	if e, ok := errors.AsType[*sqlerr.Error](err); ok && e.Row > 0 {
		if place, failure := files.Locate(ctx, e.Row); failure == nil {
			located := *e
			located.Message, located.Row = place+": "+e.Message, 0
			return &located
		}
	}
	return err
}

func (j *copyJob) loadFiles(ctx context.Context, files *datafile.Files, depth datafile.Depth) error {
	plan, err := files.Plan(ctx, nil, depth)
	if err != nil {
		return fileFailure(sqlerr.BadCopyFileFormat, err)
	}
	fields := plan.Fields()
	t, err := j.newGeneration(ctx, fields)
	if err != nil {
		return err
	}
	rows := &fileRows{Reader: plan.Read(ctx)}
	defer rows.Close()
	err = j.load(ctx, t, func() (batch.Reader, error) {
		return j.counted(pgcopy.Convert(inOrder(rows, fields, t), t.Columns, j.Env.Values), nil)
	})
	if rows.atypical {
		return datafile.ErrSample
	}
	if err == nil {
		j.step(func(step *refreshStep) { step.Notes = firstNotes(plan.Notes()) })
	}
	return err
}

// firstNotes keeps those that fit in a record. Notes of rows that were left out come first.
func firstNotes(notes []string) []string {
	if len(notes) <= maxNotes {
		return notes
	}
	return append(notes[:maxNotes-1:maxNotes-1], fmt.Sprintf("and %d more notes, which hyades load --dry-run prints", len(notes)-maxNotes+1))
}

// fileRows gives the files' errors a class.
type fileRows struct {
	batch.Reader
	atypical bool
}

func (r *fileRows) Next() (arrow.RecordBatch, error) {
	rec, err := r.Reader.Next()
	if err == io.EOF { //nolint:errorlint // a wrapped one is a failure
		return nil, io.EOF
	}
	r.atypical = errors.Is(err, datafile.ErrSample)
	if err != nil {
		return nil, fileFailure(sqlerr.BadCopyFileFormat, err)
	}
	return rec, nil
}
