package warren

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// layers ranks the top-level directories. A package imports only its own
// directory and lower ranks, so front ends do not know each other.
var layers = map[string]int{"core": 1, "transports": 2, "amqp": 3, "stomp": 3, "httpapi": 3, "cluster": 3, "quicamqp": 4, ".": 5, "internal": 6, "cmd": 7, "examples": 7}

func TestImportsRunOneWay(t *testing.T) {
	const module = "github.com/warrenmq/warren"
	top := func(dir string) string {
		first, _, _ := strings.Cut(dir, "/")
		return first
	}
	checked := 0
	err := filepath.WalkDir(".", func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Name() == "node_modules" {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		from := top(filepath.ToSlash(filepath.Dir(path)))
		if layers[from] == 0 {
			t.Errorf("%s is in no layer", path)
		}
		for _, spec := range file.Imports {
			name, _ := strconv.Unquote(spec.Path.Value)
			if from == "core" && (name == "net" || name == "net/http") {
				t.Errorf("%s imports %s, but the core knows no socket", path, name)
			}
			if rest, ours := strings.CutPrefix(name, module); ours {
				checked++
				if to := top(filepath.ToSlash(filepath.Clean("./" + rest))); to != from && layers[to] >= layers[from] {
					t.Errorf("%s imports %s", path, name)
				}
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d imports: %v", checked, err)
	}
}
