package bind

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/scratch"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/rewrite"
	"hyades/internal/query/tree"
)

// Limits on one statement, with its views expanded.
const (
	maxParams       = 65535
	maxColumns      = 1664
	maxRelations    = 2000
	maxGroupingSets = 4096
	maxNesting      = 2000
	// maxWork bounds the sum of the sizes of all nodes, in bytes of SQL. A nested node thus counts at each of its
	// levels, and a shared one at each use. That bounds the time to bind, walk and print the tree.
	maxWork = 1 << 29
	// nodeWork is what binding one expression counts for, beside its size.
	nodeWork = 128
	// rebindWork is the same for one that is bound again, as nesting can repeat without end.
	rebindWork = 64 * nodeWork
)

// binder translates one statement. Its methods report a fault in the statement
// by panicking with a failure, which withBinder recovers.
type binder struct {
	env *Env
	// account pays for what translation holds.
	account *scratch.Account
	level   *level // the innermost query
	at      int32  // the location that a failure points at

	params []schema.Type // a zero Kind is not yet inferred
	args   arguments
	tables []*schema.Table
	// uses counts the uses of each table that may read any zone, and zones has those that the others read.
	uses  map[schema.RelationID]int
	zones map[schema.RelationID][]schema.Zone
	// named is told of each relation that the statement itself, not a view, names.
	named func(n *pg.RangeVar, id schema.RelationID, schemaName string, columns []column)
	views int // how many views are being expanded
	// within is the relation whose stored text is being bound, if any is.
	within schema.RelationID

	// assignable has the locations at which set_config may be called.
	assignable  map[int32]bool
	assignments []Assignment

	draws    []sequenceUse
	volatile int  // calls that give another value each time
	clock    bool // the tree holds the time, or something else that passes
	session  bool // a setting, the user or the time zone matters
	// anchors counts the things that may not be repeated or moved into a lambda:
	// volatile calls, subqueries, windows and set-returning calls.
	anchors int
	lambdas int // how many lambdas enclose the expression being bound

	// intervals holds the first constant of each length, counting a month as 30 days.
	intervals map[[2]int64]arrow.MonthDayNanoInterval

	// caution limits what is assumed of NUMERIC values, and assumed says that something was.
	caution caution
	assumed bool
	// paddingShows says that a NUMERIC has been padded whose scales will be seen.
	paddingShows bool

	// lastJoined is how many tables are joined by the query that was bound last.
	lastJoined int

	// statement is the query whose rows go to the client, if there is one.
	statement *pg.SelectStmt
	// risks counts the expressions that may raise an error, in places from which the engine may move them.
	risks int
	// aggregateRisks counts those in the arguments of aggregates.
	aggregateRisks int
	// volatileFilters counts the conditions that call a volatile function.
	volatileFilters int
	// dependent counts the enclosing subqueries that may be evaluated for each row of another.
	dependent int
	// inexactOuter says that a subquery reads an outer value that may differ from one equal to it.
	inexactOuter bool
	// fences are those that may still be built, and filters what may be copied beneath them.
	fences  []*fence
	filters []filter
	// standIns replace some nodes while a condition is copied.
	standIns map[*pg.Node]expr

	// work, nesting and relations are held to maxWork, maxNesting and maxRelations.
	work, nesting, relations int
	// rebinding counts the enclosing calls of again.
	rebinding int
	// largest is the size of the largest node so far, which has been charged for.
	largest int
}

type failure struct{ err error }

// translate binds a statement for the executor, which can fall back on another translation.
func translate(env *Env, bind func(*binder) *relation) (*Query, error) {
	q, err := translateWith(env, assumeBoth, bind)
	if env.Parameterize && needsValues(err) {
		return translateWith(withConstants(env), assumeBoth, bind)
	}
	return q, err
}

// fallback returns a Query.Fallback.
func fallback(env *Env, bind func(*binder) *relation) func(context.Context) (*Query, error) {
	return func(ctx context.Context) (*Query, error) {
		later := withConstants(env)
		later.Context = ctx
		return translateWith(later, assumeNothing, bind)
	}
}

// withBinder gives run a new binder, and returns the failure that ended it, if one did.
func withBinder(env *Env, run func(*binder)) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			err = r.err
		default:
			// Nothing is shared or half changed here, so a bug need cost only this statement.
			err = fmt.Errorf("translate the statement: %v", r)
		}
	}()
	b := &binder{env: env, level: &level{}, at: -1}
	b.account = scratch.OpenLarge(cmp.Or(env.Context, context.Background()), "translating the statement")
	defer b.account.Release()
	run(b)
	return nil
}

