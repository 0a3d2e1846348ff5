package session

import (
	"context"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"hyades/internal/base/quota"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
)

// What a client sends is charged to its user before the node makes anything of it, in three pools:
//
//   - messages: a message or request, from its first byte until it has been answered;
//   - kept: prepared statements, portals, cursors and settings;
//   - work: the trees, translation and plan of the statement that is being run.
//
// A session waits for them in that order, and holds nothing of work while it waits
// for more, so sessions do not wait for each other in a circle. Each also has a
// little of every pool uncounted, which is all that an ordinary statement needs.

// These estimates come from a node's peak resident memory over statements with many values, and with a long one.
const (
	workPerToken = 768
	workPerByte  = 12
	scanPerToken = 80
	// parsePerToken is the part of workPerToken that a text's statements all take at once.
	parsePerToken = 400
	treePerToken  = 200
	// idleResultSize is what an open cursor or portal takes, beside the rows that the spool counts.
	idleResultSize = 48 << 10
)

// memoryPool is one of the three.
type memoryPool struct {
	*quota.Pool
	spares *evictionList
	// largest is the most that one session may hold. Past a user's share it counts as that, which only an empty pool has room for.
	largest int64
	// uncounted is what each session may hold outside the pool, and wait how long one waits for more.
	uncounted int64
	wait      time.Duration
	// holders and hint are for errors.
	holders, hint string
}

type memoryPools struct{ messages, kept, work memoryPool }

func newMemoryPools(memory int64) memoryPools {
	const smaller = "Send smaller statements, or use COPY for bulk data."
	pools := memoryPools{
		messages: newMemoryPool(memory/8, 32<<10, time.Minute, "messages", smaller),
		kept:     newMemoryPool(memory/8, 64<<10, time.Second, "prepared statements, portals, cursors and settings", "Close some."),
		work:     newMemoryPool(memory/2, 128<<10, time.Minute, "statements", smaller),
	}
	pools.work.largest = memory / 8 * 3
	return pools
}

func newMemoryPool(size, uncounted int64, wait time.Duration, holders, hint string) memoryPool {
	pool := quota.New(size)
	return memoryPool{pool, &evictionList{pool: pool}, pool.Share(), uncounted, wait, holders, hint}
}

func (p memoryPools) register(registry prometheus.Registerer) {
	opts := prometheus.GaugeOpts{Namespace: "hyades", Name: "session_memory_bytes", Help: "Memory counted for clients' messages and statements, and for what their sessions keep."}
	promauto.With(registry).NewGaugeFunc(opts, func() float64 { return float64(p.messages.Used() + p.kept.Used() + p.work.Used()) })
}

// holding is what one session has of a pool.
type holding struct {
	pool  *memoryPool
	user  schema.RoleID
	bytes int64
}

// growth returns how much more the pool must count if the holding grows by n.
func (h *holding) growth(n int64) int64 {
	return h.pool.counted(h.bytes+n) - h.pool.counted(h.bytes)
}

func (p *memoryPool) counted(held int64) int64 { return min(max(held-p.uncounted, 0), p.Share()) }

// add waits for n more bytes. It refuses at once what could never be had.
func (h *holding) add(ctx context.Context, n int64) error {
	p, more := h.pool, h.growth(n)
	tooLarge := h.bytes+n-p.uncounted > p.largest
	if tooLarge || more > 0 && !p.Take(h.user, more) {
		refusal := sqlerr.New(sqlerr.OutOfMemory, "out of memory: a user's %s may take at most %s of this node's --memory", p.holders, humanize.Bytes(uint64(p.largest))).
			WithDetail("About %s more is needed.", humanize.Bytes(uint64(n))).WithHint("%s", p.hint)
		if tooLarge {
			return refusal
		}
		ctx, cancel := context.WithTimeoutCause(ctx, p.wait, refusal)
		defer cancel()
		if err := p.await(ctx, h.user, more); err != nil {
			return err
		}
	}
	h.bytes += n
	return nil
}

// await takes memory from spares, or else waits for it.
func (p *memoryPool) await(ctx context.Context, user schema.RoleID, n int64) error {
	if p.spares.evictFor(user, n) {
		return nil
	}
	err := p.Await(ctx, user, n)
	if err != nil && p.spares.evictFor(user, n) { // what others held may have become spare meanwhile
		return nil
	}
	return err
}

func (h *holding) remove(n int64) {
	h.pool.Add(h.user, h.growth(-n))
	h.bytes -= n
}

func (h *holding) clear() { h.remove(h.bytes) }

// Receive waits for the memory to read a message of some size, which the session has until Answered.
func (s *Session) Receive(ctx context.Context, size int64) error {
	s.message.clear()
	return s.message.add(ctx, 2*size) // as it came, and decoded
}

// Answered frees the memory of the last message and of its statements.
func (s *Session) Answered() {
	s.message.clear()
	s.work.clear()
}

// Keep counts memory that the client has the node keep between messages, until Forget.
func (s *Session) Keep(ctx context.Context, size int64) error { return s.kept.add(ctx, size) }

// Forget undoes Keep.
func (s *Session) Forget(size int64) { s.kept.remove(size) }

// TreeSize estimates the memory of a parsed statement.
func TreeSize(st parse.Statement) int64 { return int64(st.Tokens*treePerToken + len(st.Text)) }

// IdleResultSize estimates the memory of a statement whose rows wait to be fetched, given the bytes of its text and parameters.
func IdleResultSize(text int64) int64 { return idleResultSize + 2*text }

// ParamBytes returns the size of the values of some parameters.
func ParamBytes(params []bind.Param) (n int64) {
	for _, p := range params {
		n += int64(len(p.Text))
	}
	return n
}

// reserveWork makes sure that the session has at least so much of the work pool.
func (s *Session) reserveWork(ctx context.Context, size int64) error {
	if size <= s.work.bytes {
		return nil
	}
	s.work.clear()
	return s.work.add(ctx, size)
}

// paramWork is ParamBytes for workFor. A bytea is in hexadecimal here, and shorter in the engine's SQL.
func paramWork(params []bind.Param) (n int64) {
	for _, p := range params {
		size := int64(len(p.Text))
		if p.Type.Kind == schema.Bytea && !p.Type.Array && strings.HasPrefix(p.Text, `\x`) {
			size = size / 5 * 3
		}
		n += size
	}
	return n
}

func workFor(bytes int64, tokens int) int64 { return bytes*workPerByte + int64(tokens)*workPerToken }

// ReserveToScan waits for the memory to scan a text into tokens, which the session has until Answered.
func (s *Session) ReserveToScan(ctx context.Context, text string) error {
	return s.reserveWork(ctx, max(workFor(int64(len(text)), 0), int64(parse.MostTokens(text))*scanPerToken))
}

// ReserveToParse is ReserveToScan for the trees of a text that has so many tokens, in all and in its longest statement.
func (s *Session) ReserveToParse(ctx context.Context, bytes, tokens, longest int) error {
	return s.reserveWork(ctx, workFor(int64(bytes), longest)+int64(tokens-longest)*parsePerToken)
}

// ReserveToRun is ReserveToScan for binding and planning one statement.
func (s *Session) ReserveToRun(ctx context.Context, bytes, tokens int, params []bind.Param) error {
	return s.reserveWork(ctx, workFor(int64(bytes)+paramWork(params), tokens))
}
