package main

import (
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/warrenmq/warren"
)

func parseServe(args ...string) (warren.Config, error) {
	var commands cli
	_, err := newParser(&commands).Parse(append([]string{"serve"}, args...))
	return commands.Serve.Config, err
}

func writeConfig(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "warren.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestDefaults(t *testing.T) {
	got, err := parseServe()
	if err != nil || got.MemoryLimit <= 0 {
		t.Fatalf("memory limit %d, error %v", got.MemoryLimit, err)
	}
	want := warren.Config{
		DataDir: "warren-data", Bind: "127.0.0.1", AMQP: "5672", STOMP: "61613", HTTP: "15672", QUIC: "5671", DefaultUser: "guest",
		MemoryLimit: got.MemoryLimit, MinFreeDisk: new(warren.Size(1 << 30)), MaxMessageSize: 128 << 20,
		MaxTransactionSize: 256 << 20, MaxLoginFrameSize: 64 << 10, LoginTimeout: 10 * time.Second,
		MaxSTOMPHeaderSize: 64 << 10, MaxNesting: 64, MaxChannels: 2047, QUICMaxChannels: 255, QUICMaxLogins: 256, Heartbeat: time.Minute,
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestFlagBeatsVariableBeatsFile(t *testing.T) {
	t.Setenv("WARREN_CONFIG", writeConfig(t, "amqp = 1\nhttp = 1\nbind = 'file'\n"))
	t.Setenv("WARREN_AMQP", "2")
	t.Setenv("WARREN_HTTP", "2")
	t.Setenv("WARREN_BIND", "")
	t.Setenv("WARREN_DATA_DIR", "")
	t.Setenv("WARREN_MAX_CHANNELS", "")
	t.Setenv("WARREN_PORT", "tcp://10.0.0.1:5672") // as Kubernetes sets it
	got, err := parseServe("--amqp", "3")
	if err != nil || got.AMQP != "3" || got.HTTP != "2" || got.Bind != "file" || got.DataDir != "warren-data" {
		t.Errorf("got %+v, error %v", got, err)
	}
}

func TestFileAsPeopleSaveIt(t *testing.T) {
	const clean = "data-dir = 'D:\\wärren'\nmemory-limit = \"1GiB\"\nmin-free-disk = 0\nallow-guest = [\"10.0.0.0/8\", \"::1\"]\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	networks := []warren.Network{warren.Network(netip.MustParsePrefix("10.0.0.0/8")), warren.Network(netip.MustParsePrefix("::1/128"))}
	for name, text := range map[string]string{
		"clean":       clean,
		"BOM":         "\ufeff" + clean,
		"UTF-16":      utf16,
		"CRLF":        strings.ReplaceAll(clean, "\n", "\r\n"),
		"blank lines": "\n# ours\n" + strings.ReplaceAll(clean, "\n", " \n\n\t"),
		"other case":  strings.NewReplacer("data-dir", "Data_Dir", "memory-limit", "MEMORY_LIMIT", "GiB", " gib").Replace(clean),
	} {
		got, err := parseServe("--config", writeConfig(t, text))
		if err != nil || got.DataDir != `D:\wärren` || got.MemoryLimit != 1<<30 || *got.MinFreeDisk != 0 || !reflect.DeepEqual(got.AllowGuest, networks) {
			t.Errorf("%s: got %+v, error %v", name, got, err)
		}
	}
}

func TestBadFileNamesTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"datadir = 'x'":                  `"datadir" is not a setting`,
		"[serve]\namqp = 1":              `"serve" is not a setting`,
		"data-dir = 'a'\ndata_dir = 'b'": "set twice",
		"\nbind = 0.0.0.0":               "line 2",
		`data-dir = "D:\new\temp"`:       "single quotes",
		"data-dir = ['/a', '/b']":        "takes one value",
		"amqp = false":                   `"amqp" must be text`,
		"memory-limit = '1,5GB'":         `"1,5GB" is not a size`,
		"memory-limit = '140%'":          `"140%" is not a share`,
		"allow-guest = ['lan']":          `"lan" is not an address`,
		"login-timeout = 10":             "login-timeout",
	} {
		if _, err := parseServe("--config", writeConfig(t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: error %v, want one with %s", text, err, want)
		}
	}
	if _, err := parseServe("--config", "absent.toml"); err == nil || !strings.Contains(err.Error(), "absent.toml") {
		t.Errorf("a missing file: %v", err)
	}
}

func TestPeersAsAList(t *testing.T) {
	if got, err := parseServe("--config", writeConfig(t, "peers = ['a=h:1', 'b=h:2']")); err != nil || got.Peers != "a=h:1,b=h:2" {
		t.Errorf("got %q, error %v", got.Peers, err)
	}
}

func TestFileSetsSwitches(t *testing.T) {
	for text, want := range map[string]bool{"quic-no-spare-copies = true": true, "quic-no-spare-copies = false": false} {
		if got, err := parseServe("--config", writeConfig(t, text)); err != nil || got.QUICNoSpareCopies != want {
			t.Errorf("%s gives %v, error %v", text, got.QUICNoSpareCopies, err)
		}
	}
}
