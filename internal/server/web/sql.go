package web

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgvalue"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/sql/command"
	"hyades/internal/sql/session"
	"hyades/internal/sql/stmt"
)

// sqlRequest is a request's body, if that is JSON.
type sqlRequest struct {
	Query  string            `json:"query"`
	Params []json.RawMessage `json:"params"`
}

func (x *request) readSQL() (text string, params []bind.Param, err error) {
	kind, err := mediaType(x.r.Header.Get("Content-Type"))
	if err == nil {
		text, err = x.body()
	}
	if err != nil || kind != "application/json" {
		return strings.TrimPrefix(text, "\ufeff"), nil, err
	}
	var q sqlRequest
	if err := json.Unmarshal([]byte(text), &q); err != nil || q.Query == "" {
		return "", nil, refuse(http.StatusBadRequest, `the body must be {"query": "...", "params": [...]}`)
	}
	for _, raw := range q.Params {
		p := bind.Param{Text: string(raw), Null: string(raw) == "null"}
		_ = json.Unmarshal(raw, &p.Text) // if it is a string
		params = append(params, p)
	}
	return q.Query, params, nil
}

// sql runs statements as one transaction, and answers with the last one's result.
func (x *request) sql() error {
	format, err := x.negotiate(offer{"json", "application/json"}, offer{"text", "application/json"}, offer{"csv", "text/csv"}, offer{"arrow", "application/vnd.apache.arrow.stream"})
	if err != nil {
		return err
	}
	w := &rowWriter{request: x, format: format, left: math.MaxInt64}
	if limit := x.r.URL.Query().Get("limit"); limit != "" {
		w.left, err = strconv.ParseInt(limit, 10, 64)
		if err != nil || w.left < 0 {
			return refuse(http.StatusBadRequest, "limit must be a whole number")
		}
	}
	text, params, err := x.readSQL()
	if err != nil {
		return err
	}
	statements, err := x.runner.Parse(x.r.Context(), x.session, text)
	if err != nil {
		return err
	} else if len(statements) == 0 {
		return refuse(http.StatusBadRequest, "the request has no statement")
	}
	if x.r.URL.Query().Has("plan") {
		plan, err := command.DryRun(x.runner.Statements(), statements)
		if err != nil {
			return err
		}
		statements = []parse.Statement{plan}
	}
	left := len(statements)
	err = x.run(statements, params, func(result *stmt.Result) error {
		left--
		if left == 0 {
			return w.write(result)
		} else if result.Rows != nil {
			_, err = batch.Count(result.Rows)
		}
		return err
	})
	if err == nil && x.session.Status() != session.NotInBlock {
		err = sqlerr.New(sqlerr.ActiveSQLTransaction, "the request ended without a COMMIT, so its transaction was rolled back")
	}
	if err != nil {
		return err
	}
	return w.finish()
}

type rowWriter struct {
	*request
	format     string
	left, sent int64
	arrow      *ipc.Writer
	ending     struct {
		Tag       string          `json:"tag"`
		Truncated bool            `json:"truncated,omitempty"`
		Notices   []*sqlerr.Error `json:"notices,omitempty"`
	}
}

var errEnough = errors.New("the limit has been reached")

func (w *rowWriter) write(result *stmt.Result) (err error) {
	if result.Rows == nil {
		result.Rows = batch.Of(arrow.NewSchema(nil, nil))
	}
	see := w.start(result)
	err = batch.Each(result.Rows, func(rec arrow.RecordBatch) error {
		w.ending.Truncated = rec.NumRows() > w.left
		if w.ending.Truncated {
			rec = rec.NewSlice(0, w.left)
			defer rec.Release()
		}
		if err := see(rec); err != nil {
			return err
		} else {
			w.left -= rec.NumRows()
			if w.ending.Truncated {
				return errEnough
			}
		}
		return nil
	})
	w.ending.Tag = result.Tag(w.sent)
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// start writes the columns, and returns what writes rows.
func (w *rowWriter) start(result *stmt.Result) func(arrow.RecordBatch) error {
	type column struct {
		Name string `json:"name"`
		Type string `json:"type"`
	}
	columns, fields := []column{}, result.Rows.Schema().Fields()[:len(result.Fields)]
	var names [][]byte
	var types []schema.Type
	for i, f := range result.Fields {
		columns = append(columns, column{f.Name, f.Type.String()})
		names, types = append(names, []byte(f.Name)), append(types, f.Type)
		fields[i].Name = f.Name
		if w.format == "text" {
			types[i] = schema.Of(schema.Text)
		}
	}
	line := func(out []byte, values [][]byte) []byte {
		if w.sent > 0 {
			out = append(out, ',')
		}
		out = append(out, "\n["...)
		for i, value := range values {
			if i > 0 {
				out = append(out, ',')
			}
			out = pgvalue.AppendJSON(out, types[i], value)
		}
		return append(out, ']')
	}
	switch spreadsheet := w.r.URL.Query().Get("spreadsheet") == "true"; w.format {
	case "arrow":
		named := arrow.NewSchema(fields, nil)
		w.arrow = ipc.NewWriter(w.out, ipc.WithSchema(named))
		return func(rec arrow.RecordBatch) error {
			plain := make([]arrow.Array, len(fields))
			for i, f := range result.Fields {
				plain[i] = pgvalue.PlainNumbers(f.Type, rec.Column(i))
			}
			rec = array.NewRecordBatch(named, plain, rec.NumRows())
			defer rec.Release()
			return w.arrow.Write(rec)
		}
	case "csv":
		if names != nil {
			_, _ = w.out.Write(pgvalue.AppendCSV(nil, nil, names, spreadsheet))
		}
		line = func(out []byte, values [][]byte) []byte { return pgvalue.AppendCSV(out, types, values, spreadsheet) }
	default:
		text, _ := json.Marshal(columns) // it is plain data
		fmt.Fprintf(w.out, `{"columns":%s,"rows":[`, text)
	}
	return func(rec arrow.RecordBatch) error {
		return stmt.EachText(w.session, result.Fields, rec, func(values [][]byte) error {
			_, err := w.out.Write(line(w.out.AvailableBuffer(), values))
			w.sent++
			return err
		})
	}
}

// finish ends the answer, once its transaction has committed.
func (w *rowWriter) finish() error {
	switch w.format {
	case "arrow":
		return w.arrow.Close()
	case "csv":
		return nil
	}
	w.ending.Notices = w.notices
	text, err := json.Marshal(w.ending)
	fmt.Fprintf(w.out, "\n],%s\n", text[1:])
	return err
}
