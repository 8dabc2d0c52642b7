package warren_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/warrenmq/warren"
	bt "github.com/warrenmq/warren/internal/brokertest"
)

// Each import writes its users to the log, so their tags count the imports.
func TestEachStartImportsDefinitionsOnce(t *testing.T) {
	const tag = "written-by-an-import"
	config := warren.Config{Definitions: filepath.Join(t.TempDir(), "definitions.json")}
	bt.Check(t, os.WriteFile(config.Definitions, []byte(`{"users": [{"name": "app", "password_hash": "", "tags": ["`+tag+`"]}]}`), 0o600))
	imports := func(b *bt.Broker) (n int) {
		segments, err := filepath.Glob(filepath.Join(b.Config.DataDir, "*.seg"))
		bt.Check(t, err)
		for _, path := range segments {
			data, err := os.ReadFile(path)
			bt.Check(t, err)
			n += bytes.Count(data, []byte(tag))
		}
		return n
	}
	t.Run("a single node", func(t *testing.T) {
		b := bt.Start(t, config)
		bt.Equal(t, "imports at the first start", imports(b), 1)
		bt.Check(t, b.PutUser("app", "changed"))
		b.Restart()
		bt.Equal(t, "imports after the second", imports(b), 2)
	})
	t.Run("a cluster's founder", func(t *testing.T) {
		nodes := startCluster(t, t.TempDir(), "a", config)
		bt.Check(t, nodes["a"].PutVHost("a change that syncs all before it"))
		bt.Eventually(t, "the import is on its disk", func() bool { return imports(nodes["a"]) > 0 })
		bt.Equal(t, "imports", imports(nodes["a"]), 1)
	})
}
