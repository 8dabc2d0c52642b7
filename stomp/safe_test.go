package stomp_test

import (
	"errors"
	"os"
	"testing"
	"testing/synctest"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/store/journal"
	"github.com/warrenmq/warren/internal/crashfs"
	"github.com/warrenmq/warren/stomp/wire"
)

func TestReceiptWaitsUntilTheMessageIsSafe(t *testing.T) {
	send := func(header string) string { return text("SEND", "x", "destination:q", "persistent:true", header) }
	for name, frames := range map[string]string{
		"SEND":       send("receipt:r"),
		"DISCONNECT": send("a:b") + text("DISCONNECT", "", "receipt:r"),
		"COMMIT":     text("BEGIN", "", "transaction:t") + send("transaction:t") + text("COMMIT", "", "transaction:t", "receipt:r"),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				disk, gate := crashfs.New(), make(chan struct{})
				c := startPiped(t, core.Options{Log: journal.Options{FS: disk}}).connect()
				c.send("/queue/q", "declares it")
				disk.BeforeSync(func(string) error { <-gate; return nil })
				c.write(frames)
				if f, err := c.read(); !errors.Is(err, os.ErrDeadlineExceeded) {
					t.Fatalf("before the commit: %q, %v", f, err)
				}
				close(gate)
				c.expect(wire.Receipt, "receipt-id:r")
			})
		})
	}
}
