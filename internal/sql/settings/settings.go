// Package settings holds a session's run-time parameters: which exist, which
// values can be honoured, and what they mean. It knows nothing of transactions,
// and no setting here is one of the engine's.
package settings

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/base/tz"
	"hyades/internal/format/pgvalue"
)

// Limits on what a session may store.
const (
	maxValueBytes = 8 << 10
	maxCustom     = 256
)

// Server is what settings depend on.
type Server struct {
	Version string
	Node    string
}

// Values is an immutable set of parameters, so that a transaction can go back to an earlier one.
type Values struct {
	server *Server
	text   map[string]string // by lower-case name
	zone   *time.Location    // follows text["timezone"]
}

// Setting is a parameter as SHOW prints it.
type Setting struct{ Name, Value, Description string }

// Defaults returns the parameters of a new session.
func Defaults(server *Server, user string, superuser bool) Values {
	v := Values{server: server, text: make(map[string]string, len(definitions)), zone: time.UTC}
	for key, d := range definitions {
		v.text[key] = d.initial
	}
	v.text["server_version"] += " (Hyades " + server.Version + ")"
	v.text["session_authorization"] = user
	if !superuser {
		v.text["is_superuser"] = off
	}
	v.text["hyades.node"] = server.Node
	v.text["hyades.version"] = server.Version
	return v
}

// Set returns v with one parameter changed.
func (v Values) Set(name, value string) (Values, error) {
	key := strings.ToLower(name)
	if len(value) > maxValueBytes {
		return v, sqlerr.New(sqlerr.ProgramLimitExceeded, "the value of %q is longer than %d bytes", name, maxValueBytes)
	}
	if err := pgvalue.CheckText([]byte(name + value)); err != nil {
		return v, err
	}
	d, known := definitions[key]
	var err error
	switch {
	case !known:
		err = v.checkCustom(key)
	case d.check == nil:
		err = fixed(d.name)
	default:
		value, err = d.check(change{name: d.name, value: value, server: v.server})
	}
	if err != nil {
		return v, err
	}
	if key == "timezone" {
		v.zone, _ = pgvalue.LoadZone(value) // which its check has found
	}
	return v.with(key, value), nil
}

// checkCustom admits an application's own parameter, which has a dot in its name and no effect.
func (v Values) checkCustom(key string) error {
	if _, exists := v.text[key]; exists {
		return nil
	}
	if !strings.Contains(key, ".") || strings.HasPrefix(key, "hyades.") {
		return unrecognized(key)
	}
	if len(v.text) >= len(definitions)+maxCustom {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a session can have at most %d parameters of its own", maxCustom)
	}
	return nil
}

func (v Values) with(key, value string) Values {
	v.text = maps.Clone(v.text)
	v.text[key] = value
	return v
}

// Reset returns v with one parameter as it is in initial.
func (v Values) Reset(name string, initial Values) (Values, error) {
	key := strings.ToLower(name)
	if key == "session_authorization" { // pools reset this, which never changes
		return v.Reset("role", initial)
	}
	return v.Set(name, initial.text[key])
}

// Get returns one parameter.
func (v Values) Get(name string) (Setting, error) {
	key := strings.ToLower(name)
	value, ok := v.text[key]
	if !ok {
		return Setting{}, unrecognized(name)
	}
	if d, known := definitions[key]; known {
		return Setting{d.name, value, d.description}, nil
	}
	return Setting{Name: key, Value: value}, nil
}

// All returns the built-in parameters in order of name.
func (v Values) All() []Setting {
	all := make([]Setting, 0, len(definitions))
	for _, key := range slices.Sorted(maps.Keys(definitions)) {
		d := definitions[key]
		all = append(all, Setting{d.name, v.text[key], d.description})
	}
	return all
}

// Report calls tell for each parameter that drivers follow and that differs from its value in told.
func (v Values) Report(told Values, tell func(name, value string)) {
	if v.Same(told) {
		return
	}
	for _, key := range reported {
		if old, ok := told.text[key]; !ok || old != v.text[key] {
			tell(definitions[key].name, v.text[key])
		}
	}
}

// Same reports whether neither set has been changed since one was copied from the other.
func (v Values) Same(other Values) bool {
	return reflect.ValueOf(v.text).Pointer() == reflect.ValueOf(other.text).Pointer()
}

// Size estimates the memory of the parameters.
func (v Values) Size() (n int64) {
	const entry = 48
	for key, value := range v.text {
		n += int64(entry + len(key) + len(value))
	}
	return n
}

