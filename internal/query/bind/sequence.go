package bind

import (
	"slices"
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/quote"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/tree"
)

// The volatile functions that an engine needs for sequences. Their first argument comes from Sequences.Handle.
const (
	NextValue = "pg_nextval"
	SetValue  = "pg_setval"
)

var (
	nextValue = tree.Named(NextValue).WithVolatility(tree.Volatile)
	setValue  = tree.Named(SetValue).WithVolatility(tree.Effectful)
)

// Effects declares the volatile functions to an engine that only plans.
var Effects = map[string]func([][]string) ([]int64, error){NextValue: nil, SetValue: nil, Signal: nil, Clock: ReadClock}

// Sequences is a statement's way to the sequences, and to what its session has drawn.
type Sequences interface {
	// Find returns a sequence that must exist. An empty schema means the search path.
	Find(schema.Name) (*schema.Sequence, error)
	// Handle readies a sequence for a call of the named function.
	Handle(q *schema.Sequence, function string) (string, error)
	// Current is currval, and Last the sequence for lastval; false and nil if there is none yet.
	Current(*schema.Sequence) (int64, bool)
	Last() *schema.Sequence
}

// sequenceUse is a call of a sequence function.
type sequenceUse struct {
	sequence *schema.Sequence // nil for lastval
	changes  bool
}

func init() {
	custom("nextval(text)", func(b *binder, c *call) expr { return b.draw(c, nextValue) })
	custom("setval(text,int8)", func(b *binder, c *call) expr { return b.draw(c, setValue, c.args[1], boolean(true)) })
	custom("setval(text,int8,bool)", func(b *binder, c *call) expr { return b.draw(c, setValue, c.args[1:]...) })
	custom("currval(text)", func(b *binder, c *call) expr {
		q := b.sequence(c)
		if q == nil {
			return null(int8Type)
		}
		b.useSequence(sequenceUse{sequence: q})
		return b.drawn(q, `currval of sequence "`+q.Name.Name+`"`)
	})
	custom("lastval()", func(b *binder, _ *call) expr {
		b.useSequence(sequenceUse{})
		return b.drawn(b.sequences().Last(), "lastval")
	})
}

func namesSequence(function string) bool {
	return function == "nextval" || function == "setval" || function == "currval"
}

// withoutRegclass takes the cast from the first argument of nextval('name'::regclass), as dumps write it.
func withoutRegclass(function string, position int, node *pg.Node) *pg.Node {
	if cast := node.GetTypeCast(); cast != nil && position == 0 && namesSequence(function) {
		if name, _ := builtinName(cast.TypeName.Names); name == "regclass" {
			return cast.Arg
		}
	}
	return node
}

func (b *binder) sequences() Sequences {
	b.session = true
	if b.env.Sequences == nil || b.level.clause == inCheck {
		b.unsupported("a sequence function in %s", b.level.clause)
	}
	return b.env.Sequences
}

var sequenceNeeds = map[string]schema.Privileges{"nextval": schema.Usage | schema.Update, "currval": schema.Usage | schema.Select, "setval": schema.Update}

// sequence returns what a call's first argument names; nil for NULL.
func (b *binder) sequence(c *call) *schema.Sequence {
	written, ok := b.setting(c, 0)
	if !ok {
		return nil
	}
	name, err := ParseName(written)
	b.must(err)
	q, err := b.sequences().Find(name)
	b.must(err)
	b.permit(q.ID, sequenceNeeds[c.name])
	return q
}

// useSequence refuses a statement that reads what it draws: the engine evaluates a column at a time, in no fixed order.
func (b *binder) useSequence(use sequenceUse) {
	for _, other := range b.draws {
		if other.changes != use.changes && (other.sequence == use.sequence || other.sequence == nil || use.sequence == nil) {
			b.raise(sqlerr.Unsupported("currval or lastval in a statement that also advances the sequence").WithHint("Use two statements, or RETURNING."))
		}
	}
	if !slices.Contains(b.draws, use) {
		b.draws = append(b.draws, use)
	}
}

func (b *binder) draw(c *call, function *tree.Function, args ...expr) expr {
	q := b.sequence(c)
	if q == nil {
		return null(int8Type)
	}
	b.useSequence(sequenceUse{q, true})
	handle, err := b.sequences().Handle(q, c.name)
	if !b.env.Describe {
		b.must(err)
	}
	b.volatile++
	b.anchors++
	texts := lists.Map(args, func(e expr) expr { return e.castTo(textType) })
	e := called(int8Type, function, append([]expr{text(handle)}, texts...)...)
	e.movable = false
	return e
}

// drawn is the session's last value of a sequence. It is a constant, so that it can pick a zone.
func (b *binder) drawn(q *schema.Sequence, what string) expr {
	b.clock = true
	if q != nil {
		if value, ok := b.sequences().Current(q); ok {
			return b.read(strconv.FormatInt(value, 10), int8Type)
		}
	}
	failure := failingIf("true", sqlerr.ObjectNotInPrerequisiteState, "$1", "NULL")
	return typed(int8Type, failure, text(what+" is not yet defined in this session")).castTo(int8Type)
}

// NextOf returns the default of a column that draws on a sequence.
func NextOf(sequence schema.Name) string { return "nextval(" + quote.String(Spell(sequence)) + ")" }
