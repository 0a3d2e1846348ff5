package settings

import "strings"

const (
	on     = "on"
	off    = "off"
	noRole = "none"
)

// The modes of the current transaction. Each starts from the parameter "default_" + its name.
const (
	transactionIsolation  = "transaction_isolation"
	transactionReadOnly   = "transaction_read_only"
	transactionDeferrable = "transaction_deferrable"
)

var transactionModes = []string{transactionIsolation, transactionReadOnly, transactionDeferrable}

var messageLevels = []string{"debug5", "debug4", "debug3", "debug2", "debug1", "debug", "log", "info", "notice", "warning", "error"}

// reported lists the parameters that the client is told of.
var reported = []string{
	"application_name", "client_encoding", "datestyle", "default_transaction_read_only", "in_hot_standby",
	"integer_datetimes", "intervalstyle", "is_superuser", "search_path", "server_encoding", "server_version",
	"session_authorization", "standard_conforming_strings", "timezone",
}

type definition struct {
	name, initial string
	// check returns a new value as SHOW prints it. It is nil if the parameter is read-only.
	check       func(change) (string, error)
	description string
}

const moot = "Accepted for PostgreSQL's clients; it governs something that Hyades does not have."

var definitions = byName([]definition{
	{"application_name", "", anyText, "The client's name in system.queries."},
	{"client_encoding", "UTF8", encoding, "The client's character set."},
	{"client_min_messages", "notice", oneOf(messageLevels...), "The least severe messages that are sent to the client."},
	{"extra_float_digits", "1", integer(-15, 3), "Digits added to or taken from printed floats; above 0 they are exact."},
	{"hyades.cache", on, boolean, "Whether results may come from the result cache."},
	{"hyades.progress", off, boolean, "Whether a statement that waits for a refresh sends notices of its progress."},
	{"hyades.rollups", on, boolean, "Whether queries may read rollups, and count towards building them."},
	{"idle_in_transaction_session_timeout", "0", duration, "The longest that a session may be idle in a transaction; 0 is no limit."},
	{"idle_session_timeout", "0", duration, "The longest that a session may be idle outside a transaction; 0 is no limit."},
	{"role", noRole, anyText, "The role whose privileges apply, if not that which logged in."},
	{"search_path", `"$user", public`, nameList, "The schemas in which names without a schema are looked for."},
	{"statement_timeout", "0", duration, "The longest that a statement may run; 0 is no limit."},
	{"TimeZone", "UTC", timeZone, "The zone in which timestamps are read and shown."},
	{"transaction_timeout", "0", duration, "The longest that a transaction may last; 0 is no limit."},

	{"default_transaction_deferrable", off, boolean, moot},
	{"default_transaction_isolation", "repeatable read", isolation, "The isolation level that a transaction starts with."},
	{"default_transaction_read_only", off, boolean, "Whether a transaction starts read-only."},
	{transactionDeferrable, off, boolean, moot},
	{transactionIsolation, "repeatable read", isolation, "The level that this transaction asked for; each gives snapshot isolation."},
	{transactionReadOnly, off, boolean, "Whether this transaction refuses writes."},

	{"array_nulls", on, only(boolean, on), "NULL in array input is a null element."},
	{"bytea_output", "hex", only(oneOf("hex", "escape"), "hex"), "The output format of bytea."},
	{"DateStyle", "ISO, MDY", dateStyle, "The format of dates."},
	{"default_table_access_method", "heap", only(anyText, "heap"), "How tables are stored."},
	{"default_tablespace", "", only(anyText, ""), "Where tables are stored."},
	{"default_with_oids", off, only(boolean, off), "Tables have no OIDs."},
	{"IntervalStyle", "postgres", only(oneOf("postgres", "postgres_verbose", "sql_standard", "iso_8601"), "postgres"), "The format of intervals."},

	{"standard_conforming_strings", on, only(boolean, on), "A backslash in '...' is an ordinary character."},
	{"synchronous_commit", on, only(boolean, on), "A commit is on disk before it is acknowledged."},

	{"check_function_bodies", on, boolean, moot},
	{"escape_string_warning", on, boolean, moot},
	{"jit", off, boolean, moot},
	{"lock_timeout", "0", duration, moot},
	{"enable_seqscan", on, boolean, moot},
	{"max_parallel_workers_per_gather", "2", integer(0, 1024), moot},
	{"work_mem", "4MB", anyText, moot},
	{"maintenance_work_mem", "64MB", anyText, moot},
	{"row_security", on, boolean, moot},
	{"synchronize_seqscans", on, boolean, moot},
	{"xmloption", "content", oneOf("content", "document"), moot},

	{"hyades.node", "", nil, "The node that this session is on."},
	{"hyades.version", "", nil, "The version of Hyades on this node."},
	{"in_hot_standby", off, nil, "Every node takes writes."},
	{"integer_datetimes", on, nil, "Times are counted in whole microseconds."},
	{"is_superuser", on, nil, "Whether the user who logged in could then do everything."},
	{"lc_collate", "C.UTF-8", nil, "The order of text."},
	{"lc_ctype", "C.UTF-8", nil, "The classes of characters."},
	{"max_identifier_length", "63", nil, "The most bytes in a name."},
	{"max_index_keys", "32", nil, "The most columns in an index."},
	{"password_encryption", "scram-sha-256", nil, "How passwords are stored."},
	{"server_encoding", "UTF8", nil, "The character set of stored text."},
	{"server_version", "17.0", nil, "The version of PostgreSQL whose grammar is accepted."},
	{"server_version_num", "170000", nil, "server_version as an integer."},
	{"session_authorization", "", nil, "The user who logged in."},
})

func byName(list []definition) map[string]definition {
	m := make(map[string]definition, len(list))
	for _, d := range list {
		m[strings.ToLower(d.name)] = d
	}
	return m
}
