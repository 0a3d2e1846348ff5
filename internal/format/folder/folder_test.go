package folder

import (
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"hyades/internal/base/lists"
	"hyades/internal/base/sqlerr"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// objects is enough of S3 to list and read the bucket "data".
type objects struct {
	mu       sync.Mutex
	contents map[string]string
	// afterGet, if set, runs once, after the first download has begun. It reports whether that breaks off.
	afterGet func() bool
}

func etagOf(content string) string { return fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(content))) }

func (o *objects) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if r.URL.Query().Has("location") {
		fmt.Fprint(w, "<LocationConstraint/>")
		return
	}
	if r.URL.Query().Has("list-type") {
		fmt.Fprint(w, "<ListBucketResult>")
		for _, key := range slices.Sorted(maps.Keys(o.contents)) {
			rest, within := strings.CutPrefix(key, r.FormValue("prefix"))
			if within && (r.FormValue("delimiter") == "" || !strings.Contains(rest, "/")) {
				fmt.Fprintf(w, "<Contents><Key>%s</Key><ETag>%s</ETag></Contents>", key, etagOf(o.contents[key]))
			}
		}
		fmt.Fprint(w, "</ListBucketResult>")
		return
	}
	content, exists := o.contents[strings.TrimPrefix(r.URL.Path, "/data/")]
	if !exists {
		http.Error(w, "<Error><Code>NoSuchKey</Code></Error>", http.StatusNotFound)
		return
	}
	w.Header().Set("ETag", etagOf(content))
	after := o.afterGet
	o.afterGet = nil
	if after != nil && after() {
		w.Header().Set("Content-Length", "1000")
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		fmt.Fprint(w, content)
		return
	}
	http.ServeContent(w, r, "", time.Now(), strings.NewReader(content))
}

func bucketAt(t *testing.T, server *httptest.Server, authorities *x509.CertPool) *Bucket {
	t.Cleanup(server.Close)
	bucket, err := NewBucket(BucketConfig{
		URL: &url.URL{Host: "data"}, Endpoint: server.URL, AccessKey: "a", SecretKey: "s", TempDir: t.TempDir(),
		Authorities: authorities, Untrusted: "name an authority",
	})
	must(t, err)
	return bucket
}

func directoryOf(t *testing.T, contents map[string]string) Directory {
	root := t.TempDir()
	for name, content := range contents {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(root, name), []byte(content), 0o600))
	}
	return Directory{Fence: Fence{Inside: root, Outside: t.TempDir()}, Path: root}
}

func TestPatternsPassOverHiddenFolders(t *testing.T) {
	contents := map[string]string{}
	for name := range strings.FieldsSeq(`top.csv a*b.csv 2024/a.csv 2024/_SUCCESS 2024/.a.csv 2024/notes.pdf 2024/q1/b.csv 2024/_temporary/0/c.csv
		_temporary/a.csv .ipynb_checkpoints/a.csv ~old/a.csv lost+found/a.csv _day=1/a.tsv 2024b/a.tsv`) {
		contents[name] = ""
	}
	for _, place := range []Folder{directoryOf(t, contents), bucketAt(t, httptest.NewServer(&objects{contents: contents}), nil)} {
		for text, want := range map[string]string{
			"*/*.csv": "2024/a.csv", "*/*/*.csv": "2024/q1/b.csv", "*/*/*/*": "", "*/*.tsv": "2024b/a.tsv _day=1/a.tsv", "*": "a*b.csv top.csv", `a\*b.csv`: "a*b.csv",
			"_temporary/*.csv": "_temporary/a.csv", ".*/a.csv": ".ipynb_checkpoints/a.csv", "2024/_*": "2024/_SUCCESS", "none/a.csv": "", "top.csv/a": "",
			"2024": "2024/a.csv 2024/q1/b.csv", "2024/": "2024/a.csv 2024/q1/b.csv", "20*/": "2024/a.csv 2024/q1/b.csv 2024b/a.tsv", "top.csv/": "",
		} {
			files, err := place.List(t.Context(), text)
			got := strings.Join(lists.Map(files, func(f File) string { return f.Name }), " ")
			if got != want || err != nil {
				t.Errorf("%T, %s: got %q and %v, want %q", place, text, got, err, want)
			}
		}
	}
}

func TestAFolderThatCannotBeReadIsNotPassedOver(t *testing.T) {
	place := directoryOf(t, map[string]string{"2023/a.csv": ""})
	must(t, os.Symlink("2024", filepath.Join(place.Path, "2024"))) // a loop, which even root cannot read
	if files, err := place.List(t.Context(), "*/*.csv"); !sqlerr.Is(err, sqlerr.UndefinedFile) {
		t.Fatalf("got %v and %v", files, err)
	}
}

func TestObjectsAreOfOneListing(t *testing.T) {
	for name, c := range map[string]struct {
		change func(contents map[string]string)
		breaks bool
	}{
		"replaced":            {change: func(contents map[string]string) { contents["a.csv"], contents["b.csv"] = "new", "new" }},
		"deleted":             {change: func(contents map[string]string) { delete(contents, "b.csv") }},
		"replaced in a break": {change: func(contents map[string]string) { contents["a.csv"] = "newer" }, breaks: true},
	} {
		server := &objects{contents: map[string]string{"a.csv": "old", "b.csv": "old"}}
		server.afterGet = func() bool {
			c.change(server.contents)
			return c.breaks
		}
		bucket := bucketAt(t, httptest.NewServer(server), nil)
		fetch := func() error {
			files, err := bucket.List(t.Context(), "*.csv")
			must(t, err)
			_, _, err = bucket.Fetch(t.Context(), files)
			return err
		}
		if err := fetch(); !sqlerr.Is(err, sqlerr.SerializationFailure) {
			t.Errorf("%s: got %v", name, err)
		}
		must(t, fetch())
	}
}

func TestAFileThatIsReplacedByItsLikeIsNoticed(t *testing.T) {
	place := directoryOf(t, map[string]string{"a.csv": "old", "next": "new"})
	for _, name := range []string{"a.csv", "next"} {
		must(t, os.Chtimes(filepath.Join(place.Path, name), time.Time{}, time.Unix(1e9, 0)))
	}
	_, done, err := place.Fetch(t.Context(), []File{{Name: "a.csv"}})
	must(t, err)
	must(t, os.Rename(filepath.Join(place.Path, "next"), filepath.Join(place.Path, "a.csv")))
	if err := done(); !sqlerr.Is(err, sqlerr.SerializationFailure) {
		t.Fatalf("got %v", err)
	}
}

func TestAnEndpointsCertificateIsChecked(t *testing.T) {
	server := httptest.NewUnstartedServer(&objects{})
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	_, err := bucketAt(t, server, nil).List(t.Context(), "*")
	if !sqlerr.Is(err, sqlerr.UnableToConnect) || !strings.HasSuffix(err.Error(), "; name an authority") {
		t.Errorf("got %v", err)
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(server.Certificate())
	_, err = bucketAt(t, server, trusted).List(t.Context(), "*")
	must(t, err)
}
