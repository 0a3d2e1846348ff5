package cli

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"hyades/internal/cli/local"
)

// DemoCommand is `hyades demo`.
type DemoCommand struct {
	Nodes  int    `default:"3" help:"How many nodes to run, from 1 to 9."`
	Data   string `placeholder:"DIR" help:"Keep the cluster here, and start it again if it is there. Default: a temporary directory, removed at the end."`
	Listen string `default:"127.0.0.1:7432" placeholder:"HOST:PORT" help:"The first node's loopback address. Each further node is 10 ports up."`
	Memory string `default:"1GB" help:"Each node's memory."`
}

// Run runs the cluster until it is interrupted.
func (c *DemoCommand) Run(ctx context.Context) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP)
	defer stop()
	return explain(ctx, c.run(ctx))
}

func (c *DemoCommand) run(ctx context.Context) (err error) {
	config := local.Config{Dir: c.Data, Nodes: c.Nodes, Password: os.Getenv("HYADES_ADMIN_PASSWORD"), Flags: []string{"--memory", c.Memory}}
	if c.Nodes < 1 || c.Nodes > 9 {
		return errors.New("--nodes must be from 1 to 9")
	}
	config.Listen, err = netip.ParseAddrPort(strings.Replace(c.Listen, "localhost:", "127.0.0.1:", 1))
	if err != nil || !config.Listen.Addr().IsLoopback() || config.Listen.Port() == 0 {
		return fmt.Errorf("--listen takes a loopback address and a port, such as 127.0.0.1:7432, not %q", c.Listen)
	}
	config.Program, err = os.Executable()
	if err != nil {
		return err
	}
	if c.Data == "" {
		config.Dir, err = os.MkdirTemp("", "hyades-demo-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(config.Dir)
	}
	sourceDir := filepath.Join(config.Dir, "files")
	if err := os.MkdirAll(sourceDir, 0o700); err != nil {
		return err
	}
	config.Flags = append(config.Flags, "--source-dir", sourceDir)
	fmt.Printf("Starting a cluster in %s ...\n", config.Dir)
	cluster, err := local.Start(ctx, config)
	if err != nil {
		return err
	}
	defer cluster.Stop()
	if err := addSampleData(ctx, Cluster{cluster.URL()}, sourceDir); err != nil {
		return err
	}
	printWelcome(cluster)
	var active sync.WaitGroup
	defer active.Wait()
	active.Go(func() { keepActive(ctx, Cluster{cluster.URL()}, sourceDir) })

	for running := len(cluster.Nodes); running > 0; running-- {
		select {
		case <-ctx.Done():
			fmt.Println("\nStopping the nodes ...")
			return nil
		case n := <-cluster.Exits:
			fmt.Printf("Node %s has ended (%v). Start it again, in another terminal, with:\n  %s serve --data %s\n",
				n.Name, n.Process.ProcessState, shellQuote(os.Args[0]), shellQuote(n.Dir))
		}
	}
	// Nodes that the user has started again still need the directory.
	fmt.Println("None of the demo's own nodes is left. Ctrl-C ends it.")
	<-ctx.Done()
	return nil
}

func printWelcome(cluster *local.Cluster) {
	program := shellQuote(os.Args[0])
	fmt.Println()
	for _, n := range cluster.Nodes {
		fmt.Printf("  %s  %s  pid %d  log %s\n", n.Name, n.Address, n.Process.Process.Pid, n.Log)
	}
	console, _ := url.Parse(cluster.HTTP(cluster.Nodes[0])) // we wrote it
	password, _ := console.User.Password()
	fmt.Printf("\nThe console is at http://%s/ (user admin, password %s).\n", console.Host, password)
	fmt.Printf(`
The table sales is hashed over the nodes, the extract returns is refreshed every 20 seconds,
and an engine turns the stream ticks into trends. In another terminal:

  export HYADES_URL=%s
  %s sql -c "SELECT city, sum(amount) FROM sales JOIN stores USING (store_id) GROUP BY city ORDER BY 2 DESC"
  %[2]s subscribe trends --limit 20
  %[2]s sparql 'SELECT * { ?city <http://example.org/in> ?region }'
  %[2]s status
  psql "$HYADES_URL"
`, shellQuote(cluster.URL()), program)
	if len(cluster.Nodes) >= 3 {
		fmt.Printf("\nKill any one node, watch the console, and query again:\n\n  kill -9 %d\n", cluster.Nodes[2].Process.Process.Pid)
	}
	fmt.Println("\nThe cluster is ready. Ctrl-C stops it.")
}

func shellQuote(word string) string {
	if !strings.ContainsFunc(word, func(r rune) bool { return r > '~' || !isWordByte(byte(r)) && !strings.ContainsRune("/.-", r) }) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
