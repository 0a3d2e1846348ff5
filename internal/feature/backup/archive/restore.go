package archive

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"mime/multipart"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/jackc/pgx/v5/pgconn"

	"hyades/internal/base/batch"
	"hyades/internal/feature/backup"
)

// Restore loads a verified backup in one commit. Without a passphrase,
// sources keep only their addresses, and the roles whose verifiers are sealed have no password.
func (m *Manifest) Restore(ctx context.Context, conn *pgconn.PgConn, place Place, passphrase string) (err error) {
	req := backup.Request{Boundary: rand.Text()}
	if passphrase != "" {
		req.Key, err = m.key(passphrase)
		if err != nil {
			return err
		}
	}
	contents := m.Contents
	contents.Definitions.Roles, err = m.rolesWithVerifiers(req.Key)
	if err != nil {
		return err
	}
	in, out := io.Pipe()
	sent := make(chan error, 1)
	go func() {
		parts := multipart.NewWriter(out)
		err := errors.Join(parts.SetBoundary(req.Boundary), m.send(ctx, place, contents, parts))
		out.CloseWithError(err)
		sent <- err
	}()
	_, err = conn.CopyFrom(ctx, in, statement("RESTORE FROM STDIN", req))
	in.Close()
	if failure := <-sent; failure != nil && !errors.Is(failure, io.ErrClosedPipe) {
		return failure
	}
	return err
}

func (m *Manifest) send(ctx context.Context, place Place, contents backup.Contents, parts *multipart.Writer) error {
	part, err := parts.CreateFormField(backup.PartName(backup.ContentsPart, 0))
	if err == nil {
		err = json.NewEncoder(part).Encode(contents)
	}
	if err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(m.Files)) {
		chain := m.Files[id]
		live, err := readSurvivors(ctx, place, chain.Survivors)
		if err != nil {
			return err
		}
		for i, file := range chain.Layers {
			part, err = parts.CreateFormField(backup.PartName(backup.RowsPart, id))
			if err != nil {
				return err
			}
			rows, err := openRows(ctx, place, file)
			if err != nil {
				return err
			}
			if i < chain.Judged {
				rows = sieve{rows, live}
			}
			var columns []int
			for c := 2; c < rows.Schema().NumFields(); c++ {
				columns = append(columns, c)
			}
			if _, err := batch.Write(part, batch.Select(rows, columns)); err != nil {
				return err
			}
		}
	}
	return parts.Close()
}

type fileRows struct {
	*ipc.Reader
	file io.Closer
}

func openRows(ctx context.Context, place Place, file File) (batch.Reader, error) {
	f, err := place.Open(ctx, file.Name)
	if err != nil {
		return nil, err
	}
	stream, err := ipc.NewReader(bufio.NewReaderSize(f, 1<<20))
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return fileRows{stream, f}, nil
}

func (r fileRows) Next() (arrow.RecordBatch, error) { return r.Read() }
func (r fileRows) Close()                           { _ = r.file.Close() }

// word says which of backup.WordBits rows live.
type word struct{ commit, index, bits int64 }

func integers(rec arrow.RecordBatch, column int) []int64 {
	return rec.Column(column).(*array.Int64).Int64Values()
}

func readSurvivors(ctx context.Context, place Place, file *File) (words []word, err error) {
	if file == nil {
		return nil, nil
	}
	rows, err := openRows(ctx, place, *file)
	if err != nil {
		return nil, err
	}
	err = batch.Each(rows, func(rec arrow.RecordBatch) error {
		indexes, bits := integers(rec, 1), integers(rec, 2)
		for i, commit := range integers(rec, 0) {
			words = append(words, word{commit, indexes[i], bits[i]})
		}
		return nil
	})
	return words, err
}

// sieve lets only the survivors through.
type sieve struct {
	batch.Reader
	live []word
}

func (s sieve) Next() (arrow.RecordBatch, error) {
	for {
		rec, err := s.Reader.Next()
		if err != nil {
			return nil, err
		}
		var kept []int32
		var w word
		ordinals := integers(rec, 1)
		for row, commit := range integers(rec, 0) {
			if index := ordinals[row] / backup.WordBits; commit != w.commit || index != w.index {
				w = s.find(word{commit: commit, index: index})
			}
			if w.bits>>(ordinals[row]%backup.WordBits)&1 == 1 {
				kept = append(kept, int32(row))
			}
		}
		if len(kept) > 0 {
			return batch.Gather([]arrow.RecordBatch{rec}, [][]int32{kept}), nil
		}
	}
}

func (s sieve) find(w word) word {
	if i, found := slices.BinarySearchFunc(s.live, w, func(a, b word) int { return cmp.Or(cmp.Compare(a.commit, b.commit), cmp.Compare(a.index, b.index)) }); found {
		return s.live[i]
	}
	return w
}
