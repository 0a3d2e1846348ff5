package folder

import (
	"io/fs"
	"path"
	"regexp"
	"strings"

	"hyades/internal/base/sqlerr"
	"hyades/internal/format/datafile"
)

// pattern selects files by their paths from a source's root.
type pattern struct {
	// segments has a path.Match pattern for each level.
	segments []string
	// files and folders say what the last segment may name. A folder stands for the data files below it, at any depth.
	files, folders bool
}

var escaped = regexp.MustCompile(`\\.`)

func parsePattern(text string) (pattern, error) {
	trimmed, slash := strings.CutSuffix(text, "/")
	if _, err := path.Match(trimmed, ""); err != nil || !fs.ValidPath(trimmed) {
		return pattern{}, sqlerr.New(sqlerr.InvalidParameterValue, "%q is not a file's name or a pattern within the source", text).
			WithHint("Write a path from the source's folder, such as 'sales/*.csv'.")
	}
	wild := strings.ContainsAny(escaped.ReplaceAllString(text, ""), "*?[")
	return pattern{segments: strings.Split(trimmed, "/"), files: !slash, folders: slash || !wild}, nil
}

// admits reports whether a file or folder at some depth, from 0, may be selected or hold files that are.
// What editors, notebooks and Spark leave beside the data is passed over, unless the pattern starts as its name does.
func (p pattern) admits(depth int, name string, isFolder bool) bool {
	if name == "" {
		return false
	}
	hidden := datafile.IsHidden(name, isFolder)
	last := len(p.segments) - 1
	if depth > last {
		_, isData := datafile.TableName(name)
		return !hidden && (isFolder || isData)
	}
	segment := p.segments[depth]
	matches, _ := path.Match(segment, name) // the pattern has been checked
	switch {
	case !matches || hidden && segment[0] != name[0]:
		return false
	case isFolder:
		return depth < last || p.folders
	}
	return depth == last && p.files
}

// selects reports whether the file with a path is one of the pattern's.
func (p pattern) selects(file string) bool {
	names := strings.Split(file, "/")
	for depth, name := range names {
		if !p.admits(depth, name, depth < len(names)-1) {
			return false
		}
	}
	return true
}
