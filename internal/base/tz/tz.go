// Package tz is the one time zone database. It is part of the program, so every node has the same
// whatever its machine has installed, and package engine gives it to DuckDB in place of DuckDB's own.
// Nothing else may call time.LoadLocation, which prefers the machine's files.
package tz

import (
	"archive/zip"
	_ "embed"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

// archive has a TZif file (RFC 9636) for each zone. update.sh makes it.
//
//go:embed zoneinfo.zip
var archive string

const (
	versionFile   = "+VERSION"
	secondsPerDay = 24 * 60 * 60
)

// entry is a zone of the archive, which is read at its first use.
type entry struct {
	name     string
	location func() *time.Location
	history  func() History
}

var files = sync.OnceValue(func() *zip.Reader {
	return must(zip.NewReader(strings.NewReader(archive), int64(len(archive))))
})

// entries has the zones by their names in lower case.
var entries = sync.OnceValue(func() map[string]*entry {
	all := map[string]*entry{}
	for _, file := range files().File {
		if file.Name == versionFile {
			continue
		}
		e := &entry{name: file.Name}
		e.location = sync.OnceValue(func() *time.Location { return must(time.LoadLocationFromTZData(e.name, read(e.name))) })
		e.history = sync.OnceValue(func() History { return readHistory(read(e.name), e.location()) })
		all[strings.ToLower(e.name)] = e
	}
	return all
})

// must is for reading the archive, which fails only if the program was built wrongly.
func must[T any](value T, err error) T {
	if err != nil {
		panic(fmt.Errorf("read the time zone database: %w", err))
	}
	return value
}

func read(name string) []byte { return must(fs.ReadFile(files(), name)) }

// Version returns IANA's name for the release, such as 2026f.
func Version() string { return strings.TrimSpace(string(read(versionFile))) }

// Names lists the zones, sorted by their bytes.
func Names() []string {
	var names []string
	for _, e := range entries() {
		names = append(names, e.name)
	}
	slices.Sort(names)
	return names
}

// Load finds a zone by its name in any case. The result's String is the proper spelling.
func Load(name string) (*time.Location, bool) {
	if strings.EqualFold(name, "UTC") {
		return time.UTC, true
	}
	e, found := entries()[strings.ToLower(name)]
	if !found {
		return nil, false
	}
	return e.location(), true
}

// Export writes the database to a file. In a process whose variable ZONEINFO
// names that file, libraries that call time.LoadLocation get these zones too.
func Export(path string) error { return os.WriteFile(path, []byte(archive), 0o600) }

// OffsetAt returns the seconds east of UTC at an instant, which is in seconds since 1970.
func OffsetAt(zone *time.Location, unix int64) int64 {
	if zone == time.UTC {
		return 0
	}
	_, offset := time.Unix(unix, 0).In(zone).Zone()
	return int64(offset)
}

// LocalOffset is OffsetAt for a wall-clock time. As in PostgreSQL and in the engine, a time that
// occurs twice is the later one, and a skipped time keeps the old offset. time.Date promises neither.
func LocalOffset(zone *time.Location, local int64) int64 {
	after := OffsetAt(zone, local+secondsPerDay)
	if OffsetAt(zone, local-after) == after {
		return after
	}
	return OffsetAt(zone, local-secondsPerDay)
}
