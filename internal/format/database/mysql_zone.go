package database

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// mySQLZone is the time zone of a MySQL session, which stays the server's so that DATE(ts) and NOW() mean what they do there.
//
// A TIMESTAMP is stored as an instant, but its text is local, and in the hour that the end of summer time repeats
// that stands for two instants. So it is read through UNIX_TIMESTAMP, which takes a column's stored value.
type mySQLZone struct {
	utc bool
	// hints go with a query that has TIMESTAMP columns. MariaDB needs none, and takes them for a comment.
	hints string
	// computesLocally says that a TIMESTAMP which a query computes, such as max(ts), has only its local time.
	computesLocally bool
}

func (d *mySQL) learnZone(ctx context.Context) error {
	var zone, system, modes, version string
	if err := d.conn.QueryRowContext(ctx, "SELECT @@time_zone, @@system_time_zone, @@sql_mode, @@version").Scan(&zone, &system, &modes, &version); err != nil {
		return err
	}
	d.zone.utc = zone == "+00:00" || zone == "UTC" || zone == "SYSTEM" && system == "UTC"
	isOffset := strings.HasPrefix(zone, "+") || strings.HasPrefix(zone, "-")
	if d.zone.utc || isOffset {
		return nil
	}
	d.zone.computesLocally = !strings.Contains(version, "MariaDB")
	// MySQL passes a column through its local time if it merges a subquery or a view,
	// and also if it copies one under a mode that checks for zero dates.
	kept := slices.DeleteFunc(strings.Split(modes, ","), func(mode string) bool { return strings.HasPrefix(mode, "NO_ZERO_") || mode == "TRADITIONAL" })
	mode := "0" // a hint takes no empty string
	if list := strings.Join(kept, ","); list != "" {
		mode = quoted(list, "'", "'")
	}
	d.zone.hints = " /*+ SET_VAR(optimizer_switch = 'derived_merge=off') SET_VAR(sql_mode = " + mode + ") */"
	return nil
}

const mySQLEpoch = "1970-01-01 00:00:00"

// readInUTC completes a TIMESTAMP column.
func (z mySQLZone) readInUTC(c *Column) {
	if z.utc {
		c.check = zeroDate
		return
	}
	// A zero date gives 0 or, on MariaDB, NULL. No other value is the epoch itself.
	c.digest = "UNIX_TIMESTAMP(" + c.ref + ")"
	c.read = fmt.Sprintf("(TIMESTAMP '%s' + INTERVAL COALESCE(%s, IF(%s IS NULL, NULL, 0)) SECOND)", mySQLEpoch, c.digest, c.ref)
	c.check = func(text []byte) ([]byte, error) {
		if fraction, atEpoch := bytes.CutPrefix(text, []byte(mySQLEpoch)); atEpoch && len(bytes.Trim(fraction, ".0")) == 0 {
			return nil, nil
		}
		return text, nil
	}
}

// choosesAmongValues matches the functions whose result may be a TIMESTAMP.
var choosesAmongValues = regexp.MustCompile(`(?i)\bcase\b|\b(max|min|coalesce|ifnull|nullif|if|greatest|least|lag|lead|(any|first|last|nth)_value)\s*\(`)

// refuseRepeatedHour makes each TIMESTAMP that a query computes fail if its local time stands for two instants.
// The server names no table for such a column. Nor does it for a UNION, which by itself keeps the instant.
func (d *mySQL) refuseRepeatedHour(ctx context.Context, query string, columns []Column) error {
	own, err := d.columns(ctx, "("+query+"\n) LIMIT 0", backquoted, func(*Column, *sql.ColumnType) {})
	if err != nil {
		return err
	}
	const mark = "?"
	for i := range min(len(columns), len(own)) {
		c := &columns[i]
		if c.Type.Kind != schema.TimestampTZ || own[i].Name != c.Name {
			continue
		}
		neighbours := lists.Map([]int{-3600, -1800, 1800, 3600}, func(seconds int) string { return fmt.Sprintf("FROM_UNIXTIME(%s + %d)", c.digest, seconds) })
		c.read = fmt.Sprintf("IF(%[1]s IN (%[2]s), CONCAT('%[3]s', %[1]s), %[4]s)", c.ref, strings.Join(neighbours, ", "), mark, c.read)
		c.digest = ""
		check := c.check
		c.check = func(text []byte) ([]byte, error) {
			if local, repeated := bytes.CutPrefix(text, []byte(mark)); repeated {
				return nil, sqlerr.New(sqlerr.DataException, "MySQL computed %q in its own time zone, where that time occurs twice", local).
					WithHint("Give the source's URL time_zone=UTC, or cast the column to DATETIME in the extract's query.")
			}
			return check(text)
		}
	}
	return nil
}

// literal spells a time of UTC as the earliest local time that any later instant has, so that >= misses no row when the clocks go back.
func (z mySQLZone) literal(utc string) string {
	text := quoted(utc, "'", "'")
	if z.utc {
		return text
	}
	const local = "CONVERT_TZ(%[1]s, '+00:00', @@time_zone)"
	const laterLessThreeHours = "CONVERT_TZ(%[1]s + INTERVAL 3 HOUR, '+00:00', @@time_zone) - INTERVAL 3 HOUR"
	return fmt.Sprintf("LEAST("+local+", "+laterLessThreeHours+")", "TIMESTAMP "+text)
}
