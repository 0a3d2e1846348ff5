package database

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	mssql "github.com/microsoft/go-mssqldb"

	"hyades/internal/base/schema"
)

type sqlServer struct {
	standard
	rowSecurity bool
}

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
	d := &sqlServer{rowSecurity: cfg.RowSecurity}
	return d, d.start(ctx, sql.OpenDB(connector), s, "SET TRANSACTION ISOLATION LEVEL "+isolation+"; BEGIN TRANSACTION")
}

var sqlServerKinds = map[string]schema.Kind{
	"BIT": schema.Bool, "TINYINT": schema.Int2, "SMALLINT": schema.Int2, "INT": schema.Int4, "BIGINT": schema.Int8,
	"REAL": schema.Float4, "FLOAT": schema.Float8, "DATE": schema.Date, "TIME": schema.Time, "DATETIMEOFFSET": schema.TimestampTZ,
	"SMALLDATETIME": schema.Timestamp, "DATETIME": schema.Timestamp, "DATETIME2": schema.Timestamp,
	"BINARY": schema.Bytea, "VARBINARY": schema.Bytea, "IMAGE": schema.Bytea,
}

// sqlServerMustRestart recognizes a table that was altered, renamed or switched after the snapshot was taken.
func sqlServerMustRestart(err error) bool {
	const changedSinceSnapshot = 3961
	e, ok := errors.AsType[mssql.Error](err)
	return ok && e.Number == changedSinceSnapshot
}

// cutToMicroseconds drops a time's seventh digit. Rounding could carry into the next day, or put a watermark past its row.
func cutToMicroseconds(text []byte) ([]byte, error) {
	_, fraction, _ := bytes.Cut(text, []byte("."))
	digits := len(fraction) - len(bytes.TrimLeft(fraction, "0123456789"))
	if digits <= 6 {
		return text, nil
	}
	point := len(text) - len(fraction)
	return append(text[:point+6], fraction[digits:]...), nil
}

func (d *sqlServer) describe(ctx context.Context, query string) (relation, error) {
	if _, err := d.conn.ExecContext(ctx, "EXEC sp_describe_first_result_set "+d.literal(schema.Of(schema.Text), query)); err != nil {
		return relation{}, err
	}
	if !d.rowSecurity {
		if err := d.refuseFiltered(ctx, query); err != nil {
			return relation{}, err
		}
	}
	quote := func(name string) string { return quoted(name, "[", "]") }
	columns, err := d.columns(ctx, "SELECT TOP 0 * FROM "+nested(query), quote, completeSQLServer)
	return subquery(query, columns), err
}

// filteredTables finds the tables with a filter predicate that a query's columns come from. Browse mode 1 looks through views.
// A login sees a policy only if it has VIEW DEFINITION, and the server has no way to fail a query that one filters.
const filteredTables = `SELECT OBJECT_NAME(p.target_object_id)
FROM sys.security_predicates p JOIN sys.security_policies s ON s.object_id = p.object_id
WHERE s.is_enabled = 1 AND p.predicate_type = 0 AND p.target_object_id IN (
	SELECT OBJECT_ID(QUOTENAME(source_schema) + '.' + QUOTENAME(source_table)) FROM sys.dm_exec_describe_first_result_set(%s, NULL, 1))`

func (d *sqlServer) refuseFiltered(ctx context.Context, query string) error {
	tables, err := d.session.texts(ctx, fmt.Sprintf(filteredTables, d.literal(schema.Of(schema.Text), query)), 1)
	if len(tables) > 0 {
		return fmt.Errorf("a security policy filters the rows of table %q; accept those that the login may see with the source's option row_security = true", tables[0][0])
	}
	return err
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
		c.check = cutToMicroseconds
	case "REAL", "FLOAT": // which JSON would give to 16 digits
		c.digest = "CAST(" + c.ref + " AS varbinary(8))"
	case "SQL_VARIANT":
		c.read = variantText(c.ref)
	default:
		if c.Type.Kind == schema.Text {
			c.read = "CAST(" + c.ref + " AS nvarchar(max))"
		}
	}
}

// variantStyles has the base types that a plain cast to text would round or garble, each with a type and a style of CONVERT that do not.
var variantStyles = []struct {
	bases, through string
	style          int
}{
	{"'float', 'real'", "float", 3},
	{"'money', 'smallmoney'", "money", 2},
	{"'datetime', 'smalldatetime'", "datetime", 121},
	{"'datetime2'", "datetime2(7)", 121},
	{"'datetimeoffset'", "datetimeoffset(7)", 121},
	{"'date'", "date", 121},
	{"'time'", "time(7)", 121},
	{"'binary', 'varbinary'", "varbinary(8000)", 1},
}

func variantText(value string) string {
	text := "CASE"
	for _, v := range variantStyles {
		text += fmt.Sprintf(" WHEN CAST(SQL_VARIANT_PROPERTY(%[1]s, 'BaseType') AS sysname) IN (%[2]s) THEN CONVERT(nvarchar(max), CAST(%[1]s AS %[3]s), %[4]d)",
			value, v.bases, v.through, v.style)
	}
	return text + " ELSE CAST(" + value + " AS nvarchar(max)) END"
}

func (*sqlServer) hash(columns []Column) string {
	values := make([]string, len(columns))
	for i, c := range columns {
		values[i] = fmt.Sprintf("%s AS c%d", cmp.Or(c.digest, c.read), i)
	}
	return "CAST(CAST(HASHBYTES('SHA2_256', (SELECT " + strings.Join(values, ", ") + " FOR JSON PATH, INCLUDE_NULL_VALUES)) AS binary(8)) AS bigint)"
}

func (*sqlServer) sums(verb, rows string) string {
	return verb + " b, COUNT_BIG(*), SUM(CAST(h AS decimal(38, 0))) FROM (" + rows + ") r GROUP BY b"
}

// quotient casts the divisor, because a constant past 2³¹ is a decimal, and so would the quotient be.
func (*sqlServer) quotient(dividend string, divisor int64) string {
	return fmt.Sprintf("(%s / CAST(%d AS bigint))", dividend, divisor)
}

// list passes many values as one string, because the optimizer gives up on thousands of constants.
func (*sqlServer) list(buckets []int64) string {
	const manyConstants = 1000
	if len(buckets) < manyConstants {
		return List(buckets)
	}
	return "SELECT CAST([value] AS bigint) FROM OPENJSON(N'[" + List(buckets) + "]')"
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
