package rpc_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/batch"
	"hyades/internal/base/certs"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/kv/memkv"
	"hyades/internal/cluster/rpc"
	"hyades/internal/cluster/rpc/flight"
	"hyades/internal/cluster/rpc/memrpc"
)

// The request of each call says what its handler is to do.
type behaviour string

const (
	succeed     behaviour = "succeed"
	fail        behaviour = "fail"
	failMidway  behaviour = "fail midway" // after the first batch
	panicking   behaviour = "panic"
	awaitCancel behaviour = "await cancel"
	awaitRows   behaviour = "await rows"
)

var (
	echoCall = rpc.Call[behaviour, behaviour]("echo")
	rowsCall = rpc.Fetch[behaviour]("rows")
	keepCall = rpc.Send[behaviour, []int64]("keep")

	errHandler = sqlerr.New(sqlerr.DiskFull, "no room").WithDetail("None at all.").WithHint("Make some.")
)

// serveFunc returns a transport, and an address at which serve then has a mesh answer until stop.
type serveFunc func(t *testing.T) (_ rpc.Transport, _ schema.Address, serve func(*rpc.Mesh) (stop func()))

func inMemory(*testing.T) (rpc.Transport, schema.Address, func(*rpc.Mesh) func()) {
	network := new(memrpc.Network)
	return network, schema.Address{Host: "127.0.0.1", Port: 1}, network.Serve
}

