// Package cli holds the client commands. They reach a cluster only through the
// PostgreSQL protocol, and know nothing of how a node works inside.
package cli

import (
	"context"
	"fmt"
	"runtime"

	"hyades/internal/storage/duckdb"
)

// Version is the release, set at link time.
var Version = "dev"

// Commands is the kong grammar of the client commands. Their Run methods take a
// context that ends on SIGINT or SIGTERM.
type Commands struct {
	Demo      DemoCommand      `cmd:"" help:"Run a local cluster with sample data."`
	SQL       SQLCommand       `cmd:"" name:"sql" help:"Run SQL statements."`
	Load      LoadCommand      `cmd:"" help:"Load CSV, TSV, Parquet, JSON Lines or xlsx files into a table, in one commit."`
	Run       RunCommand       `cmd:"" help:"Run a Starlark script in the cluster."`
	RDF       RDFCommand       `cmd:"" name:"rdf" help:"Load and export RDF."`
	Sparql    SparqlCommand    `cmd:"" help:"Run a SPARQL query or update."`
	Subscribe SubscribeCommand `cmd:"" help:"Print a stream's rows as they arrive."`
	Status    StatusCommand    `cmd:"" help:"Show the health of nodes and tables."`
	Node      NodeCommand      `cmd:"" help:"Change which nodes belong to the cluster."`
	Backup    BackupCommand    `cmd:"" help:"Write one snapshot of the cluster's data, definitions and users."`
	Restore   RestoreCommand   `cmd:"" help:"Load a backup into an empty cluster."`
	Version   VersionCommand   `cmd:"" help:"Print the version."`
}

// VersionCommand is `hyades version`.
type VersionCommand struct{}

// Run prints the release and what it was built with.
func (VersionCommand) Run(context.Context) error {
	_, err := fmt.Printf("hyades %s (DuckDB %s, %s, %s/%s)\n", Version, duckdb.Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