// translateWith runs a binding, again if it assumed too much.
func translateWith(env *Env, c caution, bind func(*binder) *relation) (q *Query, err error) {
	for q == nil && err == nil {
		err = withBinder(env, func(b *binder) {
			b.start(c)
			r := b.withFences(func() *relation { return bind(b) })
			switch {
			case b.assumed && c < assumeNothing && tree.VolatilityOf(r.node) == tree.Effectful:
				c = assumeNothing
			case b.paddingShows && c < keepScales:
				c = keepScales
			default:
				q = b.finish(r, bind)
			}
		})
	}
	return q, err
}

// start readies a new binder for a whole statement.
func (b *binder) start(c caution) {
	b.caution = c
	b.intervals = map[[2]int64]arrow.MonthDayNanoInterval{}
	b.uses, b.zones = map[schema.RelationID]int{}, map[schema.RelationID][]schema.Zone{}
	b.args.byStep = map[stepKey]*argument{}
	b.params = lists.Map(b.env.Params, func(p Param) schema.Type { return p.Type })
}

// finish gathers what the caller must know of a statement that has been bound.
func (b *binder) finish(r *relation, bind func(*binder) *relation) *Query {
	b.at = -1
	if i := slices.Index(b.params, schema.Type{}); i >= 0 && b.env.Describe {
		b.fail(sqlerr.IndeterminateDatatype, "could not determine data type of parameter $%d", i+1)
	}
	for i, t := range b.params {
		if t.Kind == "" || t.Kind == unknown {
			b.params[i] = schema.Of(schema.Text)
		}
	}
	maps.DeleteFunc(b.zones, func(id schema.RelationID, _ []schema.Zone) bool { return b.uses[id] > 0 })
	q := &Query{
		Args: b.args.values(), Fields: r.fields(), Tables: b.tables, Zones: b.zones, Params: b.params,
		Volatile: b.volatile > 0, Clock: b.clock || b.args.clock, Assignments: b.assignments,
		binding: &binding{params: b.env.Params, arguments: b.args.list, parameterized: b.env.Parameterize, stale: b.clock || len(b.draws) > 0, bind: bind},
	}
	if r.node != nil { // or only an expression was bound
		q.Tree = b.args.inlinePinned(r.node)
		if b.inexactOuter {
			q.Tree = rewrite.ExactCorrelations(q.Tree)
		}
		q.SQL = tree.Print(q.Tree)
	}
	if b.assumed {
		q.Fallback = fallback(b.env, bind)
	}
	return q
}

func (b *binder) raise(e *sqlerr.Error) {
	if b.views > 0 {
		panic(failure{e.At(-1)}) // the location is in the view's text, not the client's
	}
	panic(failure{e.At(b.at)})
}

func (b *binder) fail(code sqlerr.Code, format string, args ...any) {
	b.raise(sqlerr.New(code, format, args...))
}

func (b *binder) unsupported(format string, args ...any) {
	b.raise(sqlerr.Unsupported(format, args...))
}

// must passes on an error from the session or from reading a value.
func (b *binder) must(err error) {
	if e, ok := err.(*sqlerr.Error); ok && e.Position == 0 { //nolint:errorlint // a wrapped error passes whole
		b.raise(e)
	} else if err != nil {
		panic(failure{err})
	}
}

// enter counts a level of nesting, which leave ends. The parser bounds one
// text's depth, but views stack texts.
func (b *binder) enter() {
	b.nesting++
	if b.nesting > maxNesting {
		b.fail(sqlerr.StatementTooComplex, "the statement is nested too deeply")
	}
}

func (b *binder) leave(bound tree.Node) {
	b.nesting--
	size := tree.Size(bound)
	b.chargeSize(size)
	b.spend(size + nodeWork + min(b.rebinding, 1)*rebindWork)
}

// chargeSize charges for a node that has been bound, if it is the largest so far.
func (b *binder) chargeSize(size int) {
	const copies = 3 // the constants in the tree, the printed SQL, and the printer's buffer as it grows
	if size > b.largest {
		b.must(b.account.Charge(copies * (size - b.largest)))
		b.largest = size
	}
}

// again binds a part of the parse tree that has been bound before.
func again[T any](b *binder, bind func() T) T {
	b.rebinding++
	result := bind()
	b.rebinding--
	return result
}

// spend counts work, and ends a translation that has done too much or has been cancelled.
func (b *binder) spend(work int) {
	b.work += work
	if b.work > maxWork {
		b.fail(sqlerr.StatementTooComplex, "the statement is too large and complex to translate")
	}
	if err := b.account.Err(); err != nil {
		panic(failure{err})
	}
}
