package test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	wire "github.com/jackc/pgx/v5/pgproto3"

	"hyades/test/cluster"
	"hyades/test/need"
)

// wireRandomMessages returns a few messages, in any order, whose last is Sync.
func wireRandomMessages(random *rand.Rand) (messages []wire.FrontendMessage) {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	for range 1 + random.IntN(4) {
		statement, portal := pick("", "s"), pick("", "p")
		query := pick("select g from generate_series(1, 3) g", "select g from generate_series(1, 2) g", "select * from absent", "", "begin", "begin", "commit", "rollback")
		parse, bind := &wire.Parse{Name: statement, Query: query}, &wire.Bind{PreparedStatement: statement, DestinationPortal: portal}
		execute := &wire.Execute{Portal: portal, MaxRows: random.Uint32N(3)}
		choices := [][]wire.FrontendMessage{
			{parse}, {bind}, {execute}, {bind, execute}, {&wire.Close{ObjectType: 'S', Name: statement}, parse, bind, execute},
			{&wire.Describe{ObjectType: 'S', Name: statement}}, {&wire.Describe{ObjectType: 'P', Name: portal}},
			{&wire.Close{ObjectType: 'P', Name: portal}}, {&wire.Sync{}},
			// PostgreSQL keeps the unnamed portal past a query that does not run, against its manual.
			{&wire.Sync{}, &wire.Close{ObjectType: 'P'}, &wire.Query{String: query}},
		}
		messages = append(messages, choices[random.IntN(len(choices))]...)
	}
	return append(messages, &wire.Sync{})
}

// exchange returns the replies to the messages, less notices: PostgreSQL adds some about its own internals.
func (c *wireClient) exchange(messages []wire.FrontendMessage) (replies string) {
	c.send(messages...)
	for _, m := range messages {
		switch m.(type) {
		case *wire.Sync, *wire.Query:
			for reply := ""; !strings.HasPrefix(reply, "Z") && reply != "closed" && reply != "silence"; replies += reply + "; " {
				reply = c.receive()
			}
		}
	}
	return strings.ReplaceAll(replies, "N; ", "")
}

func TestProtocolRandomDialogues(t *testing.T) {
	postgres, node := need.Postgres(t), cluster.Start(t, 1).Nodes[0].URL()
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			theirs, ours := wireLogin(t, postgres), wireLogin(t, node)
			var history strings.Builder
			for range 25 {
				messages := wireRandomMessages(random)
				for _, m := range messages {
					fmt.Fprintf(&history, "%T%v ", m, m)
				}
				want, got := theirs.exchange(messages), ours.exchange(messages)
				fmt.Fprintf(&history, "=> %s\n", want)
				if got != want {
					t.Fatalf("\n%s\n got %s\nwant %s", history.String(), got, want)
				}
			}
		})
	}
}
