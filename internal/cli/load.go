package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/quote"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/datafile"
	"hyades/internal/format/pgvalue"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/storage/duckdb"
)

// LoadCommand is `hyades load`.
type LoadCommand struct {
	Cluster        `embed:""`
	Table          string   `arg:"" help:"The table, as NAME or SCHEMA.NAME. It is created if it does not exist."`
	Files          []string `arg:"" name:"file" sep:"none" help:"The files, plain or compressed with gzip, zstd, bzip2 or xz, or folders or zips of them; - is standard input."`
	With           string   `placeholder:"OPTIONS" help:"A new table's options, such as \"hash='id'\"."`
	DryRun         bool     `help:"Check the files and print the statement that would create the table, but load nothing."`
	datafile.Flags `embed:"" group:"Reading the files"`
}

// loader is one run of the command.
type loader struct {
	*LoadCommand
	conn  *pgconn.PgConn
	name  tableName
	table []schema.Field // nil if it does not exist
	files *datafile.Files
}

// Run loads the files in one commit.
func (c *LoadCommand) Run(ctx context.Context) error {
	// The live heap is only a few chunks, so by default it would be collected after almost every one.
	debug.SetGCPercent(800)
	debug.SetMemoryLimit(512 << 20)
	return explain(ctx, (&loader{LoadCommand: c}).run(ctx))
}

func (l *loader) run(ctx context.Context) error {
	started := time.Now()
	options, err := l.Options(datafile.AsFlag, bind.ParseType)
	if err != nil {
		return err
	}
	l.name, err = parseTableName(l.Table)
	if err != nil {
		return err
	}
	if _, err := l.createStatement(nil); err != nil {
		return err
	}
	l.conn, err = l.connect(ctx)
	if err != nil {
		return err
	}
	defer disconnect(l.conn)
	zone := l.conn.ParameterStatus("TimeZone")
	var known bool
	options.Zone, known = pgvalue.LoadZone(zone)
	if !known {
		return fmt.Errorf("this machine does not know the session's time zone, %q", zone)
	}
	l.table, err = describeTable(ctx, l.conn, l.name)
	if err != nil {
		return err
	}
	options.Parquet = new(duckdb.FileReader)
	l.files, err = datafile.Open(ctx, l.Files, options)
	if err != nil {
		return err
	}
	defer l.files.Close()

	// Most files are like their first rows, and so are read only once.
	plan, rows, err := l.attempt(ctx, datafile.Sample)
	if errors.Is(err, datafile.ErrSample) {
		plan, rows, err = l.attempt(ctx, datafile.AllRows)
	}
	if err != nil {
		return err
	}
	l.report(plan, rows, time.Since(started))
	return nil
}

func (l *loader) attempt(ctx context.Context, depth datafile.Depth) (*datafile.Plan, int64, error) {
	stop := showProgress("finding types", l.files.Progress)
	plan, err := l.files.Plan(ctx, l.table, depth)
	stop()
	if err != nil {
		return nil, 0, err
	}
	var rows int64
	if l.DryRun {
		defer showProgress("checking", l.files.Progress)()
		rows, err = batch.Write(io.Discard, plan.Read(ctx))
	} else {
		defer showProgress("loading", l.files.Progress)()
		rows, err = l.copy(ctx, plan)
	}
	return plan, rows, err
}

// createStatement checks that --with adds nothing to it but options.
func (l *loader) createStatement(fields []schema.Field) (string, error) {
	columns := lists.Map(fields, func(f schema.Field) string { return quote.Ident(f.Name) + " " + f.Type.String() })
	text := fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s)", l.name.quoted(), strings.Join(columns, ", "))
	if l.With == "" {
		return text, nil
	}
	text += " WITH (" + l.With + ")"
	if parsed, err := parse.Parse(text); err != nil || len(parsed) != 1 {
		return "", fmt.Errorf(`--with takes a list of options, such as "hash='id', copies=3", not %q`, l.With)
	}
	return text, nil
}

