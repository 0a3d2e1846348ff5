package database

// What keeps a MySQL session from giving less than the source has, with no error.

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// The server's numbers for errors and warnings.
const (
	mySQLDeadlock          = 1213
	mySQLConcatenationCut  = 1260
	mySQLWrongValue        = 1292
	mySQLValueTooLarge     = 1301
	mySQLDefinitionChanged = 1412
	mariaDBResultCut       = 1931 // by max_recursive_iterations or LIMIT ROWS EXAMINED
)

// mySQLCollationsMixed has those for two, three and more operands.
var mySQLCollationsMixed = []uint16{1267, 1270, 1271}

func isMySQLError(err error, numbers ...uint16) bool {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains(numbers, e.Number)
}

// mySQLMustRestart recognizes a table that was rebuilt after the snapshot was taken, and a deadlock with a change of definitions.
func mySQLMustRestart(err error) bool {
	return isMySQLError(err, mySQLDefinitionChanged, mySQLDeadlock)
}

// hold takes the metadata lock of every table in one statement, before the snapshot, and the transaction keeps them.
// Otherwise a table that was filled and renamed after the snapshot would be read as it was before it was filled.
// A query that is wrong fails when it is read.
func (d *mySQL) hold(ctx context.Context, queries []string) error {
	if err := d.prepareAll(ctx, queries); err != nil {
		return err
	}
	var parts []string
	for _, query := range queries {
		if d.unheld[query] == nil {
			parts = append(parts, noRowsOf(query))
		}
	}
	if len(parts) == 0 {
		return nil
	}
	_, err := d.conn.ExecContext(ctx, strings.Join(parts, " UNION ALL "))
	return err
}

func noRowsOf(query string) string { return "(SELECT 1 FROM " + nested(query) + " LIMIT 0)" }

// otherCollations are the database's, and the one that many clients and older tables have.
var otherCollations = []string{"IF(@@character_set_database = 'utf8mb4', @@collation_database, @@collation_connection)", "'utf8mb4_general_ci'"}

// prepareAll sets unheld. The result of CAST(... AS CHAR) has the session's collation, and cannot be
// compared with a column of another. So if the server refuses a query for that, the session tries others.
func (d *mySQL) prepareAll(ctx context.Context, queries []string) error {
	for attempt := 0; ; attempt++ {
		d.unheld = map[string]error{}
		for _, query := range queries {
			err := d.checkAlone(ctx, query)
			if err == nil {
				err = d.checkAlone(ctx, noRowsOf(query))
			}
			d.unheld[query] = err
		}
		mixed := slices.ContainsFunc(slices.Collect(maps.Values(d.unheld)), func(err error) bool { return isMySQLError(err, mySQLCollationsMixed...) })
		if !mixed || attempt == len(otherCollations) {
			return nil
		}
		if _, err := d.conn.ExecContext(ctx, "SET collation_connection = "+otherCollations[attempt]); err != nil {
			return err
		}
	}
}

var (
	concatenates = regexp.MustCompile(`(?i)group_concat|json_arrayagg|json_objectagg`)
	// A date such as 2020-00-01 becomes the zero date when MySQL copies it to a temporary table.
	zeroedDate = regexp.MustCompile(`'[-0]*[1-9][-\d]{0,9}( [\d:.]+)?' for column`)
)

// checkWarnings fails a query of which the server has cut the rows or a value, or put NULL or zero in its place.
func (d *mySQL) checkWarnings(ctx context.Context, query string) error {
	var count int
	if err := d.conn.QueryRowContext(ctx, "SHOW COUNT(*) WARNINGS").Scan(&count); err != nil || count == 0 {
		return err
	}
	warnings, err := d.conn.QueryContext(ctx, "SHOW WARNINGS")
	if err != nil {
		return err
	}
	defer warnings.Close()
	var level, message string
	var code, listed int
	for warnings.Next() {
		if err := warnings.Scan(&level, &code, &message); err != nil {
			return err
		}
		listed++
		switch code {
		case mySQLConcatenationCut:
			return fmt.Errorf("%s; raise the server's group_concat_max_len", message)
		case mySQLValueTooLarge:
			return fmt.Errorf("%s; raise the server's max_allowed_packet", message)
		case mariaDBResultCut:
			return errors.New(message)
		case mySQLWrongValue:
			if zeroedDate.MatchString(message) {
				return errors.New(message)
			}
		}
	}
	// Only an administrator can make the list longer.
	if listed < count && concatenates.MatchString(query) {
		return fmt.Errorf("the query gave %d warnings, such as %q, and the server lists too few of them to tell whether it cut a concatenation", count, message)
	}
	return warnings.Err()
}
