package datafile

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"hyades/test/need"
)

const (
	cities      = "city,n\nLeeds,3\nYork,4\n"
	citiesTable = "city text, n bigint\nLeeds|3\nYork|4"
)

func TestHeaderIsFound(t *testing.T) {
	checkFiles(t, "a.csv", []fileCase{
		{name: "clean", content: cities, want: citiesTable},
		{name: "title", content: "Sales, by city, 2024\n" + cities, want: citiesTable, notes: `line 2: took this for the header, and passed over 1 line above it, from "Sales"`},
		{name: "title with quotes", content: "\"Best\" cities\n\n" + cities, want: citiesTable, notes: "line 3"},
		{name: "title of two cells", content: "Report:,Sales\n" + cities, want: citiesTable, notes: "line 2"},
		{name: "metadata", content: "Author,Ann\nCreated,by hand\n\n" + cities, want: citiesTable, notes: "2 lines above"},
		{name: "metadata with dates", content: "From:,2024-01-01\nTo:,2024-02-01\n" + cities, want: citiesTable, notes: "2 lines above"},
		{name: "comments", content: "# exported, twice\n# by Ann\n" + cities, want: citiesTable, notes: "2 lines above"},
		{name: "code fence", content: "```csv\n" + cities + "```\n", want: citiesTable, notes: "line 2: took|line 5: left out a footer"},
		{name: "title over text", content: "Staff\na,b,c\nx,y,z\n", want: "a text, b text, c text\nx|y|z", notes: "line 2"},
		{name: "title over one column", content: "Ages\n\nage\n1\n2\n", want: "age bigint\n1\n2", notes: "line 3"},
		{name: "title over decimal commas", content: "Umsatz, 2024\nStand: heute, 9 Uhr\nort;n\nA;1,5\nB;2,5\n", want: "ort text, n numeric(18,1)\nA|1.5\nB|2.5", notes: "line 3|comma"},
		{name: "years over decimal commas", content: "Title\nk;2020;2021\na;1,5;(2,5)\nb;3,5;4,5\n", want: "k text, 2020 numeric(18,1), 2021 numeric(18,1)\na|1.5|-2.5\nb|3.5|4.5", notes: "line 2"},
		{name: "header like a comment", content: "#city,n\nLeeds,3\n", want: "#city text, n bigint\nLeeds|3"},
		{name: "header with colons", content: "a:,b:\nx,y\nz,w\n", want: "a: text, b: text\nx|y\nz|w"},
		{name: "marked header over words", content: "#id,name,n\na,Ann,away\nb,Bob,3\n", want: "#id text, name text, n text\na|Ann|away\nb|Bob|3", notes: "took this for data"},
		{name: "colons over words", content: "Name:,Age:\nAnn,old\nBob,3\n", want: "name: text, age: text\nAnn|old\nBob|3", notes: "took this for data"},
		{name: "numpy", content: "# t,x\n0,1\n0.5,1.5\n", want: "# t numeric(18,1), x numeric(18,1)\n0.0|1.0\n0.5|1.5", notes: "took this for data"},
		{name: "double spacing", content: "k,n\r\r\na,away\r\r\nb,4\r\r\nc,5\r\r\nStoke on Trent,\r\r\n", want: "k text, n text\na|away\nb|4\nc|5\nStoke on Trent|∅", notes: "took this for data"},
		{name: "a statement", content: "Name,Ann\nFrom,2024-01-01\nOpening balance,5\n\nk,a,b\nx,1,2\ny,3,4\n\nClosing balance,9\n", want: "k text, a bigint, b bigint\nx|1|2\ny|3|4", notes: "3 lines above|footer"},
		{name: "one column with commas", content: "name\nSmith, Ann\nDoe, Jo\n", want: "error: if line 1 is not the header, use --skip N; if ',' is part of the values, use --delimiter"},
		{name: "two tables", content: cities + "\na,b,c\nx,1,2\ny,3,4\n", want: "error: line 5, column 3"},
		{name: "title over no header", content: "Report\n\nLeeds,3\nYork,4\n", want: "error: --skip N"},
		{name: "word in the first row", content: "k,v\nname,Ann\nage,30\n", want: "k text, v text\nname|Ann\nage|30", notes: "if it is the header, use --skip 1"},
		{name: "told where", content: "Report:,Sales\n" + cities, options: Options{Header: true}, want: "report: text, sales text\ncity|n\nLeeds|3\nYork|4", notes: "is text"},

		{name: "groups", content: "Place,Counts,\ncity,n,m\nLeeds,3,4\n", want: "city text, n bigint, m bigint\nLeeds|3|4", notes: "two rows"},
		{name: "groups tell names apart", content: "id,Sales,,Cost,\n,q1,q2,q1,q2\n1,2,3,4,5\n", want: "id bigint, sales q1 bigint, sales q2 bigint, cost q1 bigint, cost q2 bigint\n1|2|3|4|5", notes: "two rows"},
		{name: "repeated groups", content: "Title\nx,In,In,Out\nk,2023,2024,2023\na,1,2,3\n", options: Options{}, want: "k text, in 2023 bigint, in 2024 bigint, out 2023 bigint\na|1|2|3", notes: "two rows|1 line above"},
		{name: "units", content: "city,area,rain\n,km2,(mm)\nLeeds,3,4\n", want: "city text, area bigint, rain bigint\nLeeds|3|4", notes: "line 2: left out a row of units or descriptions; --all-rows"},
		{name: "descriptions", content: "k,a,b\nThe key,Land area,Rain\nx,3,4\n", want: "k text, a bigint, b bigint\nx|3|4", notes: "descriptions"},
		{name: "values below a limit", content: "k,a,b\nw,<1,<2\nx,3,4\n", want: "k text, a text, b text\nw|<1|<2\nx|3|4", notes: "took this for data"},
		{name: "values that are lacking", content: "k,a,b\nw,unknown,not measured\nx,3,4\n", want: "k text, a text, b text\nw|unknown|not measured\nx|3|4", notes: "took this for data"},
		{name: "values that are withheld", content: "k,a,b\nOhio,(D),(NA)\nx,3,4\n", want: "k text, a text, b text\nOhio|(D)|(NA)\nx|3|4", notes: "took this for data"},
		{name: "words for values", content: "plan,price,users\nBasic,Free,Unlimited\nPro,3,4\n", want: "plan text, price text, users text\nBasic|Free|Unlimited\nPro|3|4", notes: "took this for data"},
		{name: "a label like a unit", content: "size,n\nS,-\nM,4\n", want: "size text, n text\nS|-\nM|4", notes: "took this for data"},
		{name: "groups of text", content: "Name,,Home,\nfirst,last,street,town\na,b,c,d\n", want: "first text, last text, street text, town text\na|b|c|d", notes: "two rows"},
		{name: "a group of text", content: "Staff,,\nCode,Name,\n,first,last\na,b,c\n", want: "code text, first text, last text\na|b|c", notes: "two rows|1 line above"},
		{name: "text without names", content: "name,town,,\nAnn,Leeds,a,b\nBob,York,c,d\n", want: "error: --skip N"},
		{name: "text that comes again", content: "name,,town,\nAnn,Lee,Leeds,UK\nBob,Ray,York,UK\n", want: "error: --skip N"},
		{name: "units kept", content: "city,area\n,km2\nLeeds,3\n", options: Options{AllRows: true}, want: "city text, area text\n∅|km2\nLeeds|3", notes: "is text"},
		{name: "blank name", content: "a,,c\n1,2,3\n", want: "a bigint, column2 bigint, c bigint\n1|2|3", notes: "column 2 has no name"},
		{name: "repeated name", content: "id,name,name,name_2\n1,a,b,c\n", want: "id bigint, name text, name_3 text, name_2 text\n1|a|b|c", notes: "called name_3"},
		{name: "repeated header", content: "city,n\nLeeds,3\n\ufeffcity,n\nYork,4\ncity,n\n", want: citiesTable, notes: "line 3: left out a repeat of the header; --all-rows keeps it (and 1 more"},

		{name: "years", content: "country,2023,2024\nFR,1.5,2\n", want: "country text, 2023 numeric(18,1), 2024 bigint\nFR|1.5|2", notes: "for column names"},
		{name: "years below metadata", content: "Title\nBy:,Ann\nk,2023,2024\na,1,2\nk,2023,2024\n", want: "k text, 2023 bigint, 2024 bigint\na|1|2", notes: "2 lines above|repeat"},
		{name: "one year", content: "country,2023\nFR,1.5\n", want: "country text, 2023 numeric(18,1)\nFR|1.5", notes: "for column names"},
		{name: "dates", content: "k,2024-01-01,2024-02-01\na,1,2\n", want: "k text, 2024-01-01 bigint, 2024-02-01 bigint\na|1|2", notes: "for column names"},
		{name: "positions", content: "0,1,2\n0.5,1.5,2.5\n", want: "0 numeric(18,1), 1 numeric(18,1), 2 numeric(18,1)\n0.5|1.5|2.5", notes: "for column names"},
		{name: "years as data", content: "Ann,1990,2020\nBob,1985,2011\n", want: "error: looks like data, not a header"},
		{name: "a value like a year", content: "k,,n\na,x,2020\nb,y,1.5\n", want: "k text, column2 text, n numeric(18,1)\na|x|2020.0\nb|y|1.5", notes: "has no name|took this for data"},
		{name: "no header over dates", content: "01/31/2024,3\n01/03/2024,4\n", want: "error: looks like data, not a header"},
		{name: "a count like a year", content: "Leeds,2020\nYork,950\n", want: "error: name the columns with --columns, or insist with --header"},
	})
}

