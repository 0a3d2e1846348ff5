package pgvalue

import (
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"hyades/internal/base/schema"
)

// section is the inputs of one type in testdata/inputs.txt.
type section struct {
	name    string
	t       schema.Type
	inputs  []string
	refused []string
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sections(t testing.TB) (all []*section) {
	text, err := os.ReadFile("testdata/inputs.txt")
	must(t, err)
	for line := range strings.SplitSeq(string(text), "\n") {
		if name, ok := strings.CutPrefix(line, "= "); ok {
			all = append(all, &section{name: name, t: typeNamed(name)})
			continue
		}
		if line == "" || line[0] == '#' {
			continue
		}
		list := &all[len(all)-1].inputs
		if rest, ok := strings.CutPrefix(line, "! "); ok {
			line, list = rest, &all[len(all)-1].refused
		}
		for input := range strings.SplitSeq(line, " | ") {
			if input[0] == '"' {
				input, err = strconv.Unquote(input)
				must(t, err)
			}
			*list = append(*list, input)
		}
	}
	return all
}

func typeNamed(name string) schema.Type {
	parts := regexp.MustCompile(`^(\w+)(?:\((\d+),?(\d*)\))?(\[\])?$`).FindStringSubmatch(name)
	t := schema.Type{Kind: schema.Kind(parts[1]), Array: parts[4] != ""}
	first, _ := strconv.Atoi(parts[2])
	switch {
	case t.Kind == "char":
		t.Kind, t.Length = schema.Char, first
	case t.Kind == schema.Varchar:
		t.Length = first
	case t.Kind == schema.Numeric:
		t.Precision = first
		t.Scale, _ = strconv.Atoi(parts[3])
	case parts[2] != "":
		t.Dropped = 6 - first
	}
	return t
}

// mutant splices a piece of one input into another, or changes a digit.
func (s *section) mutant(random *rand.Rand) string {
	a, b := s.inputs[random.IntN(len(s.inputs))], s.inputs[random.IntN(len(s.inputs))]
	at, from := random.IntN(len(a)+1), random.IntN(len(b)+1)
	piece := b[from:min(len(b), from+random.IntN(8))]
	if random.IntN(3) == 0 {
		piece = strconv.Itoa(random.IntN(10))
	}
	return a[:at] + piece + a[min(len(a), at+random.IntN(len(piece)+2)):]
}

func encodeOne(t schema.Type, src []byte, in, out Format, s Settings) ([]byte, error) {
	column, err := decodeOne(t, src, in, s)
	if err != nil {
		return nil, err
	}
	encode, err := NewEncoder(t, column, out, s)
	if err != nil {
		return nil, err
	}
	return encode([]byte{}, 0)
}
