// Package gcpolicy sets up the garbage collector for a process that is a broker:
// a small live heap with gigabytes a second passing through it.
package gcpolicy

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// The heap may grow by a third, and by at least a third of the ballast, between
	// collections. The ballast is never touched, so it takes no real memory. It also widens
	// the runtime's margin of a tenth, below which freed pages need not be faulted in again.
	growthPercent = 33
	ballastBytes  = 128 << 20

	// The heap profile takes a stack trace for this many bytes. Go's default is 512 KiB.
	profiledBytes = 4 << 20

	// The runtime's limit is soft: what is allocated during a collection comes on top.
	aimPercent = 66

	// Memory goes back to the system in the first quiet period after a busy one.
	period     = time.Second
	quietBytes = 256 << 10
	busyBytes  = 4 << 20
)

// Run keeps the process within limit bytes as far as collecting can, until ctx
// ends. GOGC and GOMEMLIMIT, if set, are left in charge.
func Run(ctx context.Context, limit int64) {
	runtime.MemProfileRate = profiledBytes
	var ballast []byte
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		ballast = make([]byte, min(ballastBytes, limit/2))
		debug.SetGCPercent(growthPercent)
		debug.SetMemoryLimit(limit/100*aimPercent + int64(len(ballast)))
	}
	defer runtime.KeepAlive(ballast)

	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	allocated := func() uint64 {
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	released := uint64(len(ballast))
	last := allocated()
	for tick := time.Tick(period); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		now := allocated()
		if now-last < quietBytes && now-released > busyBytes {
			runtime.GC() // pools are emptied by the second collection
			debug.FreeOSMemory()
			released = now
		}
		last = now
	}
}
