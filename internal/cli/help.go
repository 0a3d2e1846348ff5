package cli

import "strings"

// Examples lays out some command lines for --help.
func Examples(lines ...string) string { return "Examples:\n\n\t" + strings.Join(lines, "\n\t") }

// Help implements kong.HelpProvider, as do those below.
func (*SQLCommand) Help() string {
	return Examples(`hyades sql`, `hyades sql -c "SELECT count(*) FROM sales" --format json`, `hyades sql -f schema.sql`)
}

func (*DemoCommand) Help() string {
	return Examples(`hyades demo`, `hyades demo --nodes 5 --data ./cluster`)
}

func (*LoadCommand) Help() string {
	return Examples(`hyades load flights flights-*.csv.gz --with "hash='flight'"`, `hyades load airlines airlines.xlsx --dry-run`)
}

func (*RunCommand) Help() string { return Examples(`hyades run report.star 2024`, `hyades run`) }

func (*RDFLoadCommand) Help() string {
	return Examples(`hyades rdf load dump.nq.gz`, `hyades rdf load people.ttl --graph http://example.org/people --replace`)
}

func (*RDFExportCommand) Help() string {
	return Examples(`hyades rdf export all.nq.gz`, `hyades rdf export --graph default`)
}

func (*SparqlCommand) Help() string {
	return Examples(`hyades sparql 'SELECT * { ?s ?p ?o } LIMIT 10'`, `hyades sparql -f query.rq --format json`)
}

func (*SubscribeCommand) Help() string {
	return Examples(`hyades subscribe trades --where "price > 100"`, `hyades subscribe trades --as audit --format json`)
}

func (*StatusCommand) Help() string {
	return "The exit code is 0 if healthy, 1 if no node answers, 2 if degraded, and 3 if a zone has no good copy.\n\n" + Examples(`hyades status`, `hyades status --json`)
}

func (*NodeCommand) Help() string { return Examples(`hyades node remove n3`) }

func (*BackupCommand) Help() string {
	return Examples(`hyades backup /backups/hyades`, `hyades backup --incremental s3://bucket/hyades`)
}

func (*RestoreCommand) Help() string {
	return Examples(`hyades restore --check /backups/hyades`, `hyades restore /backups/hyades`)
}
