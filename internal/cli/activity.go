package cli

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"hyades/internal/base/quote"
)

// The demo's moving parts: a file that grows and is extracted, a stream with an engine, and a small graph.
var sampleStatements = []string{
	"CREATE SOURCE IF NOT EXISTS files WITH (url = 'file://.')",
	"CREATE EXTRACT IF NOT EXISTS returns FROM files WITH (every = '20 seconds') AS 'returns.csv'",
	"CREATE EXTRACT IF NOT EXISTS returns_by_reason AS SELECT reason, count(*) AS returns FROM returns GROUP BY reason",
	"CREATE STREAM IF NOT EXISTS ticks (time timestamptz DEFAULT now(), material text, price float8) WITH (retention = '10 minutes')",
	"CREATE STREAM IF NOT EXISTS trends (material text, time timestamptz, price float8, average float8) WITH (retention = '10 minutes')",
	"CREATE ENGINE IF NOT EXISTS smooth ON ticks INTO trends WITH (key = 'material') AS SELECT time, price, mavg(price, 10, 1)",
}

func addSampleActivity(ctx context.Context, conn *pgconn.PgConn, sourceDir string) error {
	var graph strings.Builder
	for _, city := range sampleCities {
		fmt.Fprintf(&graph, ":%s :name %[1]q ; :in :%s . :%[2]s :name %[2]q . ", city[0], city[1])
	}
	err := writeReturns(sourceDir, 0)
	for _, statement := range append(sampleStatements, "SPARQL "+quote.String("PREFIX : <http://example.org/> INSERT DATA { "+graph.String()+"}")) {
		if err == nil {
			_, err = fetch(ctx, conn, statement)
		}
	}
	return err
}

// writeReturns replaces the file whole, so that a refresh never sees half of it.
func writeReturns(dir string, seconds int) error {
	random, text := rand.New(rand.NewPCG(3, 4)), []byte("sale_id,reason\n")
	for range 500 + seconds%100_000 {
		text = fmt.Appendf(text, "%d,%s\n", 1+random.IntN(sampleSales), []string{"damaged", "late", "unwanted", "wrong item"}[random.IntN(4)])
	}
	if err := os.WriteFile(filepath.Join(dir, ".returns"), text, 0o600); err != nil {
		return err
	}
	return os.Rename(filepath.Join(dir, ".returns"), filepath.Join(dir, "returns.csv"))
}

// keepActive appends to the file and the stream each second, through whichever node is up, until ctx ends.
func keepActive(ctx context.Context, cluster Cluster, sourceDir string) {
	var conn *pgconn.PgConn
	defer func() {
		if conn != nil {
			disconnect(conn)
		}
	}()
	prices := make([]float64, len(sampleMaterials))
	for seconds, ticks := 1, time.Tick(time.Second); ; seconds++ {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		var rows []string
		for i, material := range sampleMaterials {
			prices[i] = 0.99*prices[i] + rand.NormFloat64()
			rows = append(rows, fmt.Sprintf("('%s', %.2f)", material, 100+prices[i]))
		}
		_ = writeReturns(sourceDir, seconds)
		if conn == nil || conn.IsClosed() {
			conn, _ = cluster.connect(ctx) // or else in a second
		}
		if conn != nil {
			_, _ = fetch(ctx, conn, "INSERT INTO ticks (material, price) VALUES "+strings.Join(rows, ", "))
		}
	}
}
