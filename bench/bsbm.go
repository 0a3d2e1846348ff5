package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"hyades/test/w3c"
)

// mix is the total time of the BI queries, and the geometric mean of the explore ones.
type mix struct{ load, bi, explore time.Duration }

func (b *bench) bsbm(ctx context.Context) error {
	queries, err := w3c.BSBM(b.bsbmDir)
	if err != nil {
		return err
	}
	data, err := filepath.Abs(filepath.Join(b.bsbmDir, "data.nt.gz"))
	if err != nil {
		return err
	}
	theirs, err := b.virtuoso(ctx, data, queries)
	if err != nil {
		return fmt.Errorf("on Virtuoso: %w", err)
	}
	for _, nodes := range []int{1, 3} {
		if err := b.bsbmOn(ctx, nodes, data, queries, theirs); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) bsbmOn(ctx context.Context, nodes int, data string, queries []w3c.Query, theirs mix) error {
	c, err := b.startCluster(ctx, nodes, b.memoryFlag()...)
	if err != nil {
		return err
	}
	defer c.close()
	load, _, err := c.command(ctx, io.Discard, "rdf", "load", data)
	if err != nil {
		return err
	}
	peak := c.stop()
	disk, err := bytesIn(filepath.Join(c.config.Dir, "n1", "tables"))
	if err == nil {
		err = c.start(ctx)
	}
	if err != nil {
		return err
	}
	ours, err := b.runMix(ctx, c.HTTP(c.Nodes[0])+"/sparql?cache=off", queries, true)
	if err != nil {
		return err
	}
	name, target := fmt.Sprintf("BSBM, %d of ours against Virtuoso: ", nodes), func(t float64) float64 { return map[int]float64{1: t}[nodes] }
	b.record(figure{name + "speed of loading", duration(load), duration(theirs.load), ratio(theirs.load, load), target(2), true})
	b.record(figure{name + "BI mix", duration(ours.bi), duration(theirs.bi), ratio(ours.bi, theirs.bi), target(1), false})
	b.record(figure{name + "explore mix", duration(ours.explore), duration(theirs.explore), ratio(ours.explore, theirs.explore), target(3), false})
	if nodes == 1 {
		b.record(figure{name + "peak memory in loading", megabytes(peak), "1000 MB", ratio(peak, 1e9), 1, false})
		b.record(figure{name + "disk", megabytes(disk), "76 MB", ratio(disk, 76e6), 1, false})
	}
	return nil
}

func (b *bench) runMix(ctx context.Context, endpoint string, queries []w3c.Query, check bool) (m mix, err error) {
	var logs, count float64
	for _, q := range queries {
		var took best
		accept := "application/sparql-results+json"
		if q.Graph {
			accept = "text/turtle"
		}
		for range b.rounds + 1 {
			start := time.Now()
			answer, err := get(ctx, endpoint+"&query="+url.QueryEscape(q.Text), accept)
			took.add(time.Since(start))
			if err == nil && check {
				err = q.Check(answer)
			}
			if err != nil {
				return m, fmt.Errorf("%s: %w", q.Name, err)
			}
		}
		if strings.HasPrefix(q.Name, "bi") {
			m.bi += took.time
		} else {
			logs, count = logs+math.Log(float64(took.time)), count+1
		}
	}
	m.explore = time.Duration(math.Exp(logs / count))
	return m, nil
}

func get(ctx context.Context, target, accept string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", accept)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %.300s", response.Status, body)
	}
	return body, err
}

// virtuoso loads with its bulk loader and a checkpoint, with the buffers that its manual gives for 2 GB.
func (b *bench) virtuoso(ctx context.Context, data string, queries []w3c.Query) (m mix, err error) {
	sqlAddress, httpAddress := fmt.Sprint("127.0.0.1:", b.listen.Port()+100), fmt.Sprint("127.0.0.1:", b.listen.Port()+101)
	ini := fmt.Sprintf("[Database]\nDatabaseFile = v.db\nErrorLogFile = v.log\nTransactionFile = v.trx\n[Parameters]\nServerPort = %s\nDisableUnixSocket = 1\nDirsAllowed = %s\n"+
		"NumberOfBuffers = 170000\nMaxDirtyBuffers = 130000\nThreadsPerQuery = 2\n[HTTPServer]\nServerPort = %s\nServerThreads = 4\n", sqlAddress, filepath.Dir(data), httpAddress)
	if err := os.WriteFile(filepath.Join(b.scratch, "virtuoso.ini"), []byte(ini), 0o600); err != nil {
		return m, err
	}
	server := exec.CommandContext(ctx, "virtuoso-t", "+foreground")
	server.Dir = b.scratch
	if err := server.Start(); err != nil {
		return m, err
	}
	defer func() { _, _ = server.Process.Kill(), server.Wait() }()
	endpoint := "http://" + httpAddress + "/sparql?default-graph-uri=urn:bsbm"
	for start := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		if _, err := get(ctx, endpoint+"&query=ASK{}", "*/*"); err == nil {
			break
		} else if time.Since(start) > time.Minute {
			return m, err
		}
	}
	start := time.Now()
	script := fmt.Sprintf("exec=ld_add('%s', 'urn:bsbm'); rdf_loader_run(); checkpoint; sparql select count(*) from <urn:bsbm> { ?s ?p ?o };", data)
	if out, err := exec.CommandContext(ctx, "isql-vt", sqlAddress, "dba", "dba", script).CombinedOutput(); err != nil || strings.Contains(string(out), "\n0\n") || strings.Contains(string(out), "Error") {
		return m, fmt.Errorf("load (%v): %s", err, out) //nolint:errorlint // may be nil
	}
	load := time.Since(start)
	m, err = b.runMix(ctx, endpoint, queries, false)
	m.load = load
	return m, err
}
