package datafile

import (
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/schema"
)

// partition is a folder named key=value, as Hive and Spark write them. It gives every row of its files a column.
type partition struct {
	name, value string
	null        bool
}

var partitionFolder = regexp.MustCompile(`^([\pL_][\pL\pN_ %-]*)=([^=]*)$`)

// addPartitions takes columns from the folders in the file's name. A column of the file itself comes before a folder's.
func (f *file) addPartitions() {
	for folder := range strings.SplitSeq(filepath.ToSlash(filepath.Dir(f.name)), "/") {
		parts := partitionFolder.FindStringSubmatch(folder)
		if parts == nil {
			continue
		}
		p := partition{name: columnName(unescape(parts[1])), value: unescape(parts[2])}
		p.null = p.value == "" || p.value == "__HIVE_DEFAULT_PARTITION__"
		if slices.Contains(f.header.names, p.name) || f.options.ignores(p.name) {
			continue
		}
		f.partitions = slices.DeleteFunc(f.partitions, func(outer partition) bool { return outer.name == p.name })
		f.partitions = append(f.partitions, p)
	}
}

// unescape undoes %2F and the like. A percent sign that starts no escape is itself.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// matchPartitions keeps only the folders that an existing table has a column for: any other may be named so by chance.
func (f *file) matchPartitions(table []schema.Field) (notes []note) {
	f.folderColumns = nil
	for _, p := range f.partitions {
		if _, known := matchColumn(table, p.name); table != nil && !known {
			notes = append(notes, f.noteAt(0, "no column "+p.name, "the table has no column %s, so the folder that names one is ignored", p.name))
			continue
		}
		f.folderColumns = append(f.folderColumns, p)
		notes = append(notes, note{"folder " + p.name, "column " + p.name + " comes from the name of a folder, in " + f.name})
	}
	return notes
}

// addColumns widens a grid with a constant column for each partition.
func (g *grid) addColumns(partitions []partition) {
	width := len(g.names)
	var constants []cell
	for _, p := range partitions {
		if slices.Contains(g.names, p.name) { // as a JSON object may have it
			continue
		}
		var c cell
		if !p.null {
			c = g.add(p.value, bare)
		}
		g.names = append(slices.Clip(g.names), p.name)
		constants = append(constants, c)
	}
	if constants == nil {
		return
	}
	cells := make([]cell, len(g.lines)*len(g.names))
	for row := range g.lines {
		to := cells[row*len(g.names):]
		if g.cells != nil {
			copy(to, g.cells[row*width:(row+1)*width])
		}
		copy(to[width:], constants)
	}
	g.cells = cells
	if g.arrays != nil {
		g.arrays = append(g.arrays, make([]arrow.Array, len(constants))...)
	}
}
