package cli

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/peterh/liner"
)

// editor reads lines from a terminal, with editing and a history that lasts between runs.
type editor struct {
	state  *liner.State
	path   string
	prompt string
	unread string
}

// secretive matches the lines that are kept out of the history.
var secretive = regexp.MustCompile(`(?i)password|secret|token|access_key|://[^/\s]*@`)

func newEditor(language string) *editor {
	e := &editor{state: liner.NewLiner()}
	e.state.SetCtrlCAborts(true)
	e.state.SetMultiLineMode(true)
	if dir, err := os.UserConfigDir(); err == nil {
		e.path = filepath.Join(dir, "hyades", language+"_history")
	}
	if file, err := os.Open(e.path); err == nil {
		defer file.Close()
		_, _ = e.state.ReadHistory(file)
	}
	return e
}

func (e *editor) Read(p []byte) (int, error) {
	if e.unread == "" {
		line, err := e.state.Prompt(e.prompt)
		if errors.Is(err, liner.ErrPromptAborted) {
			return 0, errInterrupted
		} else if err != nil {
			return 0, err
		}
		e.unread = line + "\n"
		if strings.TrimSpace(line) != "" && !secretive.MatchString(line) {
			e.state.AppendHistory(line)
		}
	}
	n := copy(p, e.unread)
	e.unread = e.unread[n:]
	return n, nil
}

// close restores the terminal, and saves the history if it can.
func (e *editor) close() {
	_, _ = e.state.Close(), os.MkdirAll(filepath.Dir(e.path), 0o700)
	if file, err := os.OpenFile(e.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err == nil {
		defer file.Close()
		_, _ = e.state.WriteHistory(file)
	}
}
