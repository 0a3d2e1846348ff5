package w3c

import (
	"os"
	"strings"

	"hyades/internal/feature/rdf/syntax"
	"hyades/internal/feature/rdf/term"
)

// Node is something in a manifest. Its properties go by their local names.
type Node struct {
	term.Term
	graph map[term.Term]map[string][]term.Term
}

// Local returns the part of an IRI after its namespace.
func Local(t term.Term) string { return t.Value()[strings.LastIndexAny(t.Value(), "#/")+1:] }

// Load reads a Turtle file, and returns the node in it that has a type.
func Load(path, base, class string) (found Node, err error) {
	file, err := os.Open(path)
	if err != nil {
		return found, err
	}
	defer file.Close()
	found.graph = map[term.Term]map[string][]term.Term{}
	err = syntax.Read(file, syntax.Turtle, base, func(q term.Quad) error {
		if found.graph[q.S] == nil {
			found.graph[q.S] = map[string][]term.Term{}
		}
		found.graph[q.S][Local(q.P)] = append(found.graph[q.S][Local(q.P)], q.O)
		if Local(q.P) == "type" && Local(q.O) == class {
			found.Term = q.S
		}
		return nil
	})
	return found, err
}

// All returns a property's values.
func (n Node) All(name string) (values []Node) {
	for _, t := range n.graph[n.Term][name] {
		values = append(values, Node{t, n.graph})
	}
	return values
}

// One returns a property's first value, which has no term if there is none.
func (n Node) One(name string) Node { return append(n.All(name), Node{})[0] }

// List returns the members of a property's collection.
func (n Node) List(name string) (members []Node) {
	for cell := n.One(name); cell.One("first").Term != ""; cell = cell.One("rest") {
		members = append(members, cell.One("first"))
	}
	return members
}
