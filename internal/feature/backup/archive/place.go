package archive

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"hyades/internal/base/disk"
)

// Place keeps files under names with slashes. The error for one that is absent is fs.ErrNotExist.
type Place interface {
	// Put makes a file appear whole and durable, or not at all.
	Put(ctx context.Context, name string, data io.Reader) error
	Open(ctx context.Context, name string) (io.ReadCloser, error)
	Remove(ctx context.Context, name string) error
}

// Directory is a place on this machine, readable only by its owner.
type Directory string

func (d Directory) path(name string) string {
	return filepath.Join(string(d), filepath.FromSlash(name))
}

// Put implements Place.
func (d Directory) Put(_ context.Context, name string, data io.Reader) error {
	path := d.path(name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return errors.Join(disk.CopyFile(path, data), disk.SyncDir(string(d)))
}

// Open implements Place.
func (d Directory) Open(_ context.Context, name string) (io.ReadCloser, error) {
	return os.Open(d.path(name))
}

// Remove implements Place. A backup's folder goes with its last file.
func (d Directory) Remove(_ context.Context, name string) error {
	err := os.Remove(d.path(name))
	_ = os.Remove(filepath.Dir(d.path(name)))
	return err
}
