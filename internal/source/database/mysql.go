package database

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"encoding/hex"
	"fmt"
	"net"
	"strings"

	"github.com/go-sql-driver/mysql"

	"hyades/internal/lists"
	"hyades/internal/schema"
	"hyades/internal/sqlerr"
)

// mySQL is MySQL and MariaDB.
type mySQL struct{ standard }

func openMySQL(ctx context.Context, cfg Config, s *Session) (driver, error) {
	u, config := cfg.URL, mysql.NewConfig()
	config.User, config.DBName = u.User.Username(), strings.TrimPrefix(u.Path, "/")
	config.Passwd, _ = u.User.Password()
	config.Net, config.Addr = "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "3306"))
	config.TLSConfig, config.Logger = cmp.Or(u.Query().Get("tls"), "preferred"), &mysql.NopLogger{}
	for name := range u.Query() {
		if name != "tls" { // some would let the server ask for this node's files
			return nil, sqlerr.Unsupported("the parameter %q in a source's URL", name).WithHint("A MySQL source takes only tls.")
		}
	}
	if err := config.Apply(mysql.TinyInt1IsBool(false)); err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	d := new(mySQL)
	return d, d.start(ctx, sql.OpenDB(connector), s, "SET time_zone = '+00:00', net_write_timeout = 3600, sql_select_limit = 18446744073709551615",
		"SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY", "START TRANSACTION WITH CONSISTENT SNAPSHOT")
}

var mySQLKinds = map[string]schema.Kind{
	"TINYINT": schema.Int2, "UNSIGNED TINYINT": schema.Int2, "SMALLINT": schema.Int2, "YEAR": schema.Int2,
	"UNSIGNED SMALLINT": schema.Int4, "MEDIUMINT": schema.Int4, "UNSIGNED MEDIUMINT": schema.Int4, "INT": schema.Int4,
	"UNSIGNED INT": schema.Int8, "BIGINT": schema.Int8, "FLOAT": schema.Float4, "DOUBLE": schema.Float8,
	"DATE": schema.Date, "TIME": schema.Time, "DATETIME": schema.Timestamp, "TIMESTAMP": schema.TimestampTZ, "JSON": schema.JSON,
	"BINARY": schema.Bytea, "VARBINARY": schema.Bytea, "TINYBLOB": schema.Bytea, "BLOB": schema.Bytea, "MEDIUMBLOB": schema.Bytea,
	"LONGBLOB": schema.Bytea, "GEOMETRY": schema.Bytea, "VECTOR": schema.Bytea,
}

func (d *mySQL) describe(ctx context.Context, query string) ([]Column, error) {
	if err := d.checkAlone(ctx, query); err != nil {
		return nil, err
	}
	quote := func(name string) string { return quoted(name, "`", "`") }
	return d.columns(ctx, "SELECT * FROM "+nested(query)+" LIMIT 0", quote, func(c *Column, t *sql.ColumnType) {
		c.Type = schema.Of(cmp.Or(mySQLKinds[t.DatabaseTypeName()], schema.Text))
		switch t.DatabaseTypeName() {
		case "DECIMAL":
			c.Type = decimalOf(t)
		case "UNSIGNED BIGINT":
			c.Type = decimal(20, 0)
		case "BIT":
			c.Type, c.read = decimal(20, 0), "CAST("+c.ref+" AS UNSIGNED)"
		case "FLOAT": // which would be printed to six digits
			c.read = "(" + c.ref + " + 0e0)"
		case "DATE", "DATETIME", "TIMESTAMP":
			c.strict = zeroDate
		case "TIME":
			c.strict = timeOfDay
		}
	})
}

func zeroDate(text []byte) (null bool, _ error) { return len(bytes.Trim(text, "0-: .")) == 0, nil }

func timeOfDay(text []byte) (bool, error) {
	if len(text) < 3 || text[2] != ':' || string(text[:2]) > "23" || text[0] == '-' {
		return false, misfit(text, "is not a time of day")
	}
	return false, nil
}

// hash mixes the values' CRCs, because a sum of CRCs alone would miss many exchanges between rows.
func (*mySQL) hash(columns []Column) string {
	values := lists.Map(columns, func(c Column) string { return "IFNULL(CRC32(" + c.read + "), '')" })
	return "CRC32(SHA2(CONCAT_WS(',', " + strings.Join(values, ", ") + "), 256))"
}

// literal spells text in hexadecimal, which means the same in every sql_mode.
func (*mySQL) literal(t schema.Type, text string) string {
	switch {
	case isExactNumber(t):
		return text
	case t.Kind == schema.Text:
		return "_utf8mb4 X'" + hex.EncodeToString([]byte(text)) + "'"
	}
	return quoted(strings.TrimSuffix(text, "+00"), "'", "'")
}

func (*mySQL) quotient(dividend string, divisor int64) string {
	return fmt.Sprintf("(%s DIV %d)", dividend, divisor)
}

func (d *mySQL) tables(schemaName string) string {
	name := "DATABASE()"
	if schemaName != "" {
		name = d.literal(schema.Of(schema.Text), schemaName)
	}
	return "SELECT LOWER(table_name), CONCAT('`', REPLACE(table_schema, '`', '``'), '`.`', REPLACE(table_name, '`', '``'), '`') " +
		"FROM information_schema.tables WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') AND table_schema = " + name
}
