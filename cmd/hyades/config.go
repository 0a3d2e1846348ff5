package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// configFile gives the flags of `serve` that were set neither on the command line
// nor by a variable their values from the file that --config names.
type configFile struct {
	values map[string]any // by flag name, in the forms that kong decodes; nil until read
}

func (*configFile) Validate(*kong.Application) error { return nil }

func (f *configFile) Resolve(ctx *kong.Context, parent *kong.Path, flag *kong.Flag) (any, error) {
	if parent.Command == nil || parent.Command.Name != "serve" || len(flag.Envs) == 0 || os.Getenv(flag.Envs[0]) != "" {
		return nil, nil
	}
	return f.values[flag.Name], nil
}

// BeforeResolve reads the file, whose name may itself come from a flag or a variable.
func (*serveCommand) BeforeResolve(ctx *kong.Context, file *configFile) error {
	flags := ctx.Selected().Flags
	named := func(name string) int {
		return slices.IndexFunc(flags, func(f *kong.Flag) bool { return f.Name == name })
	}
	path, _ := ctx.FlagValue(flags[named("config")]).(string)
	if path == "" {
		return nil
	}
	values, err := readTOML(path)
	if err != nil {
		return err
	}
	file.values = map[string]any{}
	for key, value := range values {
		name := strings.ReplaceAll(key, "_", "-")
		if _, twice := file.values[name]; twice || named(name) < 0 || name == "config" {
			return fmt.Errorf("%s: %q is not a flag of hyades serve, or is given twice", path, key)
		}
		file.values[name] = value
	}
	return nil
}

func readTOML(path string) (values map[string]any, err error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	const maxSize = 1 << 20
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxSize {
		return nil, fmt.Errorf("%s is larger than 1 MiB", path)
	}
	err = toml.Unmarshal(data, &values)
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := syntax.Position()
		return nil, fmt.Errorf("%s line %d column %d: %w", path, line, column, err)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return values, nil
}