func (l *loader) copyStatement(fields []schema.Field) (string, error) {
	names := lists.Map(fields, func(f schema.Field) string { return quote.Ident(f.Name) })
	options := "FORMAT arrow"
	if l.table == nil {
		create, err := l.createStatement(fields)
		if err != nil {
			return "", err
		}
		options += ", CREATE " + quote.String(create)
	}
	return fmt.Sprintf("COPY %s (%s) FROM STDIN (%s)", l.name.quoted(), strings.Join(names, ", "), options), nil
}

func (l *loader) copy(ctx context.Context, plan *datafile.Plan) (int64, error) {
	statement, err := l.copyStatement(plan.Fields())
	if err != nil {
		return 0, err
	}
	in, out := io.Pipe()
	reading, stopReading := context.WithCancelCause(ctx)
	written := make(chan error, 1)
	go func() {
		_, err := batch.Write(out, plan.Read(reading))
		if err != nil {
			out.CloseWithError(errors.New("the client gave up")) // the cause may quote data, and servers log
		}
		out.Close()
		written <- err
	}()
	tag, err := l.conn.CopyFrom(ctx, in, statement)
	stopReading(io.ErrClosedPipe)
	in.Close()
	readErr := <-written

	refusal, refused := errors.AsType[*pgconn.PgError](err)
	switch {
	case err == nil:
		return tag.RowsAffected(), nil
	case readErr == nil && (!refused || refusal.Severity == "FATAL"):
		return 0, &failure{printable("lost the connection to the node after the last row was sent (" + cause(err) + "); the load was committed whole or not at all, so count the table's rows before trying again"), exitFailed}
	case ctx.Err() != nil && (!refused || refusal.Code != string(sqlerr.TransactionResolutionUnknown)):
		return 0, &failure{"interrupted; nothing was loaded", exitInterrupted}
	case readErr != nil && !errors.Is(readErr, io.ErrClosedPipe) && (!refused || refusal.Code == string(sqlerr.QueryCanceled)):
		return 0, readErr
	case refused:
		return 0, l.locate(ctx, refusal)
	}
	return 0, fmt.Errorf("lost the connection to the node (%s); nothing was loaded", cause(err))
}

// copyPlace matches where the server places a fault in COPY's data.
var copyPlace = regexp.MustCompile(`(?s)(?:^|, )(?:line|row) (\d+)(, column .*?)?(: ".*)?$`)

// locate turns the row of the stream that the server refused into a file and a line.
func (l *loader) locate(ctx context.Context, refusal *pgconn.PgError) error {
	parts := copyPlace.FindStringSubmatch(refusal.Where)
	if parts == nil {
		return refusal
	}
	row, _ := strconv.ParseInt(parts[1], 10, 64)
	place, err := l.files.Locate(ctx, max(row, 1))
	if err != nil {
		return refusal
	}
	return errors.New(serverLine(refusal, place+parts[2]))
}

func (l *loader) report(plan *datafile.Plan, rows int64, took time.Duration) {
	notes := plan.Notes()
	if l.table != nil && (l.With != "" || l.Type != nil) {
		notes = append(notes, "the table exists, so it keeps its own options and types")
	}
	for _, note := range notes {
		fmt.Fprintln(os.Stderr, "note:", printable(note))
	}
	var lines []string
	switch {
	case l.table != nil:
	case l.DryRun:
		create, _ := l.createStatement(plan.Fields()) // checked at the start
		lines = append(lines, create+";")
	default:
		columns := lists.Map(plan.Fields(), func(f schema.Field) string { return f.Name + " " + f.Type.String() })
		lines = append(lines, fmt.Sprintf("created %s (%s)", l.name, strings.Join(columns, ", ")))
	}
	if l.DryRun {
		lines = append(lines, fmt.Sprintf("-- would load %s into %s", plural(rows, "row"), l.name))
	} else {
		lines = append(lines, fmt.Sprintf("loaded %s into %s in %.1f s", plural(rows, "row"), l.name, took.Seconds()))
	}
	for _, line := range lines {
		fmt.Println(printable(line))
	}
}