func TestFooterIsLeftOut(t *testing.T) {
	checkFiles(t, "a.csv", []fileCase{
		{name: "source", content: cities + "Source: ONS, table 3, 2024\n", want: citiesTable, notes: `line 4: left out a footer of 1 line, from "Source: ONS"; --all-rows`},
		{name: "several lines", content: cities + ",\nAll figures are rounded,\nONS,\n\n* provisional,\n", want: citiesTable, notes: "footer of 4 lines"},
		{name: "two cells", content: cities + "\nAuthor:,Ann\n", want: citiesTable, notes: "footer"},
		{name: "psql", content: cities + "(2 rows)\n", want: citiesTable, notes: "footer"},
		{name: "words below numbers", content: "id,n\n1,3\nChecked by Ann,\n", want: "id bigint, n bigint\n1|3", notes: "footer"},
		{name: "below a total", content: cities + "\nTotal,7\nChecked by Ann,\n", want: citiesTable, notes: "footer|total"},
		{name: "kept", content: cities + "Source: ONS,\n", options: Options{AllRows: true}, want: citiesTable + "\nSource: ONS|∅"},
		{name: "a row with a missing value", content: cities + "Newcastle upon Tyne,\n", want: citiesTable + "\nNewcastle upon Tyne|∅"},
		{name: "a row like a remark", content: cities + "Printed books,\n", want: citiesTable + "\nPrinted books|∅"},
		{name: "a column of notes", content: "a,n\nNote: x,1\nNote: y,\n", want: "a text, n bigint\nNote: x|1\nNote: y|∅"},
		{name: "labels with colons", content: "k,v\nName:,Ann\nNotes:,none\n", want: "k text, v text\nName:|Ann\nNotes:|none"},
		{name: "cut short", content: cities + "Newcastle up", want: "error: line 4, column n: the row has 1 field"},
		{name: "a short row above it", content: cities + "Hull\nEly,5\nSource: ONS\n", want: "error: line 4, column n: the row has 1 field"},
	})
}