// TimeZone returns the session's zone under a name that the engine knows.
func (v Values) TimeZone() string {
	name, _ := tz.DatabaseName(v.zone) // which its check has found
	return name
}

// Formats returns the parameters that change how values are read and written.
func (v Values) Formats() pgvalue.Settings {
	digits, _ := strconv.Atoi(v.text["extra_float_digits"]) // checked by Set
	return pgvalue.Settings{Zone: v.zone, ExtraFloatDigits: digits}
}

// StatementTimeout returns the limit on a statement's time; 0 is none.
func (v Values) StatementTimeout() time.Duration { return v.timeout("statement_timeout") }

// TransactionTimeout returns the limit on a transaction's time.
func (v Values) TransactionTimeout() time.Duration { return v.timeout("transaction_timeout") }

// IdleInTransactionTimeout returns the limit on the wait for a query in a transaction block.
func (v Values) IdleInTransactionTimeout() time.Duration {
	return v.timeout("idle_in_transaction_session_timeout")
}

// IdleSessionTimeout returns the limit on the wait for a query outside one.
func (v Values) IdleSessionTimeout() time.Duration { return v.timeout("idle_session_timeout") }

func (v Values) timeout(key string) time.Duration {
	limit, _ := parseDuration(v.text[key]) // checked by Set
	return limit
}

// Cache reports whether results may come from the result cache.
func (v Values) Cache() bool { return v.text["hyades.cache"] == on }

// Rollups reports whether queries may read rollups.
func (v Values) Rollups() bool { return v.text["hyades.rollups"] == on }

// Progress reports whether the client wants notices of progress.
func (v Values) Progress() bool { return v.text["hyades.progress"] == on }

// ApplicationName returns the name that the client gave itself.
func (v Values) ApplicationName() string { return v.text["application_name"] }

// Role returns the role that SET ROLE has named; empty if none.
func (v Values) Role() string {
	if v.text["role"] == noRole {
		return ""
	}
	return v.text["role"]
}

// ReadOnly reports whether the current transaction refuses writes.
func (v Values) ReadOnly() bool { return v.text[transactionReadOnly] == on }

// NewTransaction returns v with the modes that a transaction starts with.
func (v Values) NewTransaction() Values {
	for _, key := range transactionModes {
		if mode := v.text["default_"+key]; v.text[key] != mode {
			v = v.with(key, mode)
		}
	}
	return v
}

// ResetAll returns initial, but with v's role and the modes of its transaction.
func (v Values) ResetAll(initial Values) Values {
	for _, key := range append([]string{"role"}, transactionModes...) {
		initial = initial.with(key, v.text[key])
	}
	return initial
}

// Wants reports whether the client wants messages of a severity.
func (v Values) Wants(severity string) bool {
	return slices.Index(messageLevels, strings.ToLower(severity)) >= slices.Index(messageLevels, v.text["client_min_messages"])
}

// SearchPath returns the schemas in which bare names are looked for. They need not exist.
func (v Values) SearchPath(user string) []string {
	path, _ := SplitNames(v.text["search_path"]) // checked by Set
	for i, name := range path {
		if name == "$user" {
			path[i] = user
		}
	}
	return path
}

// Startup returns v with the parameters of a client's first message.
func (v Values) Startup(startup map[string]string) (Values, error) {
	pairs, err := splitOptions(startup["options"])
	if err != nil {
		return v, err
	}
	for _, name := range slices.Sorted(maps.Keys(startup)) {
		switch value := startup[name]; name {
		case "user", "options":
		case "database":
			if value != schema.Database && value != "" {
				return v, sqlerr.New(sqlerr.InvalidCatalogName, "database %q does not exist", value).
					WithHint("The one database is %q.", schema.Database)
			}
		case "replication":
			if wanted, ok := ParseBool(value); wanted || !ok {
				return v, sqlerr.Unsupported("a replication connection")
			}
		default:
			pairs = append(pairs, Setting{Name: name, Value: value})
		}
	}
	for _, pair := range pairs {
		v, err = v.Set(pair.Name, pair.Value)
		if err != nil {
			return v, err
		}
	}
	return v.NewTransaction(), nil
}

func unrecognized(name string) error {
	return sqlerr.New(sqlerr.UndefinedObject, "unrecognized configuration parameter %q", name).
		WithHint("SHOW ALL lists the parameters.")
}

func fixed(name string) error {
	return sqlerr.New(sqlerr.CantChangeRuntimeParam, "parameter %q cannot be changed", name)
}
