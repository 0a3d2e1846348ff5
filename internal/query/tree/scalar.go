package tree

import "strconv"

// Scalar is an expression: a node that gives one value for each row.
type Scalar interface {
	Node
	Type() Type
}

// Column is a column of a FROM item, both under the names that they have in the engine's SQL.
type Column struct {
	cache
	// Table is the item's alias. It is empty where only one item is in scope.
	Table, Name string
	Typ         Type
}

// Type implements Scalar.
func (n *Column) Type() Type { return n.Typ }

func (n *Column) attributes() any { return [2]string{n.Table, n.Name} }

func (n *Column) mapChildren(*mapper) Node { return n }

// Constant is a value that is not a list.
type Constant struct {
	cache
	// Text is what the engine casts to the value, whatever its settings: 12, true, 1.50, 2024-02-29.
	Text string
	Null bool
	// Typ is zero only for a NULL that takes its type from its context.
	Typ Type
}

// Type implements Scalar.
func (n *Constant) Type() Type { return n.Typ }

func (n *Constant) attributes() any { return constantValue{n.Text, n.Null, n.Typ} }

func (n *Constant) mapChildren(*mapper) Node { return n }

type constantValue struct {
	text string
	null bool
	typ  Type
}

// String returns a VARCHAR constant.
func String(s string) *Constant { return &Constant{Text: s, Typ: Varchar} }

// Int returns a constant of one of the integer types.
func Int(n int64, t Type) *Constant { return &Constant{Text: strconv.FormatInt(n, 10), Typ: t} }

// Bool returns a BOOLEAN constant.
func Bool(v bool) *Constant { return &Constant{Text: strconv.FormatBool(v), Typ: Boolean} }

// Null returns a NULL of any type.
func Null(t Type) *Constant { return &Constant{Null: true, Typ: t} }

// Param stands for a Constant, never NULL, that is given anew for each execution.
type Param struct {
	cache
	// Index is the constant's position among the statement's arguments, from 0. It is not the n of a user's $n,
	// which may be wanted in several types; and the time of the transaction is an argument too.
	Index int
	Typ   Type
}

// Type implements Scalar.
func (n *Param) Type() Type { return n.Typ }

func (n *Param) attributes() any { return n.Index }

func (n *Param) mapChildren(*mapper) Node { return n }

// Cast is the engine's own cast.
type Cast struct {
	cache
	Arg Scalar
	To  Type
}

// Type implements Scalar.
func (n *Cast) Type() Type { return n.To }

func (n *Cast) attributes() any { return n.To }

func (n *Cast) mapChildren(m *mapper) Node {
	return &Cast{Arg: mapChild(m, n.Arg), To: n.To}
}

// Compare compares two values of one type.
type Compare struct {
	cache
	Op          CompareOp
	Left, Right Scalar
}

// Type implements Scalar.
func (n *Compare) Type() Type { return Boolean }

func (n *Compare) attributes() any { return n.Op }

func (n *Compare) mapChildren(m *mapper) Node {
	return &Compare{Op: n.Op, Left: mapChild(m, n.Left), Right: mapChild(m, n.Right)}
}

// CompareOp is a comparison's operator, as SQL spells it.
type CompareOp string

// All but NotDistinct give NULL if either side is NULL.
const (
	Eq          CompareOp = "="
	Ne          CompareOp = "<>"
	Lt          CompareOp = "<"
	Le          CompareOp = "<="
	Gt          CompareOp = ">"
	Ge          CompareOp = ">="
	NotDistinct CompareOp = "IS NOT DISTINCT FROM"
)

// Between is Low <= Arg AND Arg <= High.
type Between struct {
	cache
	Arg, Low, High Scalar
}

// Type implements Scalar.
func (n *Between) Type() Type { return Boolean }

func (n *Between) attributes() any { return nil }

func (n *Between) mapChildren(m *mapper) Node {
	return &Between{Arg: mapChild(m, n.Arg), Low: mapChild(m, n.Low), High: mapChild(m, n.High)}
}

// In is Arg IN (List), of at least one item.
type In struct {
	cache
	Arg  Scalar
	List []Scalar
}

// Type implements Scalar.
func (n *In) Type() Type { return Boolean }

func (n *In) attributes() any { return nil }

func (n *In) mapChildren(m *mapper) Node {
	return &In{Arg: mapChild(m, n.Arg), List: mapList(m, n.List)}
}

// Is is a test such as IS NULL, which is never NULL itself.
type Is struct {
	cache
	Arg  Scalar
	Test Test
}

// Type implements Scalar.
func (n *Is) Type() Type { return Boolean }

