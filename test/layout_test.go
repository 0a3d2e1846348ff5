package test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const internalPrefix = "hyades/internal/"

// sourceFile is a Go file of the product, whatever its build constraints. Tests are left out.
type sourceFile struct {
	*ast.File
	// path and pkg are relative to internal/.
	path, pkg string
}

func (f sourceFile) imports() (paths []string) {
	for _, spec := range f.Imports {
		paths = append(paths, strings.Trim(spec.Path.Value, `"`))
	}
	return paths
}

func sourceFiles(t *testing.T) (files []sourceFile) {
	const root = "../internal"
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(root, path), nil, parser.SkipObjectResolution)
		files = append(files, sourceFile{file, path, filepath.Dir(path)})
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// within reports whether a path is one of some others, or under one.
func within(path string, parents ...string) bool {
	return slices.ContainsFunc(parents, func(parent string) bool { return path == parent || strings.HasPrefix(path, parent+"/") })
}

// layers are the folders of internal/, from the top.
var layers = []string{"cli", "server", "feature", "sql", "control", "exec", "txn", "replica", "storage", "query", "cluster", "format", "base"}

// depthOf returns the position of a package's layer, or -1.
func depthOf(pkg string) int {
	return slices.IndexFunc(layers, func(layer string) bool { return within(pkg, layer) })
}

func TestImportsPointDown(t *testing.T) {
	for _, f := range sourceFiles(t) {
		if depthOf(f.pkg) < 0 {
			t.Errorf("%s is in no layer", f.path)
		}
		for _, path := range f.imports() {
			if pkg, ours := strings.CutPrefix(path, internalPrefix); ours && depthOf(pkg) < depthOf(f.pkg) {
				t.Errorf("%s imports %s, which is in a higher layer", f.path, pkg)
			}
		}
	}
}

