package database

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"regexp"
	"strings"

	mssql "github.com/microsoft/go-mssqldb"

	"hyades/internal/lists"
	"hyades/internal/schema"
)

type sqlServer struct{ standard }

// openSQLServer starts a transaction that is never committed, since SQL Server has no read-only kind.
func openSQLServer(ctx context.Context, cfg Config, s *Session) (driver, error) {
	u, query, isolation := *cfg.URL, cfg.URL.Query(), "SNAPSHOT"
	if query.Get("snapshot") == "off" {
		isolation = "READ COMMITTED"
	}
	query.Del("snapshot")
	for name := range query {
		if strings.EqualFold(name, "certificate") || strings.EqualFold(name, "serverCertificate") {
			path, err := cfg.File(query.Get(name))
			if err != nil {
				return nil, err
			}
			query.Set(name, path)
		}
	}
	u.RawQuery = query.Encode()
	connector, err := mssql.NewConnector(u.String())
	if err != nil {
		return nil, errors.New("the URL's parameters are wrong") // its own words may quote the URL
	}
	d := new(sqlServer)
	return d, d.start(ctx, sql.OpenDB(connector), s, "SET TRANSACTION ISOLATION LEVEL "+isolation+"; BEGIN TRANSACTION")
}

var sqlServerKinds = map[string]schema.Kind{
	"BIT": schema.Bool, "TINYINT": schema.Int2, "SMALLINT": schema.Int2, "INT": schema.Int4, "BIGINT": schema.Int8,
	"REAL": schema.Float4, "FLOAT": schema.Float8, "DATE": schema.Date, "TIME": schema.Time, "DATETIMEOFFSET": schema.TimestampTZ,
	"SMALLDATETIME": schema.Timestamp, "DATETIME": schema.Timestamp, "DATETIME2": schema.Timestamp,
	"BINARY": schema.Bytea, "VARBINARY": schema.Bytea, "IMAGE": schema.Bytea,
}

var finerThanMicroseconds = regexp.MustCompile(`\.\d{7}`)

func wholeMicroseconds(text []byte) (bool, error) {
	if finerThanMicroseconds.Match(text) {
		return false, misfit(text, "is finer than a microsecond")
	}
	return false, nil
}

func (d *sqlServer) describe(ctx context.Context, query string) ([]Column, error) {
	if _, err := d.conn.ExecContext(ctx, "EXEC sp_describe_first_result_set "+d.literal(schema.Of(schema.Text), query)); err != nil {
		return nil, err
	}
	quote := func(name string) string { return quoted(name, "[", "]") }
	return d.columns(ctx, "SELECT TOP 0 * FROM "+nested(query), quote, completeSQLServer)
}

func completeSQLServer(c *Column, t *sql.ColumnType) {
	c.Type = schema.Of(cmp.Or(sqlServerKinds[t.DatabaseTypeName()], schema.Text))
	switch t.DatabaseTypeName() {
	case "DECIMAL":
		c.Type = decimalOf(t)
	case "MONEY", "SMALLMONEY":
		c.Type = decimal(19, 4)
	case "UNIQUEIDENTIFIER": // whose bytes are in an order of their own
		c.Type, c.read = schema.Of(schema.UUID), "CAST("+c.ref+" AS char(36))"
	case "TIME", "DATETIME2", "DATETIMEOFFSET":
		c.strict = wholeMicroseconds
	default:
		if c.Type.Kind == schema.Text {
			c.read = "CAST(" + c.ref + " AS nvarchar(max))"
		}
	}
}

func (*sqlServer) hash(columns []Column) string {
	values := lists.Map(columns, func(c Column) string { return c.read + " AS " + quoted(strings.ReplaceAll(c.Name, ".", "_"), "[", "]") })
	return "CAST(CAST(HASHBYTES('SHA2_256', (SELECT " + strings.Join(values, ", ") + " FOR JSON PATH, INCLUDE_NULL_VALUES)) AS binary(4)) AS bigint)"
}

// literal leaves a time to take its column's type, because a datetime's thirds of a millisecond were read rounded.
func (*sqlServer) literal(t schema.Type, text string) string {
	switch {
	case isExactNumber(t):
		return text
	case t.Kind == schema.Timestamp || t.Kind == schema.TimestampTZ:
		text = strings.NewReplacer(" ", "T", "+00", "Z").Replace(text)
	}
	return "N" + quoted(text, "'", "'")
}

func (d *sqlServer) tables(schemaName string) string {
	name := "SCHEMA_NAME()"
	if schemaName != "" {
		name = d.literal(schema.Of(schema.Text), schemaName)
	}
	return "SELECT LOWER(name), QUOTENAME(SCHEMA_NAME(schema_id)) + '.' + QUOTENAME(name) FROM sys.tables WHERE is_ms_shipped = 0 AND SCHEMA_NAME(schema_id) = " + name
}
