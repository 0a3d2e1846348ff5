package node

import (
	"hyades/internal/control"
	"hyades/internal/feature/backup"
	"hyades/internal/feature/extract"
	"hyades/internal/feature/rdf"
	"hyades/internal/feature/script"
	"hyades/internal/feature/stream"
	"hyades/internal/query/parse"
	"hyades/internal/sql/command"
	"hyades/internal/sql/stmt"
)

// statementOwners are the services that run statements.
type statementOwners struct {
	controller *control.Controller
	extracts   *extract.Service
	streams    *stream.Service
	scripts    *script.Service
	rdf        *rdf.Service
	backup     backup.Config
}

// table returns every kind of statement. It does not use the services, but only names their methods.
func (o statementOwners) table() stmt.Table {
	return stmt.NewTable(
		command.Statements(),
		command.ClusterStatements(o.controller),
		o.extracts.Statements(),
		o.streams.Statements(),
		o.scripts.Statements(),
		o.rdf.Statements(),
		backup.Statements(o.backup),
	)
}

// Grammars returns what a client needs to parse a text as a node does.
func Grammars() []parse.Grammar { return statementOwners{}.table().Grammars() }
