package database

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/quote"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgcopy"
	"hyades/internal/format/pgvalue"
)

type postgres struct {
	conn    *pgconn.PgConn
	session *Session
}

func postgresConfig(cfg Config) (*pgconn.Config, error) {
	u, query := *cfg.URL, cfg.URL.Query()
	for name := range query {
		switch name {
		case "service", "servicefile", "passfile":
			return nil, sqlerr.Unsupported("the parameter %q in a source's URL", name)
		case "sslrootcert", "sslcert", "sslkey":
			if path := query.Get(name); path != "system" {
				path, err := cfg.File(path)
				if err != nil {
					return nil, err
				}
				query.Set(name, path)
			}
		}
	}
	password, _ := u.User.Password()
	password = cmp.Or(query.Get("password"), password)
	query.Del("password")
	// Without it, a message about the URL cannot show the password.
	u.User, u.RawQuery = url.User(u.User.Username()), strings.ReplaceAll(query.Encode(), "+", "%20")
	config, err := pgconn.ParseConfig(u.String())
	if err != nil {
		return nil, cmp.Or(errors.Unwrap(err), errors.New("the URL's parameters are wrong"))
	}
	config.Password = password // and never the node's own PGPASSWORD
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.RuntimeParams["application_name"] = cmp.Or(query.Get("application_name"), "hyades")
	config.RuntimeParams["client_encoding"] = "UTF8"
	return config, nil
}

func openPostgres(ctx context.Context, cfg Config, s *Session) (driver, error) {
	config, err := postgresConfig(cfg)
	if err != nil {
		return nil, err
	}
	p := &postgres{session: s}
	p.conn, err = pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	begin := "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"
	if cfg.Snapshot != "" {
		begin += "SET TRANSACTION SNAPSHOT " + quote.String(cfg.Snapshot) + ";"
	}
	if !cfg.RowSecurity {
		begin += "SET LOCAL row_security = off;"
	}
	// The first query takes the snapshot, after which the transaction cannot be made to write.
	if err := p.exec(ctx, begin+`SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL DateStyle = ISO;
		SET LOCAL extra_float_digits = 3; SET LOCAL standard_conforming_strings = on; SET LOCAL jit = off; SELECT 1`); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// isRowSecurity goes by the server's function, since the message may be in any language.
func isRowSecurity(err error) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && e.Routine == "check_enable_rls"
}

func (p *postgres) exec(ctx context.Context, statements string) error {
	return p.conn.Exec(ctx, statements).Close()
}

func (p *postgres) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = p.conn.Close(ctx)
}

func (p *postgres) describe(ctx context.Context, query string) (relation, error) {
	described, err := p.conn.Prepare(ctx, "", query, nil)
	if err != nil {
		return relation{}, err
	}
	return subquery(query, lists.Map(described.Fields, postgresColumn)), nil
}

// Types that the driver has no name for.
const moneyOID, moneyArrayOID = 790, 791

func postgresColumn(field pgconn.FieldDescription) Column {
	c := Column{Field: schema.Field{Name: field.Name}, ref: "q." + quote.Ident(field.Name)}
	t, known := pgvalue.TypeOf(field.DataTypeOID)
	const header = 4
	c.read = c.ref
	switch {
	case field.DataTypeOID == moneyOID:
		t, c.read = schema.Of(schema.Numeric), c.ref+"::numeric"
	case field.DataTypeOID == moneyArrayOID:
		t, c.read = schema.Type{Kind: schema.Numeric, Array: true}, c.ref+"::numeric[]"
	case field.DataTypeOID == pgtype.OIDOID:
		t, c.read = schema.Of(schema.Int8), c.ref+"::int8"
	case field.DataTypeOID == pgtype.InetOID: // whose cast adds a mask
		t, c.read = schema.Of(schema.Text), "pg_catalog.abbrev("+c.ref+")"
	case !known:
		t, c.read = schema.Of(schema.Text), c.ref+"::text"
	case field.TypeModifier < header:
	case t.Kind == schema.Numeric:
		modifier := int(field.TypeModifier - header)
		t = decimal(modifier>>16, modifier&0xffff) // a negative scale reads as too large
		t.Array = field.DataTypeOID == pgtype.NumericArrayOID
	case t.Kind == schema.Varchar || t.Kind == schema.Char:
		t.Length = int(field.TypeModifier - header)
	}
	c.Type = t
	return c
}

// pipeBuffer gathers COPY's messages, of one row each.
const pipeBuffer = 256 << 10

