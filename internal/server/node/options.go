package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"strings"
	"time"
	"unicode"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/dustin/go-humanize"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/storage/duckdb"
)

// Options are the settings of a node that its data directory remembers. One that
// is zero keeps its last value, or else has its default.
type Options struct {
	Listen         schema.Address   `json:"listen"`
	Advertise      string           `json:"advertise,omitempty"`
	Join           []schema.Address `json:"join,omitempty"`
	Role           catalog.Role     `json:"role"`
	Name           string           `json:"name"`
	Memory         Bytes            `json:"memory,omitempty"`
	Threads        int              `json:"threads,omitempty"`
	TLSCert        string           `json:"tls_cert,omitempty"`
	TLSKey         string           `json:"tls_key,omitempty"`
	KeepLog        time.Duration    `json:"keep_log,omitempty"`
	ReplaceAfter   time.Duration    `json:"replace_after,omitempty"`
	SourceDir      string           `json:"source_dir,omitempty"`
	MaxExtractAge  time.Duration    `json:"max_extract_age,omitempty"`
	Rack           string           `json:"rack,omitempty"`
	MoveRate       Bytes            `json:"move_rate,omitempty"`
	ScrubEvery     time.Duration    `json:"scrub_every,omitempty"`
	TrustedProxies Networks         `json:"trusted_proxies,omitempty"`
	ResultSpace    Bytes            `json:"result_space,omitempty"`
}

// Bytes is an amount of memory or data.
type Bytes int64

// ParseBytes reads an amount such as 4GB or 512MiB.
func ParseBytes(text string) (Bytes, error) {
	n, err := humanize.ParseBytes(text)
	if err != nil || n > 1<<60 {
		return 0, fmt.Errorf("%q is not an amount, such as 4GB or 512MiB", text)
	}
	return Bytes(n), nil
}

const (
	minMemory  = 256_000_000
	maxThreads = 1024
	maxName    = 63
)

var defaultListen = schema.Address{Host: "127.0.0.1", Port: 7432}

// over returns the options with their gaps filled from those saved, and checks them.
func (o Options) over(saved Options) (Options, error) {
	if (o.TLSCert == "") != (o.TLSKey == "") {
		return o, errors.New("--tls-cert and --tls-key go together")
	}
	o.Listen, o.Advertise = cmp.Or(o.Listen, saved.Listen, defaultListen), cmp.Or(o.Advertise, saved.Advertise)
	o.Role, o.Memory, o.Threads = cmp.Or(o.Role, saved.Role, catalog.Sync), cmp.Or(o.Memory, saved.Memory), cmp.Or(o.Threads, saved.Threads)
	o.TLSCert, o.TLSKey = cmp.Or(o.TLSCert, saved.TLSCert), cmp.Or(o.TLSKey, saved.TLSKey)
	o.KeepLog, o.ReplaceAfter = cmp.Or(o.KeepLog, saved.KeepLog), cmp.Or(o.ReplaceAfter, saved.ReplaceAfter)
	o.SourceDir, o.MaxExtractAge = cmp.Or(o.SourceDir, saved.SourceDir), cmp.Or(o.MaxExtractAge, saved.MaxExtractAge)
	o.Rack, o.MoveRate, o.ScrubEvery = cmp.Or(o.Rack, saved.Rack), cmp.Or(o.MoveRate, saved.MoveRate), cmp.Or(o.ScrubEvery, saved.ScrubEvery)
	o.ResultSpace = cmp.Or(o.ResultSpace, saved.ResultSpace)
	o.Name = cmp.Or(o.Name, saved.Name, o.address().String())
	if len(o.Join) == 0 {
		o.Join = saved.Join
	}
	if o.TrustedProxies == nil {
		o.TrustedProxies = saved.TrustedProxies
	}
	switch host := o.address().Host; {
	case host == "" || net.ParseIP(host).IsUnspecified():
		return o, fmt.Errorf("--listen %s does not say where other nodes reach this one: add --advertise HOST", o.Listen)
	case strings.ContainsAny(host, "/ ,=") || strings.Contains(host, ":") && net.ParseIP(host) == nil:
		return o, fmt.Errorf("--advertise takes a host without a port, not %q: the ports are those of --listen", host)
	case o.Role != catalog.Sync && o.Role != catalog.Async:
		return o, fmt.Errorf("--role must be sync or async, not %q", o.Role)
	case o.Memory != 0 && o.Memory < minMemory:
		return o, fmt.Errorf("--memory must be at least %s", humanize.Bytes(minMemory))
	case o.KeepLog < 0 || o.KeepLog > time.Hour:
		return o, errors.New("--keep-log must be at most an hour")
	case o.ReplaceAfter < 0:
		return o, errors.New("--replace-after cannot be negative")
	case o.MaxExtractAge < 0:
		return o, errors.New("--max-extract-age cannot be negative")
	case o.ScrubEvery != 0 && o.ScrubEvery < time.Second:
		return o, errors.New("--scrub-every must be at least 1s")
	case o.MoveRate != 0 && o.MoveRate < 1e5:
		return o, errors.New("--move-rate must be at least 100kB")
	case o.ResultSpace != 0 && o.ResultSpace < 100e6:
		return o, errors.New("--result-space must be at least 100MB")
	case o.Threads < 0 || o.Threads > maxThreads:
		return o, fmt.Errorf("--threads must be from 1 to %d", maxThreads)
	case max(len(o.Name), len(o.Rack)) > maxName || strings.ContainsFunc(o.Name+o.Rack, func(r rune) bool { return !unicode.IsGraphic(r) || r == unicode.ReplacementChar }):
		return o, fmt.Errorf("--name and --rack must be printable text of at most %d bytes", maxName)
	}
	return o, nil
}

// address returns the address by which others reach the node.
func (o Options) address() schema.Address {
	return schema.Address{Host: cmp.Or(o.Advertise, o.Listen.Host), Port: o.Listen.Port}
}

func (o Options) keepLog() time.Duration { return cmp.Or(o.KeepLog, time.Minute) }

func (o Options) replaceAfter() time.Duration { return cmp.Or(o.ReplaceAfter, 10*time.Minute) }

func (o Options) maxExtractAge() time.Duration { return cmp.Or(o.MaxExtractAge, 24*time.Hour) }

func (o Options) moveRate() int64 { return int64(cmp.Or(o.MoveRate, 200e6)) }

func (o Options) scrubEvery() time.Duration { return cmp.Or(o.ScrubEvery, 24*time.Hour) }

func (o Options) resultSpace(memory, freeDisk int64) int64 {
	return cmp.Or(int64(o.ResultSpace), min(32*memory, freeDisk/2))
}

func (o Options) threads() int { return cmp.Or(o.Threads, runtime.GOMAXPROCS(0)) }

// memory returns the node's limit. The default is the engine's: 80% of what the machine or its container has.
func (o Options) memory(ctx context.Context) (int64, error) {
	if o.Memory != 0 {
		return int64(o.Memory), nil
	}
	e, err := duckdb.Open(duckdb.Config{Threads: 1})
	if err != nil {
		return 0, err
	}
	defer e.Close()
	rows, err := e.Query(ctx, "UTC", "SELECT current_setting('memory_limit')")
	if err != nil {
		return 0, err
	}
	var limit Bytes
	err = batch.Each(rows, func(rec arrow.RecordBatch) (err error) {
		limit, err = ParseBytes(rec.Column(0).ValueStr(0))
		return err
	})
	return int64(limit), err
}
