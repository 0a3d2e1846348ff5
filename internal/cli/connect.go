package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"

	"hyades/internal/base/lists"
	"hyades/internal/base/sqlerr"
)

// Cluster is the flag by which a client command finds its cluster.
type Cluster struct {
	URL string `env:"HYADES_URL" placeholder:"URL" help:"postgres://admin:PASSWORD@HOST:PORT[,HOST:PORT...]/hyades. The first host that answers is used. Default: 127.0.0.1:7432."`
}

const (
	defaultHost = "127.0.0.1"
	defaultPort = "7432"
	// connectTimeout outlasts the ten seconds for which a starting node holds a login.
	connectTimeout = 12 * time.Second
	// cancelTimeout is how long a cancelled statement may take to end before its connection is cut.
	cancelTimeout = 10 * time.Second
)

var urlParts = regexp.MustCompile(`^postgres(?:ql)?://(?:([^/?#]*)@)?([^/?#@]*)(?:/([^?#@]*))?(\?[^#]*)?$`)

func (c Cluster) url() string { return cmp.Or(c.URL, "postgres://") }

// configs returns a configuration for each host of the URL, with our defaults in place of PostgreSQL's.
func (c Cluster) configs() ([]*pgconn.Config, error) {
	// Messages leave the URL out, because it may hold a password.
	errURL := errors.New("the URL is not of the form postgres://USER:PASSWORD@HOST:PORT/hyades (in a password, write / ? # % as %2F %3F %23 %25)")
	parts := urlParts.FindStringSubmatch(c.url())
	if parts == nil {
		return nil, errURL
	}
	user, database, query := strings.ReplaceAll(parts[1], "@", "%40"), cmp.Or(parts[3], "hyades"), parts[4]
	if user == "" || user[0] == ':' {
		user = "admin" + user
	}
	var configs []*pgconn.Config
	for address := range strings.SplitSeq(parts[2], ",") {
		host, port, err := net.SplitHostPort(address)
		if err != nil {
			host, port = strings.Trim(address, "[]"), defaultPort
		}
		config, err := pgconn.ParseConfig("postgres://" + user + "@" + net.JoinHostPort(cmp.Or(host, defaultHost), port) + "/" + database + query)
		if err != nil {
			if _, withoutQuery := pgconn.ParseConfig("postgres://" + user + "@" + address + "/"); withoutQuery == nil && query != "" {
				return nil, fmt.Errorf("the URL's options are wrong: %w", cmp.Or(errors.Unwrap(err), errURL))
			}
			return nil, errURL
		}
		distrustServer(config, query)
		config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
		config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "hyades")
		if isTerminal(os.Stderr) {
			config.RuntimeParams["hyades.progress"] = "on"
		}
		config.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
			return &pgconn.CancelRequestContextWatcherHandler{Conn: conn, DeadlineDelay: cancelTimeout}
		}
		configs = append(configs, config)
	}
	return configs, nil
}

// connect returns a connection to the first host that gives one.
func (c Cluster) connect(ctx context.Context) (*pgconn.PgConn, error) {
	return c.connectWith(ctx, showNotice)
}

func (c Cluster) connectWith(ctx context.Context, onNotice pgconn.NoticeHandler) (*pgconn.PgConn, error) {
	configs, err := c.configs()
	if err != nil {
		return nil, err
	}
	var failures []string
	for _, config := range configs {
		config.OnNotice = onNotice
		conn, err := pgconn.ConnectConfig(ctx, config)
		if err == nil {
			return conn, nil
		}
		if ctx.Err() != nil {
			return nil, errInterrupted
		}
		address := net.JoinHostPort(config.Host, fmt.Sprint(config.Port))
		if e, ok := errors.AsType[*pgconn.PgError](err); ok && e.Code == string(sqlerr.InvalidPassword) {
			if config.Password == "" {
				return nil, fmt.Errorf("%s needs a password: set HYADES_URL or --url to postgres://%s:PASSWORD@%s/hyades", address, config.User, address)
			}
			return nil, fmt.Errorf("%s: %s", address, e.Message)
		}
		failures = append(failures, fmt.Sprintf("%s (%s%s)", address, cause(err), bindingAdvice(err)))
	}
	message := "cannot connect to " + strings.Join(failures, " or ")
	if c.URL == "" {
		message += "; name the cluster with --url or HYADES_URL, or start one with `hyades demo`"
	}
	return nil, errors.New(message)
}

// cause returns the innermost reason for a failure of a connection.
func cause(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Message
	}
	if e, ok := errors.AsType[*net.DNSError](err); ok {
		return e.Err
	}
	if e, ok := errors.AsType[net.Error](err); ok && e.Timeout() {
		return "no answer in time"
	}
	for {
		inner := errors.Unwrap(err)
		if joined, ok := err.(interface{ Unwrap() []error }); ok { //nolint:errorlint // one level at a time
			inner = joined.Unwrap()[0]
		}
		if inner == nil {
			return err.Error()
		}
		err = inner
	}
}

func disconnect(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx)
}

// fetch returns the rows of a small query as text. NULL is "".
func fetch(ctx context.Context, conn *pgconn.PgConn, query string) ([][]string, error) {
	results, err := conn.Exec(ctx, query).ReadAll()
	if err != nil {
		return nil, err
	}
	var rows [][]string
	for _, result := range results {
		for _, values := range result.Rows {
			rows = append(rows, lists.Map(values, func(value []byte) string { return string(value) }))
		}
	}
	return rows, nil
}