func (p *postgres) rows(ctx context.Context, query string, columns []Column, summary bool) (batch.Reader, error) {
	query = "COPY (" + query + ") TO STDOUT (FORMAT binary)"
	if summary {
		// The planner expects as many buckets as keys, and so would sort every row in one process.
		query = "SET LOCAL enable_sort = off; SET LOCAL parallel_tuple_cost = 0; " + query + "; RESET enable_sort; RESET parallel_tuple_cost"
	}
	in, out := io.Pipe()
	rows, err := pgcopy.NewReader(ctx, in, "", stored(columns), pgcopy.Binary, pgvalue.Settings{})
	if err != nil {
		return nil, err
	}
	copying, cancel := context.WithCancel(ctx)
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		buffered := bufio.NewWriterSize(out, pipeBuffer)
		_, err := p.conn.CopyTo(copying, buffered, query)
		if err == nil {
			err = buffered.Flush()
		}
		out.CloseWithError(failure(ctx, sqlerr.SourceError, err))
	}()
	return batch.OnClose(rows, func() {
		cancel()
		in.Close()
		<-copied
	}), nil
}

func stored(columns []Column) []schema.Column {
	return lists.Map(columns, func(c Column) schema.Column { return schema.Column{Name: c.Name, Type: c.Type} })
}

// hash uses the seeded functions behind hash partitioning, which cost half as much as hashing a row's text.
// Each column has a seed of its own, so their hashes are independent and XOR can join them. Hashing the result mixes it.
func (*postgres) hash(columns []Column) string {
	hashes := make([]string, len(columns))
	for i, c := range columns {
		hashes[i] = postgresValueHash(c, i+1)
	}
	return "pg_catalog.hashint4extended(0, " + xorOf(hashes) + ")"
}

// postgresValueHash avoids a type's own hash wherever that serves equality and not identity. Those take no notice of
// a number's sign or of how an interval is divided, fold 64 bits into 32, and give a float's zero the seed itself.
func postgresValueHash(c Column, seed int) string {
	const text = `COALESCE(pg_catalog.hashtextextended(%s::text COLLATE "C", %d), 0)`
	const binary = "pg_catalog.hash_array_extended(ARRAY[pg_catalog.%s(%s)], %d)"
	if c.Type.Array {
		return fmt.Sprintf(text, c.read, seed)
	}
	switch kind := c.Type.Kind; kind {
	case schema.Bool, schema.Int2, schema.Int4:
		return fmt.Sprintf("COALESCE(pg_catalog.hashint4extended(%s::int4, %d), 0)", c.read, seed)
	case schema.Int8: // as the seed, all of whose bits count
		return fmt.Sprintf("COALESCE(pg_catalog.hashint4extended(%d, %s), 0)", -seed, c.read)
	case schema.Date, schema.UUID, schema.Bytea:
		return fmt.Sprintf("pg_catalog.hash_array_extended(ARRAY[%s], %d)", c.read, seed)
	case schema.Float4, schema.Float8:
		return fmt.Sprintf(binary, kind+"send", c.read, seed)
	case schema.Char: // whose cast to text drops the padding
		return fmt.Sprintf(binary, "bpcharsend", c.read, seed)
	case schema.Numeric, schema.Time, schema.Timestamp, schema.TimestampTZ, schema.Interval:
		return fmt.Sprintf(binary, kind+"_send", c.read, seed)
	}
	return fmt.Sprintf(text, c.read, seed)
}

// xorOf keeps the expression shallow, however many columns there are.
func xorOf(terms []string) string {
	if len(terms) == 1 {
		return terms[0]
	}
	half := len(terms) / 2
	return "(" + xorOf(terms[:half]) + " # " + xorOf(terms[half:]) + ")"
}

func (*postgres) sums(verb, rows string) string {
	return verb + " b::int8, count(*), sum(h) FROM (" + rows + ") r GROUP BY r.b"
}

func (*postgres) list(buckets []int64) string { return List(buckets) }

func (*postgres) atLeast(c Column, literal string) string { return c.ref + " >= " + literal }

func (*postgres) literal(t schema.Type, text string) string {
	if t.Kind == schema.Varchar || t.Kind == schema.Char || t.Kind == schema.Text {
		return quote.String(text) // which then takes the type of what it is compared with
	}
	return quote.String(text) + "::" + string(t.Kind)
}

func (*postgres) quotient(dividend string, divisor int64) string {
	return fmt.Sprintf("(%s / %d)", dividend, divisor)
}

func (*postgres) tables(schemaName string) string {
	name := "pg_catalog.current_schema()"
	if schemaName != "" {
		name = quote.String(schemaName)
	}
	return `SELECT c.relname::text, pg_catalog.format('%I.%I', n.nspname, c.relname) FROM pg_catalog.pg_class c
		JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND n.nspname = ` + name
}