func (n *Is) attributes() any { return n.Test }

func (n *Is) mapChildren(m *mapper) Node {
	return &Is{Arg: mapChild(m, n.Arg), Test: n.Test}
}

// Test is what Is asks, as SQL spells it.
type Test string

// The tests of any value, and then those of a BOOLEAN.
const (
	IsNull     Test = "IS NULL"
	IsNotNull  Test = "IS NOT NULL"
	IsTrue     Test = "IS TRUE"
	IsNotTrue  Test = "IS NOT TRUE"
	IsFalse    Test = "IS FALSE"
	IsNotFalse Test = "IS NOT FALSE"
)

// And is a conjunction of at least one condition.
type And struct {
	cache
	Args []Scalar
}

// Type implements Scalar.
func (n *And) Type() Type { return Boolean }

func (n *And) attributes() any { return nil }

func (n *And) mapChildren(m *mapper) Node {
	return &And{Args: mapList(m, n.Args)}
}

// Conjuncts returns the conditions that must all be true for one to be, however its ANDs are nested. A nil condition has none.
func Conjuncts(condition Scalar) (list []Scalar) {
	Walk(condition, func(n Node) bool {
		_, isAnd := n.(*And)
		if !isAnd {
			list = append(list, n.(Scalar))
		}
		return isAnd
	})
	return list
}

// Or is a disjunction of at least one condition.
type Or struct {
	cache
	Args []Scalar
}

// Type implements Scalar.
func (n *Or) Type() Type { return Boolean }

func (n *Or) attributes() any { return nil }

func (n *Or) mapChildren(m *mapper) Node {
	return &Or{Args: mapList(m, n.Args)}
}

// Not is a negation.
type Not struct {
	cache
	Arg Scalar
}

// Type implements Scalar.
func (n *Not) Type() Type { return Boolean }

func (n *Not) attributes() any { return nil }

func (n *Not) mapChildren(m *mapper) Node {
	return &Not{Arg: mapChild(m, n.Arg)}
}

// Case gives the result of the first arm whose condition is true, and evaluates no other result.
type Case struct {
	cache
	// Subject, if set, is compared with each arm's When, which is then a value and not a condition.
	Subject Scalar
	Arms    []Arm
	// Else is nil for NULL.
	Else Scalar
	Typ  Type
}

// Type implements Scalar.
func (n *Case) Type() Type { return n.Typ }

func (n *Case) attributes() any { return nil }

func (n *Case) mapChildren(m *mapper) Node {
	arm := func(a Arm) Arm { return Arm{mapChild(m, a.When), mapChild(m, a.Then)} }
	return &Case{Subject: mapChild(m, n.Subject), Arms: mapEach(m, n.Arms, arm), Else: mapChild(m, n.Else), Typ: n.Typ}
}

// Arm is one WHEN of a Case.
type Arm struct{ When, Then Scalar }

// List makes a list. The engine infers its type from the elements, so it is mostly found in a Cast.
type List struct {
	cache
	Elements []Scalar
	Typ      Type
}

// Type implements Scalar.
func (n *List) Type() Type { return n.Typ }

func (n *List) attributes() any { return nil }

func (n *List) mapChildren(m *mapper) Node {
	return &List{Elements: mapList(m, n.Elements), Typ: n.Typ}
}

// Call is a call of a scalar function, or an operator that has no node of its own.
type Call struct {
	cache
	Function *Function
	Args     []Scalar
	Typ      Type
}

// Type implements Scalar.
func (n *Call) Type() Type { return n.Typ }

func (n *Call) attributes() any { return n.Function.definition() }

func (n *Call) mapChildren(m *mapper) Node {
	return &Call{Function: n.Function, Args: mapList(m, n.Args), Typ: n.Typ}
}

// Lambda is a function as an argument of a Call. The engine allows no subquery or window in its body.
type Lambda struct {
	cache
	Variables []*Variable
	Body      Scalar
}

// Type implements Scalar.
func (n *Lambda) Type() Type { return Type{} }

func (n *Lambda) attributes() any { return nil }

func (n *Lambda) mapChildren(m *mapper) Node {
	return &Lambda{Variables: mapList(m, n.Variables), Body: mapChild(m, n.Body)}
}

// Variable is an argument of the nearest enclosing Lambda that has one of its name.
type Variable struct {
	cache
	Name string
	Typ  Type
}

// Type implements Scalar.
func (n *Variable) Type() Type { return n.Typ }

func (n *Variable) attributes() any { return n.Name }

func (n *Variable) mapChildren(*mapper) Node { return n }
