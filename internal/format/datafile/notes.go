package datafile

import (
	"fmt"
	"strings"

	"hyades/internal/base/quote"
)

// Spelling is how the user writes an option, and so how a message must name it.
type Spelling uint8

// The spellings.
const (
	AsFlag   Spelling = iota // --date-order dmy
	AsOption                 // date_order = 'dmy'
)

// name spells an option, given its flag's name.
func (s Spelling) name(flag string) string {
	if s == AsOption {
		return `the option "` + strings.ReplaceAll(flag, "-", "_") + `"`
	}
	return "--" + flag
}

// set spells an option with a value. An empty value turns a switch on.
func (s Spelling) set(flag, value string) string {
	option := strings.ReplaceAll(flag, "-", "_")
	switch {
	case s == AsFlag && value == "":
		return "--" + flag
	case s == AsFlag:
		return "--" + flag + " " + shellWord(value)
	case value == "":
		return option + " = true"
	case flag == "skip" || flag == "earliest-year":
		return option + " = " + value
	}
	return option + " = " + quote.String(value)
}

// shellWord quotes an argument in a hint, if it needs it.
func shellWord(word string) string {
	if strings.Trim(strings.ToLower(word), "abcdefghijklmnopqrstuvwxyz0123456789_=-") == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// note tells the user of a decision. Notes of one kind differ only in their place.
type note struct{ kind, text string }

// noteAt returns a note about a line of the file, or about all of it if line is 0.
func (f *file) noteAt(line int64, kind, format string, args ...any) note {
	return note{kind, f.at(line) + ": " + fmt.Sprintf(format, args...)}
}

// notebook keeps the first note of each kind and counts the rest, so that a
// thousand files with the same title make one note.
type notebook struct {
	first []note
	count map[string]int64
}

func (b *notebook) add(notes ...note) {
	if b.count == nil {
		b.count = map[string]int64{}
	}
	for _, n := range notes {
		b.count[n.kind]++
		if b.count[n.kind] == 1 {
			b.first = append(b.first, n)
		}
	}
}

// addText adds a note that is one of a kind.
func (b *notebook) addText(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	b.add(note{text, text})
}

func (b *notebook) texts() (texts []string) {
	for _, n := range b.first {
		if more := b.count[n.kind] - 1; more > 0 {
			n.text += fmt.Sprintf(" (and %d more like this)", more)
		}
		texts = append(texts, n.text)
	}
	return texts
}

// excerpt quotes a value for a message.
func excerpt(text []byte) string {
	const most = 60
	if runes := []rune(string(text[:min(len(text), 4*most+1)])); len(runes) > most {
		return fmt.Sprintf("%q...", string(runes[:most]))
	}
	return fmt.Sprintf("%q", text)
}

func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// some lists names for a message, after a noun such as "column".
func some(noun string, names []string) string {
	const most = 8
	switch {
	case len(names) == 1:
		return noun + " " + names[0]
	case len(names) > most:
		return fmt.Sprintf("%ss %s and %d more", noun, strings.Join(names[:most], ", "), len(names)-most)
	}
	return noun + "s " + strings.Join(names, ", ")
}
