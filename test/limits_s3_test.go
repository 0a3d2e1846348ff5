package test

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"
	"time"

	"hyades/test/cluster"
)

// unreliableS3 stands before a server. It requires a checksum with every upload, as Object Lock does. Each
// kind of request gets 503 for a second when it is first made, and each file's first download breaks off halfway.
type unreliableS3 struct {
	next http.Handler

	mu       sync.Mutex
	first    map[string]time.Time
	refused  map[string]int
	broken   map[string]bool
	resumed  int
	unsummed int
}

func kindOfS3Request(r *http.Request) string {
	for _, parameter := range []string{"location", "uploads", "partNumber", "uploadId", "list-type"} {
		if r.URL.Query().Has(parameter) {
			return parameter
		}
	}
	return r.Method
}

// judge returns a status to fail with, or whether to break the answer off.
func (s *unreliableS3) judge(r *http.Request) (status int, breakOff bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	kind := kindOfS3Request(r)
	if s.first[kind].IsZero() {
		s.first[kind] = time.Now()
	}
	switch {
	case time.Since(s.first[kind]) < time.Second:
		s.refused[kind]++
		return http.StatusServiceUnavailable, false
	case r.Method == http.MethodPut && r.Header.Get("Content-MD5") == "":
		s.unsummed++
		return http.StatusBadRequest, false
	case r.Header.Get("Range") != "":
		s.resumed++
	case kind == http.MethodGet && !s.broken[r.URL.Path]:
		s.broken[r.URL.Path] = true
		return 0, true
	}
	return 0, false
}

func (s *unreliableS3) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status, breakOff := s.judge(r)
	switch {
	case status != 0:
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(status)
	case breakOff:
		whole := httptest.NewRecorder()
		s.next.ServeHTTP(whole, r)
		maps.Copy(w.Header(), whole.Header())
		w.WriteHeader(whole.Code)
		_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()/2])
	default:
		s.next.ServeHTTP(w, r)
	}
}

func TestS3FailuresAreRetried(t *testing.T) {
	t.Parallel()
	s3 := startS3(t)
	cluster.Eventually(t, "SeaweedFS to take a file", func() error { return s3.put(t.Context(), "lake/a.csv", "n\n1\n2\n3\n4\n") })
	unreliable := &unreliableS3{
		next:  httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s3.endpoint}),
		first: map[string]time.Time{}, refused: map[string]int{}, broken: map[string]bool{},
	}
	front := httptest.NewServer(unreliable)
	defer front.Close()
	n := cluster.Start(t, 1).Nodes[0]
	conn := n.Connect(t)
	u := cliUser{t: t, url: n.URL(), env: []string{"AWS_ENDPOINT_URL=" + front.URL, "AWS_ACCESS_KEY_ID=" + s3.accessKey, "AWS_SECRET_ACCESS_KEY=" + s3.secretKey}}

	mustExec(t, conn, "CREATE TABLE t AS SELECT id, md5(id::text) AS v FROM generate_series(1, 20000) id")
	const contents = "SELECT count(*), md5(string_agg(v, '' ORDER BY id)) FROM t"
	want := queryText(t, conn, contents)
	u.ok("backup", "s3://data/nightly")
	mustExec(t, conn, "DROP TABLE t")
	u.ok("restore", "s3://data/nightly")
	wantText(t, conn, contents, want)

	mustExec(t, conn, fmt.Sprintf("CREATE SOURCE lake WITH (url = 's3://data/lake', endpoint = '%s', access_key = '%s', secret_key = '%s')", front.URL, s3.accessKey, s3.secretKey),
		"CREATE EXTRACT e FROM lake AS '*.csv'")
	wantText(t, conn, "SELECT sum(n) FROM e", "10")

	unreliable.mu.Lock()
	defer unreliable.mu.Unlock()
	if len(unreliable.refused) != 6 || unreliable.resumed < 5 || unreliable.unsummed > 0 {
		t.Errorf("refused %v; %d downloads were resumed, and %d uploads had no checksum", unreliable.refused, unreliable.resumed, unreliable.unsummed)
	}
}
