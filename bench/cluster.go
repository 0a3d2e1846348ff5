package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"hyades/internal/base/lists"
	"hyades/internal/cli/local"
)

// cluster is local nodes, with a session on the first. The result cache and rollups are off in it.
type cluster struct {
	*local.Cluster
	session
	config local.Config
}

type session struct{ conn *pgconn.PgConn }

func (b *bench) memoryFlag() []string { return []string{"--memory", fmt.Sprintf("%dMB", b.memoryMB)} }

func (b *bench) startCluster(ctx context.Context, nodes int, flags ...string) (*cluster, error) {
	dir, err := os.MkdirTemp(b.scratch, "cluster-")
	if err != nil {
		return nil, err
	}
	c := &cluster{config: local.Config{Program: b.program, Dir: dir, Listen: b.listen, Nodes: nodes, Flags: flags}}
	if err := c.start(ctx); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *cluster) start(ctx context.Context) (err error) {
	c.Cluster, err = local.Start(ctx, c.config)
	if err == nil {
		c.session, err = c.connect(ctx, 0, "off")
	}
	return err
}

func (c *cluster) connect(ctx context.Context, node int, cache string) (session, error) {
	conn, err := pgconn.Connect(ctx, c.URL(c.Nodes[node]))
	if err != nil {
		return session{}, err
	}
	_, err = session{conn}.run(ctx, "SET hyades.rollups = off; SET hyades.cache = "+cache)
	return session{conn}, err
}

// stop returns the peak resident bytes of the node that had the most.
func (c *cluster) stop() (most int64) {
	c.session.close()
	if c.Cluster == nil {
		return 0
	}
	c.Stop()
	for _, n := range c.Nodes {
		most = max(most, peak(n.Process.ProcessState))
	}
	c.Cluster = nil
	return most
}

func (c *cluster) close() {
	c.stop()
	_ = os.RemoveAll(c.config.Dir)
}

// command runs a client command, and returns its time and its peak resident bytes.
func (c *cluster) command(ctx context.Context, out io.Writer, args ...string) (time.Duration, int64, error) {
	var complaints bytes.Buffer
	client := exec.CommandContext(ctx, c.config.Program, args...)
	client.Env, client.Stdout, client.Stderr = append(os.Environ(), "HYADES_URL="+c.URL()), out, &complaints
	start := time.Now()
	if err := client.Run(); err != nil {
		return 0, 0, fmt.Errorf("hyades %s: %w: %s", args[0], err, bytes.TrimSpace(complaints.Bytes()))
	}
	return time.Since(start), peak(client.ProcessState), nil
}

func (s session) close() {
	if s.conn != nil {
		_ = s.conn.Close(context.Background())
	}
}

func (s session) run(ctx context.Context, statement string) (answer, error) {
	start := time.Now()
	results, err := s.conn.Exec(ctx, statement).ReadAll()
	a := answer{Took: time.Since(start)}
	if err != nil {
		return a, err
	}
	a.Rows = asText(results[0].Rows)
	return a, nil
}

func (s session) runPrepared(ctx context.Context, name string, values []string) (answer, error) {
	params := lists.Map(values, func(v string) []byte { return []byte(v) })
	start := time.Now()
	result := s.conn.ExecPrepared(ctx, name, params, nil, nil).Read()
	took := time.Since(start)
	return answer{Rows: asText(result.Rows), Took: took}, result.Err
}

func asText(rows [][][]byte) [][]string {
	return lists.Map(rows, func(row [][]byte) []string { return lists.Map(row, func(value []byte) string { return string(value) }) })
}
