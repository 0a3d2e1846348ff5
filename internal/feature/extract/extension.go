package extract

import "hyades/internal/base/schema"

// Kind is that of an extract: a copy, which only a refresh may write.
var Kind = schema.NewRelationKind("extract", schema.Traits{Materialized: true})

// Definition says where an extract's rows come from. It has either a source and a query, or Derived. Its JSON is a storage format.
type Definition struct {
	Source schema.GlobalID `json:"source,omitempty"`
	// Query is in the source's own SQL, or is a pattern of file names.
	Query string `json:"query,omitempty"`
	// Derived is a query of this cluster. Its id and name mean nothing.
	Derived *schema.View   `json:"derived,omitempty"`
	Options schema.Options `json:"options,omitempty"`
}

// extension is a Definition as a part of its table's.
type extension struct {
	Extract *Definition `json:"extract"`
}

func init() { schema.RegisterExtension("extract", func() schema.Extension { return new(extension) }) }

// definitionOf returns an extract's definition, or nil for any other table.
func definitionOf(t *schema.Table) *Definition {
	if e, ok := t.Extension.(*extension); ok {
		return e.Extract
	}
	return nil
}

// withDefinition returns a table that has only an id, a name and an extract's definition.
func withDefinition(id schema.RelationID, name schema.Name, def *Definition) *schema.Table {
	t := &schema.Table{ID: id, Name: name}
	t.Extend(&extension{def})
	return t
}

func (e *extension) Kind() schema.RelationKind {
	if e.Extract == nil {
		return schema.PlainTable
	}
	return Kind
}

func (e *extension) Uses() (objects []schema.Object) {
	if e.Extract.Derived == nil {
		return []schema.Object{schema.GlobalObject(SourceClass, e.Extract.Source)}
	}
	for _, id := range e.Extract.Derived.Uses {
		objects = append(objects, schema.Object{Relation: id})
	}
	return objects
}

func (e *extension) StoredQuery() *schema.View { return e.Extract.Derived }

func (e *extension) WithStoredQuery(query *schema.View) schema.Extension {
	def := *e.Extract
	def.Derived = query
	return &extension{&def}
}
