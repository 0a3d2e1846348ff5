package cli

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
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
