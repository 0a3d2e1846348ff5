package w3c

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Query is one of the Berlin SPARQL Benchmark's, with its answer.
type Query struct {
	Name, Text string
	// Graph is set if the answer is one.
	Graph bool
	want  []Row
}

// BSBM reads the queries of a directory.
func BSBM(dir string) (queries []Query, err error) {
	answers, _ := filepath.Glob(filepath.Join(dir, "expected", "*"))
	for _, path := range answers {
		name, extension, _ := strings.Cut(filepath.Base(path), ".")
		text, textErr := os.ReadFile(filepath.Join(dir, "queries", name+".rq"))
		answer, answerErr := os.ReadFile(path)
		want, err := Parse(answer, "."+extension, "")
		err = cmp.Or(textErr, answerErr, err)
		if err != nil {
			return nil, err
		}
		queries = append(queries, Query{name, string(text), extension == "nt", want})
	}
	if queries == nil {
		err = fmt.Errorf("%s has no queries", dir)
	}
	return queries, err
}

// Check compares an answer, in JSON or Turtle, with the right one.
func (q Query) Check(answer []byte) error {
	format := ".srj"
	if q.Graph {
		format = ".ttl"
	}
	got, err := Parse(answer, format, "")
	if err != nil {
		return fmt.Errorf("%w: %.300s", err, answer)
	}
	return Comparison{Ordered: strings.Contains(strings.ToLower(q.Text[strings.LastIndexByte(q.Text, '}'):]), "order by"), Tolerance: 1e-5, AnyType: true}.Same(got, q.want)
}
