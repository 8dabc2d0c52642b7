package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// configFile is a flag that names a TOML file of settings. Flags and variables
// win over the file.
type configFile string

// BeforeResolve is kong's hook; it also runs when the name comes from a variable.
func (configFile) BeforeResolve(ctx *kong.Context, trace *kong.Path) error {
	path, _ := ctx.FlagValue(trace.Flag).(configFile)
	if path == "" {
		return nil
	}
	values, err := readSettings(string(path), settingFlags(ctx))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	ctx.AddResolver(kong.ResolverFunc(func(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
		value, given := values[flag.Name]
		if !given || slices.ContainsFunc(flag.Envs, func(name string) bool { return os.Getenv(name) != "" }) {
			return nil, nil
		}
		return value, nil
	}))
	return nil
}

func settingFlags(ctx *kong.Context) map[string]*kong.Flag {
	flags := make(map[string]*kong.Flag)
	for _, command := range ctx.Model.Children {
		for _, flag := range command.Flags {
			if command.Name == "serve" && flag.Name != "config" {
				flags[flag.Name] = flag
			}
		}
	}
	return flags
}

// readSettings returns each value as it would be written after its flag.
func readSettings(path string, known map[string]*kong.Flag) (map[string]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer func() { _ = file.Close() }()
	var document map[string]any
	err = toml.NewDecoder(transform.NewReader(file, unicode.BOMOverride(transform.Nop))).Decode(&document)
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := syntax.Position()
		return nil, fmt.Errorf("line %d, column %d: %w (text needs quotes, and a Windows path single ones)", line, column, err)
	} else if err != nil {
		return nil, err
	}

	values := make(map[string]string)
	for _, key := range slices.Sorted(maps.Keys(document)) {
		name := strings.ReplaceAll(strings.ToLower(key), "_", "-")
		if known[name] == nil {
			return nil, fmt.Errorf("%q is not a setting; `warren serve --help` lists them", key)
		}
		if _, repeated := values[name]; repeated {
			return nil, fmt.Errorf("%q is set twice, under different spellings", name)
		}
		switch value := document[key].(type) {
		case string, int64:
			values[name] = fmt.Sprint(value)
		case bool:
			if !known[name].IsBool() {
				return nil, fmt.Errorf("%q must be text in quotes, such as \"off\", a whole number or a list", key)
			}
			values[name] = fmt.Sprint(value)
		case []any:
			items := make([]string, len(value))
			for i, item := range value {
				items[i] = fmt.Sprint(item)
			}
			values[name] = strings.Join(items, ",")
		default:
			return nil, fmt.Errorf("%q must be text in quotes, a whole number, true, false or a list", key)
		}
	}
	return values, nil
}