func overFlight(t *testing.T) (rpc.Transport, schema.Address, func(*rpc.Mesh) func()) {
	keys, err := certs.NewPeer("secret")
	must(t, err)
	config, err := keys.TLS()
	must(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	const peerPortOffset = 2
	address := schema.Address{Host: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port - peerPortOffset}
	transport := flight.Transport{TLS: config, Cluster: "test"}
	return transport, address, func(mesh *rpc.Mesh) func() {
		server := transport.NewServer(mesh)
		go func() { _ = server.Serve(listener) }() // until Stop
		return server.Stop
	}
}

// Tests on memrpc say something about Flight only while both pass this.
func TestConformance(t *testing.T) {
	for transport, serve := range map[string]serveFunc{"flight": overFlight, "memrpc": inMemory} {
		for name, test := range map[string]func(*pair){
			"calls": testCalls, "fetches": testFetches, "sends": testSends, "cancellation": testCancellation,
			"a peer that stops": testStoppedPeer, "a peer that loses its lease": testLostLease,
		} {
			t.Run(transport+"/"+name, func(t *testing.T) { test(newPair(t, serve)) })
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pair is a caller and its peer, who are both alive.
type pair struct {
	*testing.T
	caller                *rpc.Mesh
	stopServing, endLease func()
	// waiting gets a message from a handler that begins to wait, and cancelled from one whose context then ends.
	waiting, cancelled chan struct{}
	// kept gets how the rows of each Send ended for its handler.
	kept chan error
}

const peer schema.NodeID = "peer"

func newPair(t *testing.T, setUp serveFunc) *pair {
	p := &pair{T: t, waiting: make(chan struct{}, 1), cancelled: make(chan struct{}, 1), kept: make(chan error, 8)}
	transport, address, serve := setUp(t)
	log, state := slog.New(slog.DiscardHandler), memkv.New()
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	join := func(lease context.Context, id schema.NodeID) (*catalog.Catalog, *rpc.Mesh) {
		c := catalog.New(state.Connect(string(id)), log)
		running.Go(func() { _ = c.Mirror(t.Context()) })
		must(t, c.Bootstrap(t.Context(), "test", schema.Role{Name: "admin"}))
		must(t, c.Register(t.Context(), catalog.Node{ID: id, Name: string(id), Role: catalog.Sync, Address: address}, false))
		running.Go(func() { c.KeepAlive(lease, id) })
		mesh := rpc.New(rpc.Config{Self: id, Catalog: c, Transport: transport, Log: log})
		running.Go(func() { mesh.Run(t.Context()) })
		t.Cleanup(mesh.Close)
		return c, mesh
	}
	lease, endLease := context.WithCancel(t.Context())
	_, server := join(lease, peer)
	p.handle(server)
	p.stopServing, p.endLease = serve(server), endLease
	t.Cleanup(p.stopServing)
	mirror, caller := join(t.Context(), "caller")
	_, err := mirror.Await(t.Context(), func(s *catalog.Snapshot) bool { return s.Alive(peer) })
	must(t, err)
	p.caller = caller
	return p
}

func (p *pair) behave(ctx context.Context, b behaviour) error {
	switch b {
	case fail:
		return errHandler
	case panicking:
		panic("on purpose")
	case awaitRows:
		p.waiting <- struct{}{}
	case awaitCancel:
		p.waiting <- struct{}{}
		<-ctx.Done()
		p.cancelled <- struct{}{}
		return ctx.Err()
	}
	return nil
}

func (p *pair) handle(mesh *rpc.Mesh) {
	echoCall.Handle(mesh, func(ctx context.Context, b behaviour) (behaviour, error) { return b, p.behave(ctx, b) })
	rowsCall.Handle(mesh, func(ctx context.Context, b behaviour) (batch.Reader, error) {
		switch b {
		case failMidway:
			return rowsThen(func() error { return errHandler }), nil
		case awaitCancel:
			return rowsThen(func() error { return p.behave(ctx, b) }), nil
		}
		return rowsThen(func() error { return nil }), p.behave(ctx, b)
	})
	keepCall.Handle(mesh, func(ctx context.Context, b behaviour, rows batch.Reader) ([]int64, error) {
		if err := p.behave(ctx, b); err != nil {
			return nil, err
		}
		values, err := valuesOf(rows)
		p.kept <- err
		return values, err
	})
}

// rowsThen returns 0 and 1, an empty batch, and then 2 unless next fails.
func rowsThen(next func() error) batch.Reader {
	rec := func(first, n int64) arrow.RecordBatch {
		return batch.RecordOf([]arrow.Array{batch.Integers(n, func(i int64) int64 { return first + i })})
	}
	return batch.Observe(batch.Of(rec(0, 0).Schema(), rec(0, 2), rec(0, 0), rec(2, 1)), func(rec arrow.RecordBatch) error {
		if rec.NumRows() == 1 {
			return next()
		}
		return nil
	})
}

func allRows() batch.Reader { return rowsThen(func() error { return nil }) }

func valuesOf(rows batch.Reader) (values []int64, err error) {
	err = batch.Each(rows, func(rec arrow.RecordBatch) error {
		values = append(values, rec.Column(0).(*array.Int64).Int64Values()...)
		return nil
	})
	return values, err
}

func (p *pair) wantError(err error, code sqlerr.Code, text string) {
	p.Helper()
	if err == nil || !sqlerr.Is(err, code) || !strings.Contains(err.Error(), text) {
		p.Errorf("got %v, want %s with %q", err, code, text)
	}
}

func (p *pair) wantHandlerError(err error) {
	p.Helper()
	p.wantError(err, errHandler.Code, errHandler.Message)
	if e := sqlerr.From(err); e == errHandler || e.Detail != errHandler.Detail || e.Hint != errHandler.Hint {
		p.Errorf("got %#v, want a copy of %#v", e, errHandler)
	}
}

func testCalls(p *pair) {
	ctx := p.Context()
	if reply, err := echoCall.Do(ctx, p.caller, peer, succeed); reply != succeed || err != nil {
		p.Errorf("got %q, %v", reply, err)
	}
	_, err := echoCall.Do(ctx, p.caller, peer, fail)
	p.wantHandlerError(err)
	_, err = echoCall.Do(ctx, p.caller, peer, panicking)
	p.wantError(err, sqlerr.InternalError, "")
	_, err = rpc.Call[int, int]("unheard").Do(ctx, p.caller, peer, 0)
	p.wantError(err, sqlerr.Unavailable, "node peer refused the call: it does not know the call unheard")
	_, err = echoCall.Do(ctx, p.caller, "stranger", succeed)
	p.wantError(err, sqlerr.Unavailable, "has left the cluster")
}

func testFetches(p *pair) {
	rows, err := rowsCall.Open(p.Context(), p.caller, peer, succeed)
	must(p.T, err)
	if !rows.Schema().Equal(allRows().Schema()) {
		p.Errorf("got the schema %v", rows.Schema())
	}
	if values, err := valuesOf(rows); !slices.Equal(values, []int64{0, 1, 2}) || err != nil {
		p.Errorf("got %v, %v", values, err)
	}
	_, err = rowsCall.Open(p.Context(), p.caller, peer, fail)
	p.wantHandlerError(err)

	rows, err = rowsCall.Open(p.Context(), p.caller, peer, failMidway)
	must(p.T, err)
	values, err := valuesOf(rows)
	p.wantHandlerError(err)
	if !slices.Equal(values, []int64{0, 1}) {
		p.Errorf("got %v before the failure", values)
	}
}

func testSends(p *pair) {
	if values, err := keepCall.Do(p.Context(), p.caller, peer, succeed, allRows()); !slices.Equal(values, []int64{0, 1, 2}) || err != nil {
		p.Errorf("got %v, %v", values, err)
	}
	must(p.T, <-p.kept)
	_, err := keepCall.Do(p.Context(), p.caller, peer, fail, allRows())
	p.wantHandlerError(err)

	// A handler must not take some of the rows for all of them.
	_, err = keepCall.Do(p.Context(), p.caller, peer, awaitRows, rowsThen(func() error {
		<-p.waiting
		return io.ErrUnexpectedEOF
	}))
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		p.Errorf("the sender got %v, and not its rows' error", err)
	}
	p.wantError(<-p.kept, sqlerr.Unavailable, "the sending node stopped")
}

// interrupt returns the error of a call whose handler was waiting when do was called.
func (p *pair) interrupt(ctx context.Context, do func()) error {
	var interrupting sync.WaitGroup
	defer interrupting.Wait()
	interrupting.Go(func() {
		<-p.waiting
		do()
		<-p.cancelled
	})
	_, err := echoCall.Do(ctx, p.caller, peer, awaitCancel)
	return err
}

func testCancellation(p *pair) {
	ctx, cancel := context.WithCancelCause(p.Context())
	if err := p.interrupt(ctx, func() { cancel(io.ErrNoProgress) }); !errors.Is(err, io.ErrNoProgress) {
		p.Errorf("got %v, and not the context's cause", err)
	}
	rows, err := rowsCall.Open(p.Context(), p.caller, peer, awaitCancel)
	must(p.T, err)
	_, err = rows.Next()
	must(p.T, err)
	<-p.waiting
	rows.Close()
	<-p.cancelled
}

func testStoppedPeer(p *pair) {
	p.wantError(p.interrupt(p.Context(), p.stopServing), sqlerr.Unavailable, "node peer cannot be reached")
	_, err := echoCall.Do(p.Context(), p.caller, peer, succeed)
	p.wantError(err, sqlerr.Unavailable, "node peer cannot be reached")
}

func testLostLease(p *pair) {
	p.wantError(p.interrupt(p.Context(), p.endLease), sqlerr.Unavailable, "node peer cannot be reached")
	_, err := echoCall.Do(p.Context(), p.caller, peer, succeed)
	p.wantError(err, sqlerr.Unavailable, "node peer is down")
}
