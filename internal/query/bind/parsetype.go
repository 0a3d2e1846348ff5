package bind

import (
	"fmt"

	"hyades/internal/base/schema"
	"hyades/internal/query/parse"
)

// ParseType reads the name of a column's type, as a user would write it in CREATE TABLE.
func ParseType(text string) (schema.Type, error) {
	if parsed, err := parse.Parse("SELECT CAST(NULL AS " + text + ")"); err == nil && len(parsed) == 1 {
		if targets := parsed[0].Node.GetSelectStmt().GetTargetList(); len(targets) == 1 {
			if cast := targets[0].GetResTarget().GetVal().GetTypeCast(); cast != nil {
				return ColumnType(cast.TypeName)
			}
		}
	}
	return schema.Type{}, fmt.Errorf("%q is not a type", text)
}
