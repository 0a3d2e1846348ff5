package test

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/anishathalye/porcupine"
	"github.com/jackc/pgx/v5"

	"hyades/test/cluster"
)

// registerCall reads a key, or sets it to value, if need be only from the value expected.
type registerCall struct {
	key, value, expected int
}

// registerReply is the value read, or the rows that a write changed.
type registerReply struct {
	n       int
	unknown bool
}

var registers = porcupine.Model{
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		byKey := map[int][]porcupine.Operation{}
		for _, op := range history {
			byKey[op.Input.(registerCall).key] = append(byKey[op.Input.(registerCall).key], op)
		}
		return slices.Collect(maps.Values(byKey))
	},
	Init: func() any { return 1 },
	Step: func(state, input, output any) (bool, any) {
		call, reply := input.(registerCall), output.(registerReply)
		switch {
		case call.value == 0:
			return reply.n == state, state
		case call.expected != 0 && call.expected != state:
			return reply.unknown || reply.n == 0, state
		}
		return reply.unknown || reply.n == 1, call.value
	},
}

func TestSingleKeyHistoriesAreLinearizable(t *testing.T) {
	t.Parallel()
	const keys = 3
	c := cluster.Start(t, 3)
	mustExec(t, c.Nodes[0].Connect(t), "CREATE TABLE registers (k int, v int) WITH (hash = 'k')", "INSERT INTO registers SELECT k, 1 FROM generate_series(0, 2) k")
	var clock, done atomic.Int64
	var mu sync.Mutex
	var history []porcupine.Operation
	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	for client := range 6 {
		rng, seen := rand.New(rand.NewPCG(7, uint64(client))), [keys]int{1, 1, 1}
		clients.Go(func() {
			keepRunning(ctx, t, c.Nodes[client%3].URL(), func(conn *pgx.Conn) error {
				began := clock.Add(1)
				call := registerCall{key: rng.IntN(keys)}
				statement := fmt.Sprintf("SELECT v FROM registers WHERE k = %d", call.key)
				if kind := rng.IntN(4); kind < 2 {
					call.value, call.expected = int(began)+1, kind*seen[call.key]
					statement = fmt.Sprintf("UPDATE registers SET v = %d WHERE k = %d AND %d IN (0, v)", call.value, call.key, call.expected)
				}
				results, err := conn.PgConn().Exec(t.Context(), statement).ReadAll()
				op := porcupine.Operation{ClientId: client, Input: call, Call: began, Return: clock.Add(1)}
				switch {
				case err != nil && call.value == 0:
					return err
				case err != nil: // it may take effect at any later time, or never
					op.Output, op.Return = registerReply{unknown: true}, math.MaxInt64
				case call.value != 0:
					op.Output = registerReply{n: int(results[0].CommandTag.RowsAffected())}
				case len(results[0].Rows) != 1:
					return fmt.Errorf("key %d has %d rows", call.key, len(results[0].Rows))
				default:
					seen[call.key], _ = strconv.Atoi(string(results[0].Rows[0][0]))
					op.Output = registerReply{n: seen[call.key]}
				}
				mu.Lock()
				defer mu.Unlock()
				history = append(history, op)
				done.Add(1)
				return err
			})
		})
	}
	for _, event := range []func(){c.Nodes[0].Pause, c.Nodes[0].Resume, c.Nodes[1].Kill, func() { c.Nodes[1].Restart(t) }, stop} {
		awaitMore(t, &done, 150)
		event()
	}
	clients.Wait()
	if result := porcupine.CheckOperationsTimeout(registers, history, cluster.Timeout); result != porcupine.Ok {
		t.Fatalf("a history of %d operations is %s", len(history), result)
	}
	last := clock.Add(2)
	stale := porcupine.Operation{Input: registerCall{}, Output: registerReply{n: 1}, Call: last - 1, Return: last}
	if porcupine.CheckOperations(registers, append(history, stale)) {
		t.Error("the checker accepts a stale read")
	}
}
