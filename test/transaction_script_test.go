package test

import (
	"regexp"
	"testing"

	"hyades/test/cluster"
	"hyades/test/need"
)

// The scripts in statements/placed have PostgreSQL's answers, with its words for a
// broken constraint. They run under each placement, which takes the place of
// "/* by column */", an integer column that is never NULL or negative.
var (
	placedBy   = regexp.MustCompile(`/\* by (\w+) \*/`)
	placements = []struct{ name, with string }{
		{"replicated", ""},
		{"hashed", "WITH (hash = '$1', copies = 1)"},
		{"zoned", "WITH (zone = '$1 % 4 + 1')"},
	}
)

func TestPlacedStatements(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3)
	eachScript(t, "placed", func(t *testing.T, path string) {
		for i, placement := range placements {
			t.Run(placement.name, func(t *testing.T) {
				p := player{extended: i == 1, details: true, edit: func(s string) string { return placedBy.ReplaceAllString(s, placement.with) }}
				p.connect(t, c.Nodes[i].URL(), c.Nodes[(i+1)%3].URL())
				p.check(t, path, false)
			})
		}
	})
}

func TestPlacedAnswersArePostgres(t *testing.T) {
	url := need.Postgres(t)
	eachScript(t, "placed", func(t *testing.T, path string) {
		p := player{details: true}
		p.connect(t, url, url)
		p.check(t, path, *rewriteScripts)
	})
}
