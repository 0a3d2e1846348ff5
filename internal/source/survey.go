package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"hyades/internal/schema"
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
	// A column's values matter if its type is open, or the order of its dates.
	open := func(name string) bool {
		t, ok := settled[name]
		return name != "" && !s.options.ignores(name) && (!ok || hasDate(t) && s.options.DateOrder == "")
	}
	s.read.Store(0)
	found, known := &findings{}, map[string]bool{}
	for _, f := range s.files {
		profiles, pieces := map[string]*profile{}, 0
		found.byFile = append(found.byFile, profiles)
		merge := func(p piece) error {
			if pieces++; depth == Sample && pieces > 1+samplePieces {
				return errEnough
			}
			for i, name := range p.names {
				if name == "" || s.options.ignores(name) {
					continue
				}
				if !known[name] {
					known[name], found.names = true, append(found.names, name)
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
		err := merge(piece{names: f.header.names})
		if err == nil && (f.header.names == nil || slices.ContainsFunc(f.header.names, open)) {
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
	return fmt.Errorf("%s, column %d: %s has no name above it in the header; pass over a title with --skip N, or name the columns with --columns", f.at(line), column+1, excerpt(text))
}
