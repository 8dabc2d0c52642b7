package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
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
		if values[name], err = flagText(document[key], known[name]); err != nil {
			return nil, fmt.Errorf("%q %w", key, err)
		}
	}
	return values, nil
}

// flagText takes a value as the TOML decoder gives it.
func flagText(value any, flag *kong.Flag) (string, error) {
	switch value := value.(type) {
	case string:
		if isPath := flag.PlaceHolder == "FILE" || flag.PlaceHolder == "DIR"; isPath && strings.ContainsAny(value, "\b\t\n\f\r\x1b") {
			return "", fmt.Errorf("is read as %q, with a control character: put a Windows path in single quotes", value)
		}
		return value, nil
	case int64:
		return strconv.FormatInt(value, 10), nil
	case bool:
		if !flag.IsBool() {
			return "", errors.New(`must be text in quotes, such as "off", a whole number or a list`)
		}
		return strconv.FormatBool(value), nil
	case []any:
		if len(value) > 1 && !flag.IsSlice() && flag.Name != "peers" {
			return "", errors.New("takes one value, not a list")
		}
		items := make([]string, len(value))
		for i, item := range value {
			items[i] = fmt.Sprint(item)
		}
		return strings.Join(items, ","), nil
	}
	return "", errors.New("must be text in quotes, a whole number, true, false or a list")
}
