package extract

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"time"

	"hyades/internal/base/certs"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/format/database"
	"hyades/internal/format/folder"
	"hyades/internal/sql/settings"
)

const (
	defaultConnections = 4
	maxConnections     = 64
	defaultTimeout     = 6 * time.Hour
)

// access is a source's options, checked. It is secret, so it is never printed.
type access struct {
	url         *url.URL
	options     schema.Options
	connections int
	timeout     time.Duration
	rowSecurity bool
}

func originOf(source *Source) origin {
	switch {
	case source == nil:
		return fromQuery
	case database.Knows(source.Scheme()):
		return fromDatabase
	}
	return fromFiles
}

func (a access) local() bool { return a.url.Scheme == "file" || a.url.Scheme == "sqlite" }

var errURL = sqlerr.New(sqlerr.InvalidParameterValue, `option "url" is not a source's URL`).
	WithDetail("It starts with postgres://, mysql://, sqlserver://, sqlite:, file:// or s3://.").
	WithHint(`Give a password with / ? # or %% in it as the option "password".`)

func readAccess(options schema.Options) (a access, err error) {
	a = access{options: options, connections: defaultConnections, timeout: defaultTimeout}
	a.url, err = url.Parse(options.Get("url"))
	if err != nil {
		return a, errURL
	}
	u, known := a.url, []string{"url", "connections", "timeout"}
	switch {
	case a.local() && u.User == nil:
		relative, err := url.PathUnescape(u.Opaque)
		if err != nil || u.Fragment+u.RawQuery != "" {
			return a, errURL.WithHint("In a path, write %% # ? as %%25 %%23 %%3F.")
		}
		*u = url.URL{Scheme: u.Scheme, Path: relative + u.Host + u.Path}
	// An @ further on means that part of a password has been taken for something that is shown.
	case u.Host == "" || strings.Contains(u.Path+u.Fragment, "@") || u.User == nil && u.Path == "" && strings.Contains(u.RawQuery, "@"):
		return a, errURL
	case u.Scheme == "s3" && u.User == nil && u.RawQuery == "":
		known = append(known, "endpoint", "region", "access_key", "secret_key", "session_token", "ca_file")
	case database.Knows(u.Scheme):
		known = append(known, "user", "password")
		if strings.HasPrefix(u.Scheme, "postgres") || u.Scheme == "sqlserver" {
			known = append(known, "row_security")
		}
		password, _ := u.User.Password()
		u.User = url.UserPassword(cmp.Or(options.Get("user"), u.User.Username()), cmp.Or(options.Get("password"), password))
	default:
		return a, errURL
	}
	for _, option := range options {
		switch {
		case err != nil:
		case option.Name == "connections":
			a.connections, err = number(option, 1, maxConnections)
		case option.Name == "timeout":
			a.timeout, err = duration(option)
		case option.Name == "row_security":
			var ok bool
			a.rowSecurity, ok = settings.ParseBool(option.Value)
			if !ok {
				err = invalid(option, "true or false")
			}
		}
	}
	return a, cmp.Or(err, checkOptions(options, known, "This source", 0))
}

// secured writes the default for TLS into a database's URL, so that a source which was made without it stays as it was.
// Such a source keeps doing without for as long as it names the same host. was is nil for a new source.
func secured(options schema.Options, was *url.URL) schema.Options {
	u, err := url.Parse(options.Get("url"))
	if err != nil || !database.LacksTLS(u) || was != nil && database.LacksTLS(was) && was.Hostname() == u.Hostname() {
		return options
	}
	return options.With(schema.Option{Name: "url", Value: database.WithTLS(*u).String()})
}

// define gives a source new options.
func (s *Service) define(source Source, options schema.Options) (*Source, error) {
	a, err := readAccess(options)
	if err != nil {
		return nil, err
	}
	if a.local() {
		if _, err := s.Files.Resolve(a.url.Path); folder.Forbidden(err) {
			return nil, sqlerr.From(err).WithHint("Start the nodes that have the files with --source-dir, and connect to one of them.")
		}
	} else if a.url.Scheme == "s3" {
		if _, err := s.folder(a); err != nil {
			return nil, err
		}
	}
	plain, err := json.Marshal(options)
	source.Address, source.Connections = a.url.Scheme+"://"+a.url.Host+a.url.Path, a.connections
	source.Sealed = s.Sealer.Seal(source.ID, plain)
	return &source, err
}

func (s *Service) unseal(source *Source) (access, error) {
	var options schema.Options
	plain, err := s.Sealer.Open(source.ID, source.Sealed)
	if err != nil || json.Unmarshal(plain, &options) != nil {
		return access{}, sqlerr.New(sqlerr.DataCorrupted, "the options of source %q cannot be decrypted with this cluster's secret", source.Name)
	}
	return readAccess(options)
}

func (s *Service) connect(ctx context.Context, a access, snapshot string) (*database.Session, error) {
	return database.Open(ctx, database.Config{URL: a.url, File: s.Files.Resolve, Snapshot: snapshot, RowSecurity: a.rowSecurity})
}

func (s *Service) folder(a access) (folder.Folder, error) {
	if a.local() {
		return folder.Directory{Fence: s.Files, Path: a.url.Path}, nil
	}
	o := a.options
	authorities, err := s.authorities(o.Get("ca_file"))
	if err != nil {
		return nil, err
	}
	return folder.NewBucket(folder.BucketConfig{
		URL: a.url, Endpoint: o.Get("endpoint"), Region: o.Get("region"), TempDir: s.TempDir,
		AccessKey: o.Get("access_key"), SecretKey: o.Get("secret_key"), SessionToken: o.Get("session_token"),
		Authorities: authorities,
		Untrusted:   "to trust a private authority, give the source ca_file, a file under --source-dir; to do without TLS, give it an endpoint that starts with http://",
	})
}

// authorities returns nil, for the system's, if no file is named.
func (s *Service) authorities(file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	path, err := s.Files.Resolve(file)
	if err != nil {
		return nil, err
	}
	pool, err := certs.ReadAuthorities(path)
	if err != nil {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, `option "ca_file": %v`, err)
	}
	return pool, nil
}

func checkReset(options schema.Options, names []string) error {
	for _, name := range names {
		if !slices.ContainsFunc(options, func(o schema.Option) bool { return o.Name == name }) {
			return sqlerr.New(sqlerr.UndefinedObject, "option %q is not set", name)
		}
	}
	return nil
}

// ConnectionNeed returns what one connection to a source needs of the queue of tasks.
func ConnectionNeed(source *Source) catalog.Need {
	return catalog.Need{Resource: sourceResource(source.ID), Amount: 1, Of: source.Connections}
}

// Connect opens a source that is a database, for a caller that has checked the privilege and holds its ConnectionNeed.
func (s *Service) Connect(ctx context.Context, source *Source) (*database.Session, error) {
	a, err := s.unseal(source)
	if err != nil {
		return nil, err
	}
	a.rowSecurity = true // its query is no copy of a table, and gets what any client would
	return s.connect(ctx, a, "")
}
