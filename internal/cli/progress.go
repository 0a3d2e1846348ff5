package cli

import (
	"cmp"
	"fmt"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jedib0t/go-pretty/v6/text"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"hyades/internal/base/sqlerr"
)

// showProgress draws a bar on a terminal until stop is called. Work that ends quickly draws none.
func showProgress(doing string, progress func() (done, total int64)) (stop func()) {
	if !isTerminal(os.Stderr) {
		return func() {}
	}
	stopped, cleared := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(cleared)
		_, total := progress()
		// One more than the total, because the commit comes after the last byte.
		bar := progressbar.NewOptions64(total+1, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(doing),
			progressbar.OptionShowBytes(true), progressbar.OptionSetWidth(24))
		ticks := time.NewTicker(150 * time.Millisecond)
		defer ticks.Stop()
		for {
			select {
			case <-stopped:
				_ = bar.Clear()
				return
			case <-ticks.C:
				done, _ := progress()
				_ = bar.Set64(done)
			}
		}
	}()
	return func() {
		close(stopped)
		<-cleared
	}
}

// statusShown is set while the terminal's last line is a notice of progress.
var statusShown bool

// showNotice prints a notice. One of progress takes the place of the last.
func showNotice(_ *pgconn.PgConn, n *pgconn.Notice) {
	clearStatus()
	width, _, err := term.GetSize(int(os.Stderr.Fd()))
	statusShown = err == nil && n.Code == string(sqlerr.Progress)
	if statusShown {
		fmt.Fprint(os.Stderr, text.Snip(printable(n.Message), cmp.Or(width, 80)-1, "..."))
		return
	}
	fmt.Fprintf(os.Stderr, "%s: %s\n", printable(n.Severity), printable(n.Message))
}

func clearStatus() {
	if statusShown {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
		statusShown = false
	}
}
