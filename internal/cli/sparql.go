package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"hyades/internal/base/quote"
	"hyades/internal/feature/rdf"
	"hyades/internal/query/parse"
)

// SparqlCommand is `hyades sparql`.
type SparqlCommand struct {
	Cluster     `embed:""`
	Query       string `arg:"" optional:"" help:"A query or an update. Default: that of --file, or else standard input."`
	File        string `short:"f" placeholder:"FILE" help:"Read it from this file."`
	Format      string `enum:",tsv,csv,json,xml,ntriples,turtle" default:"" help:"tsv (the default), csv, json or xml for solutions; ntriples (the default) or turtle for a graph."`
	Base        string `placeholder:"IRI" help:"The base of relative IRIs."`
	Spreadsheet bool   `help:"In CSV, put an apostrophe before text that a spreadsheet would run as a formula."`
}

// Run prints the answer.
func (c *SparqlCommand) Run(ctx context.Context) error {
	in := io.Reader(&interruptible{ctx: ctx, in: os.Stdin})
	switch {
	case c.Query != "" && c.File != "":
		return errors.New("give a query or --file, and not both")
	case c.Query != "":
		in = strings.NewReader(c.Query)
	case c.File != "":
		file, err := os.Open(c.File)
		if err != nil {
			return err
		}
		defer file.Close()
		in = file
	}
	text, err := readText(in)
	if err != nil {
		return err
	}
	return c.print(ctx, rdf.Sparql+" "+quote.String(text)+with("format", c.Format, "base", c.Base, "spreadsheet", fmt.Sprint(c.Spreadsheet)))
}

// readText reads what is to go into one statement.
func readText(in io.Reader) (string, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), parse.MaxBytes+1))
	if err == nil && strings.Contains(string(text), "\x00") {
		err = errors.New("the text holds a NUL character")
	}
	return string(text), err
}
