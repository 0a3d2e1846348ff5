package ddl

import (
	"math"
	"slices"
	"strconv"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgvalue"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
)

// sequenceOptions are the clauses of CREATE or ALTER SEQUENCE, under the parser's names.
type sequenceOptions map[string]*pg_query.DefElem

func readSequenceOptions(nodes []*pg_query.Node, extra string) (sequenceOptions, error) {
	o := sequenceOptions{}
	for _, node := range nodes {
		option := node.GetDefElem()
		if !slices.Contains([]string{"as", "increment", "minvalue", "maxvalue", "start", "restart", "cache", "cycle", extra}, option.Defname) {
			return nil, sqlerr.Unsupported("the sequence option %s here", strings.ToUpper(strings.ReplaceAll(option.Defname, "_", " "))).At(option.Location)
		}
		if o[option.Defname] != nil {
			return nil, parse.RedundantOption(option)
		}
		o[option.Defname] = option
	}
	return o, nil
}

// numbers returns the values of the options that were given one.
func (o sequenceOptions) numbers() (map[string]int64, error) {
	numbers := map[string]int64{}
	for _, name := range []string{"increment", "minvalue", "maxvalue", "start", "restart", "cache"} {
		if arg := o[name].GetArg(); arg != nil {
			text, err := pgvalue.Canonical(schema.Of(schema.Int8), OptionText(arg), pgvalue.Settings{})
			if err == nil {
				numbers[name], err = strconv.ParseInt(text, 10, 64)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return numbers, nil
}

// largest gives the greatest value of each type that a sequence may have. The least is one below its negative.
var largest = map[schema.Kind]int64{schema.Int2: math.MaxInt16, schema.Int4: math.MaxInt32, schema.Int8: math.MaxInt64}

func invalidSequence(format string, args ...any) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, format, args...)
}

// configure applies options, and a type if there is one, to a sequence. One without a generation is new.
func (d *Definer) configure(q *schema.Sequence, as *schema.Type, o sequenceOptions) error {
	given, err := o.numbers()
	if err != nil {
		return err
	}
	was, isNew := *q, q.Generation == 0
	if isNew {
		q.Kind, q.Increment = schema.Int8, 1
	}
	if as != nil {
		q.Kind = as.Kind
		if as.Array || largest[as.Kind] == 0 {
			return invalidSequence("the type of a sequence or an identity column must be smallint, integer, or bigint")
		}
	}
	if o["cycle"] != nil {
		q.Cycle = o["cycle"].Arg.GetBoolean().GetBoolval()
	}
	if o["increment"] != nil {
		q.Increment = given["increment"]
	}
	// Bounds that were the old type's own follow the type.
	top, low, high := largest[q.Kind], int64(1), largest[q.Kind]
	if q.Increment < 0 {
		low, high = -top-1, -1
	}
	if was.Max == largest[was.Kind] {
		q.Max = top
	}
	if was.Min == -largest[was.Kind]-1 {
		q.Min = -top - 1
	}
	set := func(field *int64, name string, usual int64) {
		if value, ok := given[name]; ok {
			*field = value
		} else if isNew || o[name] != nil {
			*field = usual
		}
	}
	set(&q.Min, "minvalue", low)
	set(&q.Max, "maxvalue", high)
	if q.Increment > 0 {
		set(&q.Start, "start", q.Min)
	} else {
		set(&q.Start, "start", q.Max)
	}
	if isNew || o["restart"] != nil {
		d.restart(q, q.Start)
		set(&q.First, "restart", q.Start)
	}
	switch at := d.Snapshot.Counter(q).Value; {
	case q.Increment == 0:
		return invalidSequence("INCREMENT must not be zero")
	case q.Max > top || q.Min < -top-1:
		return invalidSequence("MINVALUE (%d) or MAXVALUE (%d) is out of range for sequence data type %s", q.Min, q.Max, schema.Of(q.Kind))
	case q.Min >= q.Max:
		return invalidSequence("MINVALUE (%d) must be less than MAXVALUE (%d)", q.Min, q.Max)
	case q.Start < q.Min || q.Start > q.Max:
		return invalidSequence("START value (%d) must be between MINVALUE (%d) and MAXVALUE (%d)", q.Start, q.Min, q.Max)
	case at < q.Min || at > q.Max:
		return invalidSequence("RESTART value (%d) must be between MINVALUE (%d) and MAXVALUE (%d)", at, q.Min, q.Max)
	case o["cache"] != nil && given["cache"] < 1:
		return invalidSequence("CACHE (%d) must be greater than zero", given["cache"])
	}
	return nil
}

// restart gives a sequence a new counter, so that a rollback leaves the old one as it was.
func (d *Definer) restart(q *schema.Sequence, first int64) {
	q.Generation, q.First = schema.GenerationID(d.NewID()), first
}

// CreateSequence is CREATE SEQUENCE.
func (d *Definer) CreateSequence(st *pg_query.CreateSeqStmt) error {
	name, err := d.newName(st.Sequence)
	if err != nil {
		return err
	}
	if d.Snapshot.Taken(name) {
		return d.skip(st.IfNotExists, alreadyExists(name), sqlerr.DuplicateTable)
	}
	return d.setOptions(schema.Sequence{ID: schema.RelationID(d.NewID()), Name: name}, st.Options)
}

// AlterSequence is ALTER SEQUENCE with options.
func (d *Definer) AlterSequence(st *pg_query.AlterSeqStmt) error {
	o, err := d.findToAlter(st.Sequence, sequenceKind, st.MissingOk)
	if o == nil {
		return err
	}
	return d.setOptions(*d.Snapshot.SequenceByID(o.id), st.Options)
}

func (d *Definer) setOptions(q schema.Sequence, nodes []*pg_query.Node) error {
	o, err := readSequenceOptions(nodes, "owned_by")
	if err != nil {
		return err
	}
	var as *schema.Type
	if o["as"] != nil {
		t, err := bind.ResolveType(o["as"].Arg.GetTypeName())
		if err != nil {
			return err
		}
		as = &t
	}
	err = d.configure(&q, as, o)
	if err == nil && o["owned_by"] != nil {
		err = d.setOwner(&q, Names(o["owned_by"].Arg.GetList().GetItems()))
	}
	d.putSequence(&q)
	return err
}

func (d *Definer) setOwner(q *schema.Sequence, parts []string) error {
	if d.isIdentity(q) {
		return sqlerr.New(sqlerr.FeatureNotSupported, "cannot change ownership of identity sequence")
	}
	last := len(parts) - 1
	q.Table, q.Column = 0, 0
	if last == 0 && parts[0] == "none" {
		return nil
	} else if last == 0 {
		return sqlerr.New(sqlerr.SyntaxError, "invalid OWNED BY option").WithHint("Specify OWNED BY table.column or OWNED BY NONE.")
	}
	ref, err := dottedName(parts[:last])
	if err != nil {
		return err
	}
	t, err := d.Target(ref)
	if err == nil {
		err = d.RequireOwner(schema.Object{Relation: t.ID})
	}
	if err != nil {
		return err
	}
	if t.Name.Schema != q.Name.Schema {
		return otherSchema()
	}
	c, err := namedColumn(t, parts[last])
	if err == nil {
		q.Table, q.Column = t.ID, c.ID
	}
	return err
}

func otherSchema() error {
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "sequence must be in same schema as table it is linked to")
}

func (d *Definer) isIdentity(q *schema.Sequence) bool {
	if q.Table == 0 {
		return false
	}
	c := columnOf(d.Snapshot.TableByID(q.Table), q.Column)
	return c.Identity != "" && c.Default == bind.NextOf(q.Name)
}