func TestTotalIsLeftOut(t *testing.T) {
	const groups = "city,n\nLeeds,3\nNorth Total,3\nYork,4\nSum:,4\nGrand Total,7\n"
	checkFiles(t, "a.csv", []fileCase{
		{name: "labelled", content: cities + "TOTAL:,7\n,\n", want: citiesTable, notes: "line 4: left out a total of the rows above; --totals keep"},
		{name: "in another language", content: cities + "Итого,7\n", want: citiesTable, notes: "total"},
		{name: "in several words", content: cities + "Total sales,7\n", want: citiesTable, notes: "total"},
		{name: "unlabelled", content: cities + ",7\n", want: citiesTable, notes: "total"},
		{name: "label last", content: "n,city\n3,A\n4,B\n7,Total\n", want: "n bigint, city text\n3|A\n4|B", notes: "total"},
		{name: "under numbers", content: "id,n\n1,3\n2,4\nSumme,7\n", want: "id bigint, n bigint\n1|3\n2|4", notes: "total"},
		{name: "beside an average", content: "k,n,mean\na,3,1\nb,4,2\nTotal,7,1.5\n", want: "k text, n bigint, mean bigint\na|3|1\nb|4|2", notes: "total"},
		{name: "rounded", content: "k;n\na;33,3 %\nb;33,3 %\nc;33,3 %\nGesamt;100,0 %\n", want: "k text, n numeric(18,1)\na|33.3\nb|33.3\nc|33.3", notes: "total"},
		{name: "subtotals", content: groups, want: citiesTable, notes: `line 6: left out a total|line 3: left out the row labelled "North Total"|1 more`},
		{name: "not the sum", content: cities + "Total,8\n", want: "error: line 4: this looks like a row of totals, but its numbers are not the sums of the rows above; leave such rows out with --totals drop"},
		{name: "told to drop", content: cities + "Sum,1\nTotal,9\n", options: Options{Totals: DropTotals}, want: citiesTable, notes: `labelled "Sum"|1 more`},
		{name: "told to keep", content: cities + "Total,7\n", options: Options{Totals: KeepTotals}, want: citiesTable + "\nTotal|7"},
		{name: "a missing label", content: cities + ",8\n", want: citiesTable + "\n∅|8"},
		{name: "the sum by chance", content: cities + "Hull,7\n", want: citiesTable + "\nHull|7"},
		{name: "row three", content: "id,k,n\n1,a,1\n2,b,2\n3,,3\n", want: "id bigint, k text, n bigint\n1|a|1\n2|b|2\n3|∅|3"},
		{name: "zeros", content: "k,n\na,0\nb,0\n,0\n", want: "k text, n bigint\na|0\nb|0\n∅|0"},
		{name: "a place", content: cities + "Somme,8\n", want: citiesTable + "\nSomme|8", notes: "kept the row labelled"},
		{name: "unlabelled beside a rate", content: "k,n,r\na,3,10%\nb,4,20%\n,7,16%\n", want: "k text, n bigint, r bigint\na|3|10\nb|4|20", notes: "total"},
		{name: "a film", content: cities + "Total Recall,8\n", want: citiesTable + "\nTotal Recall|8"},
		{name: "a company", content: "name,land,n\nShell,UK,3\nTotal,FR,4\n", want: "name text, land text, n bigint\nShell|UK|3\nTotal|FR|4", notes: "kept the row labelled"},
	})
}

