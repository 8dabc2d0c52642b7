//go:build linux

package faults

import (
	"encoding/json"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/warrenmq/warren/internal/brokertest"
)

func TestDemoDoesWhatItSays(t *testing.T) {
	t.Parallel()
	tmp := t.TempDir()
	demo := startProcess(t, *command, []string{"TMPDIR=" + tmp, "WARREN_DATA_DIR=/dev/null/unused"}, "cluster", "demo", "--any-ports", "--pause", "1s")
	t.Cleanup(func() { // it has to end its own children
		demo.signal(syscall.SIGINT)
		demo.wait()
	})
	demo.awaitWords("Ctrl-C")
	var said []string
	for _, step := range regexp.MustCompile(`(?m)^  (warren|kill -9) (.*)$`).FindAllStringSubmatch(demo.said(), -1) {
		if pid, err := strconv.Atoi(step[2]); err == nil {
			brokertest.Check(t, syscall.Kill(pid, syscall.SIGKILL))
			demo.awaitWords("leads, as pid")
			continue
		}
		args := strings.Fields(strings.ReplaceAll(step[2], `"`, ""))
		if args[0] == "cluster" {
			args = append(args, "--json")
		}
		var p *process
		await(t, step[0]+" succeeds", func() bool { // an election may come between
			p = startProcess(t, *command, nil, args...)
			return p.wait() == 0
		})
		said = append(said, p.said())
	}
	var status struct{ Members []struct{ Name string } }
	if len(said) < 3 || !strings.HasSuffix(said[len(said)-2], "hello\n") || json.Unmarshal([]byte(said[len(said)-1]), &status) != nil || len(status.Members) != 3 {
		t.Fatalf("the steps said %q", said)
	}
	demo.awaitWords("is back")

	demo.signal(syscall.SIGINT)
	brokertest.Equal(t, "exit status", demo.wait(), 0)
	for _, found := range regexp.MustCompile(`pid (\d+)`).FindAllStringSubmatch(demo.said(), -1) {
		if line, _ := os.ReadFile("/proc/" + found[1] + "/cmdline"); strings.Contains(string(line), tmp) {
			t.Errorf("%s still runs", found[0])
		}
	}
	if left, err := os.ReadDir(tmp); err != nil || len(left) > 0 {
		t.Errorf("it left %v, %v", left, err)
	}
}
