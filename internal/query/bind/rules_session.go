package bind

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgvalue"
	"hyades/internal/query/tree"
)

func init() { defineSession(); defineChance() }

// transactionTime is now(). Like any time, it is a constant of the execution, so that every node sees the same one.
func (b *binder) transactionTime() expr {
	return b.input("transaction time", func(b *binder) expr { return b.moment(b.env.TransactionTime) })
}

func (b *binder) statementTime() expr {
	return b.input("statement time", func(b *binder) expr { return b.moment(b.env.StatementTime) })
}

// moment makes a constant of a reading of the clock.
func (b *binder) moment(t time.Time) expr {
	b.clock = true
	return b.read(string(pgvalue.AppendTimestamp(nil, arrow.Timestamp(t.UnixMicro()), time.UTC)), of(schema.TimestampTZ))
}

func (b *binder) fromSession(s string) expr {
	b.session = true
	return b.read(s, nameType)
}

func (b *binder) lookupSetting(name string) (string, bool) {
	b.session = true
	if b.env.Setting == nil {
		return "", false
	}
	for _, a := range slices.Backward(b.assignments) {
		if strings.EqualFold(a.Name, name) {
			return a.Value, true
		}
	}
	return b.env.Setting(name)
}

func defineSession() {
	custom("now transaction_timestamp()", func(b *binder, _ *call) expr { return b.transactionTime() })
	custom("statement_timestamp()", func(b *binder, _ *call) expr { return b.statementTime() })
	custom("current_user current_role user()", func(b *binder, _ *call) expr { return b.fromSession(b.env.User) })
	custom("session_user()", func(b *binder, _ *call) expr { return b.fromSession(b.env.Login) })
	custom("current_database current_catalog()", func(b *binder, _ *call) expr { return b.read(schema.Database, nameType) })
	custom("current_schema()", func(b *binder, _ *call) expr {
		b.session = true
		if len(b.env.SearchPath) == 0 {
			return null(nameType)
		}
		return b.fromSession(b.env.SearchPath[0])
	})
	custom("current_schemas(bool)", func(b *binder, c *call) expr {
		path := func(first ...string) expr {
			first = slices.DeleteFunc(first, func(name string) bool { return slices.Contains(b.env.SearchPath, name) })
			return b.list(nameType.array(), lists.Map(append(first, b.env.SearchPath...), text))
		}
		b.session = true
		return b.expand(nameType.array(), "CASE WHEN $1 THEN $2 WHEN NOT $1 THEN $3 END", c.args[0], path("pg_catalog"), path())
	})
	custom("pg_backend_pid()", func(b *binder, _ *call) expr {
		b.session = true
		return integer(int(b.env.BackendPID))
	})
	custom("version()", func(b *binder, _ *call) expr {
		version, _ := b.lookupSetting("server_version")
		if !strings.Contains(version, "Hyades") {
			version += " (Hyades)"
		}
		return text("PostgreSQL " + version + ", " + strconv.Itoa(strconv.IntSize) + "-bit")
	})
	custom("current_setting(text)", currentSetting)
	custom("current_setting(text,bool)", currentSetting)
	custom("num_nulls num_nonnulls(any...)", func(_ *binder, c *call) expr {
		test := map[string]tree.Test{"num_nulls": tree.IsNull, "num_nonnulls": tree.IsNotNull}[c.name]
		count := isTest(c.args[0], test).castTo(int4Type)
		for _, e := range c.args[1:] {
			count = called(int4Type, tree.Add, count, isTest(e, test).castTo(int4Type))
		}
		return count
	})
}

func currentSetting(b *binder, c *call) expr {
	name, ok := b.setting(c, 0)
	missingOK := "false"
	if ok && len(c.args) > 1 {
		missingOK, ok = b.setting(c, 1)
	}
	value, found := b.lookupSetting(name)
	if ok && !found && missingOK == "false" {
		b.fail(sqlerr.UndefinedObject, `unrecognized configuration parameter "%s"`, name)
	} else if !ok || !found {
		return null(textType)
	}
	return text(value)
}

// Clock is the engine's name for ReadClock.
const Clock = "pg_clock"

// ReadClock gives each row the present instant, in microseconds since 1970.
func ReadClock(rows [][]string) ([]int64, error) {
	return lists.Map(rows, func([]string) int64 { return time.Now().UnixMicro() }), nil
}

func defineChance() {
	volatile := func(signature, template string) {
		define(signature, func(r *rule, result string) {
			f := r.function(template).WithVolatility(tree.Volatile)
			r.build = func(b *binder, c *call) expr {
				b.volatile++
				b.anchors++
				e := b.expandCall(c.resultType(result), f, c.args...)
				e.movable = false
				return e
			}
		})
	}
	volatile("random() float8", "random()")
	between := guarded("$1 > $2", sqlerr.InvalidParameterValue, "lower bound must be less than or equal to upper bound",
		"$1 + CAST(floor(random() * (CAST($2 AS HUGEINT) - $1 + 1)) AS HUGEINT)")
	volatile("random(int4,int4) int4", "CAST("+between+" AS INTEGER)")
	volatile("random(int8,int8) int8", "CAST("+between+" AS BIGINT)")
	volatile("gen_random_uuid uuidv4() uuid", "uuidv4()")
	volatile("uuidv7() uuid", "uuidv7()")
	volatile("clock_timestamp() timestamptz", "make_timestamptz("+Clock+"(''))")
	custom("timeofday()", func(b *binder, _ *call) expr {
		return b.apply("to_char", b.apply("clock_timestamp"), text("Dy Mon DD HH24:MI:SS.US YYYY TZ"))
	})
	volatile("pg_sleep(float8) text", "COALESCE(CAST(sleep_ms(CAST($1 * 1000 AS BIGINT)) AS VARCHAR), '')")
}

func valueFunctionName(n *pg.SQLValueFunction) string {
	return strings.ToLower(strings.TrimSuffix(strings.TrimPrefix(n.Op.String(), "SVFOP_"), "_N"))
}

// valueFunction is CURRENT_DATE and the others that take no brackets.
func (b *binder) valueFunction(n *pg.SQLValueFunction) expr {
	name := valueFunctionName(n)
	kind, readsClock := map[string]schema.Kind{
		"current_date": schema.Date, "current_timestamp": schema.TimestampTZ, "localtimestamp": schema.Timestamp, "localtime": schema.Time,
	}[name]
	switch {
	case name == "current_time":
		b.unsupported("CURRENT_TIME, of type time with time zone,")
	case !readsClock:
		return b.apply(name)
	}
	t := schema.Of(kind)
	if n.Typmod >= 0 {
		t.Dropped = 6 - min(6, int(n.Typmod))
	}
	return b.cast(b.transactionTime(), t)
}
