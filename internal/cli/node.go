package cli

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"hyades/internal/base/quote"
	"hyades/internal/base/schema"
)

// NodeCommand is `hyades node`.
type NodeCommand struct {
	Remove RemoveCommand `cmd:"" help:"Move a node's copies to the others, and take it out of the cluster. It may be up or down."`
}

// RemoveCommand is `hyades node remove`.
type RemoveCommand struct {
	Cluster `embed:""`
	Name    string `arg:"" help:"The node's name, as hyades status shows it."`
}

// Run returns when the node is no longer a member.
func (c *RemoveCommand) Run(ctx context.Context) error {
	conn, err := c.connect(ctx)
	if err != nil {
		return explain(ctx, err)
	}
	defer disconnect(conn)
	if other := c.elsewhere(ctx, conn); other != nil {
		defer disconnect(other)
		conn = other
	}
	_, err = fetch(ctx, conn, "REMOVE NODE "+quote.String(c.Name))
	if err == nil {
		fmt.Println("removed node", printable(c.Name))
	} else if ctx.Err() != nil || conn.IsClosed() {
		return fmt.Errorf("%w; a removal that has begun goes on, and hyades status shows it", explain(ctx, err))
	}
	return explain(ctx, err)
}

// elsewhere connects to another node, if conn is to the one that will go and this machine can reach another.
func (c *RemoveCommand) elsewhere(ctx context.Context, conn *pgconn.PgConn) *pgconn.PgConn {
	rows, _ := fetch(ctx, conn, fmt.Sprintf("SELECT address FROM system.nodes WHERE alive AND name <> %[1]s AND current_setting('hyades.node') = %[1]s LIMIT 1", quote.String(c.Name)))
	if len(rows) == 0 {
		return nil
	}
	if _, err := schema.ParseAddress(rows[0][0]); err != nil {
		return nil
	}
	url := c.url()
	hosts := urlParts.FindStringSubmatchIndex(url)[4:6]
	other, _ := Cluster{url[:hosts[0]] + rows[0][0] + url[hosts[1]:]}.connect(ctx)
	return other
}
