// Package sql parses PostgreSQL's SQL and quotes names and values. It knows
// nothing of the catalog or of what a statement means.
package sql

import "strings"

// Ident quotes a name for PostgreSQL or the engine.
func Ident(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// String quotes text as a literal for PostgreSQL or the engine.
func String(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
