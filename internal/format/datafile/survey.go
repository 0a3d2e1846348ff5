package datafile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
)

// samplePieces is how many of a file's pieces a Sample looks at.
const samplePieces = 4

// findings are the profiles of the columns that the files name.
type findings struct {
	names   []string // in order of first appearance
	byFile  []map[string]*profile
	sampled bool
}

func (s *Files) survey(ctx context.Context, settled map[string]schema.Type, depth Depth) (*findings, error) {
	type piece struct {
		names    []string
		profiles []profile
	}
	s.read.Store(0)
	found, known := &findings{}, map[string]bool{}
	for _, f := range s.files {
		// A column's values matter if its type is open, or the way in which its dates or numbers are written.
		open := func(name string) bool {
			t, isSettled := settled[name]
			declared := f.declaredType(name)
			spelled := declared.Kind == "" || declared.Kind == schema.Text
			return name != "" && !s.options.ignores(name) && (!isSettled || spelled && (hasDate(t) || isNumeric(t)))
		}
		profiles, pieces := map[string]*profile{}, 0
		found.byFile = append(found.byFile, profiles)
		merge := func(p piece) error {
			pieces++
			if depth == Sample && pieces > 1+samplePieces {
				return errEnough
			}
			for i, name := range p.names {
				if name == "" || s.options.ignores(name) {
					continue
				}
				if !known[name] {
					known[name] = true
					found.names = append(found.names, name)
				}
				if profiles[name] == nil {
					profiles[name] = &profile{}
				}
				if p.profiles != nil {
					profiles[name].merge(&p.profiles[i])
				}
			}
			if len(found.names) > maxColumns {
				return fmt.Errorf("%s: there are more than %d columns, which is the most that a table has", f.name, maxColumns)
			}
			return nil
		}
		names := f.columnNames()
		err := merge(piece{names: names})
		if err == nil && (names == nil || slices.ContainsFunc(names, open)) {
			err = each(ctx, f, settled, func(g *grid) (piece, error) {
				p := piece{g.names, make([]profile, len(g.names))}
				for i, name := range g.names {
					if open(name) && (g.arrays == nil || g.arrays[i] == nil) {
						p.profiles[i].observe(f, g, i)
					}
				}
				return p, f.checkUnnamed(g)
			}, merge)
		}
		if errors.Is(err, errEnough) {
			found.sampled = true
		} else if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// columnNames returns the header's names and those of the folders, or nil if only the rows can tell.
func (f *file) columnNames() []string {
	if f.header.names == nil {
		return nil
	}
	return slices.Concat(f.header.names, lists.Map(f.folderColumns, func(p partition) string { return p.name }))
}

// declaredType returns a column's type in the file's own schema, or a zero type.
func (f *file) declaredType(name string) schema.Type {
	if f.header.types != nil {
		if i := slices.Index(f.header.names, name); i >= 0 {
			return f.header.types[i]
		}
	}
	return schema.Type{}
}

func (found *findings) profile(name string) *profile {
	all := &profile{}
	for _, profiles := range found.byFile {
		if p := profiles[name]; p != nil {
			all.merge(p)
		}
	}
	return all
}

// checkUnnamed refuses a value under an empty cell of the header.
func (f *file) checkUnnamed(g *grid) error {
	for i, name := range g.names {
		if name != "" {
			continue
		}
		for row, line := range g.lines {
			if text, _ := g.cell(row, i); len(bytes.TrimSpace(text)) > 0 {
				return f.unnamed(line, i, text)
			}
		}
	}
	return nil
}

func (f *file) unnamed(line int64, column int, text []byte) error {
	spell := f.options.Spelling
	return fmt.Errorf("%s, column %d: %s has no name above it in the header; pass over a title with %s, or name the columns with %s",
		f.at(line), column+1, excerpt(text), spell.set("skip", "N"), spell.name("columns"))
}
