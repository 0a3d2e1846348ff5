package source

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// file is one input. It can be read any number of times.
type file struct {
	*Files
	name   string // as the user gave it
	path   string // a regular file: name, or a temporary copy
	size   int64
	format Format
	header header
	// verified says that a workbook has passed the checks that need doing only once.
	verified bool
}

var extensions = map[string]Format{
	".csv": CSV, ".tsv": TSV, ".tab": TSV, ".parquet": Parquet, ".xlsx": XLSX, ".xlsm": XLSX,
	".jsonl": JSONLines, ".ndjson": JSONLines, ".json": JSONLines,
}

func (s *Files) open(ctx context.Context, path Path) (*file, error) {
	f := &file{Files: s, name: path.Name, path: path.Real}
	if err := f.prepare(ctx); err != nil {
		return nil, f.failure(err)
	}
	rows, err := f.scan(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer rows.close()
	f.header = rows.header()
	return f, nil
}

// prepare finds the format, and makes sure that path can be read as it needs.
func (f *file) prepare(ctx context.Context) error {
	in := os.Stdin
	if f.path == "-" {
		f.name = "standard input"
	} else {
		var err error
		if in, err = os.Open(f.path); err != nil {
			return err
		}
		defer in.Close()
	}
	info, err := in.Stat()
	if err != nil {
		return err
	}
	f.size = info.Size()
	if info.IsDir() {
		return errors.New("it is a directory; name the files in it")
	}
	if in == os.Stdin || !info.Mode().IsRegular() {
		if err := f.copyFrom(ctx, in); err != nil {
			return err
		}
	}

	content, err := f.content()
	if err != nil {
		return err
	}
	defer content.Close()
	start, err := content.Peek(8)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if f.format = f.options.Format; f.format == "" {
		if f.format, err = formatOf(f.name, start); err != nil {
			return err
		}
	}
	if content.compressed && (f.format == Parquet || f.format == XLSX) {
		return f.copyFrom(ctx, content) // these are read from the end
	}
	return nil
}

// splitName returns a file's name in lower case without its extension, and that extension, leaving out any of compression.
func splitName(name string) (stem, extension string) {
	name = strings.ToLower(filepath.Base(name))
	for _, c := range codecs {
		name = strings.TrimSuffix(name, c.extension)
	}
	return strings.TrimSuffix(name, filepath.Ext(name)), filepath.Ext(name)
}

// TableName returns a name for the table that a file holds, and whether its extension is that of a known format.
func TableName(file string) (name string, known bool) {
	stem, extension := splitName(file)
	return columnName(stem), extensions[extension] != ""
}

func formatOf(name string, start []byte) (Format, error) {
	_, extension := splitName(name)
	format, named := extensions[extension]
	switch {
	case extension == ".zip":
		return "", errors.New("it is a zip archive; unpack it first")
	case bytes.HasPrefix(start, []byte("\xd0\xcf\x11\xe0")):
		return "", errors.New("it is an xls or password-protected workbook; save it as plain xlsx")
	case bytes.HasPrefix(start, []byte("PK\x03\x04")):
		return XLSX, nil
	case bytes.HasPrefix(start, []byte("PAR1\x15")):
		return Parquet, nil
	case named:
		return format, nil
	case bytes.HasPrefix(start, []byte("{")):
		return JSONLines, nil
	}
	return CSV, nil
}

// copyFrom makes path a temporary file with the bytes of in.
func (f *file) copyFrom(ctx context.Context, in io.Reader) (err error) {
	if f.spool == "" {
		if f.spool, err = os.MkdirTemp(f.options.TempDir, "hyades-load-"); err != nil {
			return err
		}
	}
	out, err := os.CreateTemp(f.spool, "")
	if err != nil {
		return err
	}
	defer out.Close()
	// Nothing interrupts a read of a terminal or an idle pipe, so that read is left behind.
	copied := make(chan error, 1)
	var size int64
	go func() {
		var err error
		size, err = io.Copy(struct{ io.Writer }{out}, in)
		copied <- err
	}()
	var interrupted <-chan struct{}
	if _, mayBlock := in.(*os.File); mayBlock {
		interrupted = ctx.Done()
	}
	select {
	case <-interrupted:
		return context.Cause(ctx)
	case err = <-copied:
	}
	f.path, f.size = out.Name(), size
	return errors.Join(err, out.Close())
}

// content is a file's bytes, decompressed.
type content struct {
	*bufio.Reader
	compressed bool
	closers    []io.Closer
}

func (c *content) Close() {
	for _, closer := range slices.Backward(c.closers) {
		_ = closer.Close()
	}
}

func (f *file) content() (*content, error) {
	in, err := os.Open(f.path)
	if err != nil {
		return nil, err
	}
	c := &content{Reader: bufio.NewReaderSize(countingReader{in, f.Files}, 64<<10), closers: []io.Closer{in}}
	plain, err := decompress(c.Reader)
	if err != nil {
		c.Close()
		return nil, err
	} else if plain != nil {
		c.Reader, c.compressed, c.closers = bufio.NewReader(plain), true, append(c.closers, plain)
	}
	return c, nil
}

// text returns the file's content as UTF-8.
func (f *file) text() (*content, error) {
	decoder := transform.Transformer(transform.Nop)
	if label := f.options.Encoding; label != "" {
		encoding, err := htmlindex.Get(label)
		if err != nil {
			return nil, fmt.Errorf("the encoding %q is unknown", label)
		}
		if encoding != unicode.UTF8 { // whose decoder would replace bad bytes
			decoder = encoding.NewDecoder()
		}
	}
	c, err := f.content()
	if err == nil {
		c.Reader = bufio.NewReader(transform.NewReader(c.Reader, unicode.BOMOverride(decoder)))
	}
	return c, err
}

type countingReader struct {
	io.Reader
	files *Files
}

func (r countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.files.read.Add(int64(n))
	return n, err
}

// at names a place in the file.
func (f *file) at(line int64) string {
	if f.format == Parquet || f.format == XLSX {
		return fmt.Sprintf("%s, row %d", f.name, line)
	}
	return fmt.Sprintf("%s, line %d", f.name, line)
}

// failure words an error that concerns the whole file.
func (f *file) failure(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the compressed data is cut short")
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok && e.Path == f.path {
		err = e.Err
	}
	return fmt.Errorf("%s: %w", f.name, err)
}
