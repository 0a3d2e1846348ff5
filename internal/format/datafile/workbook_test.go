package datafile

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
)

// rawWorkbook writes a workbook of one sheet from XML that a library would not write.
func rawWorkbook(t *testing.T, settings, rows, merged string) string {
	const head = `<row><c t="s"><v>0</v></c><c t="inlineStr"><is><t>n</t></is></c></row>`
	return zipOf(t, map[string]string{
		"xl/workbook.xml": `<workbook xmlns:r="r"><sheets><sheet name="S" r:id="a"/></sheets>` + settings + `</workbook>`,
		"xl/_rels/workbook.xml.rels": `<Relationships><Relationship Id="a" Type="x/worksheet" Target="/xl/s.xml"/>` +
			`<Relationship Id="b" Type="x/sharedStrings" Target="t.xml"/></Relationships>`,
		"xl/s.xml": `<worksheet><sheetData>` + head + rows + `</sheetData><mergeCells>` + merged + `</mergeCells></worksheet>`,
		"xl/t.xml": `<sst><si><t>k</t></si><si><r><t>a_x000A_</t></r> <r><t>b_x005F_x000A_</t></r><rPh><t>sound</t></rPh></si></sst>`,
	})
}

func TestWorkbookCells(t *testing.T) {
	const recalculate = `<calcPr fullCalcOnLoad="1"/>`
	row := func(cell string) string { return `<row><c t="str"><v>x</v></c>` + cell + `</row>` }
	formula := func(result string) string { return row(`<c><f>1+1</f><v>` + result + `</v></c>`) }
	checkFiles(t, "a.xlsx", []fileCase{
		{name: "odd styles", content: rawWorkbook(t, "", row(`<c s=""><v>30</v></c>`)+row(`<c s="99"><v>4E1</v></c>`), ""), want: "k text, n bigint\nx|30\nx|40"},
		{name: "rich text", content: rawWorkbook(t, "", row(`<c t="s"><v>1</v></c>`), ""), want: "k text, n text\nx|a\nb_x000A_"},
		{name: "missing text", content: rawWorkbook(t, "", row(`<c t="s"><v>7</v></c>`), ""), want: "error: the workbook is damaged"},
		{name: "broken XML", content: rawWorkbook(t, "", row(`<c><v>1</v></c>`)+row("<c><v>2\v</v></c>"), ""), want: "error: the workbook is damaged"},
		{name: "stored numbers have a point", content: rawWorkbook(t, "", row(`<c><v>1.234</v></c>`)+row(`<c t="str"><v>2,5</v></c>`), ""), want: "k text, n numeric(18,3)\nx|1.234\nx|2.500", notes: "comma"},
		{name: "never calculated", content: rawWorkbook(t, recalculate, formula("0")+formula("0"), ""), want: "error: the formula in cell B2 has no saved result"},
		{name: "calculated as zero", content: rawWorkbook(t, "", formula("0"), ""), want: "k text, n bigint\nx|0"},
		{name: "results given", content: rawWorkbook(t, recalculate, formula("2")+formula("0"), ""), want: "k text, n bigint\nx|2\nx|0", notes: "the 0 in cell B3"},
		{
			name:    "merged",
			content: rawWorkbook(t, "", row(`<c><v>1</v></c>`)+`<row><c r="B3"><v>2</v></c></row><row><c r="B4"><v>4</v></c></row>`+row(""), `<mergeCell ref="A5:B5"/><mergeCell ref="A2:A3"/>`),
			want:    "k text, n bigint\nx|1\nx|2\n∅|4\nx|∅", notes: "row 3: a cell that is merged",
		},
	})
}

func TestSerialDates(t *testing.T) {
	for _, c := range []struct{ stored, code, want string }{
		{"45322.5", "h:mm", "2024-01-31 12:00:00"},
		{"45322.5", "[h]:mm", "1087740:00:00"},
		{"-18140", "yyyy-mm-dd", "1850-05-01"},
		{"-693593", "yyyy-mm-dd", "0001-01-01"},
	} {
		if got, _ := new(xlsx).number(c.stored, newCellFormat(164, c.code)); got != c.want {
			t.Errorf("%s as %s: got %s, want %s", c.stored, c.code, got, c.want)
		}
	}
}

func TestHiddenSheetIsNoted(t *testing.T) {
	hidden := rawWorkbook(t, `<sheets><sheet name="H" state="hidden" r:id="a"/></sheets>`, "", "")
	checkFiles(t, "a.xlsx", []fileCase{{name: "hidden", content: hidden, want: "k text, n text", notes: `passed over the hidden sheet "H"; --sheet`}})
}

func TestEndOfALongSheet(t *testing.T) {
	t.Parallel()
	row := `<row><c t="str"><v>` + strings.Repeat("x", 2000) + `</v></c><c><v>2</v></c></row>`
	for _, rows := range []int{261, 262, 363, 700} {
		end := fmt.Sprintf(`<row><c t="str"><v>Total</v></c><c><v>%d</v></c></row><row/><row><c t="str"><v>Source: ONS</v></c></row>`, 2*rows)
		got, err := read(t, Options{}, nil, write(t, "a.xlsx", rawWorkbook(t, "", strings.Repeat(row, rows)+end, "")))
		if err != nil || len(got.rows) != rows {
			t.Errorf("%d rows: got %d, %v", rows, len(got.rows), err)
		}
	}
}

func TestSharedStringsSpill(t *testing.T) {
	s := sharedStrings{dir: t.TempDir()}
	defer s.close()
	text := func(i int) string { return strings.Repeat(string(rune('a'+i)), i*stringsInMemory/8) }
	for i := range 6 {
		must(t, s.add(text(i)))
	}
	for i := range 6 {
		if got, err := s.get(strconv.Itoa(i)); err != nil || got != text(i) {
			t.Errorf("string %d has %d bytes, %v", i, len(got), err)
		}
	}
	if len(s.recent) >= stringsInMemory {
		t.Errorf("%d bytes are in memory", len(s.recent))
	}
}
