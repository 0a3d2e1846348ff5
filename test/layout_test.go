package test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// The table of packages in the architecture's manual is the order of imports.
func TestImportsPointDown(t *testing.T) {
	manual, err := os.ReadFile("../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(manual), "## Packages")
	section, _, _ = strings.Cut(section, "\n## ")
	level := map[string]int{}
	for i, row := range regexp.MustCompile("(?m)^\\| (`[^|]+`) \\|").FindAllStringSubmatch(section, -1) {
		for name := range strings.SplitSeq(row[1], ", ") {
			level[strings.Trim(name, "`")] = i + 1
		}
	}
	top := func(path string) string {
		name := strings.TrimPrefix(path, "hyades/internal/")
		for level[name] == 0 && strings.Contains(name, "/") {
			name = name[:strings.LastIndex(name, "/")]
		}
		return name
	}
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "hyades/internal/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		importer := top(paths[0])
		if level[importer] == 0 {
			t.Errorf("docs/architecture.md does not list package %s", importer)
		}
		for _, path := range paths[1:] {
			upward := strings.HasPrefix(path, "hyades/") && top(path) != importer && level[top(path)] <= level[importer]
			if upward || strings.HasPrefix(path, "go.etcd.io/") && importer != "cluster/kv" || strings.HasPrefix(path, "github.com/duckdb/") && importer != "storage/duckdb" {
				t.Errorf("%s may not import %s", paths[0], path)
			}
		}
	}
}
