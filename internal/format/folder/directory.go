package folder

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"hyades/internal/base/lists"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/datafile"
)

// Directory is a folder of this node.
type Directory struct {
	Fence Fence
	Path  string
}

// List implements Folder. Unlike fs.Glob, it fails at a folder that it cannot read, whose files would be missed.
func (d Directory) List(ctx context.Context, text string) ([]File, error) {
	p, err := parsePattern(text)
	if err != nil {
		return nil, err
	}
	w := walk{Directory: d, pattern: p}
	if err := w.visit(ctx, "", 0); err != nil {
		return nil, err
	}
	return sorted(w.found)
}

// walk gathers the files that a pattern selects.
type walk struct {
	Directory
	pattern pattern
	found   []File
}

func (w *walk) visit(ctx context.Context, dir string, depth int) error {
	real, err := w.Fence.Resolve(filepath.Join(w.Path, dir))
	if err := cmp.Or(context.Cause(ctx), err); err != nil {
		return err
	}
	names, err := w.candidates(real, depth)
	if err != nil {
		return fileError(filepath.Join(w.Path, dir), err)
	}
	for _, name := range names {
		asFile, asFolder := w.pattern.admits(depth, name, false), w.pattern.admits(depth, name, true)
		if !asFile && !asFolder {
			continue
		}
		child := path.Join(dir, name)
		info, err := os.Stat(filepath.Join(real, name))
		switch {
		case errors.Is(err, fs.ErrNotExist) && (!asFile || w.isLiteral(depth)):
		case err != nil:
			return fileError(child, err)
		case info.IsDir() && asFolder:
			if err := w.visit(ctx, child, depth+1); err != nil {
				return err
			}
		case info.Mode().IsRegular() && asFile:
			w.found = append(w.found, File{Name: child})
		}
		if len(w.found) > MaxFiles {
			break
		}
	}
	return nil
}

func (w *walk) isLiteral(depth int) bool {
	return depth < len(w.pattern.segments) && !strings.ContainsAny(w.pattern.segments[depth], `*?[\`)
}

// candidates lists a directory only if the pattern leaves a choice there.
func (w *walk) candidates(dir string, depth int) ([]string, error) {
	if w.isLiteral(depth) {
		return w.pattern.segments[depth : depth+1], nil
	}
	entries, err := os.ReadDir(dir)
	return lists.Map(entries, fs.DirEntry.Name), err
}

// Fetch implements Folder.
func (d Directory) Fetch(_ context.Context, files []File) (paths []datafile.Path, done func() error, err error) {
	var before []fs.FileInfo
	for _, file := range files {
		real, err := d.Fence.Resolve(filepath.Join(d.Path, file.Name))
		if err != nil {
			return nil, nil, err
		}
		info, err := os.Stat(real)
		if err != nil {
			return nil, nil, fileError(file.Name, err)
		}
		paths = append(paths, datafile.Path{Name: file.Name, Real: real})
		before = append(before, info)
	}
	return paths, func() error {
		for i, file := range paths {
			now, err := os.Stat(file.Real)
			if err != nil || !os.SameFile(now, before[i]) || now.Size() != before[i].Size() || !now.ModTime().Equal(before[i].ModTime()) {
				return changed(file.Name)
			}
		}
		return nil
	}, nil
}

// changed is the error that makes a refresh start again.
func changed(name string) error {
	return sqlerr.New(sqlerr.SerializationFailure, "%s changed while it was being read", name)
}
