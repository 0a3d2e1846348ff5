package session

import (
	"context"
	"time"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// Limits on the statements that a session keeps with PREPARE.
const (
	maxPrepared      = 1000
	maxPreparedBytes = 16 << 20
)

// Prepared is a statement named by PREPARE. The protocol keeps its own.
type Prepared struct {
	Node   *pg_query.Node
	Params []schema.Type
	// Zone is the session's time zone when it was prepared.
	Zone *time.Location
	// Bytes and Tokens measure the text of the PREPARE, and Size is the memory counted for it.
	Bytes, Tokens int
	Size          int64
}

// CheckPrepare refuses a name that is in use, or a statement of so many bytes if there is no room for it.
func (s *Session) CheckPrepare(name string, bytes int) error {
	if s.prepared[name] != nil {
		return sqlerr.New(sqlerr.DuplicatePreparedStatement, "prepared statement %q already exists", name)
	}
	for _, p := range s.prepared {
		bytes += p.Bytes
	}
	if len(s.prepared) >= maxPrepared || bytes > maxPreparedBytes {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a session can PREPARE at most %d statements, of %d MiB in all", maxPrepared, maxPreparedBytes>>20).
			WithHint("DEALLOCATE those that are no longer needed.")
	}
	return nil
}

// AddPrepared keeps a statement that has passed CheckPrepare.
func (s *Session) AddPrepared(ctx context.Context, name string, p *Prepared) error {
	if err := s.Keep(ctx, p.Size); err != nil {
		return err
	}
	s.prepared[name] = p
	return nil
}

// Prepared returns a statement that must have been prepared.
func (s *Session) Prepared(name string) (*Prepared, error) {
	if p := s.prepared[name]; p != nil {
		return p, nil
	}
	return nil, sqlerr.New(sqlerr.InvalidSQLStatementName, "prepared statement %q does not exist", name)
}

// Deallocate drops a statement that was prepared by PREPARE or through the protocol.
func (s *Session) Deallocate(name string) error {
	p, err := s.Prepared(name)
	if err == nil {
		s.Forget(p.Size)
		delete(s.prepared, name)
		return nil
	}
	if s.client.Deallocate(name) {
		return nil
	}
	return err
}

// DeallocateAll is Deallocate for every named statement.
func (s *Session) DeallocateAll() {
	for _, p := range s.prepared {
		s.Forget(p.Size)
	}
	clear(s.prepared)
	s.client.Deallocate("")
}
