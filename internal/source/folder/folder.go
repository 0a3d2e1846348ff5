// Package folder finds a source's files, in a directory of this node or in an S3
// bucket. It knows nothing of what is in them.
package folder

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"hyades/internal/source"
	"hyades/internal/sqlerr"
)

// MaxFiles bounds the files of one extract.
const MaxFiles = 10_000

// Folder is a place with files.
type Folder interface {
	// List returns, in order, the names of the files that match a pattern.
	List(ctx context.Context, pattern string) ([]string, error)
	// Fetch makes files readable on this node until done, which fails if they changed in the meantime.
	Fetch(ctx context.Context, names []string) (files []source.Path, done func() error, err error)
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

func checkPattern(pattern string) error {
	if _, err := path.Match(pattern, ""); err != nil || !fs.ValidPath(pattern) {
		return sqlerr.New(sqlerr.InvalidParameterValue, "%q is not a file's name or a pattern within the source", pattern).
			WithHint("Write a path from the source's folder, such as 'sales/*.csv'.")
	}
	return nil
}

// matches is path.Match, but a wildcard passes over hidden files, and those that spreadsheets and Spark leave beside the data.
func matches(pattern, name string) bool {
	ok, _ := path.Match(pattern, name)
	base := path.Base(name)
	return ok && (!strings.ContainsAny(base[:1], "._~") || path.Base(pattern)[0] == base[0])
}

func checkCount(names []string) ([]string, error) {
	if len(names) > MaxFiles {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "more than %d files match", MaxFiles)
	}
	slices.Sort(names)
	return names, nil
}

// Directory is a folder of this node.
type Directory struct {
	Fence Fence
	Path  string
}

// List implements Folder.
func (d Directory) List(_ context.Context, pattern string) ([]string, error) {
	root, err := d.Fence.Resolve(d.Path)
	if err := cmp.Or(checkPattern(pattern), err); err != nil {
		return nil, err
	}
	if _, err := os.ReadDir(root); err != nil {
		return nil, fileError(d.Path, err)
	}
	names, _ := fs.Glob(os.DirFS(root), pattern) // the pattern has been checked
	return checkCount(slices.DeleteFunc(names, func(name string) bool {
		info, err := os.Stat(filepath.Join(root, name))
		return !matches(pattern, name) || err == nil && !info.Mode().IsRegular()
	}))
}

// Fetch implements Folder.
func (d Directory) Fetch(_ context.Context, names []string) (files []source.Path, done func() error, err error) {
	var before []fs.FileInfo
	for _, name := range names {
		real, err := d.Fence.Resolve(filepath.Join(d.Path, name))
		if err != nil {
			return nil, nil, err
		}
		info, err := os.Stat(real)
		if err != nil {
			return nil, nil, fileError(name, err)
		}
		files, before = append(files, source.Path{Name: name, Real: real}), append(before, info)
	}
	return files, func() error {
		for i, f := range files {
			if now, err := os.Stat(f.Real); err != nil || now.Size() != before[i].Size() || !now.ModTime().Equal(before[i].ModTime()) {
				return sqlerr.New(sqlerr.SerializationFailure, "%s changed while it was being read", f.Name)
			}
		}
		return nil
	}, nil
}
