package archive

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime/multipart"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"hyades/internal/base/quote"
	"hyades/internal/base/schema"
	"hyades/internal/feature/backup"
)

// taker is one backup being written.
type taker struct {
	*Manifest
	place   Place
	written []string
}

// Take writes a backup. With a base, it writes only the rows that the base lacks.
func Take(ctx context.Context, conn *pgconn.PgConn, place Place, base *Manifest, passphrase string) (_ *Manifest, err error) {
	name := time.Now().UTC().Format("20060102T150405Z-") + strings.ToLower(rand.Text()[:6])
	t := &taker{Manifest: &Manifest{Name: name, Salt: rand.Text(), Files: map[schema.RelationID]Chain{}}, place: place}
	defer func() {
		for _, name := range t.written {
			if err == nil {
				return
			}
			// What is left is only clutter, and a place that is down would be waited for at each file.
			if failure := place.Remove(context.WithoutCancel(ctx), name); failure != nil && !errors.Is(failure, fs.ErrNotExist) {
				return
			}
		}
	}()
	req := backup.Request{Boundary: rand.Text()}
	req.Key, err = t.key(passphrase)
	if err != nil {
		return nil, err
	}
	if base != nil {
		req.Base = &base.Snapshot
	}
	in, out := io.Pipe()
	stored := make(chan error, 1)
	go func() {
		err := t.store(ctx, multipart.NewReader(in, req.Boundary))
		if err == nil {
			_, err = io.Copy(io.Discard, in)
		}
		in.CloseWithError(err)
		stored <- err
	}()
	_, err = conn.CopyTo(ctx, out, statement("BACKUP TO STDOUT", req))
	out.Close()
	if failure := <-stored; err == nil || errors.Is(err, failure) {
		err = failure
	}
	if err != nil {
		return nil, err
	}
	if base != nil {
		t.buildOn(base)
	}
	if err := t.sealVerifiers(req.Key, passphrase); err != nil {
		return nil, err
	}
	return t.Manifest, t.finish(ctx)
}

func statement(command string, req backup.Request) string {
	text, _ := json.Marshal(req) // plain data
	return command + " " + quote.String(string(text))
}

func (t *taker) put(ctx context.Context, name string, data io.Reader) (File, error) {
	name = t.Name + "/" + name
	t.written = append(t.written, name)
	return measure(name, data, func(r io.Reader) error { return t.place.Put(ctx, name, r) })
}

func (t *taker) store(ctx context.Context, parts *multipart.Reader) error {
	for {
		part, err := parts.NextPart()
		if err != nil {
			return err
		}
		kind, id := backup.ParsePartName(part.FormName())
		if kind == backup.ContentsPart {
			return json.NewDecoder(part).Decode(&t.Contents)
		} else if kind != backup.RowsPart && kind != backup.SurvivorsPart {
			return errors.New("the node makes backups of a later format: use a later client")
		}
		file, err := t.put(ctx, fmt.Sprintf("%d.%s.arrows", id, kind), part)
		if err != nil {
			return err
		}
		chain := t.Files[id]
		if kind == backup.RowsPart {
			chain.Layers = []File{file}
		} else {
			chain.Survivors = &file
		}
		t.Files[id] = chain
	}
}

func (t *taker) buildOn(base *Manifest) {
	for id, holds := range t.Tables {
		if !holds.Continues {
			continue
		}
		chain, fresh := base.Files[id], t.Files[id]
		if fresh.Survivors != nil {
			chain.Survivors, chain.Judged = fresh.Survivors, len(chain.Layers)
		}
		chain.Layers = append(chain.Layers, fresh.Layers...)
		t.Files[id] = chain
	}
}

// finish writes the manifest, and only then points at it.
func (t *taker) finish(ctx context.Context) error {
	if err := t.CheckFormat(); err != nil {
		return err
	}
	data, err := json.Marshal(t.Manifest)
	if err != nil {
		return err
	}
	if _, err := t.put(ctx, manifestFile, bytes.NewReader(data)); err != nil {
		return err
	}
	if _, err := t.put(ctx, checksumFile, bytes.NewReader(checksumLine(data))); err != nil {
		return err
	}
	t.written = nil // a put that reports failure may yet have happened
	return t.place.Put(ctx, latestFile, strings.NewReader(t.Name+"\n"))
}
