package web

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/munnerz/goautoneg"

	"hyades/internal/base/lists"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/sql/session"
	"hyades/internal/sql/stmt"
)

const (
	// heldBack is how much of an answer waits, so that an error can still take its place.
	heldBack = 256 << 10
	// stall is how long a client may take over each part of a request or an answer.
	stall      = 5 * time.Minute
	maxNotices = 1000
)

// request is one HTTP request, with a session that lasts as long. It is that session's client.
type request struct {
	w       http.ResponseWriter
	r       *http.Request
	cancel  context.CancelCauseFunc
	session *session.Session
	runner  *stmt.Runner
	// in is the data of a COPY FROM, and copying that statement's context.
	in      io.Reader
	copying context.Context
	out     *bufio.Writer
	started bool
	notices []*sqlerr.Error
}

// statusError is an error with a status of its own.
type statusError struct {
	status int
	error
}

func refuse(status int, format string, args ...any) error {
	return statusError{status, sqlerr.New(sqlerr.ProtocolViolation, format, args...)}
}

func (r statusError) Unwrap() error { return r.error }

func (cfg Config) withSession(answer func(*request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancelCause(r.Context())
		defer cancel(nil)
		x := &request{runner: cfg.Runner, w: w, r: r.WithContext(ctx), cancel: cancel}
		x.out = bufio.NewWriterSize(x, heldBack)
		startup := map[string]string{"application_name": "http"}
		for parameter, setting := range map[string]string{"timeout": "statement_timeout", "timezone": "timezone", "cache": "hyades.cache", "application": "application_name"} {
			if value := r.URL.Query().Get(parameter); value != "" {
				startup[setting] = value
			}
		}
		var err error
		x.session, err = cfg.Sessions.Open(ctx, ctx.Value(userKey{}).(string), startup, x)
		if err == nil {
			defer x.session.Close()
			err = answer(x)
		}
		switch {
		case err == nil:
			_ = x.out.Flush() // or else the client has gone
		case x.started:
			panic(http.ErrAbortHandler) // so that a part is not taken for the whole
		default:
			x.fail(err)
		}
	})
}

func (x *request) fail(err error) {
	e, status := sqlerr.From(err), http.StatusBadRequest
	r, own := errors.AsType[statusError](err)
	switch class := e.Code[:2]; {
	case own:
		status = r.status
	case e.Code == sqlerr.InsufficientPrivilege:
		status = http.StatusForbidden
	case class == "40":
		status = http.StatusConflict
	case class == "08" || class == "53" || class == "57":
		status = http.StatusServiceUnavailable
	case class == "XX" || class == "58":
		status = http.StatusInternalServerError
	}
	x.w.Header().Del("Location")
	if x.r.URL.Path != "/sql" {
		http.Error(x.w, strings.TrimSpace(fmt.Sprintf("%s (SQLSTATE %s)\n%s %s", e.Message, e.Code, e.Detail, e.Hint)), status)
		return
	}
	x.w.Header().Set("Content-Type", "application/json")
	x.w.WriteHeader(status)
	_ = json.NewEncoder(x.w).Encode(struct {
		Error *sqlerr.Error `json:"error"`
	}{e})
}

func (x *request) Write(p []byte) (int, error) {
	x.started = true
	defer limitWait(cmp.Or(x.session.Running(), x.r.Context()), http.NewResponseController(x.w).SetWriteDeadline)()
	return x.w.Write(p)
}

// limitWait sets the deadline of a wait for the client, and brings it forward if ctx ends.
func limitWait(ctx context.Context, setDeadline func(time.Time) error) (done func()) {
	_ = setDeadline(time.Now().Add(stall))
	moved := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = setDeadline(time.Now())
		close(moved)
	})
	return func() {
		if !stop() {
			<-moved
		}
	}
}

func (x *request) Read(p []byte) (int, error) {
	controller, ctx := http.NewResponseController(x.w), cmp.Or(x.copying, x.r.Context())
	defer func() { _ = controller.SetReadDeadline(time.Time{}) }()
	defer limitWait(ctx, controller.SetReadDeadline)()
	n, err := x.r.Body.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = cmp.Or[error](context.Cause(ctx), sqlerr.New(sqlerr.BadCopyFileFormat, "the request was cut short"))
	}
	return n, err
}

// body returns one that is no longer than a statement.
func (x *request) body() (string, error) {
	size := x.r.ContentLength
	if size < 0 || size > parse.MaxBytes {
		size = parse.MaxBytes / 4 // a guess
	}
	if err := x.session.Receive(x.r.Context(), size); err != nil {
		return "", err
	}
	text, err := io.ReadAll(io.LimitReader(x, parse.MaxBytes+1))
	if len(text) > parse.MaxBytes {
		err = refuse(http.StatusRequestEntityTooLarge, "the request is longer than the limit of %d MiB", parse.MaxBytes>>20)
	}
	return string(text), err
}

// mediaType returns the type in a header, unless it names another encoding than UTF-8.
func mediaType(header string) (string, error) {
	name, parameters, _ := mime.ParseMediaType(header) // or else it is none
	if charset := parameters["charset"]; charset != "" && !strings.EqualFold(charset, "utf-8") {
		return "", refuse(http.StatusUnsupportedMediaType, "the request must be in UTF-8")
	}
	return name, nil
}

// offer is a format in which an answer can be had.
type offer struct{ name, mediaType string }

// negotiate picks one of some formats, by the parameter format or else by Accept. The first is the default.
func (x *request) negotiate(offers ...offer) (format string, err error) {
	types := lists.Map(offers, func(o offer) string { return o.mediaType })
	chosen := 0
	if name := x.r.URL.Query().Get("format"); name != "" {
		chosen = slices.IndexFunc(offers, func(o offer) bool { return o.name == name })
	} else if accept := x.r.Header.Get("Accept"); accept != "" {
		chosen = slices.Index(types, goautoneg.Negotiate(accept, types))
	}
	if chosen < 0 {
		return "", refuse(http.StatusNotAcceptable, "the answer can be had as %s", strings.Join(types, ", "))
	}
	contentType := types[chosen]
	if strings.HasPrefix(contentType, "text/") {
		contentType += "; charset=utf-8"
	}
	x.w.Header().Set("Content-Type", contentType)
	return offers[chosen].name, nil
}

func (x *request) run(statements []parse.Statement, params []bind.Param, see func(*stmt.Result) error) error {
	return x.runner.Run(x.r.Context(), x.session, statements, params, x, see)
}

func (x *request) Notice(_ string, n *sqlerr.Error) {
	if len(x.notices) < maxNotices {
		x.notices = append(x.notices, n)
	}
}

func (*request) Parameter(_, _ string)  {}
func (*request) Deallocate(string) bool { return false }
func (x *request) Address() string      { return x.r.RemoteAddr }

func (x *request) Interrupt(cause error, _ bool) { x.cancel(cause) }

var errCopy = sqlerr.Unsupported("a statement that copies data, over HTTP,")

func (x *request) In(ctx context.Context, _ bool, _ int) (io.Reader, error) {
	if x.in == nil {
		return nil, errCopy
	}
	x.copying = ctx
	return x.in, nil
}

func (x *request) Out(bool, int) (func([]byte) error, error) {
	if x.r.URL.Path == "/sql" {
		return nil, errCopy
	}
	return func(p []byte) error { _, err := x.out.Write(p); return err }, nil
}
