package parse

import pg "github.com/pganalyze/pg_query_go/v6"

// RemoveNode is REMOVE NODE 'n1'.
type RemoveNode struct{ Name string }

// Check is CHECK TABLE t or, without a table, CHECK CLUSTER.
type Check struct{ Table *pg.RangeVar }

// Backup is BACKUP TO STDOUT 'request'. The request is secret.
type Backup struct{ Request string }

// Restore is RESTORE FROM STDIN 'request'. The request is secret.
type Restore struct{ Request string }

// Command implements Own.
func (*RemoveNode) Command() string { return "REMOVE NODE" }

// Command implements Own.
func (*Check) Command() string { return "CHECK" }

// Command implements Own.
func (*Backup) Command() string { return "BACKUP" }

// Command implements Own.
func (*Restore) Command() string { return "RESTORE" }

func clusterStatement(c *cursor) Own {
	switch {
	case c.accept("remove", "node"):
		return &RemoveNode{c.string()}
	case c.accept("check", "cluster"):
		return &Check{}
	case c.accept("check", "table"):
		return &Check{c.relation()}
	case c.accept("backup", "to", "stdout"):
		c.secret = true
		return &Backup{c.string()}
	case c.accept("restore", "from", "stdin"):
		c.secret = true
		return &Restore{c.string()}
	}
	return nil
}
