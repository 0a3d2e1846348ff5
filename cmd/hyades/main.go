// Command hyades runs a node of a Hyades cluster, and the clients of one.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"

	"hyades/internal/cli"
	"hyades/internal/feature/script/sandbox"
)

type commands struct {
	Serve   serveCommand   `cmd:"" help:"Run a node. Without --join, an empty data directory founds a cluster."`
	Recover recoverCommand `cmd:"" help:"Found a new cluster from one stopped survivor, after saying what may be lost."`
	cli.Commands
	Completion kongplete.InstallCompletions `cmd:"" help:"Print the line that gives your shell completion. Add it to the shell's startup file."`
}

func main() {
	if len(os.Args) == 2 && os.Args[1] == sandbox.Command {
		sandbox.Main()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if len(os.Args) == 1 {
		os.Args = append(os.Args, "--help")
	}
	file := new(configFile)
	parser := kong.Must(new(commands),
		kong.Name("hyades"), kong.Description("A clustered analytical database that speaks the PostgreSQL protocol."),
		kong.BindTo(ctx, (*context.Context)(nil)), kong.Bind(file), kong.Resolvers(file))
	kongplete.Complete(parser)
	parsed, err := parser.Parse(os.Args[1:])
	parser.FatalIfErrorf(err)
	parser.FatalIfErrorf(parsed.Run())
}
