package sqlerr

import (
	"fmt"
	"strings"
)

// maxListed bounds the objects that one message names.
const maxListed = 100

// ListObjects joins the lines of a message that has one for each of some objects.
func ListObjects(lines []string) string {
	if more := len(lines) - maxListed; more > 0 {
		return fmt.Sprintf("%s\nand %d other objects", strings.Join(lines[:maxListed], "\n"), more)
	}
	return strings.Join(lines, "\n")
}

// Skipping returns the notice that takes an error's place in a statement that says IF [NOT] EXISTS.
func (e *Error) Skipping(code Code) *Error { return New(code, "%s, skipping", e.Message) }
