package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/textproto"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"hyades/internal/base/quote"
	"hyades/internal/feature/rdf"
	"hyades/internal/format/datafile"
)

// RDFCommand is `hyades rdf`.
type RDFCommand struct {
	Load   RDFLoadCommand   `cmd:"" help:"Load N-Triples, N-Quads, Turtle or TriG, plain or compressed, in one commit."`
	Export RDFExportCommand `cmd:"" help:"Write the whole store, or one graph."`
}

// RDFLoadCommand is `hyades rdf load`.
type RDFLoadCommand struct {
	Cluster `embed:""`
	Files   []string `arg:"" name:"file" help:"The files; - is standard input."`
	Graph   string   `placeholder:"IRI" help:"The graph for triples that name none. Default: the default graph."`
	Format  string   `enum:",ntriples,nquads,turtle,trig" default:"" help:"ntriples, nquads, turtle or trig. Default: by each file's name."`
	Base    string   `placeholder:"IRI" help:"The base of relative IRIs. Default: each file's own URL."`
	Replace bool     `help:"First empty --graph, or without it the whole store, in the same commit."`
}

var rdfExtensions = map[string]string{".nt": "ntriples", ".nq": "nquads", ".ttl": "turtle", ".trig": "trig"}

// with returns a WITH clause for the options that have a value, given as names and values in turn.
func with(options ...string) string {
	var given []string
	for ; len(options) > 0; options = options[2:] {
		if options[1] != "" {
			given = append(given, options[0]+" = "+quote.String(options[1]))
		}
	}
	if given == nil {
		return ""
	}
	return " WITH (" + strings.Join(given, ", ") + ")"
}

// Run sends the files, which the cluster parses.
func (c *RDFLoadCommand) Run(ctx context.Context) error {
	var done atomic.Int64
	var total int64
	for _, name := range c.Files {
		if info, err := os.Stat(name); err == nil && c.Replace && info.Mode().IsRegular() && info.Size() == 0 {
			return fmt.Errorf("%s is empty, so --replace would only delete; CLEAR does that", name)
		} else if err == nil {
			total += info.Size()
		} else if name != "-" {
			return err
		}
	}
	var summary string
	conn, err := c.connectWith(ctx, func(_ *pgconn.PgConn, n *pgconn.Notice) { summary = n.Message })
	if err != nil {
		return explain(ctx, err)
	}
	defer disconnect(conn)
	in, out := io.Pipe()
	defer in.Close() // which ends the sender, if the node has stopped reading
	unread := make(chan error, 1)
	go func() {
		err := c.send(ctx, out, &done)
		unread <- err
		out.CloseWithError(err)
	}()
	stop := showProgress("loading", func() (int64, int64) { return min(done.Load(), total), total })
	_, err = conn.CopyFrom(ctx, in, rdf.Load+" FROM STDIN"+with("graph", c.Graph, "replace", fmt.Sprint(c.Replace)))
	stop()
	if len(unread) > 0 {
		err = cmp.Or(<-unread, err)
	}
	if err == nil {
		fmt.Println(summary)
	}
	return explain(ctx, err)
}

func (c *RDFLoadCommand) send(ctx context.Context, out io.Writer, done *atomic.Int64) error {
	documents := multipart.NewWriter(out)
	err := documents.SetBoundary(rdf.Boundary)
	for i := 0; err == nil && i < len(c.Files); i++ {
		err = c.sendFile(ctx, documents, c.Files[i], done)
		if err != nil {
			return fmt.Errorf("%s: %v", c.Files[i], err) //nolint:errorlint // a file that is cut short must not pass for a lost connection
		}
	}
	return errors.Join(err, documents.Close())
}

type tally struct{ *atomic.Int64 }

func (t tally) Write(p []byte) (int, error) {
	t.Add(int64(len(p)))
	return len(p), nil
}

func (c *RDFLoadCommand) sendFile(ctx context.Context, documents *multipart.Writer, name string, done *atomic.Int64) error {
	in, base := io.Reader(&interruptible{ctx: ctx, in: os.Stdin}), c.Base
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		path, _ := filepath.Abs(name) // or else there is no working directory
		in, base = file, cmp.Or(base, (&url.URL{Scheme: "file", Path: path}).String())
	}
	content, extension, err := datafile.Decompress(bufio.NewReaderSize(io.TeeReader(in, tally{done}), 256<<10), name)
	if err != nil {
		return err
	}
	defer content.Close()
	format := cmp.Or(c.Format, rdfExtensions[extension])
	if format == "" {
		return errors.New("its name does not end in .nt, .nq, .ttl or .trig; if it is one of those, give --format")
	}
	document, err := documents.CreatePart(textproto.MIMEHeader{"Format": {format}, "Base": {base}, "Name": {url.PathEscape(name)}})
	if err == nil {
		_, err = io.Copy(document, content)
	}
	return err
}

// RDFExportCommand is `hyades rdf export`.
type RDFExportCommand struct {
	Cluster `embed:""`
	File    string `arg:"" optional:"" help:"A new file, which is compressed if its name ends in .gz. Default: standard output."`
	Graph   string `placeholder:"IRI" help:"Only this graph, or default."`
	Format  string `enum:",ntriples,nquads,turtle,trig" default:"" help:"ntriples, nquads, turtle or trig. Default: by the file's name, or else N-Quads, or N-Triples for one graph."`
}

// Run leaves no file if it fails.
func (c *RDFExportCommand) Run(ctx context.Context) error {
	name, compressed := strings.CutSuffix(c.File, ".gz")
	statement := rdf.Export + " TO STDOUT" + with("graph", c.Graph, "format", cmp.Or(c.Format, rdfExtensions[filepath.Ext(name)]))
	if c.File == "" || c.File == "-" {
		return c.print(ctx, statement)
	}
	file, err := os.OpenFile(c.File, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666) //nolint:gosec // the umask decides
	if err != nil {
		return err
	}
	var done atomic.Int64
	stop := showProgress("exporting", func() (int64, int64) { return done.Load(), -2 })
	if compressed {
		zipped := gzip.NewWriter(file)
		err = cmp.Or(c.copyTo(ctx, io.MultiWriter(zipped, tally{&done}), statement), zipped.Close())
	} else {
		err = c.copyTo(ctx, io.MultiWriter(file, tally{&done}), statement)
	}
	stop()
	err = cmp.Or(err, file.Close())
	if err != nil {
		_ = os.Remove(c.File)
	}
	return err
}

func (c Cluster) copyTo(ctx context.Context, out io.Writer, statement string) error {
	conn, err := c.connect(ctx)
	if err == nil {
		defer disconnect(conn)
		_, err = conn.CopyTo(ctx, out, statement)
	}
	return explain(ctx, err)
}

func (c Cluster) print(ctx context.Context, statement string) error {
	if !isTerminal(os.Stdout) {
		return c.copyTo(ctx, os.Stdout, statement)
	}
	whole := transform.NewWriter(screen{os.Stdout}, unicode.UTF8.NewDecoder()) // which keeps characters in one piece
	return cmp.Or(c.copyTo(ctx, whole, statement), whole.Close())
}