// Wherever the last chunk starts, the total and the footer are found, and the types are those of the data.
func TestEndOfALongFile(t *testing.T) {
	t.Parallel()
	row := "1," + strings.Repeat("x", 1020) + ",2\n"
	for _, rows := range []int{511, 512, 520, 512 * (samplePieces + 3)} {
		body := "id,k,n\n" + strings.Repeat(row, rows)
		got, err := read(t, Options{}, nil, write(t, "a.csv", fmt.Sprintf("%sTotal,,%d\n\nSource: %s\nmore\n", body, 2*rows, strings.Repeat("y", 3000))))
		if err != nil || len(got.rows) != rows || got.types() != "id bigint, k text, n bigint" {
			t.Errorf("%d rows: got %d of %s, %v", rows, len(got.rows), got.types(), err)
		}
	}
	path := write(t, "a.csv", "id,k,n\n"+row+"A Total,,2\n"+strings.Repeat(row, 2000)+"Total,,4002\n")
	_, err := read(t, Options{}, nil, path)
	check(t, table{}, err, "error: there are subtotals far above it")
	if got, err := read(t, Options{Totals: DropTotals}, nil, path); err != nil || len(got.rows) != 2001 {
		t.Errorf("told to drop them: got %d rows, %v", len(got.rows), err)
	}
}

func TestEvidenceFromTheWholeFile(t *testing.T) {
	checkFiles(t, "a.csv", []fileCase{
		{name: "mark from another column", content: "a;b\n39.580;1,5\n", want: "a bigint, b numeric(18,1)\n39580|1.5", notes: "column a: points divide thousands|column b: the decimal mark is a comma"},
		{name: "point from another column", content: "a;b\n39.580;1.5\n", want: "a numeric(18,3), b numeric(18,1)\n39.580|1.5"},
		{name: "text is no evidence", content: "a;b\n39.580;1,5\n1.234;x\n2.345;y\n", want: "error: line 2, column a: \"39.580\" looks like a number with separators"},
		{name: "a list beside a point", content: "a,b\n19.99,\"1,2\"\n", want: "error: may be a list or have a decimal comma"},
		{name: "accounting", content: "k,a\nx, $1.50 \ny, $-   \nz, $(2.00)\n", want: "k text, a numeric(18,2)\nx|1.50\ny|0.00\nz|-2.00", notes: "a dash beside the currency is 0"},
		{name: "a form's answers", content: "k,a\nx,2024/01/31 1:05:09 PM GMT+1\n", want: "k text, a timestamptz\nx|2024-01-31 12:05:09+00"},
		{name: "a sort code", content: "k,a\nx,09-01-28\n", want: "error: if it is no date use --type a=text"},
		{name: "semicolons alone", content: "k;a\nx;1.234\n", want: "error: --decimal point or --decimal comma"},
		{name: "commas alone", content: "k,a\nx,1.234\n", want: "k text, a numeric(18,3)\nx|1.234"},
		{name: "like thousands", content: "k,a\nx,1.230\ny,950\n", want: "k text, a numeric(18,3)\nx|1.230\ny|950.000", notes: "--decimal comma"},
		{name: "quoted thousands", content: "k,a\nx,\"1,230\"\ny,950\n", want: "k text, a bigint\nx|1230\ny|950", notes: "commas divide thousands"},
		{name: "a comma in the header", content: "k;Preis, EUR\nx;1,5\n", want: "k text, preis, eur numeric(18,1)\nx|1.5", notes: "comma"},
		{name: "serial days", content: "due date,n\n45322,45322\n", want: "due date bigint, n bigint\n45322|45322", notes: "column due date is a number"},
		{name: "order from another column", content: "a,b\n01/02/2024,01/13/2024\n", want: "a date, b date\n2024-01-02|2024-01-13", notes: "columns a, b: dates have the month first"},
		{name: "points and semicolons", content: "k;a\nx;01.02.2024\n", want: "k text, a date\nx|2024-02-01", notes: "day first"},
	})
}

