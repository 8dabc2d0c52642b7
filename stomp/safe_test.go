package stomp_test

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/store/journal"
	"github.com/warrenmq/warren/stomp/wire"
)

// slowDisk holds commits while it has a gate.
type slowDisk struct {
	journal.Committer
	gate atomic.Pointer[chan struct{}]
}

func (d *slowDisk) Commit(ctx context.Context, batches []*journal.Batch) error {
	if gate := d.gate.Load(); gate != nil {
		select {
		case <-*gate:
		case <-ctx.Done():
		}
	}
	return d.Committer.Commit(ctx, batches)
}

func TestReceiptWaitsUntilTheMessageIsSafe(t *testing.T) {
	send := func(header string) string { return text("SEND", "x", "destination:q", "persistent:true", header) }
	for name, frames := range map[string]string{
		"SEND":       send("receipt:r"),
		"DISCONNECT": send("a:b") + text("DISCONNECT", "", "receipt:r"),
		"COMMIT":     text("BEGIN", "", "transaction:t") + send("transaction:t") + text("COMMIT", "", "transaction:t", "receipt:r"),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				disk, gate := new(slowDisk), make(chan struct{})
				c := startPiped(t, core.Options{Log: journal.Options{WrapCommitter: func(local journal.Committer) journal.Committer {
					disk.Committer = local
					return disk
				}}}).connect()
				c.send("/queue/q", "declares it")
				disk.gate.Store(&gate)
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
