package bind

import (
	"regexp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"hyades/internal/base/lists"
	"hyades/internal/base/quote"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/parse"
	"hyades/internal/query/sqltext"
)

// The catalog holds defaults, checks, zone expressions and views as text. This
// file finds the names in that text, and changes them.

// eachNode visits the nodes of one type in a tree.
func eachNode[T proto.Message](root proto.Message, visit func(T)) {
	if node, ok := root.(T); ok {
		visit(node)
	}
	root.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Message() == nil:
		case field.IsList():
			for i := range value.List().Len() {
				eachNode(value.List().Get(i).Message().Interface(), visit)
			}
		default:
			eachNode(value.Message().Interface(), visit)
		}
		return true
	})
}

func editExpression(expression string, edit func(*pg.Node)) (string, error) {
	node, err := parse.ParseExpression(expression)
	if err != nil {
		return "", err
	}
	edit(node)
	return parse.DeparseExpression(node)
}

// ColumnsIn lists once each column that a stored check or zone expression names.
func ColumnsIn(expression string) (columns []string) {
	if node, err := parse.ParseExpression(expression); err == nil {
		eachNode(node, func(n *pg.ColumnRef) {
			if name := n.Fields[len(n.Fields)-1].GetString_().GetSval(); !slices.Contains(columns, name) {
				columns = append(columns, name)
			}
		})
	}
	return columns
}

// RenameColumns gives other names to columns in a stored check or zone expression.
func RenameColumns(expression string, renamed map[string]string) (string, error) {
	return editExpression(expression, func(node *pg.Node) {
		eachNode(node, func(n *pg.ColumnRef) {
			if name, ok := renamed[n.Fields[len(n.Fields)-1].GetString_().GetSval()]; ok {
				n.Fields = []*pg.Node{pg.MakeStrNode(name)}
			}
		})
	})
}

// rowExpression returns the text to store for an expression over one table, which must outlast the table's name.
func rowExpression(t *schema.Table, node *pg.Node) (text string, err error) {
	node = proto.CloneOf(node)
	eachNode(node, func(n *pg.ColumnRef) {
		n.Fields = n.Fields[len(n.Fields)-1:]
		if t.ColumnIndex(n.Fields[0].GetString_().GetSval()) < 0 {
			err = sqlerr.Unsupported("a whole row in a stored expression").At(n.Location)
		}
	})
	if err != nil {
		return "", err
	}
	return parse.DeparseExpression(node)
}

// eachSequence visits the calls whose first argument is a sequence's name, spelled out.
func eachSequence(root proto.Message, visit func(name schema.Name, rename func(schema.Name))) {
	eachNode(root, func(n *pg.FuncCall) {
		function, _ := builtinName(n.Funcname)
		if !namesSequence(function) || len(n.Args) == 0 {
			return
		}
		arg := n.Args[0]
		for arg.GetTypeCast() != nil {
			arg = arg.GetTypeCast().Arg
		}
		if name, err := ParseName(arg.GetAConst().GetSval().GetSval()); err == nil {
			visit(name, func(to schema.Name) { n.Args[0] = pg.MakeAConstStrNode(Spell(to), -1) })
		}
	})
}

// qualifySequences gives each sequence in a tree its schema, and lists them.
func qualifySequences(root proto.Message, env *Env) (uses []schema.RelationID) {
	eachSequence(root, func(name schema.Name, rename func(schema.Name)) {
		if q, err := env.Sequences.Find(name); err == nil {
			rename(q.Name)
			uses = append(uses, q.ID)
		}
	})
	return lists.Set(uses)
}

// SequencesIn lists the sequences that a stored default names.
func SequencesIn(expression string) (sequences []schema.Name) {
	if node, err := parse.ParseExpression(expression); err == nil {
		eachSequence(node, func(name schema.Name, _ func(schema.Name)) { sequences = append(sequences, name) })
	}
	return sequences
}

