// Package pgcatalog is pg_catalog and information_schema: the definitions that a role may see, in the
// tables and through the functions in which PostgreSQL's clients look for them. It changes nothing.
package pgcatalog

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/puzpuzpuz/xsync/v4"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/query/bind"
	"hyades/internal/sql/stmt"
)

// Service answers for one node.
type Service struct {
	catalog *catalog.Catalog
	// sizes gives the bytes of one copy of each generation.
	sizes   func(*catalog.Snapshot) map[schema.GenerationID]int64
	builtIn func() []*schema.Table

	// open holds the running statements that have a handle.
	open *xsync.Map[string, *asker]
	// stranger serves the last handle that is not open here.
	mu       sync.Mutex
	stranger struct {
		handle  string
		version schema.Revision
		*model
	}
}

// New returns a service that SystemTables completes.
func New(c *catalog.Catalog, sizes func(*catalog.Snapshot) map[schema.GenerationID]int64) *Service {
	return &Service{catalog: c, sizes: sizes, open: xsync.NewMap[string, *asker]()}
}

// SystemTables returns the tables of the two schemas. They describe themselves too, among all those of the runner.
func (s *Service) SystemTables(runner *stmt.Runner) []stmt.SystemTable {
	s.builtIn = runner.SystemTables
	return lists.Map(tables, func(t table) stmt.SystemTable {
		fields, fill := t.layout()
		return stmt.SystemTable{Schema: t.name.Schema, Name: t.name.Name, Fields: fields, Rows: func(ctx context.Context, viewer *stmt.Context) (rows [][]string, err error) {
			if t.rows != nil {
				t.rows(reading{ctx, s.newModel(viewer.Rights(), viewer.Searched()), viewer}, func(values ...string) { rows = append(rows, fill(values)) })
			}
			return rows, nil
		}}
	})
}

// table is a relation of one of the two schemas.
type table struct {
	name schema.Name
	// columns is a list for stmt.Fields, in which "=value" gives a column the same value in every row.
	columns string
	// rows gives the values of the other columns. It is nil for a table of things that never exist.
	rows func(reading, add)
}

type add func(values ...string)

// reading is a statement's use of a table.
type reading struct {
	ctx context.Context
	*model
	viewer *stmt.Context
}

// tables is written only by init.
var tables []table

func define(name, columns string, rows func(reading, add)) {
	schemaName, name, qualified := strings.Cut(name, ".")
	if !qualified {
		schemaName, name = schema.CatalogSchema, schemaName
	}
	tables = append(tables, table{schema.Name{Schema: schemaName, Name: name}, columns, rows})
}

// layout returns a table's columns, and what puts the fixed values among the others.
func (t table) layout() (fields []schema.Field, fill func(values []string) []string) {
	var fixed []string
	var varying []int
	for i, column := range strings.Split(t.columns, ",") {
		declared, value, isFixed := strings.Cut(strings.TrimSpace(column), "=")
		if value == "NULL" {
			value = null
		}
		fields, fixed = append(fields, stmt.Fields(declared)...), append(fixed, value)
		if !isFixed {
			varying = append(varying, i)
		}
	}
	return fields, func(values []string) []string {
		row := slices.Clone(fixed)
		for i, value := range values {
			row[varying[i]] = value
		}
		for _, i := range varying[len(values):] {
			row[i] = null
		}
		return row
	}
}

// asker is one statement's bind.Catalog.
type asker struct {
	service *Service
	viewer  *stmt.Context
	build   sync.Once
	model   *model
	handle  string
}

// Catalog is stmt.Config.Describer.
func (s *Service) Catalog(viewer *stmt.Context) bind.Catalog {
	return &asker{service: s, viewer: viewer}
}

func (a *asker) ready() *model {
	a.build.Do(func() { a.model = a.service.newModel(a.viewer.Rights(), a.viewer.Searched()) })
	return a.model
}

// Describe implements bind.Catalog.
func (a *asker) Describe(function string, args []string) (string, bool, error) {
	return a.ready().describe(function, args)
}

// handle says enough for any node to answer, from the definitions as it then has them.
type handle struct {
	Statement string
	Role      schema.RoleID
	Searched  []string
}

// Handle implements bind.Catalog.
func (a *asker) Handle() string {
	if a.handle != "" {
		return a.handle
	}
	h := handle{Role: a.ready().rights.Role.ID, Searched: a.viewer.Searched()}
	if a.viewer.OnEnd(func() { a.service.open.Delete(a.handle) }) {
		h.Statement = rand.Text()
	}
	text, _ := json.Marshal(h) // it is plain data
	a.handle = string(text)
	if h.Statement != "" {
		a.service.open.Store(a.handle, a)
	}
	return a.handle
}

// Describe is the engine's function functions.Describe.
func (s *Service) Describe(args []string) (string, bool, error) {
	if a, open := s.open.Load(args[0]); open {
		return a.Describe(args[1], args[2:])
	}
	m, err := s.strangerModel(args[0])
	if err != nil {
		return "", false, err
	}
	return m.describe(args[1], args[2:])
}

// strangerModel serves a statement of another node. The model is used outside the lock, because a table's size is asked of peers.
func (s *Service) strangerModel(text string) (*model, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if latest := s.catalog.Latest(); s.stranger.handle != text || s.stranger.version != latest.Version {
		var h handle
		if json.Unmarshal([]byte(text), &h) != nil || latest.RoleByID(h.Role) == nil {
			return nil, sqlerr.New(sqlerr.InsufficientPrivilege, "the statement's role no longer exists")
		}
		s.stranger.handle, s.stranger.version, s.stranger.model = text, latest.Version, s.newModel(latest.Rights(h.Role), h.Searched)
	}
	return s.stranger.model, nil
}
