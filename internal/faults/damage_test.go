//go:build linux

package faults

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warrenmq/warren/internal/brokertest"
)

// find waits until a node has stored some text.
func (n *node) find(t *testing.T, text string) (path string, at int) {
	t.Helper()
	await(t, n.name+" has stored "+text, func() bool {
		paths, err := filepath.Glob(filepath.Join(n.dir, "*.seg"))
		brokertest.Check(t, err)
		for _, path = range paths {
			data, _ := os.ReadFile(path) // it may have been renamed
			if at = bytes.Index(data, []byte(text)); at >= 0 {
				return true
			}
		}
		return false
	})
	return path, at
}

func (n *node) spoil(t *testing.T, text string) {
	t.Helper()
	path, at := n.find(t, text)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	brokertest.Check(t, err)
	_, err = file.WriteAt([]byte{'#'}, int64(at))
	brokertest.Check(t, err)
	brokertest.Check(t, file.Close())
}

func TestADamagedMessageComesFromAnotherNode(t *testing.T) {
	w := startWorld(t, 3, nil)
	leader := w.settle()
	c, others := caller{t: t, host: leader.host}, w.except(leader)
	c.do("PUT", "/v1/queues/q", "")
	padding := strings.Repeat(" ", 100_000) // so that no queue keeps it in memory
	for _, text := range []string{"spoilt on all", "spoilt on two", "whole"} {
		c.with("Idempotency-Key", text).do("POST", "/v1/queues/q/messages", text+padding)
	}
	for _, n := range w.nodes {
		n.find(t, "whole")
	}
	for _, n := range w.nodes {
		if n.spoil(t, "spoilt on all"); n != others[1] {
			n.spoil(t, "spoilt on two")
		}
	}
	var got []string
	for len(got) == 0 || got[len(got)-1] != "whole" {
		for _, body := range bodies(c.receive("q", "max=9")) {
			got = append(got, strings.TrimSpace(body))
		}
	}
	brokertest.Equal(t, "messages", got, []string{"spoilt on two", "whole"})
}
