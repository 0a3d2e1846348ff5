package folder

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"os"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"hyades/internal/source"
	"hyades/internal/sqlerr"
	"hyades/internal/store"
)

// BucketConfig says where a bucket is. Without keys, requests are anonymous: none are ever looked for.
type BucketConfig struct {
	URL                                *url.URL // s3://bucket/prefix
	Endpoint, Region                   string
	AccessKey, SecretKey, SessionToken string
	// TempDir takes the files while they are read.
	TempDir string
}

// Bucket is a folder in S3.
type Bucket struct {
	client                *minio.Client
	name, prefix, tempDir string
}

// NewBucket returns a folder in S3. It does not connect yet.
func NewBucket(cfg BucketConfig) (*Bucket, error) {
	endpoint, err := url.Parse(cmp.Or(cfg.Endpoint, "https://s3.amazonaws.com"))
	if err != nil || endpoint.Scheme != "https" && endpoint.Scheme != "http" || endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, `option "endpoint" takes https://HOST[:PORT] or http://HOST[:PORT]`)
	}
	b := &Bucket{name: cfg.URL.Host, prefix: strings.TrimPrefix(strings.Trim(cfg.URL.Path, "/")+"/", "/"), tempDir: cfg.TempDir}
	b.client, err = minio.New(endpoint.Host, &minio.Options{
		Creds: credentials.NewStaticV4(cfg.AccessKey, cfg.SecretKey, cfg.SessionToken), Secure: endpoint.Scheme == "https", Region: cfg.Region, MaxRetries: attempts,
	})
	if err != nil {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "%v", err)
	}
	return b, nil
}

func (b *Bucket) failure(ctx context.Context, name string, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	code := sqlerr.SourceError
	if e, ok := errors.AsType[*url.Error](err); ok {
		code, err = sqlerr.UnableToConnect, e.Err
	}
	return sqlerr.New(code, "s3://%s/%s%s: %v", b.name, b.prefix, name, err)
}

// List implements Folder.
func (b *Bucket) List(ctx context.Context, pattern string) (names []string, err error) {
	if err := checkPattern(pattern); err != nil {
		return nil, err
	}
	if err := b.locate(ctx); err != nil {
		return nil, b.failure(ctx, pattern, err)
	}
	fixed := pattern[:strings.IndexAny(pattern+"*", `*?[\`)]
	options := minio.ListObjectsOptions{Prefix: b.prefix + fixed, Recursive: strings.Contains(pattern[len(fixed):], "/")}
	for object := range b.client.ListObjectsIter(ctx, b.name, options) {
		if object.Err != nil {
			return nil, b.failure(ctx, pattern, object.Err)
		}
		if name := strings.TrimPrefix(object.Key, b.prefix); name != "" && !strings.HasSuffix(name, "/") && matches(pattern, name) {
			if names = append(names, name); len(names) > MaxFiles {
				break
			}
		}
	}
	if ctx.Err() != nil { // which ends the list early, and says nothing
		return nil, context.Cause(ctx)
	}
	return checkCount(names)
}

// Fetch downloads the files, because finding their types may take a second pass.
func (b *Bucket) Fetch(ctx context.Context, names []string) (files []source.Path, done func() error, err error) {
	dir, err := os.MkdirTemp(b.tempDir, "s3-")
	if err != nil {
		return nil, nil, err
	}
	done = func() error { return os.RemoveAll(dir) }
	for _, name := range names {
		real, err := b.save(ctx, name, dir)
		if err != nil {
			_ = done()
			return nil, nil, err
		}
		files = append(files, source.Path{Name: name, Real: real})
	}
	return files, done, nil
}

func (b *Bucket) save(ctx context.Context, name, dir string) (string, error) {
	body, err := b.get(ctx, name)
	if err != nil {
		return "", b.failure(ctx, name, err)
	}
	defer body.Close()
	if err := store.CheckRoom(dir, body.info.Size); err != nil {
		return "", err
	}
	out, err := os.CreateTemp(dir, "")
	if err != nil {
		return "", err
	}
	defer out.Close()
	if _, err := io.Copy(out, body); err != nil {
		return "", err
	}
	return out.Name(), out.Close()
}

// Open reads a file. The error for one that is absent is fs.ErrNotExist.
func (b *Bucket) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	body, err := b.get(ctx, name)
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	} else if err != nil {
		return nil, b.failure(ctx, name, err)
	}
	return body, nil
}

// Put writes a file of up to 10,000 parts. Each has its MD5, which a bucket with Object Lock requires and every server knows.
func (b *Bucket) Put(ctx context.Context, name string, data io.Reader) error {
	if err := b.locate(ctx); err != nil {
		return b.failure(ctx, name, err)
	}
	if _, err := b.client.PutObject(ctx, b.name, b.prefix+name, data, -1, minio.PutObjectOptions{PartSize: 32 << 20, SendContentMd5: true}); err != nil {
		return b.failure(ctx, name, err)
	}
	return nil
}

// Remove deletes a file.
func (b *Bucket) Remove(ctx context.Context, name string) error {
	return b.client.RemoveObject(ctx, b.name, b.prefix+name, minio.RemoveObjectOptions{})
}
