// Package duckdb is the only importer of DuckDB. It runs SQL that our own code
// wrote and moves rows in and out as Arrow batches. It knows nothing of tables,
// versions or users.
//
// It calls DuckDB's C bindings rather than the database/sql driver, because the
// driver holds a whole result in memory before it returns the first row.
package duckdb

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	duck "github.com/duckdb/duckdb-go-bindings"

	"hyades/internal/base/lists"
	"hyades/internal/base/quote"
)

// Config sizes and confines an engine.
type Config struct {
	// Memory bounds the buffer pool, in bytes; 0 keeps DuckDB's default.
	Memory int64
	// VectorHeadroom, if set, makes the pool pay for what the process's engines hold outside
	// their pools beyond this many bytes, such as the strings that an expression makes.
	VectorHeadroom int64
	// Reserve is the part of Memory that is kept for writes.
	Reserve int64
	// Threads is the number of workers; 0 means one for each core.
	Threads int
	// SpillDir takes what does not fit in Memory, up to SpillLimit bytes. Without it nothing spills.
	SpillDir   string
	SpillLimit int64
	// Dirs are the only directories in which SQL may open files, unless AnyFile is set.
	Dirs    []string
	AnyFile bool
	// Setup runs once, before the settings are locked: macros, and further settings.
	Setup []string
	// Functions are scalar functions that SQL may call, by name.
	Functions map[string]Function
	// Arithmetic is the same for functions of numbers, Measures for those from text to a number, and Effects for those that change something.
	Arithmetic map[string]Arithmetic
	Measures   map[string]Measure
	Effects    map[string]Effect
	// Mappings are functions of a whole vector of integers.
	Mappings map[string]Mapping
}

// maxIdle bounds the connections kept for reuse.
const maxIdle = 32

// Engine is one DuckDB instance, with an in-memory main database.
type Engine struct {
	db duck.Database
	// convert serves Arrow conversions, which run while the query's own connection is busy.
	convert duck.Connection
	callers callers

	open   sync.WaitGroup // connections that are handed out
	mu     sync.Mutex
	idle   []*Conn
	closed bool

	// connSetup runs on each new connection.
	connSetup         string
	reserve, unmerged override
	queries           queries

	fatalOnce sync.Once
	fatal     chan struct{}
}

// Open starts an engine.
func Open(cfg Config) (*Engine, error) {
	if err := installZones(); err != nil {
		return nil, err
	}
	var config duck.Config
	duck.CreateConfig(&config)
	defer duck.DestroyConfig(&config)
	for _, name := range []string{"autoinstall_known_extensions", "autoload_known_extensions"} {
		duck.SetConfig(config, name, "false")
	}
	e := &Engine{fatal: make(chan struct{})}
	e.queries.running = map[*runningQuery]struct{}{}
	e.unmerged = override{engine: e, set: "SET max_vacuum_tasks = 0", reset: "RESET max_vacuum_tasks"}
	if cfg.Reserve > 0 {
		e.reserve = override{engine: e, set: memoryLimitSQL(cfg.Memory), reset: memoryLimitSQL(cfg.Memory - cfg.Reserve), linger: reserveLinger}
		// A result's buffer is outside the pool.
		e.connSetup = fmt.Sprintf("SET operator_memory_limit = '%dB'; SET streaming_buffer_size = '%dB'", cfg.Memory-cfg.Reserve, min(cfg.Memory/256, 10<<20))
	}
	var message string
	if duck.OpenExt("", &e.db, config, &message) == duck.StateError {
		return nil, fmt.Errorf("open the engine: %s", message)
	}
	duck.Connect(e.db, &e.convert)
	err := errors.Join(e.meterVectors(cfg.VectorHeadroom), e.allowOverdraft(), registerInputFunction(e.convert), e.registerFunctions(cfg.Functions),
		e.registerArithmetic(cfg.Arithmetic), e.registerMeasures(cfg.Measures), e.registerEffects(cfg.Effects), e.registerMappings(cfg.Mappings), e.registerAggregates())
	for _, statement := range settings(cfg) {
		if err == nil {
			_, err = e.Exec(context.Background(), statement)
		}
	}
	if err != nil {
		e.Close()
		return nil, fmt.Errorf("set up the engine: %s", Explain(err))
	}
	return e, nil
}

func settings(cfg Config) []string {
	list := []string{
		"SET GLOBAL TimeZone = 'UTC'",
		"SET GLOBAL Calendar = 'gregorian'",
		"SET temp_directory = " + quote.String(cfg.SpillDir),
		// A file that is closed after a failure must not be written from memory.
		"PRAGMA disable_checkpoint_on_shutdown",
	}
	if cfg.Memory > 0 {
		list = append(list, memoryLimitSQL(cfg.Memory-cfg.Reserve))
	}
	if cfg.SpillLimit > 0 {
		list = append(list, fmt.Sprintf("SET max_temp_directory_size = '%dB'", cfg.SpillLimit))
	}
	if cfg.Threads > 0 {
		list = append(list, "SET threads = "+strconv.Itoa(cfg.Threads))
	}
	list = append(list, cfg.Setup...)
	if cfg.AnyFile {
		return list
	}
	return append(list,
		"SET allowed_directories = ["+strings.Join(lists.Map(cfg.Dirs, quote.String), ", ")+"]",
		"SET enable_external_access = false",
		"SET allowed_configs = ['TimeZone', 'memory_limit', 'max_memory', 'operator_memory_limit', 'streaming_buffer_size', 'max_streaming_buffer_size', 'max_vacuum_tasks']",
		"SET lock_configuration = true",
	)
}

// ErrClosed is returned for work that arrives after Close.
var ErrClosed = errors.New("the engine is closed")

// Conn returns a connection for the caller's sole use until its Close.
func (e *Engine) Conn() (*Conn, error) {
	c, err := e.connect()
	if err != nil || c.configured || e.connSetup == "" {
		return c, err
	}
	if _, err := c.Exec(context.Background(), e.connSetup); err != nil {
		c.Discard()
		c.Close()
		return nil, err
	}
	c.configured = true
	return c, nil
}

func (e *Engine) connect() (*Conn, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return nil, ErrClosed
	}
	if n := len(e.idle); n > 0 {
		c := e.idle[n-1]
		e.idle = e.idle[:n-1]
		e.open.Add(1)
		return c, nil
	}
	c := &Conn{engine: e, timeZone: "UTC"}
	if duck.Connect(e.db, &c.raw) == duck.StateError {
		return nil, errors.New("the engine refused a connection")
	}
	e.open.Add(1)
	return c, nil
}

func (e *Engine) put(c *Conn) {
	defer e.open.Done()
	e.mu.Lock()
	keep := !e.closed && !c.spoiled && len(e.idle) < maxIdle
	if keep {
		e.idle = append(e.idle, c)
	}
	e.mu.Unlock()
	if !keep {
		c.disconnect()
	}
}

// Fatal is closed once DuckDB has invalidated this instance.
func (e *Engine) Fatal() <-chan struct{} { return e.fatal }

// Close waits for the connections in use, and closes every file without a checkpoint.
func (e *Engine) Close() {
	e.mu.Lock()
	idle := e.idle
	e.idle, e.closed = nil, true
	e.mu.Unlock()
	e.open.Wait()
	for _, c := range idle {
		c.disconnect()
	}
	e.stopPaying()
	duck.Disconnect(&e.convert)
	duck.Close(&e.db)
}

// Version returns DuckDB's version.
func Version() string { return duck.LibraryVersion() }
