package stmt

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/parse"
	"hyades/internal/sql/ddl"
)

// Kind is one entry in the table of statements: all that the runner knows of the statements whose syntax tree is a T.
// T is a pointer to one of PostgreSQL's statement nodes, or to the type that Grammar makes.
type Kind[T comparable] struct {
	// Grammar parses a statement that PostgreSQL lacks, as a parse.Grammar does.
	Grammar func(*parse.Cursor) T
	// When, if set, limits the entry to some of the trees. Of the entries for one type, the first that matches is used.
	When func(T) bool

	// Tag is the command tag, and names the statement in messages. TagOf gives one that depends on the tree.
	Tag   string
	TagOf func(T) string
	// Metric is the label under which the statement is timed; "other" if empty.
	Metric string
	// Secret keeps the text, which could hold a password, from system.queries and system.sessions.
	// Those show the opening keywords or, if Show is set, what it returns.
	Secret bool
	Show   func(tree T, text string) string

	// Writes refuses the statement in a read-only transaction. A kind that only sometimes writes is refused by Context.Write.
	Writes bool
	// Standalone is for a statement that commits by itself. It is refused in a larger
	// transaction, and otherwise starts with the latest definitions in its context.
	Standalone bool
	// InFailedBlock lets the statement run in a transaction block that has failed.
	InFailedBlock bool
	// WithoutQuorum lets Context.Read fall back to a dated snapshot.
	WithoutQuorum bool

	// Describe gives the types of the parameters and the columns, without running the statement.
	// A declared type with no Kind is to be inferred. Without it there are no columns, and such a parameter is text.
	Describe func(ctx context.Context, c *Context, tree T, declared []schema.Type) (Description, error)

	// One of these three runs the statement. Run is for one that has rows or a count, Do for one whose result is its tag,
	// and Define for one that only changes definitions. Define may be called more than once, and implies Writes.
	Run    func(context.Context, *Context, T) (*Result, error)
	Do     func(context.Context, *Context, T) error
	Define func(*ddl.Definer, T) error
}

// Description is what a client is told of a statement before it runs.
type Description struct {
	Params []schema.Type
	// Fields is nil for a statement that returns no rows.
	Fields []schema.Field
}

// Undescribed returns the description of a statement that has no columns and infers nothing.
func Undescribed(declared []schema.Type) Description {
	params := slices.Clone(declared)
	for i := range params {
		if params[i].Kind == "" {
			params[i] = schema.Of(schema.Text)
		}
	}
	return Description{Params: params}
}

// Entry is a Kind of any type.
type Entry interface {
	treeType() reflect.Type
	grammar() parse.Grammar
	rules() rules
	matches(parse.Tree) bool
	tag(parse.Tree) string
	publicText(parse.Tree, string) string
	describe(context.Context, *Context, parse.Tree, []schema.Type) (Description, error)
	run(context.Context, *Context, parse.Tree) (*Result, error)
}

// rules are the fields of a Kind that do not depend on its type.
type rules struct {
	metric                                           string
	writes, standalone, inFailedBlock, withoutQuorum bool
}

func (k *Kind[T]) treeType() reflect.Type { return reflect.TypeFor[T]() }

func (k *Kind[T]) rules() rules {
	return rules{cmp.Or(k.Metric, "other"), k.Writes || k.Define != nil, k.Standalone, k.InFailedBlock, k.WithoutQuorum}
}

func (k *Kind[T]) grammar() parse.Grammar {
	if k.Grammar == nil {
		return nil
	}
	return func(c *parse.Cursor) parse.Tree {
		var none T
		if tree := k.Grammar(c); tree != none {
			return tree
		}
		return nil
	}
}

func (k *Kind[T]) matches(tree parse.Tree) bool { return k.When == nil || k.When(tree.(T)) }

func (k *Kind[T]) tag(tree parse.Tree) string {
	if k.TagOf != nil {
		return k.TagOf(tree.(T))
	}
	return k.Tag
}

func (k *Kind[T]) publicText(tree parse.Tree, text string) string {
	switch {
	case k.Show != nil:
		return k.Show(tree.(T), text)
	case k.Secret && k.Grammar != nil:
		return k.tag(tree)
	case k.Secret:
		return parse.OpeningKeywords(text)
	}
	return text
}

func (k *Kind[T]) describe(ctx context.Context, c *Context, tree parse.Tree, declared []schema.Type) (Description, error) {
	if k.Describe == nil {
		return Undescribed(declared), nil
	}
	return k.Describe(ctx, c, tree.(T), declared)
}

func (k *Kind[T]) run(ctx context.Context, c *Context, tree parse.Tree) (*Result, error) {
	result := Tagged(c.Command)
	switch {
	case k.Run != nil:
		return k.Run(ctx, c, tree.(T))
	case k.Do != nil:
		return result, k.Do(ctx, c, tree.(T))
	}
	return result, c.WriteDefinitions(ctx, func(d *ddl.Definer) error { return k.Define(d, tree.(T)) })
}

// Table has every kind of statement that a node runs.
type Table struct {
	byType   map[reflect.Type][]Entry
	grammars []parse.Grammar
}

// NewTable joins the entries of some packages. Their grammars are tried in the order given.
func NewTable(packages ...[]Entry) Table {
	t := Table{byType: map[reflect.Type][]Entry{}}
	for _, e := range slices.Concat(packages...) {
		t.byType[e.treeType()] = append(t.byType[e.treeType()], e)
		if g := e.grammar(); g != nil {
			t.grammars = append(t.grammars, g)
		}
	}
	return t
}

// Grammars returns those of the statements that PostgreSQL lacks.
func (t Table) Grammars() []parse.Grammar { return t.grammars }

// Tag returns the command tag of a statement's kind.
func (t Table) Tag(st parse.Statement) string {
	m := t.match(st)
	return m.tag(m.tree)
}

// match is a statement's tree, with its entry.
type match struct {
	Entry
	tree parse.Tree
}

func (t Table) match(st parse.Statement) match {
	tree := st.Tree()
	for _, e := range t.byType[reflect.TypeOf(tree)] {
		if e.matches(tree) {
			return match{e, tree}
		}
	}
	return match{unknown, tree}
}

// Unsupported returns an entry that refuses its statements.
func Unsupported[T comparable]() *Kind[T] { return &Kind[T]{Do: refuse[T]} }

// unknown is the entry of a statement that has no other.
var unknown = &Kind[parse.Tree]{Secret: true, Do: refuse[parse.Tree]}

func refuse[T any](_ context.Context, c *Context, _ T) error {
	return sqlerr.Unsupported("%s", parse.OpeningKeywords(c.Statement.Text))
}
