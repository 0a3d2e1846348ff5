package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/cli"
	"hyades/internal/cluster/catalog"
	"hyades/internal/server/node"
)

// serveCommand is `hyades serve`. Its flags have no defaults here, because the
// data directory remembers the last value of any that is left out.
type serveCommand struct {
	Data          string        `env:"HYADES_DATA" required:"" type:"path" placeholder:"DIR" help:"The node's data directory."`
	Listen        string        `env:"HYADES_LISTEN" placeholder:"HOST:PORT" help:"Where to listen (default 127.0.0.1:7432). PORT is the PostgreSQL protocol, PORT+1 HTTP, and PORT+2 and PORT+3 are for peers."`
	Advertise     string        `env:"HYADES_ADVERTISE" placeholder:"HOST" help:"The name by which others reach this node (default: the host of --listen)."`
	Join          []string      `env:"HYADES_JOIN" placeholder:"HOST:PORT" help:"The --listen addresses of nodes of the cluster to join. Needs HYADES_CLUSTER_SECRET."`
	Role          string        `env:"HYADES_ROLE" placeholder:"sync|async" help:"A sync node (the default) holds data; an async node adds read capacity."`
	Name          string        `env:"HYADES_NAME" placeholder:"NAME" help:"The node's name in the cluster (default: its address)."`
	Rack          string        `env:"HYADES_RACK" placeholder:"NAME" help:"The node's rack or availability zone. A zone's copies are kept in different ones."`
	Memory        string        `env:"HYADES_MEMORY" placeholder:"4GB" help:"The memory that the node may use (default: 80% of the machine's)."`
	Threads       int           `env:"HYADES_THREADS" placeholder:"N" help:"Threads for queries (default: one for each core)."`
	SourceDir     string        `env:"HYADES_SOURCE_DIR" type:"path" placeholder:"DIR" help:"The directory under which file:// and sqlite: sources may lie (default: none)."`
	MaxExtractAge time.Duration `env:"HYADES_MAX_EXTRACT_AGE" placeholder:"24h" help:"How long a node without a quorum goes on serving its extracts (default 24h)."`
	TLSCert       string        `env:"HYADES_TLS_CERT" name:"tls-cert" type:"path" placeholder:"FILE" help:"The certificate for clients, in PEM (default: self-signed). A renewal needs no restart."`
	TLSKey        string        `env:"HYADES_TLS_KEY" name:"tls-key" type:"path" placeholder:"FILE" help:"The key of --tls-cert."`
	Proxies       []string      `env:"HYADES_TRUSTED_PROXIES" name:"trusted-proxies" placeholder:"ADDRESS" help:"Addresses or ranges of load balancers, which must send the PROXY protocol's header on the PostgreSQL and HTTP ports (default none)."`
	KeepLog       time.Duration `env:"HYADES_KEEP_LOG" placeholder:"1m" help:"How long commit records are kept after they have been applied (default 1m)."`
	ReplaceAfter  time.Duration `env:"HYADES_REPLACE_AFTER" placeholder:"10m" help:"How long a node may be down before its copies are made again on the others (default 10m)."`
	MoveRate      string        `env:"HYADES_MOVE_RATE" placeholder:"200MB" help:"The most uncompressed data that the node fetches for new copies in a second (default 200MB)."`
	ScrubEvery    time.Duration `env:"HYADES_SCRUB_EVERY" placeholder:"24h" help:"How often each table's copies are read and compared (default 24h)."`
	ResultSpace   string        `env:"HYADES_RESULT_SPACE" placeholder:"16GB" help:"The disk space for results that wait for their clients (default: 32 times --memory, or half of the free disk if that is less)."`
	LogLevel      slog.Level    `env:"HYADES_LOG_LEVEL" default:"info" placeholder:"info" help:"debug, info, warn or error."`
	LogFormat     string        `env:"HYADES_LOG_FORMAT" default:"text" enum:"text,json" placeholder:"text|json" help:"The format of the log on standard error."`
	Config        string        `env:"HYADES_CONFIG" type:"path" placeholder:"FILE" help:"A TOML file whose keys are these flags. Flags and variables override it."`
}

func (*serveCommand) Help() string {
	return cli.Examples("hyades serve --data /var/lib/hyades", "hyades serve --data /var/lib/hyades --listen 10.0.0.2:7432 --join 10.0.0.1:7432")
}

func (c *serveCommand) Run(ctx context.Context) error {
	options, err := c.options()
	if err != nil {
		return err
	}
	levels := &slog.HandlerOptions{Level: c.LogLevel}
	var handler slog.Handler = slog.NewTextHandler(os.Stderr, levels)
	if c.LogFormat == "json" {
		handler = slog.NewJSONHandler(os.Stderr, levels)
	}
	return node.Run(ctx, node.Config{
		Data: c.Data, Options: options, Version: cli.Version, Log: slog.New(handler),
		AdminPassword: os.Getenv("HYADES_ADMIN_PASSWORD"), ClusterSecret: os.Getenv("HYADES_CLUSTER_SECRET"),
	})
}

func (c *serveCommand) options() (o node.Options, err error) {
	o = node.Options{
		Advertise: c.Advertise, Role: catalog.Role(c.Role), Name: c.Name, Threads: c.Threads,
		TLSCert: c.TLSCert, TLSKey: c.TLSKey, KeepLog: c.KeepLog, ReplaceAfter: c.ReplaceAfter,
		SourceDir: c.SourceDir, MaxExtractAge: c.MaxExtractAge, Rack: c.Rack, ScrubEvery: c.ScrubEvery,
	}
	if c.SourceDir != "" {
		if _, err := os.ReadDir(c.SourceDir); err != nil {
			return o, fmt.Errorf("--source-dir: %w", err)
		}
	}
	if c.Listen != "" {
		o.Listen, err = schema.ParseAddress(c.Listen)
		if err != nil {
			return o, fmt.Errorf("--listen: %w", err)
		}
	}
	for _, text := range c.Join {
		seed, err := schema.ParseAddress(strings.TrimSpace(text))
		if err != nil {
			return o, fmt.Errorf("--join: %w", err)
		}
		o.Join = append(o.Join, seed)
	}
	o.TrustedProxies, err = node.ParseNetworks(c.Proxies)
	if err != nil {
		return o, fmt.Errorf("--trusted-proxies: %w", err)
	}
	if c.MoveRate != "" {
		o.MoveRate, err = node.ParseBytes(c.MoveRate)
		if err != nil {
			return o, fmt.Errorf("--move-rate: %w", err)
		}
	}
	if c.ResultSpace != "" {
		o.ResultSpace, err = node.ParseBytes(c.ResultSpace)
		if err != nil {
			return o, fmt.Errorf("--result-space: %w", err)
		}
	}
	if c.Memory != "" {
		o.Memory, err = node.ParseBytes(c.Memory)
		if err != nil {
			return o, fmt.Errorf("--memory: %w", err)
		}
	}
	return o, nil
}
