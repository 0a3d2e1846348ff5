package datafile

import (
	"bufio"
	"compress/bzip2"
	"encoding/hex"
	"io"
	"regexp"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

type codec struct {
	magic     *regexp.Regexp // matches the first bytes, in hexadecimal
	extension string
	open      func(io.Reader) (io.ReadCloser, error)
}

var codecs = []codec{
	{regexp.MustCompile("^1f8b"), ".gz", func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }},
	{regexp.MustCompile("^(28b52ffd|5.2a4d18)"), ".zst", func(r io.Reader) (io.ReadCloser, error) {
		d, err := zstd.NewReader(r)
		if err != nil {
			return nil, err
		}
		return d.IOReadCloser(), nil
	}},
	{regexp.MustCompile("^425a683.(31415926|17724538)"), ".bz2", func(r io.Reader) (io.ReadCloser, error) { return io.NopCloser(bzip2.NewReader(r)), nil }},
	{regexp.MustCompile("^fd377a585a00"), ".xz", func(r io.Reader) (io.ReadCloser, error) {
		d, err := xz.NewReader(r)
		return io.NopCloser(d), err
	}},
}

// decompress returns nil for content that is not compressed.
func decompress(in *bufio.Reader) (io.ReadCloser, error) {
	start, _ := in.Peek(8) // a failure comes back at the next read
	for _, c := range codecs {
		if c.magic.MatchString(hex.EncodeToString(start)) {
			return c.open(in)
		}
	}
	return nil, nil
}

// Decompress returns the content of a file that may be compressed, and its extension in lower case apart from that.
func Decompress(in *bufio.Reader, name string) (content io.ReadCloser, extension string, err error) {
	_, extension = splitName(name)
	content, err = decompress(in)
	if content == nil {
		content = io.NopCloser(in)
	}
	return content, extension, err
}
