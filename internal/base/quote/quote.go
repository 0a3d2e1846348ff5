// Package quote writes names and text as SQL, for PostgreSQL or the engine.
package quote

import "strings"

// Ident quotes a name for PostgreSQL or the engine.
func Ident(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// String quotes text as a literal for PostgreSQL or the engine.
func String(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
