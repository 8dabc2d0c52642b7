//go:build unix

package main

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/internal/brokertest"
)

func commandWithInput(t *testing.T, input string, args ...string) *exec.Cmd {
	cmd := warrenCommand(t, args...)
	cmd.Stdin = strings.NewReader(input)
	return cmd
}

func TestBackupUnderLoad(t *testing.T) {
	t.Parallel()
	live := brokertest.Start(t, warren.Config{HTTP: "127.0.0.1:0", QUIC: "127.0.0.1:0"})
	brokertest.Check(t, live.PutUser("app", "guest"))
	brokertest.Check(t, live.SetPermissions("app", "/", warren.Permissions{Read: ".*"}))
	floods := []*flood{{queue: "one"}, {queue: "two"}}
	var running sync.WaitGroup
	for _, f := range floods {
		f.start(t, &process{t: t, url: live.AMQPURL()}, &running)
	}
	var confirmed []int64
	for _, f := range floods {
		brokertest.Eventually(t, "a large message is confirmed", func() bool { return f.confirmed.Load() > 1000 })
		confirmed = append(confirmed, f.confirmed.Load())
	}

	archive, dir := filepath.Join(t.TempDir(), "archive"), filepath.Join(t.TempDir(), "new", "data")
	expectOutput(t, warrenCommand(t, "backup", archive, "--url", "http://"+live.Addr("http")), 0, "wrote")
	expectOutput(t, warrenCommand(t, "restore", archive, "--data-dir", live.Config.DataDir), 1, "a broker is running")
	brokertest.Check(t, live.Close())
	running.Wait()
	expectOutput(t, warrenCommand(t, "restore", archive, "--data-dir", live.Config.DataDir), 1, live.Config.DataDir)
	expectOutput(t, warrenCommand(t, "restore", archive, "--data-dir", dir), 0, "restored")

	restored := brokertest.Start(t, warren.Config{DataDir: dir})
	for i, f := range floods {
		f.confirmed.Store(confirmed[i])
		f.check(t, &process{t: t, url: restored.AMQPURL()})
	}
	restored.DialAs("app", "guest", "/")
	pin, err := pinCmd{DataDir: live.Config.DataDir}.pin()
	brokertest.Check(t, err)
	expectOutput(t, warrenCommand(t, "pin", "--data-dir", dir), 0, pin)
	info, err := os.Stat(archive)
	brokertest.Check(t, err)
	brokertest.Equal(t, "the archive's mode", info.Mode(), 0o600)
}

func TestBackupThroughAPipe(t *testing.T) {
	u := newShellUser(t)
	u.fill("q", "kept")
	archive, dir := u.run("", "backup", "-"), t.TempDir()
	for _, bad := range []string{"", "<html>", archive[:len(archive)/2], strings.Replace(archive, "kept", "kelp", 1), archive[:len(archive)-1]} {
		expectOutput(t, commandWithInput(t, bad, "restore", "-", "--data-dir", dir), 1, "error")
	}
	expectOutput(t, commandWithInput(t, archive, "restore", "-", "--data-dir", dir), 0, "restored")
	restored := brokertest.Start(t, warren.Config{DataDir: dir})
	brokertest.Equal(t, "messages", brokertest.Bodies(restored.Channel().Drain("q")), []string{"kept"})
}

func TestFailedBackupKeepsTheOldFile(t *testing.T) {
	u := newShellUser(t)
	u.run("", "backup", "archive")
	old, err := os.ReadFile(filepath.Join(u.dir, "archive"))
	brokertest.Check(t, err)
	for name, serve := range map[string]http.HandlerFunc{
		"aborted": func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write(old[:len(old)/2])
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		},
		"ended early by a proxy": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(old[:len(old)-1]) },
		"a login page":           func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") },
		"refused":                http.NotFound,
	} {
		server := httptest.NewServer(serve)
		expectOutput(t, u.command("backup", "archive", "--url", server.URL), 1, "error")
		expectOutput(t, u.command("backup", "-", "--url", server.URL), 1, "error")
		server.Close()
		now, err := os.ReadFile(filepath.Join(u.dir, "archive"))
		files, listErr := os.ReadDir(u.dir)
		if brokertest.Check(t, errors.Join(err, listErr)); !bytes.Equal(now, old) || len(files) != 1 {
			t.Errorf("%s: the archive has %d of %d bytes, among %v", name, len(now), len(old), files)
		}
	}
	brokertest.Check(t, os.Symlink("archive", filepath.Join(u.dir, "link")))
	for _, path := range []string{"link", ".", ""} {
		expectOutput(t, u.command("backup", path), 1, "not a regular file")
	}
	expectOutput(t, u.command("backup", "absent/archive"), 1, "cannot write absent/archive")
}

// The new password is "guest", the only one whose hash is quick to check.
func TestResetPassword(t *testing.T) {
	t.Parallel()
	broker := brokertest.Start(t, warren.Config{HTTP: "127.0.0.1:0"})
	brokertest.Check(t, broker.PutUser("app", "", "management"))
	brokertest.Check(t, broker.SetPermissions("app", "/", warren.Permissions{Read: ".*"}))
	reset := func(input string, args ...string) *exec.Cmd {
		return commandWithInput(t, input, append([]string{"reset-password", "--data-dir", broker.Config.DataDir}, args...)...)
	}
	listUsers := func(user, password string) int {
		resp, err := http.Get("http://" + url.UserPassword(user, password).String() + "@" + broker.Addr("http") + "/api/users")
		brokertest.Check(t, err)
		brokertest.Check(t, resp.Body.Close())
		return resp.StatusCode
	}
	expectOutput(t, reset("guest\n", "app"), 1, "a broker is running")
	brokertest.Check(t, broker.Close())
	expectOutput(t, reset("\n", "app"), 1, "is empty")
	expectOutput(t, commandWithInput(t, "guest", "reset-password", "app", "--data-dir", filepath.Join(t.TempDir(), "mistyped")), 1, "mistyped")
	expectOutput(t, reset("guest\r\n", "app"), 0, "set the password")
	expectOutput(t, reset("guest", "rescuer"), 0, "a new administrator")

	broker.Restart()
	broker.DialAs("app", "guest", "/")
	brokertest.Equal(t, "a plain user may list users", listUsers("app", "guest") == http.StatusOK, false)
	brokertest.Equal(t, "a new user's status", listUsers("rescuer", "guest"), http.StatusOK)

	brokertest.Check(t, broker.Close())
	expectOutput(t, reset("guest", "app", "--administrator"), 0, "set the password")
	broker.Restart()
	brokertest.Equal(t, "a promoted user's status", listUsers("app", "guest"), http.StatusOK)
}
