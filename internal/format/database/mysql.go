package database

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"database/sql"
	"encoding/hex"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"hyades/internal/base/certs"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// mySQL is MySQL and MariaDB. Its session keeps the server's settings, so that a query means what it does to any other client.
type mySQL struct {
	standard
	zone mySQLZone
	// unheld has the error of each query whose tables hold could not lock.
	unheld map[string]error
}

func mySQLConfig(cfg Config) (*mysql.Config, error) {
	u, query, config := cfg.URL, cfg.URL.Query(), mysql.NewConfig()
	config.User, config.DBName = u.User.Username(), strings.TrimPrefix(u.Path, "/")
	config.Passwd, _ = u.User.Password()
	config.Net, config.Addr = "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "3306"))
	config.TLSConfig, config.Logger = cmp.Or(query.Get("tls"), "preferred"), &mysql.NopLogger{}
	for name := range query {
		if !slices.Contains([]string{"tls", "ssl-ca", "time_zone"}, name) { // some would let the server ask for this node's files
			return nil, sqlerr.Unsupported("the parameter %q in a source's URL", name).WithHint("A MySQL source takes only tls, ssl-ca and time_zone.")
		}
	}
	if query.Has("time_zone") {
		if !strings.EqualFold(query.Get("time_zone"), "UTC") {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "time_zone in a source's URL can only be UTC").WithHint("Without it, queries run in the server's time zone.")
		}
		config.Params = map[string]string{"time_zone": "'+00:00'"}
	}
	config.ColumnsWithAlias = true // for refuseRepeatedHour
	if query.Has("ssl-ca") {
		if config.TLSConfig != "true" {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "ssl-ca in a source's URL needs tls=true")
		}
		path, err := cfg.File(query.Get("ssl-ca"))
		if err != nil {
			return nil, err
		}
		authorities, err := certs.ReadAuthorities(path)
		if err != nil {
			return nil, err
		}
		config.TLS = &tls.Config{RootCAs: authorities}
	}
	return config, config.Apply(mysql.TinyInt1IsBool(false))
}

