package regex

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"hyades/internal/base/sqlerr"
)

// parser reads a pattern into a tree.
type parser struct {
	rest string

	ignoreCase, expanded, literal, global bool
	lineStops, lineAnchors                bool // a newline stops . and [^x]; and is seen by ^ and $

	groups []*node // nil for one that is still open
	depth  int
	inLook bool // where groups do not capture
	ranges int  // in all the sets of brackets
}

var embeddedOptions = regexp.MustCompile(`^\(\?([a-zA-Z]+)\)`)

func (p *parser) parse(flags string) (*node, error) {
	if err := p.setFlags(flags); err != nil {
		return nil, err
	}
	if !p.literal && !p.accept("***:") {
		p.literal = p.accept("***=")
	}
	if options := embeddedOptions.FindStringSubmatch(p.rest); options != nil && !p.literal {
		p.accept(options[0])
		err := p.setFlags(options[1])
		if strings.Contains(options[1], "g") || err != nil && !strings.ContainsAny(options[1], "be") {
			err = malformed("invalid embedded option")
		}
		if err != nil {
			return nil, err
		}
	}
	if p.literal {
		var items []*node
		for p.rest != "" {
			items = append(items, p.letter(p.next()))
		}
		return branch(items), nil
	}
	tree, err := p.alternation()
	switch {
	case err != nil:
		return nil, err
	case p.rest != "":
		return nil, errParentheses
	case tree.size > MaxSize:
		return nil, errTooComplex
	}
	return tree, nil
}

var (
	errParentheses = malformed("parentheses () not balanced")
	errOperand     = malformed("quantifier operand invalid")
	errCount       = malformed("invalid repetition count(s)")
)

func (p *parser) setFlags(flags string) error {
	for _, flag := range flags {
		switch flag {
		case 'i', 'c':
			p.ignoreCase = flag == 'i'
		case 'x', 't':
			p.expanded = flag == 'x'
		case 'n', 'm', 'p', 'w', 's':
			p.lineStops, p.lineAnchors = flag != 'w' && flag != 's', flag != 'p' && flag != 's'
		case 'q':
			p.literal = true
		case 'g':
			p.global = true
		case 'b', 'e':
			return sqlerr.Unsupported(`the regular expression option "%c"`, flag)
		default:
			return sqlerr.New(sqlerr.InvalidParameterValue, `invalid regular expression option: "%c"`, flag)
		}
	}
	return nil
}

func (p *parser) accept(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *parser) next() rune {
	r, size := utf8.DecodeRuneInString(p.rest)
	p.rest = p.rest[size:]
	return r
}

func (p *parser) atDigit() bool { return p.rest != "" && '0' <= p.rest[0] && p.rest[0] <= '9' }

// skipBlanks passes over the white space and the comments of the expanded syntax.
func (p *parser) skipBlanks() {
	for p.expanded {
		p.rest = strings.TrimLeftFunc(p.rest, classes()["space"].contains)
		if !p.accept("#") {
			return
		}
		_, p.rest, _ = strings.Cut(p.rest, "\n")
	}
}

// skipComments passes over all that may stand between two tokens.
func (p *parser) skipComments() {
	p.skipBlanks()
	for p.accept("(?#") {
		_, p.rest, _ = strings.Cut(p.rest, ")")
		p.skipBlanks()
	}
}

// alternation reads up to a closing parenthesis, or the end. Two or more branches are always greedy.
func (p *parser) alternation() (*node, error) {
	var branches []*node
	for more := true; more; more = p.accept("|") {
		var items []*node
		for p.skipComments(); !p.atEndOfBranch(); p.skipComments() {
			item, err := p.item()
			if err != nil {
				return nil, err
			}
			if item != nil {
				items = append(items, item)
			}
		}
		branches = append(branches, branch(items))
	}
	if len(branches) == 1 {
		return branches[0], nil
	}
	return parent(opAlternation, longest, branches...), nil
}

func (p *parser) atEndOfBranch() bool { return p.rest == "" || p.rest[0] == '|' || p.rest[0] == ')' }

// item reads a constraint, or an atom with its quantifier. It returns nil for one that {0} cancels.
func (p *parser) item() (*node, error) {
	if constraint, err := p.constraint(); constraint != nil || err != nil {
		return constraint, err
	}
	isGroup := strings.HasPrefix(p.rest, "(")
	atom, err := p.atom()
	if err != nil {
		return nil, err
	}
	p.skipComments()
	q, found, err := p.quantifier()
	if err != nil || !found {
		return atom, err
	}
	p.skipComments()
	once := q.min == 1 && q.max == 1
	switch {
	case q.max == 0:
		return nil, nil
	case atom.op == opBackReference && !isGroup:
		atom.min, atom.max, atom.prefers = q.min, q.max, q.prefers
		return atom, nil
	case once && atom.prefers == indifferent && !atom.opaque() && p.atEndOfBranch():
		return atom, nil // PostgreSQL forgets this quantifier's preference
	case once:
		return parent(opSequence, q.prefers, atom), nil
	}
	return repeated(atom, q), nil
}

