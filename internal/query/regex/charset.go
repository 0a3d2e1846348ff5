package regex

import (
	"cmp"
	"slices"
	"sort"
	"sync"
	"unicode"
	"unicode/utf8"
)

// span is a range of characters, with both its ends.
type span struct{ low, high rune }

// charSet is a set of characters.
type charSet struct {
	spans []span // in order, with gaps between them
	ascii [utf8.RuneSelf / 64]uint64
}

// newCharSet takes over spans, which may overlap.
func newCharSet(spans []span) *charSet {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.low, b.low) })
	s := &charSet{spans: spans[:0]}
	for _, next := range spans {
		if last := len(s.spans) - 1; last >= 0 && next.low <= s.spans[last].high+1 {
			s.spans[last].high = max(s.spans[last].high, next.high)
		} else {
			s.spans = append(s.spans, next)
		}
		for r := next.low; r <= min(next.high, unicode.MaxASCII); r++ {
			s.ascii[r/64] |= 1 << (r % 64)
		}
	}
	return s
}

func (s *charSet) contains(r rune) bool {
	if uint32(r) < utf8.RuneSelf {
		return s.ascii[uint32(r)/64]&(1<<(uint32(r)%64)) != 0
	}
	return s.meets(span{r, r})
}

// meets reports whether the set has any character of a range.
func (s *charSet) meets(r span) bool {
	i := sort.Search(len(s.spans), func(i int) bool { return s.spans[i].high >= r.low })
	return i < len(s.spans) && s.spans[i].low <= r.high
}

func (s *charSet) complement() *charSet {
	var gaps []span
	next := rune(0)
	for _, taken := range s.spans {
		if taken.low > next {
			gaps = append(gaps, span{next, taken.low - 1})
		}
		next = taken.high + 1
	}
	if next <= unicode.MaxRune {
		gaps = append(gaps, span{next, unicode.MaxRune})
	}
	return newCharSet(gaps)
}

func (s *charSet) plus(spans ...span) *charSet { return newCharSet(slices.Concat(s.spans, spans)) }

func (s *charSet) minus(spans ...span) *charSet { return s.complement().plus(spans...).complement() }

func fromTables(tables ...*unicode.RangeTable) *charSet {
	var spans []span
	add := func(low, high, stride rune) {
		if stride == 1 {
			spans = append(spans, span{low, high})
			return
		}
		for r := low; r <= high; r += stride {
			spans = append(spans, span{r, r})
		}
	}
	for _, table := range tables {
		for _, r := range table.R16 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
		for _, r := range table.R32 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
	}
	return newCharSet(spans)
}

// classes has the named classes, and those of \d and the like, with their members in the locale C.UTF-8.
var classes = sync.OnceValue(func() map[string]*charSet {
	digits := span{'0', '9'}
	alnum := fromTables(unicode.L, unicode.Nl, unicode.Nd, unicode.Other_Alphabetic, unicode.Other_Lowercase, unicode.Other_Uppercase)
	noBreak := []span{{0xa0, 0xa0}, {0x2007, 0x2007}, {0x202f, 0x202f}}
	space := fromTables(unicode.Z).minus(noBreak...).plus(span{'\t', '\r'})
	printable := fromTables(unicode.L, unicode.M, unicode.N, unicode.P, unicode.S, unicode.Zs, unicode.Cf, unicode.Co)
	graph := printable.minus(space.spans...)
	titleDigraphs := []span{{'ǅ', 'ǅ'}, {'ǈ', 'ǈ'}, {'ǋ', 'ǋ'}, {'ǲ', 'ǲ'}} // which have both other cases
	all := map[string]*charSet{
		"alnum": alnum, "alpha": alnum.minus(digits), "word": alnum.plus(span{'_', '_'}),
		"digit": newCharSet([]span{digits}), "xdigit": newCharSet([]span{digits, {'a', 'f'}, {'A', 'F'}}),
		"upper": fromTables(unicode.Lu, unicode.Lt, unicode.Other_Uppercase),
		"lower": fromTables(unicode.Ll, unicode.Other_Lowercase).plus(titleDigraphs...),
		"space": space, "blank": newCharSet([]span{{'\t', '\t'}, {' ', ' '}}),
		"print": printable, "graph": graph, "punct": graph.minus(alnum.spans...),
		"cntrl": fromTables(unicode.Cc), "ascii": newCharSet([]span{{0, unicode.MaxASCII}}),
	}
	all[`\d`], all[`\s`], all[`\w`] = all["digit"], space, all["word"]
	all[`\D`], all[`\S`], all[`\W`] = all["digit"].complement(), space.complement(), all["word"].complement()
	return all
})

// IsAlphanumeric reports whether a character is a letter or a digit in the locale C.UTF-8.
func IsAlphanumeric(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsLetter(r) || unicode.IsDigit(r)
	}
	return classes()["alnum"].contains(r)
}