func TestTwoDelimitersThatSplitEveryLine(t *testing.T) {
	const content = "id,a;b\n1,x;y\n2,z;w\n"
	checkFiles(t, "a.csv", []fileCase{
		{name: "found", content: content, want: "id,a text, b text\n1,x|y\n2,z|w", notes: "split by ';', though every line has ',' too; --delimiter"},
		{name: "told", content: content, options: Options{Delimiter: ','}, want: "id bigint, a;b text\n1|x;y\n2|z;w"},
	})
}

func TestDelimiterOfTSV(t *testing.T) {
	checkFiles(t, "a.tsv", []fileCase{
		{name: "commas", content: cities, want: citiesTable, notes: "split by ','"},
		{name: "told", content: "a,b\nx,y\n", options: Options{Format: TSV}, want: "a,b text\nx,y"},
		{name: "one column", content: "name\nSmith, Ann\nDoe, Jo\n", want: "name text\nSmith, Ann\nDoe, Jo"},
	})
}

func TestMessagesSpellOptions(t *testing.T) {
	inSQL := Options{Spelling: AsOption}
	checkFiles(t, "a.csv", []fileCase{
		{name: "text", content: "k,a\nx,01/02/2024\n", options: inSQL, want: "error: date_order = 'dmy' or date_order = 'mdy'"},
		{name: "number", content: "a\n1,2\n", options: inSQL, want: `error: use skip = N; if ',' is part of the values, use the option "delimiter"`},
		{name: "switch", content: "a,b\n1,\"x\"y\n", options: inSQL, want: "error: use no_quotes = true"},
		{name: "encoding", content: "a\n\xeb\n", options: inSQL, want: "error: encoding = 'windows-1252'"},
		{name: "note", content: cities + "Total,7\n", options: inSQL, want: citiesTable, notes: "totals = 'keep'"},
	})
}

func TestSavedFiles(t *testing.T) {
	dir := need.Shared(t, "cases/files")
	t.Parallel()
	for name, want := range map[string]string{
		"empty-style.xlsx":     "id bigint, amount bigint\n1|10\n2|20\n3|30\n4|40\n5|50",
		"partitions":           "n bigint, year bigint\n1|2023\n2|2024",
		"thousands-points.csv": "error: --decimal point or --decimal comma",
		"summe.csv":            "ort text, n bigint\nA|3\nB|4",
		"unlabelled-total.csv": "city text, n bigint\nA|3\nB|4",
		"footer.xlsx":          "city text, n bigint\nLeeds|1\nYork|2",
		"merged-cell.xlsx":     "region text, city text, n bigint\nNorth|Leeds|1\nNorth|York|2",
		"commas.tsv":           "id bigint, city text\n1|Leeds",
		"two-digit-year.csv":   "id bigint, d date\n1|2024-01-31\n2|2024-02-01",
		"title.csv":            "id bigint, city text, n bigint\n1|Leeds|3\n2|York|4",
		"two-cell-title.csv":   citiesTable,
		"decimal-comma.csv":    "nr bigint, datum date, betrag numeric(18,2)\n1|2024-02-17|1234.50\n2|2024-03-01|19.99",
		"thousands-commas.csv": "id bigint, amount numeric(18,2)\n1|1234.50\n2|19.99",
		"year-headers.csv":     "country text, 2023 numeric(18,1), 2024 numeric(18,1)\nFR|1.5|2.5\nDE|3.5|4.5",
		"repeated-header.csv":  "id bigint, name text, name_2 text\n1|a|b",
		"array.json":           "id bigint, n bigint\n1|2\n2|3",
		"nan.jsonl":            "id bigint, x double precision\n1|NaN",
		"added-column":         "id bigint, tag text\n1|∅\n2|x",
	} {
		t.Run(name, func(t *testing.T) {
			got, err := read(t, Options{}, nil, filepath.Join(dir, name))
			check(t, got, err, want)
		})
	}
}
