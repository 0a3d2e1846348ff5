package folder

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"syscall"
	"time"

	"github.com/minio/minio-go/v7"

	"hyades/internal/base/retry"
)

// The client library repeats a request that fails for a passing reason, after a random pause of up to a
// second. It does not repeat the search for a bucket's region, nor go on with a download that breaks off.
const (
	// attempts makes a request outlast about 10 seconds of failures.
	attempts = 24
	pause    = 500 * time.Millisecond
)

// passing reports whether an error may be gone at the next attempt.
func passing(err error) bool {
	status := minio.ToErrorResponse(err).StatusCode
	if status != 0 {
		return status >= 500 && status != http.StatusNotImplemented || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
	}
	if e, ok := errors.AsType[net.Error](err); ok && e.Timeout() {
		return true
	}
	broken := []error{io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.ECONNREFUSED, syscall.EPIPE}
	return slices.ContainsFunc(broken, func(kind error) bool { return errors.Is(err, kind) })
}

func wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(pause):
		return nil
	}
}

// locate finds the bucket's region, if none was given. The client then remembers it.
func (b *Bucket) locate(ctx context.Context) error {
	return retry.Policy{Pause: pause, MaxAttempts: attempts}.Do(ctx, func() error {
		_, err := b.client.GetBucketLocation(ctx, b.name)
		if err != nil && passing(err) {
			return retry.Again(err)
		}
		return err
	})
}

// download is an object's bytes. If they break off it asks for the rest, provided that the object is still the same.
type download struct {
	ctx    context.Context
	bucket *Bucket
	name   string
	info   minio.ObjectInfo
	body   io.ReadCloser
	offset int64
	breaks int // since the last byte
}

// get returns the client library's error.
func (b *Bucket) get(ctx context.Context, name string) (*download, error) {
	if err := b.locate(ctx); err != nil {
		return nil, err
	}
	body, info, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, b.prefix+name, minio.GetObjectOptions{})
	return &download{ctx: ctx, bucket: b, name: name, info: info, body: body}, err
}

func (d *download) Read(p []byte) (int, error) {
	for {
		n, err := d.body.Read(p)
		d.offset += int64(n)
		switch {
		case n > 0:
			d.breaks = 0
			return n, nil // an error comes again at the next read
		case err == nil:
			return 0, nil
		case d.offset == d.info.Size, d.info.Size < 0 && errors.Is(err, io.EOF):
			return 0, io.EOF
		}
		err = d.resume(err)
		if isReplaced(err) {
			return 0, changed(d.name)
		}
		if err != nil {
			return 0, d.bucket.failure(d.ctx, d.name, err)
		}
	}
}

func (d *download) resume(cause error) error {
	d.breaks++
	var rest minio.GetObjectOptions
	if d.breaks == attempts || rest.SetMatchETag(d.info.ETag) != nil {
		return cause
	}
	if d.offset > 0 {
		_ = rest.SetRange(d.offset, 0) // which is valid: from there to the end
	}
	if err := wait(d.ctx); err != nil {
		return err
	}
	body, info, _, err := minio.Core{Client: d.bucket.client}.GetObject(d.ctx, d.bucket.name, d.bucket.prefix+d.name, rest)
	if err != nil {
		return err
	}
	_ = d.body.Close()
	d.body = body
	if info.ETag != d.info.ETag || info.Size != d.info.Size-d.offset {
		return errors.New("the download broke off, and the server did not send the rest of the same file")
	}
	return nil
}

func (d *download) Close() error { return d.body.Close() }
