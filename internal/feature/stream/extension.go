package stream

import (
	"time"

	"hyades/internal/base/schema"
)

// The kinds of table.
var (
	// Kind is that of a stream: an append-only table whose rows have offsets.
	Kind = schema.NewRelationKind("stream", schema.Traits{Numbered: true})
	// EngineKind is that of a reactive engine. Its table is its own stream, of the rows that are inserted into the engine itself.
	EngineKind = schema.NewRelationKind("engine", schema.Traits{Numbered: true})
)

// extension is the part of a table's definition that makes it a stream or an engine. Its JSON is a storage format.
type extension struct {
	Retention *retention `json:"stream"`
	// Engine is nil for a stream.
	Engine *engineDefinition `json:"engine,omitempty"`
}

// retention says which rows a stream must keep. Zero is no bound.
type retention struct {
	KeepFor  time.Duration `json:"keep_for,omitempty"`
	KeepRows int64         `json:"keep_rows,omitempty"`
}

// engineDefinition says what an engine computes, and from what.
type engineDefinition struct {
	// Input is a stream with the same columns, read from the offset Start; 0 for none.
	Input schema.RelationID `json:"input,omitempty"`
	Start int64             `json:"start,omitempty"`
	// Query is a SELECT without FROM, in PostgreSQL's SQL.
	Query    string            `json:"query"`
	TimeZone string            `json:"time_zone"`
	Key      []schema.ColumnID `json:"key,omitempty"`
	// Expire is how long a key keeps its state without a row; zero is for ever.
	Expire time.Duration `json:"expire,omitempty"`

	Output schema.RelationID `json:"output"`
	// State is the table of its checkpoint.
	State schema.RelationID `json:"state"`
}

func init() { schema.RegisterExtension("stream", func() schema.Extension { return new(extension) }) }

func (e *extension) Kind() schema.RelationKind {
	switch {
	case e.Engine != nil:
		return EngineKind
	case e.Retention != nil:
		return Kind
	}
	return schema.PlainTable
}

func (e *extension) Uses() (objects []schema.Object) {
	if e.Engine == nil {
		return nil
	}
	for _, id := range []schema.RelationID{e.Engine.Input, e.Engine.Output, e.Engine.State} {
		if id != 0 {
			objects = append(objects, schema.Object{Relation: id})
		}
	}
	return objects
}

// retentionOf takes a stream or an engine.
func retentionOf(t *schema.Table) retention { return *t.Extension.(*extension).Retention }

// engineOf takes a stream, for which it returns nil, or an engine.
func engineOf(t *schema.Table) *engineDefinition { return t.Extension.(*extension).Engine }
