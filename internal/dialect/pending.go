package dialect

import (
	"errors"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/schema"
)

var Setup []string

func Select(*pg.SelectStmt, *Env) (*Query, error)   { return nil, errors.ErrUnsupported }
func Insert(*pg.InsertStmt, *Env) (*Write, error)   { return nil, errors.ErrUnsupported }
func Update(*pg.UpdateStmt, *Env) (*Write, error)   { return nil, errors.ErrUnsupported }
func Delete(*pg.DeleteStmt, *Env) (*Write, error)   { return nil, errors.ErrUnsupported }
func CreateAs(*pg.SelectStmt, *Env) (*Query, error) { return nil, errors.ErrUnsupported }
func Defaults(t *schema.Table, given []int, from string, env *Env) (string, error) {
	return "", errors.ErrUnsupported
}
func DefineView(s *pg.SelectStmt, aliases []string, env *Env) (query string, columns []schema.Field, uses []schema.RelationID, err error) {
	return "", nil, nil, errors.ErrUnsupported
}
func DefineDefault(*pg.Node, schema.Type, *Env) (string, error) { return "", errors.ErrUnsupported }
func DefineZone(t *schema.Table, expr string) (string, error)   { return "", errors.ErrUnsupported }
func ZoneOf(t *schema.Table) (string, error)                    { return "", errors.ErrUnsupported }
func ResolveType(*pg.TypeName) (schema.Type, error) { return schema.Type{}, errors.ErrUnsupported }
