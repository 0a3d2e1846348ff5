package datafile

import (
	"archive/zip"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
)

// xlsx is an open workbook: a zip of XML parts. It is read here with the standard
// library because excelize's streaming reader gives an empty cell for any that it
// cannot parse, and tells neither a cell's type nor which cells are merged.
type xlsx struct {
	archive *zip.ReadCloser
	parts   map[string]*zip.File // by name, in lower case
	sheets  []sheetEntry
	formats []cellFormat // by style
	strings sharedStrings

	epoch1904 bool
	// recalculates says that the program that wrote the workbook asks for its formulas to be calculated when it is opened.
	recalculates bool
}

type sheetEntry struct {
	name, part string
	hidden     bool
}

// maxIndexPart bounds the parts that are held in memory whole: the lists of sheets and of styles.
const maxIndexPart = 64 << 20

func (f *file) openXLSX(ctx context.Context) (*xlsx, error) {
	archive, err := zip.OpenReader(f.path)
	if err != nil {
		return nil, fmt.Errorf("it is not a readable xlsx workbook: %s", err.Error())
	}
	x := &xlsx{archive: archive, parts: map[string]*zip.File{}, strings: sharedStrings{dir: f.options.TempDir}}
	for _, part := range archive.File {
		x.parts[strings.ToLower(strings.TrimPrefix(strings.ReplaceAll(part.Name, `\`, "/"), "/"))] = part
	}
	_, err = checkExpansion(archive.File, f.size)
	if err == nil {
		err = x.readIndex(ctx)
	}
	if err != nil {
		x.close()
		return nil, err
	}
	return x, nil
}

func (x *xlsx) close() {
	x.strings.close()
	_ = x.archive.Close()
}

func damaged(part string, err error) error {
	return fmt.Errorf("the workbook is damaged: %s: %s", part, err.Error())
}

func (x *xlsx) open(name string) (io.ReadCloser, error) {
	part := x.parts[strings.ToLower(name)]
	if part == nil {
		return nil, fmt.Errorf("it is not a readable xlsx workbook: it has no %s; save it as plain xlsx", name)
	}
	in, err := part.Open()
	if err != nil {
		return nil, damaged(name, err)
	}
	return in, nil
}

func (x *xlsx) decode(name string, into any) error {
	in, err := x.open(name)
	if err != nil {
		return err
	}
	defer in.Close()
	if err := xml.NewDecoder(io.LimitReader(in, maxIndexPart)).Decode(into); err != nil {
		return damaged(name, err)
	}
	return nil
}

// link leads from one part to another.
type link struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

// links returns those of a part, or of the whole zip for "", with the last word of each type and the full name of each target.
func (x *xlsx) links(from string) ([]link, error) {
	var list struct {
		Links []link `xml:"Relationship"`
	}
	dir, name := path.Split(from)
	err := x.decode(dir+"_rels/"+name+".rels", &list)
	for i, l := range list.Links {
		target, absolute := strings.CutPrefix(strings.ReplaceAll(l.Target, `\`, "/"), "/")
		if !absolute {
			target = path.Join(dir, target)
		}
		list.Links[i] = link{l.ID, path.Base(l.Type), target}
	}
	return list.Links, err
}

func (x *xlsx) readIndex(ctx context.Context) error {
	main := "xl/workbook.xml"
	roots, _ := x.links("") // without them, the usual name serves
	for _, l := range roots {
		if l.Type == "officeDocument" && path.Ext(l.Target) == ".xml" {
			main = l.Target
		}
	}
	var book struct {
		Properties struct {
			Date1904 string `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Calculation struct {
			OnLoad string `xml:"fullCalcOnLoad,attr"`
		} `xml:"calcPr"`
		Sheets []struct {
			Name  string `xml:"name,attr"`
			State string `xml:"state,attr"`
			Link  string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
	}
	if err := x.decode(main, &book); err != nil {
		return err
	}
	x.epoch1904, x.recalculates = isTrue(book.Properties.Date1904), isTrue(book.Calculation.OnLoad)
	links, err := x.links(main)
	if err != nil {
		return err
	}
	worksheets := map[string]string{}
	for _, l := range links {
		switch {
		case l.Type == "worksheet": // and not a chart
			worksheets[l.ID] = l.Target
		case x.parts[strings.ToLower(l.Target)] == nil: // a cell that needs it will fail
		case l.Type == "styles":
			err = x.readFormats(l.Target)
		case l.Type == "sharedStrings":
			err = x.readStrings(ctx, l.Target)
		}
		if err != nil {
			return err
		}
	}
	for _, sheet := range book.Sheets {
		if part := worksheets[sheet.Link]; part != "" {
			x.sheets = append(x.sheets, sheetEntry{sheet.Name, part, sheet.State != "" && sheet.State != "visible"})
		}
	}
	return nil
}

func isTrue(value string) bool { return value == "1" || strings.EqualFold(value, "true") }

func (x *xlsx) readStrings(ctx context.Context, name string) error {
	in, err := x.open(name)
	if err != nil {
		return err
	}
	defer in.Close()
	for decoder := xml.NewDecoder(in); ctx.Err() == nil; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return damaged(name, err)
		}
		if start, ok := token.(xml.StartElement); !ok || start.Name.Local != "si" {
			continue
		}
		text, err := readText(decoder)
		if err != nil {
			return damaged(name, err)
		}
		if err := x.strings.add(text); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// readText reads to the end of the current element, and returns its own text or that of its runs.
func readText(decoder *xml.Decoder) (string, error) {
	var text, own []byte
	inRun, hasRuns := false, false
	for depth := 1; depth > 0; {
		token, err := decoder.Token()
		if err != nil {
			return "", err
		}
		switch t := token.(type) {
		case xml.StartElement:
			if t.Name.Local == "rPh" { // how the text is pronounced
				if err := decoder.Skip(); err != nil {
					return "", err
				}
				continue
			}
			depth++
			inRun, hasRuns = t.Name.Local == "t", true
		case xml.EndElement:
			depth--
			inRun = false
		case xml.CharData:
			if inRun {
				text = append(text, t...)
			} else if !hasRuns {
				own = append(own, t...)
			}
		}
		if len(text)+len(own) > maxRecord {
			return "", fmt.Errorf("a cell is longer than %d MB", maxRecord>>20)
		}
	}
	if !hasRuns {
		text = own
	}
	return unescapeCell(string(text)), nil
}

// escapedCharacters matches how a workbook writes those that XML cannot hold, such as _x000D_.
var escapedCharacters = regexp.MustCompile(`(_x[0-9A-Fa-f]{4}_)+`)

func unescapeCell(text string) string {
	if !strings.Contains(text, "_x") {
		return text
	}
	return escapedCharacters.ReplaceAllStringFunc(text, func(escapes string) string {
		var units []uint16
		for ; escapes != ""; escapes = escapes[len("_x0000_"):] {
			unit, _ := strconv.ParseUint(escapes[2:6], 16, 16) // the pattern has checked it
			units = append(units, uint16(unit))
		}
		return string(utf16.Decode(units))
	})
}

// stringsInMemory is how much of a workbook's text is held in memory. The rest goes to a temporary file.
const stringsInMemory = 16 << 20

// sharedStrings is the table of texts that cells refer to by number.
type sharedStrings struct {
	dir     string
	ends    []int64
	spill   *os.File
	spilled int64  // the bytes in spill
	recent  []byte // those that follow them
}

func (s *sharedStrings) add(text string) (err error) {
	s.recent = append(s.recent, text...)
	s.ends = append(s.ends, s.spilled+int64(len(s.recent)))
	if len(s.recent) < stringsInMemory {
		return nil
	}
	if s.spill == nil {
		s.spill, err = os.CreateTemp(s.dir, "hyades-strings-")
		if err != nil {
			return err
		}
	}
	_, err = s.spill.Write(s.recent)
	s.spilled += int64(len(s.recent))
	s.recent = s.recent[:0]
	return err
}

func (s *sharedStrings) get(index string) (string, error) {
	i, err := strconv.Atoi(strings.TrimSpace(index))
	if err != nil || i < 0 || i >= len(s.ends) {
		return "", fmt.Errorf("there is no shared string %q", index)
	}
	var start int64
	if i > 0 {
		start = s.ends[i-1]
	}
	if start >= s.spilled {
		return string(s.recent[start-s.spilled : s.ends[i]-s.spilled]), nil
	}
	text := make([]byte, s.ends[i]-start)
	_, err = s.spill.ReadAt(text, start)
	return string(text), err
}

func (s *sharedStrings) close() {
	if s.spill != nil {
		_ = s.spill.Close()
		_ = os.Remove(s.spill.Name())
	}
}
