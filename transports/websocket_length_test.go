package transports

import (
	"runtime"
	"testing"
)

func TestAWebSocketFramesLengthAllocatesNothing(t *testing.T) {
	// A binary frame that announces 2^62 bytes, with a mask of zeros.
	stream := append([]byte{0x82, 0xff, 0x40, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}, "so far"...)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	got := decodeInPieces(stream, 5)
	runtime.ReadMemStats(&after)
	if taken := after.TotalAlloc - before.TotalAlloc; string(got.data) != "so far" || got.err != nil || taken > 1<<20 {
		t.Errorf("got %q and %v, for %d bytes of memory", got.data, got.err, taken)
	}
}
