package disk

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
)

// DraftSuffix ends the name of a file that WriteFile has not finished.
const DraftSuffix = ".new"

// WriteFile replaces a file atomically and durably, readable only by its owner.
func WriteFile(path string, data []byte) error { return CopyFile(path, bytes.NewReader(data)) }

// CopyFile is WriteFile for a stream.
func CopyFile(path string, data io.Reader) error {
	f, err := os.OpenFile(path+DraftSuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		_ = os.Remove(f.Name())
		return err
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// SyncDir makes the names in a directory durable.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