var (
	anchors = []struct {
		spelling string
		anchor   anchor
	}{
		{`\A`, textStart}, {`\Z`, textEnd}, {`\m`, wordStart}, {`\M`, wordEnd}, {`\y`, wordEdge}, {`\Y`, notWordEdge},
		{"[[:<:]]", wordStart}, {"[[:>:]]", wordEnd}, {"^", textStart}, {"$", textEnd},
	}
	lineAnchors = map[string]anchor{"^": lineStart, "$": lineEnd}
)

// constraint reads what matches no character. It returns nil if something else comes next.
func (p *parser) constraint() (*node, error) {
	for _, a := range anchors {
		if !p.accept(a.spelling) {
			continue
		}
		if ofLine, ok := lineAnchors[a.spelling]; ok && p.lineAnchors {
			return anchored(ofLine), nil
		}
		return anchored(a.anchor), nil
	}
	for _, opening := range []string{"(?=", "(?!", "(?<=", "(?<!"} {
		if !p.accept(opening) {
			continue
		}
		outer := p.inLook
		p.inLook = true
		body, err := p.parenthesized()
		p.inLook = outer
		if err != nil {
			return nil, err
		}
		return &node{
			op: opLook, children: []*node{body}, has: lookArounds, size: body.size,
			behind: strings.Contains(opening, "<"), negated: strings.Contains(opening, "!"),
		}, nil
	}
	return nil, nil
}

// parenthesized reads what follows an opening parenthesis.
func (p *parser) parenthesized() (*node, error) {
	if p.depth == maxDepth {
		return nil, errTooComplex
	}
	p.depth++
	body, err := p.alternation()
	p.depth--
	if err == nil && !p.accept(")") {
		err = errParentheses
	}
	return body, err
}

func (p *parser) atom() (*node, error) {
	if _, found, err := p.quantifier(); found || err != nil {
		return nil, errOperand
	}
	switch {
	case p.accept("(?:") || p.inLook && p.accept("("):
		return p.parenthesized()
	case p.accept("("):
		return p.group()
	case p.accept("["):
		return p.bracket()
	case p.accept(`\`):
		return p.escape()
	case p.accept("."):
		return character(p.complement(nil)), nil
	}
	return p.letter(p.next()), nil
}

func (p *parser) group() (*node, error) {
	p.groups = append(p.groups, nil)
	number := len(p.groups)
	body, err := p.parenthesized()
	if err != nil {
		return nil, err
	}
	n := parent(opGroup, indifferent, body)
	n.group = number
	n.has |= captures
	p.groups[number-1] = n
	return n, nil
}

type quantifier struct {
	min, max int
	prefers  preference
}

func (p *parser) quantifier() (q quantifier, found bool, err error) {
	before := p.rest
	switch {
	case p.accept("*"):
		q = quantifier{0, unbounded, longest}
	case p.accept("+"):
		q = quantifier{1, unbounded, longest}
	case p.accept("?"):
		q = quantifier{0, 1, longest}
	case p.accept("{"):
		p.skipBlanks()
		if !p.atDigit() { // an ordinary character
			p.rest = before
			return q, false, nil
		}
		q, err = p.bounds()
	default:
		return q, false, nil
	}
	if p.accept("?") && q.prefers == longest {
		q.prefers = shortest
	}
	return q, true, err
}

// bounds reads what follows an opening brace. {m} leaves the preference to its operand, and {m,m} does not.
func (p *parser) bounds() (q quantifier, err error) {
	const maxCount = 255
	q.min = p.count()
	q.max = q.min
	if p.accept(",") {
		p.skipBlanks()
		q.max, q.prefers = unbounded, longest
		if p.atDigit() {
			q.max = p.count()
		}
	}
	switch {
	case p.rest == "":
		return q, malformed("braces {} not balanced")
	case !p.accept("}") || max(q.min, q.max) > maxCount || q.max != unbounded && q.max < q.min:
		return q, errCount
	}
	return q, nil
}

func (p *parser) count() int {
	var digits []rune
	for p.atDigit() {
		digits = append(digits, p.next())
		p.skipBlanks()
	}
	n, _ := strconv.Atoi(string(digits)) // the largest integer, if it overflows
	return n
}
