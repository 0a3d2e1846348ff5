package source

import (
	"archive/zip"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/xuri/excelize/v2"
)

// verify finds what the library passes over in silence: it takes broken XML for
// the end of a sheet, and a formula that was never calculated for an empty cell.
func (w *workbook) verify(sheet string) error {
	archive, err := zip.OpenReader(w.file.path)
	if err != nil {
		return err
	}
	defer archive.Close()
	for _, part := range archive.File {
		if path.Dir(part.Name) != "xl/worksheets" && path.Base(part.Name) != "sharedStrings.xml" {
			continue
		}
		cell, err := firstUncalculated(part)
		if err != nil {
			return fmt.Errorf("the workbook is damaged: %s: %s", part.Name, err.Error())
		}
		if cell == "" {
			continue
		}
		// The part may be another sheet's.
		formula, _ := w.book.GetCellFormula(sheet, cell)
		if value, _ := w.book.GetCellValue(sheet, cell, excelize.Options{RawCellValue: true}); formula != "" && value == "" {
			return fmt.Errorf("the formula in cell %s has no saved result; open and save the workbook in a spreadsheet program", cell)
		}
	}
	return nil
}

// firstUncalculated reads all of a part, and returns the first cell that has a formula and no result.
func firstUncalculated(part *zip.File) (found string, err error) {
	in, err := part.Open()
	if err != nil {
		return "", err
	}
	defer in.Close()
	var cell, open string
	var isText, pending bool
	for decoder := xml.NewDecoder(in); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return found, nil
		}
		if err != nil {
			return "", err
		}
		switch t := token.(type) {
		case xml.StartElement:
			switch open = t.Name.Local; open {
			case "c":
				cell, isText = attribute(t, "r"), attribute(t, "t") == "str"
			case "f":
				pending = true
			case "v":
				pending = pending && !isText // text may be empty
			}
		case xml.CharData:
			pending = pending && open != "v"
		case xml.EndElement:
			if open = ""; t.Name.Local == "c" {
				if pending && found == "" {
					found = cell
				}
				pending = false
			}
		}
	}
}

func attribute(element xml.StartElement, name string) string {
	for _, a := range element.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}
