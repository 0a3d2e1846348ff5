package datafile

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
	"regexp"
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
	// partitions are the key=value folders in its name, and folderColumns those that the current plan takes.
	partitions, folderColumns []partition

	// What needs finding only once.
	body     textBody
	sheet    chosenSheet
	envelope envelope
	totals   totalCheck
}

var extensions = map[string]Format{
	".csv": CSV, ".tsv": TSV, ".tab": TSV, ".parquet": Parquet, ".xlsx": XLSX, ".xlsm": XLSX,
	".jsonl": JSONLines, ".ndjson": JSONLines, ".json": JSON,
}

// add opens a file. If it may be a container, it opens those in a folder or a zip.
func (s *Files) add(ctx context.Context, path Path, container bool) error {
	f := &file{Files: s, name: path.Name, path: path.Real}
	var members []Path
	err := f.prepare(ctx)
	switch {
	case errors.Is(err, errFolder) && container:
		members, err = s.listFolder(ctx, path)
	case err != nil:
	case f.format == zipArchive && container:
		members, err = f.unpack(ctx)
	case f.format == zipArchive:
		err = errors.New("it is a zip inside a folder or another zip; unpack it first")
	case f.format == JSON && f.options.Skip == 0:
		f.envelope, err = f.findEnvelope(ctx)
	}
	if err != nil {
		return f.failure(err)
	}
	for _, member := range members {
		if err := s.add(ctx, member, false); err != nil {
			return err
		}
	}
	if members != nil {
		return nil
	}
	rows, err := f.scan(ctx, nil)
	if err != nil {
		return err
	}
	defer rows.close()
	f.header = rows.header()
	f.addPartitions()
	s.files = append(s.files, f)
	return nil
}

var (
	errFolder  = errors.New("it is a directory")
	errChanged = errors.New("the file changed while it was being read")
)

// isTabular reports whether the file is one that people lay out, and type numbers into.
func (f *file) isTabular() bool { return f.format == CSV || f.format == TSV || f.format == XLSX }

// prepare finds the format, and makes sure that path can be read as it needs.
func (f *file) prepare(ctx context.Context) error {
	in := os.Stdin
	if f.path == "-" {
		f.name = "standard input"
	} else {
		var err error
		in, err = os.Open(f.path)
		if err != nil {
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
		return errFolder
	}
	if in == os.Stdin || !info.Mode().IsRegular() {
		f.path, f.size, err = f.spoolCopy(ctx, in)
		if err != nil {
			return err
		}
	}

	content, err := f.content()
	if err != nil {
		return err
	}
	defer content.Close()
	start, err := content.Peek(64)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	f.format = f.options.Format
	if f.format == "" {
		f.format, err = formatOf(f.name, start)
		if err != nil {
			return err
		}
	}
	isZip := bytes.HasPrefix(start, []byte("PK\x03\x04"))
	if content.compressed && (isZip || f.format == Parquet || f.format == XLSX) { // these are read from the end
		packed := f.size
		f.path, f.size, err = f.spoolCopy(ctx, io.LimitReader(content, expansionLimit(packed)+1))
		if err != nil {
			return err
		}
		if f.size > expansionLimit(packed) {
			return errExpansion(packed)
		}
	}
	if _, extension := splitName(f.name); isZip && extensions[extension] != XLSX && !isWorkbook(f.path) {
		f.format = zipArchive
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
		return zipArchive, nil
	case bytes.HasPrefix(start, []byte("\xd0\xcf\x11\xe0")):
		return "", errors.New("it is an xls or password-protected workbook; save it as plain xlsx")
	case bytes.HasPrefix(start, []byte("PK\x03\x04")):
		return XLSX, nil
	case bytes.HasPrefix(start, []byte("PAR1\x15")):
		return Parquet, nil
	case named:
		return format, nil
	case jsonStart.Match(start):
		return JSON, nil
	}
	return CSV, nil
}

var jsonStart = regexp.MustCompile(`^\x{feff}?\s*(\[\s*)?\{`)

// spoolCopy writes the bytes of in to a temporary file.
func (s *Files) spoolCopy(ctx context.Context, in io.Reader) (path string, size int64, err error) {
	if s.spool == "" {
		s.spool, err = os.MkdirTemp(s.options.TempDir, "hyades-load-")
		if err != nil {
			return "", 0, err
		}
	}
	out, err := os.CreateTemp(s.spool, "")
	if err != nil {
		return "", 0, err
	}
	defer out.Close()
	// Nothing interrupts a read of a terminal or an idle pipe, so that read is left behind.
	copied := make(chan error, 1)
	var written int64
	go func() {
		var err error
		written, err = io.Copy(struct{ io.Writer }{out}, cancellable{ctx, in})
		copied <- err
	}()
	var interrupted <-chan struct{}
	if _, mayBlock := in.(*os.File); mayBlock {
		interrupted = ctx.Done()
	}
	select {
	case <-interrupted:
		return "", 0, context.Cause(ctx)
	case err = <-copied:
	}
	return out.Name(), written, errors.Join(err, out.Close())
}

// cancellable is a reader that fails once its context has ended.
type cancellable struct {
	ctx context.Context
	in  io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if c.ctx.Err() != nil {
		return 0, context.Cause(c.ctx)
	}
	return c.in.Read(p)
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
		c.Reader = bufio.NewReader(plain)
		c.compressed = true
		c.closers = append(c.closers, plain)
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

// at names a place in the file, or for line 0 the file.
func (f *file) at(line int64) string {
	if line == 0 {
		return f.name
	}
	return fmt.Sprintf("%s, %s %d", f.name, f.unit(), line)
}

// unit is what places in the file are counted in.
func (f *file) unit() string {
	if f.format == Parquet || f.format == XLSX {
		return "row"
	}
	return "line"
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