// The manual's table has a row for each layer, in order. It names every package, or the package that it is under.
func TestManualListsThePackages(t *testing.T) {
	manual, err := os.ReadFile("../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	var listedLayers, listed []string
	_, section, _ := strings.Cut(string(manual), "## Packages")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)/?` \\|([^|]*)\\|").FindAllStringSubmatch(section, -1) {
		layer := row[1]
		listedLayers = append(listedLayers, layer)
		for _, name := range regexp.MustCompile("`([\\w/]+)`").FindAllStringSubmatch(row[2], -1) {
			listed = append(listed, layer+"/"+name[1])
		}
	}
	if !slices.Equal(listedLayers, layers) {
		t.Errorf("docs/architecture.md lists the layers %v, want %v", listedLayers, layers)
	}
	packages := map[string]bool{}
	for _, f := range sourceFiles(t) {
		packages[f.pkg] = true
	}
	for pkg := range packages {
		if !slices.Contains(layers, pkg) && !within(pkg, listed...) {
			t.Errorf("docs/architecture.md does not list package %s", pkg)
		}
	}
	for _, pkg := range listed {
		if !packages[pkg] {
			t.Errorf("docs/architecture.md lists package %s, which does not exist", pkg)
		}
	}
}

// Every file that the manual names exists, and has the functions that its row of a path's table names.
func TestManualNamesRealFilesAndFunctions(t *testing.T) {
	manual, err := os.ReadFile("../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	functions := map[string][]string{}
	for _, f := range sourceFiles(t) {
		for _, decl := range f.Decls {
			if function, ok := decl.(*ast.FuncDecl); ok {
				functions[f.path] = append(functions[f.path], function.Name.Name)
			}
		}
	}
	file, name := regexp.MustCompile("`([\\w/]+\\.(?:go|cc|sh))`"), regexp.MustCompile("`(\\w+)`")
	for line := range strings.Lines(string(manual)) {
		var declared []string
		for _, match := range file.FindAllStringSubmatch(line, -1) {
			dir := "../internal"
			if within(match[1], "test") {
				dir = ".."
			}
			if _, err := os.Stat(filepath.Join(dir, match[1])); err != nil {
				t.Errorf("docs/architecture.md: %v", err)
			}
			declared = append(declared, functions[match[1]]...)
		}
		// The columns of a path's table are the step, its files and their functions.
		cells := strings.Split(strings.Trim(line, "|\n"), "|")
		if len(cells) != 3 || !file.MatchString(cells[1]) {
			continue
		}
		for _, match := range name.FindAllStringSubmatch(cells[2], -1) {
			if !slices.Contains(declared, match[1]) {
				t.Errorf("docs/architecture.md: no function %s in%s", match[1], cells[1])
			}
		}
	}
}

func TestEtcdAndDuckDBHaveOneImporter(t *testing.T) {
	importers := map[string]string{"go.etcd.io": "cluster/kv/etcd", "github.com/duckdb": "storage/duckdb"}
	for _, f := range sourceFiles(t) {
		for library, importer := range importers {
			for _, path := range f.imports() {
				if within(path, library) && f.pkg != importer {
					t.Errorf("%s imports %s, which only %s may", f.path, path, importer)
				}
			}
		}
	}
}

// A pure package imports nothing that reaches files, sockets, processes or logs, and of ours only what computes.
func TestPurePackagesDoNoIO(t *testing.T) {
	pure := []string{"query", "txn/conflict"}
	computing := []string{
		"base/lists", "base/numeric", "base/quote", "base/schema", "base/scratch", "base/sqlerr", "base/tz", "base/udf", "base/batch",
		"cluster/catalog", "cluster/placement", "format/pgvalue",
	}
	effects := []string{"os", "net", "syscall", "log", "database", "io/fs", "io/ioutil", "golang.org/x/sys", "google.golang.org/grpc"}
	for _, f := range sourceFiles(t) {
		if !within(f.pkg, pure...) {
			continue
		}
		for _, path := range f.imports() {
			pkg, ours := strings.CutPrefix(path, internalPrefix)
			if within(path, effects...) || ours && !within(pkg, pure...) && !within(pkg, computing...) {
				t.Errorf("%s imports %s, and must do no I/O", f.path, path)
			}
		}
		// Snapshots and records are plain data. Only these reach etcd.
		ast.Inspect(f.File, func(node ast.Node) bool {
			if use, ok := node.(*ast.SelectorExpr); ok && slices.Contains([]string{"catalog.Catalog", "catalog.New"}, types.ExprString(use)) {
				t.Errorf("%s uses %s, and must do no I/O", f.path, types.ExprString(use))
			}
			return true
		})
	}
}

// featureWords are the features' own terms. "Engine" and "source" are absent, because lower layers say those of DuckDB and of rows.
var featureWords = []string{"backup", "extract", "freshness", "job", "rdf", "refresh", "script", "sparql", "stream", "subscribe", "subscription"}

// featureWordExceptions lists, for a word, the packages or files below feature/ whose identifiers may have it.
var featureWordExceptions = map[string][]string{
	// A flow of rows or of bytes.
	"stream": {"base/batch", "cluster/kv", "cluster/rpc", "exec", "format", "query/plan"},
	// SQL's function EXTRACT, and the groups of a regular expression.
	"extract": {"query/bind", "query/plan", "query/regex"},
	// The privilege REFRESH, whose bit is stored beside PostgreSQL's.
	"refresh": {"base/schema/access.go"},
	// All SQLSTATEs are in one list.
	"script": {"base/sqlerr"},
}

func TestLowerLayersNameNoFeature(t *testing.T) {
	words := regexp.MustCompile(`[A-Z]?[a-z]+|RDF|SPARQL`)
	for _, f := range sourceFiles(t) {
		if depthOf(f.pkg) <= depthOf("feature") {
			continue
		}
		reported := map[string]bool{}
		ast.Inspect(f.File, func(node ast.Node) bool {
			name, isName := node.(*ast.Ident)
			if !isName || reported[name.Name] {
				return true
			}
			for _, word := range words.FindAllString(name.Name, -1) {
				word = strings.ToLower(word)
				i := slices.IndexFunc(featureWords, func(term string) bool { return word == term || word == term+"s" || word == term+"es" })
				if i >= 0 && !within(f.path, featureWordExceptions[featureWords[i]]...) {
					t.Errorf("%s names a feature in %s", f.path, name.Name)
					reported[name.Name] = true
				}
			}
			return true
		})
	}
}
