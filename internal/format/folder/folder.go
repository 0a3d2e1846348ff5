// Package folder finds a source's files, in a directory of this node or in an S3
// bucket. It knows nothing of what is in them.
package folder

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"hyades/internal/base/sqlerr"
	"hyades/internal/format/datafile"
)

// MaxFiles bounds the files of one extract.
const MaxFiles = datafile.MaxFiles

// File is an entry of a listing.
type File struct {
	// Name is its path from the source's root.
	Name string
	// etag tells the version of an object that was listed from any other.
	etag string
}

// Folder is a place with files.
type Folder interface {
	// List returns the files that match a pattern, in order.
	List(ctx context.Context, pattern string) ([]File, error)
	// Fetch makes files readable on this node until done. Either fails with
	// sqlerr.SerializationFailure rather than let a reader mix old files with new.
	Fetch(ctx context.Context, files []File) (paths []datafile.Path, done func() error, err error)
}

// Fence is the part of a node's disk that sources may read.
type Fence struct {
	// Inside is the source directory, if there is one, and Outside the node's own data.
	Inside, Outside string
}

func within(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// Resolve returns the real path of a file or directory within the fence. A relative path starts at the source directory.
func (f Fence) Resolve(name string) (string, error) {
	if f.Inside == "" {
		return "", sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the node has no --source-dir, so it reads no files")
	}
	outside := sqlerr.New(sqlerr.InsufficientPrivilege, "%q is not under the node's --source-dir", name)
	inside, err := filepath.EvalSymlinks(f.Inside)
	if err != nil {
		return "", fileError(f.Inside, err)
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(f.Inside, name)
	}
	// Whether a file exists outside is nobody's business.
	if !within(f.Inside, name) && !within(inside, name) {
		return "", outside
	}
	real, err := filepath.EvalSymlinks(name)
	if err != nil {
		return "", fileError(name, err)
	}
	if data, _ := filepath.EvalSymlinks(f.Outside); !within(inside, real) || within(data, real) {
		return "", outside
	}
	return real, nil
}

// Forbidden reports whether an error is Resolve's refusal to look for a file.
func Forbidden(err error) bool {
	return sqlerr.Is(err, sqlerr.ObjectNotInPrerequisiteState, sqlerr.InsufficientPrivilege)
}

func fileError(name string, err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	return sqlerr.New(sqlerr.UndefinedFile, "%s: %v", name, err)
}

// sorted puts a listing in order, unless it is too long.
func sorted(files []File) ([]File, error) {
	if len(files) > MaxFiles {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "more than %d files match", MaxFiles)
	}
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.Name, b.Name) })
	return files, nil
}
