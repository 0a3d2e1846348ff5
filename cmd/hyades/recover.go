package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"hyades/internal/cli"
	"hyades/internal/server/node"
)

// recoverCommand is `hyades recover`.
type recoverCommand struct {
	Data string `env:"HYADES_DATA" required:"" type:"path" placeholder:"DIR" help:"The data directory of a stopped node that voted."`
	Yes  bool   `help:"Go ahead. Without this, only say what would be lost."`
}

func (c *recoverCommand) Run(ctx context.Context) error {
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	err := node.Recover(ctx, node.Config{Data: c.Data, Version: cli.Version, Log: log, ClusterSecret: os.Getenv("HYADES_CLUSTER_SECRET")}, c.agree)
	if err == nil {
		fmt.Printf("Recovered. Start the node with: hyades serve --data %s\nOther nodes join it with empty data directories.\n", c.Data)
	}
	return err
}

func (c *recoverCommand) agree(p node.Prospect) error {
	fmt.Printf("Node %s would found a new cluster", p.Node)
	if len(p.Others) > 0 {
		fmt.Printf(", without %s", strings.Join(p.Others, ", "))
	}
	fmt.Printf(".\nCommits that had not reached it are lost. Of its tables, %d of %d are whole.\n", p.Tables-len(p.Losses), p.Tables)
	for _, loss := range p.Losses {
		if len(loss.Missing) > 0 {
			fmt.Printf("Table %q loses the rows of %d of its %d zones: %v\n", loss.Table, len(loss.Missing), loss.Zones, loss.Missing)
		}
		if len(loss.Behind) > 0 {
			fmt.Printf("Table %q loses the last commits to %d of its %d zones: %v\n", loss.Table, len(loss.Behind), loss.Zones, loss.Behind)
		}
	}
	if len(p.Losses) > 0 {
		fmt.Println("So some transactions will be there only in part, and keys may not hold. A backup may be better.")
	}
	if !c.Yes {
		return errors.New("nothing was changed: add --yes to go ahead")
	}
	return nil
}