// RenameInDefault follows a sequence to its new name.
func RenameInDefault(expression string, from, to schema.Name) (string, error) {
	return editExpression(expression, func(node *pg.Node) { renameRelation(node, from, to) })
}

// RenameInView follows a table, view or sequence to its new name.
func RenameInView(query string, from, to schema.Name) (string, error) {
	return editQuery(query, func(node *pg.Node) { renameRelation(node, from, to) })
}

func editQuery(query string, edit func(*pg.Node)) (string, error) {
	statements, err := parse.Parse(query)
	if err != nil {
		return "", err
	}
	edit(statements[0].Node)
	return parse.Deparse(statements[0].Node)
}

func renameRelation(root *pg.Node, from, to schema.Name) {
	eachSequence(root, func(name schema.Name, rename func(schema.Name)) {
		if name == from {
			rename(to)
		}
	})
	// A table keeps its old name as its alias, by which its columns are then found.
	eachNode(root, func(n *pg.RangeVar) {
		if n.Schemaname == from.Schema && n.Relname == from.Name {
			n.Schemaname, n.Relname = to.Schema, to.Name
		}
	})
	eachNode(root, func(n *pg.ColumnRef) {
		if last := len(n.Fields) - 1; last >= 2 && slices.Equal(names(n.Fields[last-2:last]), []string{from.Schema, from.Name}) {
			n.Fields = n.Fields[last-1:]
		}
	})
}

// HideInView takes a table's column, by position, from the lists of those that a view sees.
func HideInView(query string, table schema.Name, position int) (string, error) {
	return editQuery(query, func(root *pg.Node) {
		eachNode(root, func(n *pg.RangeVar) {
			if n.Schemaname == table.Schema && n.Relname == table.Name && position < len(n.Alias.GetColnames()) {
				n.Alias.Colnames = slices.Delete(n.Alias.Colnames, position, position+1)
			}
		})
	})
}

// Meaning returns what a view translates to. It names tables and columns by their ids, so
// it stays the same through any change of definitions that does not affect the view.
func Meaning(v *schema.View, env *Env) (sqltext.Text, error) {
	env = withoutParams(env)
	env.Permit, env.Describe = nil, true
	q, err := translate(env, func(b *binder) *relation { return b.result(b.view(v)) })
	if err != nil {
		return sqltext.Text{}, err
	}
	return q.SQL, nil
}

var namePart = regexp.MustCompile(`^\s*(?:"((?:[^"]|"")+)"|([^\s."]+))\s*(\.|$)`)

// ParseName reads a relation's name as it is written in a string, with or without its schema.
func ParseName(written string) (schema.Name, error) {
	var parts []string
	for rest, more := written, true; more; {
		m := namePart.FindStringSubmatch(rest)
		if m == nil || len(parts) == 3 {
			return schema.Name{}, sqlerr.New(sqlerr.InvalidName, "invalid name syntax: %q", written)
		}
		lowered := strings.Map(func(r rune) rune {
			if 'A' <= r && r <= 'Z' {
				return r + 'a' - 'A'
			}
			return r
		}, m[2])
		parts = append(parts, strings.ReplaceAll(m[1], `""`, `"`)+lowered)
		rest = rest[len(m[0]):]
		more = m[3] == "."
	}
	if len(parts) == 3 && parts[0] != schema.Database {
		return schema.Name{}, sqlerr.Unsupported("a reference to another database")
	}
	parts = append([]string{""}, parts...)
	return schema.Name{Schema: parts[len(parts)-2], Name: parts[len(parts)-1]}, nil
}

// Spell writes a name with its schema, in quotes where PostgreSQL would use them.
func Spell(name schema.Name) string {
	spelled, err := parse.DeparseExpression(pg.MakeColumnRefNode([]*pg.Node{pg.MakeStrNode(name.Schema), pg.MakeStrNode(name.Name)}, -1))
	if err != nil {
		return quote.Ident(name.Schema) + "." + quote.Ident(name.Name)
	}
	return spelled
}
