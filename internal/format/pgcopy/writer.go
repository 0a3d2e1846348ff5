package pgcopy

import (
	"bytes"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgvalue"
)

// Writer writes the rows of COPY TO.
type Writer struct {
	options     Options
	fields      []schema.Field
	settings    pgvalue.Settings
	emit        func([]byte) error
	forceQuote  []bool
	special     [256]bool // bytes that need an escape, or quotes
	begun       bool
	first       bool // nothing has been written yet
	row, escape []byte
}

// NewWriter returns a writer that hands each row to emit, which must not keep it.
func NewWriter(fields []schema.Field, o Options, s pgvalue.Settings, emit func(row []byte) error) *Writer {
	w := &Writer{options: o, fields: fields, settings: s, emit: emit, first: true}
	for _, field := range fields {
		w.forceQuote = append(w.forceQuote, o.forceQuote.has(field.Name))
	}
	special := []byte(controls + `\`)
	if o.format == csvFormat {
		special = []byte{'\r', '\n', o.quote}
	}
	for _, c := range append(special, o.delimiter) {
		w.special[c] = true
	}
	return w
}

func (w *Writer) begin() error {
	if w.begun {
		return nil
	}
	w.begun = true
	if w.options.format == binaryFormat {
		w.row = be.AppendUint64(append(w.row, binarySignature...), 0) // goes out with the first row, as from PostgreSQL
	}
	if !w.options.header {
		return nil
	}
	for i, field := range w.fields {
		w.separate(i)
		start := len(w.row)
		w.row = append(w.row, field.Name...)
		w.protect(start, false)
	}
	return w.endLine()
}

// Write writes a batch.
func (w *Writer) Write(rec arrow.RecordBatch) error {
	if err := w.begin(); err != nil {
		return err
	}
	form, write := pgvalue.Text, w.textRow
	if w.options.format == binaryFormat {
		form, write = pgvalue.Binary, w.binaryRow
	}
	columns, encoders := rec.Columns(), make([]pgvalue.Encoder, len(w.fields))
	for i, field := range w.fields {
		var err error
		encoders[i], err = pgvalue.NewEncoder(field.Type, columns[i], form, w.settings)
		if err != nil {
			return err
		}
	}
	for row := range int(rec.NumRows()) {
		if err := write(encoders, columns, row); err != nil {
			return err
		}
	}
	return nil
}

// Close ends the data.
func (w *Writer) Close() error {
	if err := w.begin(); err != nil || w.options.format != binaryFormat {
		return err
	}
	w.row = be.AppendUint16(w.row, 0xffff)
	return w.send()
}

func (w *Writer) send() error {
	row := w.row
	w.row = w.row[:0]
	w.first = false
	return w.emit(row)
}

func (w *Writer) binaryRow(encoders []pgvalue.Encoder, columns []arrow.Array, row int) (err error) {
	w.row = be.AppendUint16(w.row, uint16(len(encoders)))
	for i, encode := range encoders {
		w.row, err = encode.AppendField(w.row, columns[i], row)
		if err != nil {
			return err
		}
	}
	return w.send()
}

func (w *Writer) textRow(encoders []pgvalue.Encoder, columns []arrow.Array, row int) (err error) {
	for i, encode := range encoders {
		w.separate(i)
		if columns[i].IsNull(row) {
			w.row = append(w.row, w.options.null...)
			continue
		}
		start := len(w.row)
		w.row, err = encode(w.row, row)
		if err != nil {
			return err
		}
		w.protect(start, w.forceQuote[i])
	}
	return w.endLine()
}

func (w *Writer) separate(column int) {
	if column > 0 {
		w.row = append(w.row, w.options.delimiter)
	}
}

func (w *Writer) endLine() error {
	w.row = append(w.row, '\n')
	if encoding := w.options.encoding; encoding != nil {
		encoded, err := encoding.NewEncoder().Bytes(w.row)
		if err != nil {
			return sqlerr.New(sqlerr.UntranslatableCharacter, `a character in "%s" has no equivalent in encoding "%s"`,
				pgvalue.Excerpt(w.row[:len(w.row)-1]), encoding)
		}
		w.row = encoded
	}
	return w.send()
}

// protect quotes or escapes the value that ends the row, if it would be misread.
func (w *Writer) protect(start int, quote bool) {
	o, value := &w.options, w.row[start:]
	needed := false
	for _, c := range value {
		needed = needed || w.special[c]
	}
	// A reader would drop a byte order mark at the very start.
	marked := w.first && start == 0 && bytes.HasPrefix(value, []byte(byteOrderMark))
	if o.format == csvFormat {
		needed = needed || quote || string(value) == o.null || len(w.fields) == 1 && string(value) == endMarker
	}
	if !needed && !marked {
		return
	}
	w.escape = append(w.escape[:0], value...)
	if o.format == csvFormat {
		w.row = o.appendQuoted(w.row[:start], w.escape)
		return
	}
	w.row = w.row[:start]
	for i, c := range w.escape {
		if w.special[c] || marked && i == 0 {
			w.row = append(w.row, '\\')
			if control := strings.IndexByte(controls, c); control >= 0 {
				c = controlLetters[control]
			}
		}
		w.row = append(w.row, c)
	}
}

func (o *Options) appendQuoted(dst, value []byte) []byte {
	dst = append(dst, o.quote)
	for _, c := range value {
		if c == o.quote || c == o.escape {
			dst = append(dst, o.escape)
		}
		dst = append(dst, c)
	}
	return append(dst, o.quote)
}