func openMySQL(ctx context.Context, cfg Config, s *Session) (driver, error) {
	config, err := mySQLConfig(cfg)
	if err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	d := new(mySQL)
	d.afterRows = d.checkWarnings
	// SET NAMES undoes any init_connect, and takes the server's default collation and not the driver's.
	// The snapshot is taken by the first read, and so after hold.
	err = d.start(ctx, sql.OpenDB(connector), s, "SET NAMES utf8mb4", "SET net_write_timeout = 3600, sql_select_limit = 18446744073709551615, sql_notes = 0",
		"SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY", "START TRANSACTION")
	if err != nil {
		return nil, err
	}
	if err := d.learnZone(ctx); err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

var mySQLKinds = map[string]schema.Kind{
	"TINYINT": schema.Int2, "UNSIGNED TINYINT": schema.Int2, "SMALLINT": schema.Int2, "YEAR": schema.Int2,
	"UNSIGNED SMALLINT": schema.Int4, "MEDIUMINT": schema.Int4, "UNSIGNED MEDIUMINT": schema.Int4, "INT": schema.Int4,
	"UNSIGNED INT": schema.Int8, "BIGINT": schema.Int8, "FLOAT": schema.Float4, "DOUBLE": schema.Float8,
	"DATE": schema.Date, "TIME": schema.Time, "DATETIME": schema.Timestamp, "TIMESTAMP": schema.TimestampTZ, "JSON": schema.JSON,
	"BINARY": schema.Bytea, "VARBINARY": schema.Bytea, "TINYBLOB": schema.Bytea, "BLOB": schema.Bytea, "MEDIUMBLOB": schema.Bytea,
	"LONGBLOB": schema.Bytea, "GEOMETRY": schema.Bytea, "VECTOR": schema.Bytea,
}

const mySQLName = "(?:`(?:[^`]|``)+`|[\\pL\\d_$]+)"

// wholeTable matches a query that asks for a table, as those of CREATE EXTRACTS do.
var wholeTable = regexp.MustCompile(`(?i)^\s*(?:SELECT\s*\*\s*FROM|TABLE)\s+((?:` + mySQLName + `\.)?` + mySQLName + `)$`)

func backquoted(name string) string { return quoted(name, "`", "`") }

func (d *mySQL) describe(ctx context.Context, query string) (relation, error) {
	if err := cmp.Or(d.unheld[query], d.checkAlone(ctx, query)); err != nil {
		return relation{}, err
	}
	list, r := "*", subquery(query, nil)
	if table := wholeTable.FindStringSubmatch(query); table != nil {
		// The list has the INVISIBLE columns, which * leaves out.
		const width = 6
		shown, err := d.session.texts(ctx, "SHOW COLUMNS FROM "+table[1], width)
		if err != nil {
			return relation{}, err
		}
		list = strings.Join(lists.Map(shown, func(row []string) string { return backquoted(row[0]) }), ", ")
		r.from = table[1] + " q"
	}
	var err error
	r.Columns, err = d.columnsOf(ctx, list, r.from)
	if !slices.ContainsFunc(r.Columns, func(c Column) bool { return c.Type.Kind == schema.TimestampTZ }) {
		return r, err
	}
	r.verb += d.zone.hints
	if d.zone.computesLocally && choosesAmongValues.MatchString(query) {
		err = d.refuseRepeatedHour(ctx, query, r.Columns)
	}
	return r, err
}

func (d *mySQL) columnsOf(ctx context.Context, list, from string) ([]Column, error) {
	return d.columns(ctx, "SELECT "+list+" FROM "+from+" LIMIT 0", backquoted, func(c *Column, t *sql.ColumnType) {
		*c = columnNamed(strings.TrimPrefix(t.Name(), "q."), backquoted) // the driver puts the table's name first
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
		case "DATE", "DATETIME":
			c.check = zeroDate
		case "TIMESTAMP":
			d.zone.readInUTC(c)
		case "TIME":
			c.check = timeOfDay
		}
	})
}

func zeroDate(text []byte) ([]byte, error) {
	if len(bytes.Trim(text, "0-: .")) == 0 {
		return nil, nil
	}
	return text, nil
}

func timeOfDay(text []byte) ([]byte, error) {
	if len(text) < 3 || text[2] != ':' || string(text[:2]) > "23" || text[0] == '-' {
		return nil, misfit(text, "is not a time of day")
	}
	return text, nil
}

// hash puts a comma between columns, since CONCAT_WS skips NULL. Strings are a length and bytes, since their
// collations may not mix. Long ones are hashed first, since no string may be longer than max_allowed_packet.
func (*mySQL) hash(columns []Column) string {
	values := lists.Map(columns, func(c Column) string {
		switch c.Type.Kind {
		case schema.Text, schema.Bytea, schema.JSON:
			return fmt.Sprintf("LENGTH(%[1]s), IF(LENGTH(%[1]s) > 256, UNHEX(SHA2(%[1]s, 256)), CAST(%[1]s AS BINARY))", c.read)
		}
		return cmp.Or(c.digest, c.read)
	})
	return "CAST(CONV(LEFT(SHA2(CONCAT_WS(':', " + strings.Join(values, ", ',', ") + "), 256), 16), 16, -10) AS SIGNED)"
}

func (*mySQL) sums(verb, rows string) string {
	return verb + " b, count(*), sum(h) FROM (" + rows + ") r GROUP BY b"
}

// literal spells text in hexadecimal, which means the same in every sql_mode.
func (d *mySQL) literal(t schema.Type, text string) string {
	switch {
	case isExactNumber(t):
		return text
	case t.Kind == schema.TimestampTZ:
		return d.zone.literal(strings.TrimSuffix(text, "+00"))
	case t.Kind == schema.Text:
		return "_utf8mb4 X'" + hex.EncodeToString([]byte(text)) + "'"
	}
	return quoted(text, "'", "'")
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
