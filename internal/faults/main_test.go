//go:build linux

package faults

import (
	"flag"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

var command = flag.String("binary", "", "the warren command to test, instead of building it")

func TestMain(m *testing.M) {
	// The tests mostly wait for elections, so more can run at once than there are cores.
	_ = flag.Set("test.parallel", "4") // the flag exists, and the command line overrides it
	if flag.Parse(); *command == "" {
		dir, err := os.MkdirTemp("", "warren-faults-")
		if err != nil {
			log.Fatal(err)
		}
		defer func() { _ = os.RemoveAll(dir) }()
		*command = filepath.Join(dir, "warren")
		build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", *command, "../../cmd/warren")
		if said, err := build.CombinedOutput(); err != nil {
			log.Panicf("%v\n%s", err, said)
		}
	}
	m.Run()
}

// patience bounds every wait. It only turns a hang into a failure.
var patience = flag.Duration("patience", time.Minute, "how long to wait for anything")

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(*patience); !holds(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still not so after %v: %s", *patience, what)
		}
	}
}
