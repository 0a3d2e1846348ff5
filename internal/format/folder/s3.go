package folder

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"hyades/internal/base/disk"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/datafile"
)

// BucketConfig says where a bucket is. Without keys, requests are anonymous: none are ever looked for.
type BucketConfig struct {
	URL                                *url.URL // s3://bucket/prefix
	Endpoint, Region                   string
	AccessKey, SecretKey, SessionToken string
	// Authorities, if set, are trusted in place of the system's. Untrusted is added to the error for a certificate that fails the check.
	Authorities *x509.CertPool
	Untrusted   string
	// TempDir takes the files while they are read.
	TempDir string
}

// Bucket is a folder in S3.
type Bucket struct {
	client                *minio.Client
	name, prefix, tempDir string
	untrusted             string
}

// NewBucket returns a folder in S3. It does not connect yet.
func NewBucket(cfg BucketConfig) (*Bucket, error) {
	endpoint, err := url.Parse(cmp.Or(cfg.Endpoint, "https://s3.amazonaws.com"))
	if err != nil || endpoint.Scheme != "https" && endpoint.Scheme != "http" || endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, `option "endpoint" takes https://HOST[:PORT] or http://HOST[:PORT]`)
	}
	b := &Bucket{name: cfg.URL.Host, prefix: strings.TrimPrefix(strings.Trim(cfg.URL.Path, "/")+"/", "/"), tempDir: cfg.TempDir}
	b.untrusted = cfg.Untrusted
	secure := endpoint.Scheme == "https"
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	if secure && cfg.Authorities != nil {
		transport.TLSClientConfig.RootCAs = cfg.Authorities
	}
	b.client, err = minio.New(endpoint.Host, &minio.Options{
		Creds: credentials.NewStaticV4(cfg.AccessKey, cfg.SecretKey, cfg.SessionToken), Secure: secure, Transport: transport, Region: cfg.Region, MaxRetries: attempts,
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
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	if b.untrusted != "" && (unverified || errors.Is(err, http.ErrSchemeMismatch)) {
		err = fmt.Errorf("%w; %s", err, b.untrusted)
	}
	return sqlerr.New(code, "s3://%s/%s%s: %v", b.name, b.prefix, name, err)
}

// List implements Folder.
func (b *Bucket) List(ctx context.Context, text string) (files []File, err error) {
	p, err := parsePattern(text)
	if err != nil {
		return nil, err
	}
	if err := b.locate(ctx); err != nil {
		return nil, b.failure(ctx, text, err)
	}
	fixed := text[:strings.IndexAny(text+"*", `*?[\`)]
	options := minio.ListObjectsOptions{Prefix: b.prefix + fixed, Recursive: p.folders || strings.Contains(text[len(fixed):], "/")}
	for object := range b.client.ListObjectsIter(ctx, b.name, options) {
		if object.Err != nil {
			return nil, b.failure(ctx, text, object.Err)
		}
		if name := strings.TrimPrefix(object.Key, b.prefix); p.selects(name) {
			files = append(files, File{Name: name, etag: object.ETag})
		}
		if len(files) > MaxFiles {
			break
		}
	}
	if ctx.Err() != nil { // which ends the list early, and says nothing
		return nil, context.Cause(ctx)
	}
	return sorted(files)
}

// Fetch downloads the files, because finding their types may take a second pass. Each must be the version that was listed.
func (b *Bucket) Fetch(ctx context.Context, files []File) (paths []datafile.Path, done func() error, err error) {
	dir, err := os.MkdirTemp(b.tempDir, "s3-")
	if err != nil {
		return nil, nil, err
	}
	done = func() error { return os.RemoveAll(dir) }
	for _, file := range files {
		real, err := b.save(ctx, file, dir)
		if err != nil {
			_ = done()
			return nil, nil, err
		}
		paths = append(paths, datafile.Path{Name: file.Name, Real: real})
	}
	return paths, done, nil
}

func (b *Bucket) save(ctx context.Context, file File, dir string) (string, error) {
	body, err := b.get(ctx, file.Name)
	if isReplaced(err) {
		return "", changed(file.Name)
	}
	if err != nil {
		return "", b.failure(ctx, file.Name, err)
	}
	defer body.Close()
	if file.etag != "" && body.info.ETag != file.etag {
		return "", changed(file.Name)
	}
	if err := disk.CheckRoom(dir, body.info.Size); err != nil {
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

// isReplaced reports whether a request failed because an object that was there has been deleted or written again.
func isReplaced(err error) bool {
	response := minio.ToErrorResponse(err)
	return response.Code == minio.NoSuchKey || response.StatusCode == http.StatusPreconditionFailed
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
