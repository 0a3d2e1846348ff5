package cli

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"hyades/internal/base/quote"
	"hyades/internal/base/schema"
	"hyades/internal/query/bind"
)

const defaultSchema = "public"

type tableName struct{ schema, name string }

var qualifiedName = regexp.MustCompile(`^(?:("(?:[^"]|"")+"|[^".]+)\.)?("(?:[^"]|"")+"|[^".]+)$`)

// parseTableName reads a name as SQL does, except that a keyword or an odd character needs no quotes.
func parseTableName(text string) (tableName, error) {
	const longest = 63
	parts := qualifiedName.FindStringSubmatch(text)
	if parts == nil {
		return tableName{}, fmt.Errorf("%q is not a table's name: write NAME or SCHEMA.NAME", text)
	}
	for i, part := range parts[1:] {
		if strings.HasPrefix(part, `"`) {
			part = strings.ReplaceAll(part[1:len(part)-1], `""`, `"`)
		} else {
			part = strings.Map(func(r rune) rune { // SQL folds only ASCII
				if 'A' <= r && r <= 'Z' {
					return r + 'a' - 'A'
				}
				return r
			}, part)
		}
		parts[i+1] = part
		if len(part) > longest {
			return tableName{}, fmt.Errorf("the name %q is longer than %d bytes", part, longest)
		}
	}
	return tableName{cmp.Or(parts[1], defaultSchema), parts[2]}, nil
}

func (n tableName) quoted() string { return quote.Ident(n.schema) + "." + quote.Ident(n.name) }

func (n tableName) String() string {
	if n.schema == defaultSchema {
		return n.name
	}
	return n.schema + "." + n.name
}

// filter returns the condition that finds the table in system.tables and system.columns.
func (n tableName) filter() string {
	return "schema_name = " + quote.String(n.schema) + " AND name = " + quote.String(n.name)
}

// describeTable returns a table's columns, or nil if it does not exist.
func describeTable(ctx context.Context, conn *pgconn.PgConn, name tableName) ([]schema.Field, error) {
	rows, err := fetch(ctx, conn, "SELECT column_name, type FROM system.columns WHERE "+name.filter()+" ORDER BY position")
	if err != nil {
		return nil, err
	}
	var fields []schema.Field
	for _, row := range rows {
		t, err := bind.ParseType(row[1])
		if err != nil {
			return nil, fmt.Errorf("column %s of %s: %w", row[0], name, err)
		}
		fields = append(fields, schema.Field{Name: row[0], Type: t})
	}
	return fields, nil
}
