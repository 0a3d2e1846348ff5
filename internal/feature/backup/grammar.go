package backup

import "hyades/internal/query/parse"

// backupStatement is BACKUP TO STDOUT 'request'. The request is secret.
type backupStatement struct{ request string }

// restoreStatement is RESTORE FROM STDIN 'request'. The request is secret.
type restoreStatement struct{ request string }

func parseBackup(c *parse.Cursor) *backupStatement {
	if !c.Accept("backup", "to", "stdout") {
		return nil
	}
	c.HideLiterals()
	return &backupStatement{c.Literal()}
}

func parseRestore(c *parse.Cursor) *restoreStatement {
	if !c.Accept("restore", "from", "stdin") {
		return nil
	}
	c.HideLiterals()
	return &restoreStatement{c.Literal()}
}
