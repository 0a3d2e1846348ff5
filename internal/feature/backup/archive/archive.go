// Package archive keeps backups as files on the client's side: a folder for each, with a
// checksummed manifest that names every file that it needs, earlier backups' included.
// It reaches a cluster only through package backup's two statements.
package archive

import (
	"bytes"
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"strings"

	"hyades/internal/base/schema"
	"hyades/internal/feature/backup"
)

const (
	latestFile   = "latest" // names the last backup that was finished
	manifestFile = "manifest.json"
	checksumFile = "manifest.sha256"
	maxManifest  = 256 << 20
	keyRounds    = 600_000
)

var validName = regexp.MustCompile(`^\d{8}T\d{6}Z-[a-z2-7]{6}$`)

// ErrNone is returned for a place without a finished backup.
var ErrNone = errors.New(`it has no file "latest", so it holds no finished backup`)

// Manifest describes a backup. Its JSON is a storage format.
type Manifest struct {
	Name string `json:"name"`
	backup.Contents
	// Salt makes a key from the passphrase.
	Salt string `json:"salt"`
	// SealedVerifiers has those that were taken out of the roles, under that key.
	SealedVerifiers []byte `json:"sealed_verifiers,omitempty"`

	Files map[schema.RelationID]Chain `json:"files"`
}

// Chain is the files of a table. Its rows are those of the layers, less those of the first Judged that are not among the survivors.
type Chain struct {
	Layers    []File `json:"layers"`
	Survivors *File  `json:"survivors,omitempty"`
	Judged    int    `json:"judged,omitempty"`
}

// File is one part that a node sent.
type File struct {
	Name   string `json:"name"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

func (m *Manifest) files() (files []File) {
	for _, chain := range m.Files {
		files = append(files, chain.Layers...)
		if chain.Survivors != nil {
			files = append(files, *chain.Survivors)
		}
	}
	return files
}

// Totals returns the backup's rows, and the bytes of those files that are in its own folder.
func (m *Manifest) Totals() (rows, own int64) {
	for _, holds := range m.Tables {
		rows += holds.Rows
	}
	for _, f := range m.files() {
		if strings.HasPrefix(f.Name, m.Name) {
			own += f.Size
		}
	}
	return rows, own
}

func (m *Manifest) key(passphrase string) ([]byte, error) {
	return pbkdf2.Key(sha256.New, passphrase, []byte(m.Salt), keyRounds, backup.KeySize)
}

func checksumLine(manifest []byte) []byte {
	return fmt.Appendf(nil, "%x  %s\n", sha256.Sum256(manifest), manifestFile)
}

func readSmall(ctx context.Context, place Place, name string) ([]byte, error) {
	f, err := place.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxManifest))
}

// Load returns the named backup's manifest, or the latest's.
func Load(ctx context.Context, place Place, name string) (*Manifest, error) {
	if name == "" {
		text, err := readSmall(ctx, place, latestFile)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, ErrNone
		} else if err != nil {
			return nil, err
		}
		name = strings.TrimSpace(string(text))
		if !validName.MatchString(name) {
			return nil, fmt.Errorf("file %q is damaged: choose a backup with --name", latestFile)
		}
	} else if !validName.MatchString(name) {
		return nil, fmt.Errorf("%q is not the name of a backup's folder", name)
	}
	data, err := readSmall(ctx, place, name+"/"+manifestFile)
	if err != nil {
		return nil, err
	}
	sum, err := readSmall(ctx, place, name+"/"+checksumFile)
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(sum, checksumLine(data)) {
		return nil, fmt.Errorf("%s/%s does not match its checksum: it has been altered or cut short", name, manifestFile)
	}
	m := new(Manifest)
	// A later format may not even parse, so its number is looked at first.
	err = json.Unmarshal(data, m)
	if err := m.CheckFormat(); err != nil {
		return nil, err
	}
	return m, err
}

// Verify reads every file that a backup needs.
func (m *Manifest) Verify(ctx context.Context, place Place) error {
	for _, want := range m.files() {
		if !fs.ValidPath(want.Name) {
			return fmt.Errorf("the manifest names a file outside the backup, %q", want.Name)
		}
		f, err := place.Open(ctx, want.Name)
		if err != nil {
			return err
		}
		got, err := measure(want.Name, f, func(r io.Reader) error { _, err := io.Copy(io.Discard, r); return err })
		_ = f.Close()
		switch {
		case err != nil || ctx.Err() != nil:
			return errors.Join(err, ctx.Err())
		case got.Size != want.Size:
			return fmt.Errorf("%s has %d bytes, and should have %d", want.Name, got.Size, want.Size)
		case got != want:
			return fmt.Errorf("%s does not match its checksum: it has been altered", want.Name)
		}
	}
	return nil
}

// measure describes the data that consume reads.
func measure(name string, data io.Reader, consume func(io.Reader) error) (File, error) {
	hash, size := sha256.New(), new(counter)
	err := consume(io.TeeReader(data, io.MultiWriter(hash, size)))
	return File{name, int64(*size), fmt.Sprintf("%x", hash.Sum(nil))}, err
}

type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}
