package datafile

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// MaxFiles bounds the files of a folder, of a zip and of an extract.
const MaxFiles = 10_000

// expansionLimit returns how large a zip or a compressed file of some size may become on disk.
// Tables shrink 5 to 50 times, and only one that is made to fill a disk comes near this.
func expansionLimit(size int64) int64 { return 256<<20 + 200*size }

func errExpansion(size int64) error {
	return fmt.Errorf("it expands to more than %s, which is the limit for its size; unpack it first", humanize.IBytes(uint64(expansionLimit(size))))
}

// checkExpansion returns the size of a zip's contents. The library fails a member that is longer than it claims.
func checkExpansion(members []*zip.File, size int64) (total int64, err error) {
	for _, member := range members {
		total += int64(min(member.UncompressedSize64, math.MaxInt64/2))
		if total > expansionLimit(size) {
			return 0, errExpansion(size)
		}
	}
	return total, nil
}

// IsHidden reports whether a file or a folder is one that systems, editors and Spark leave
// beside the data. A folder such as _year=2024 is a partition, as it is to Spark.
func IsHidden(name string, isFolder bool) bool {
	if isFolder && strings.HasPrefix(name, "_") {
		return !strings.Contains(name, "=")
	}
	return strings.IndexAny(name, "._~") == 0 && name != "." && name != ".." || isFolder && name == "lost+found"
}

// chooseMembers returns those of the files in a folder or a zip that hold tables. A lone file does, whatever its name.
func (s *Files) chooseMembers(container string, names []string) ([]string, error) {
	var tables, others []string
	for _, name := range names {
		if _, known := TableName(name); known {
			tables = append(tables, name)
		} else {
			others = append(others, name)
		}
	}
	if len(tables) == 0 && (len(others) == 1 || s.options.Format != "") {
		tables, others = others, nil
	}
	switch {
	case len(tables) == 0:
		return nil, fmt.Errorf("it holds no CSV, TSV, JSON, Parquet or xlsx file; %s reads files of any name", s.options.Spelling.name("format"))
	case len(tables) > MaxFiles:
		return nil, fmt.Errorf("it holds more than %d files", MaxFiles)
	case len(others) > 0:
		s.notes = append(s.notes, note{"others", fmt.Sprintf("%s: passed over the %s, of no known format", container, some("file", others))})
	}
	slices.Sort(tables)
	return tables, nil
}

// listFolder returns the tables in a folder, at any depth.
func (s *Files) listFolder(ctx context.Context, folder Path) (paths []Path, err error) {
	var names []string
	err = fs.WalkDir(os.DirFS(folder.Real), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || ctx.Err() != nil:
			return errors.Join(err, context.Cause(ctx))
		case name != "." && entry.IsDir() && IsHidden(entry.Name(), true):
			return fs.SkipDir
		case !entry.IsDir() && !IsHidden(entry.Name(), false):
			names = append(names, name)
		}
		return nil
	})
	if err == nil {
		names, err = s.chooseMembers(folder.Name, names)
	}
	for _, name := range names {
		paths = append(paths, Path{filepath.Join(folder.Name, name), filepath.Join(folder.Real, name)})
	}
	return paths, err
}

// unpack copies the tables in a zip to temporary files. Members' names are for messages only, and never become paths.
func (f *file) unpack(ctx context.Context) (paths []Path, err error) {
	archive, err := zip.OpenReader(f.path)
	if err != nil {
		return nil, fmt.Errorf("it is not a readable zip archive: %s", err.Error())
	}
	defer archive.Close()
	var names []string
	byName := map[string]*zip.File{}
	for _, member := range archive.File {
		name := strings.ReplaceAll(member.Name, `\`, "/")
		folders, base := path.Split(name)
		if base == "" || IsHidden(base, false) || slices.ContainsFunc(strings.Split(folders, "/"), func(folder string) bool { return IsHidden(folder, true) }) {
			continue
		}
		if byName[name] != nil {
			return nil, fmt.Errorf("it holds two files named %q", name)
		}
		names = append(names, name)
		byName[name] = member
	}
	names, err = f.chooseMembers(f.name, names)
	if err != nil {
		return nil, err
	}
	members := make([]*zip.File, len(names))
	for i, name := range names {
		members[i] = byName[name]
	}
	total, err := checkExpansion(members, f.size)
	if err == nil && f.options.CheckRoom != nil {
		err = f.options.CheckRoom(total)
	}
	if err != nil {
		return nil, err
	}
	for i, member := range members {
		real, err := f.unpackMember(ctx, member)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", names[i], err)
		}
		paths = append(paths, Path{f.name + "/" + names[i], real})
	}
	return paths, nil
}

func (f *file) unpackMember(ctx context.Context, member *zip.File) (string, error) {
	if member.Flags&1 != 0 {
		return "", errors.New("it has a password; unpack it first")
	}
	in, err := member.Open()
	if err != nil {
		return "", err
	}
	defer in.Close()
	real, _, err := f.spoolCopy(ctx, in)
	return real, err
}

// isWorkbook reports whether a zip is an Office file, and not an archive of others.
func isWorkbook(name string) bool {
	archive, err := zip.OpenReader(name)
	if err != nil {
		return false
	}
	defer archive.Close()
	return slices.ContainsFunc(archive.File, func(member *zip.File) bool {
		return strings.EqualFold(member.Name, "[Content_Types].xml") || member.Name == "mimetype"
	})
}
