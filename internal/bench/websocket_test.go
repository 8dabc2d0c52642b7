package bench

import (
	"bytes"
	"slices"
	"testing"
)

func unframeInPieces(stream []byte, size int) (data []byte) {
	w := &webSocket{}
	for piece := range slices.Chunk(stream, size) {
		buf := slices.Concat(w.header, piece)
		data = append(data, buf[:w.unframe(buf)]...)
	}
	return data
}

func TestUnframe(t *testing.T) {
	// Text, a ping, an empty fragment, both longer lengths, a close, and what follows it.
	stream := []byte("\x81\x02ab\x89\x01!\x02\x00\x00\x7e\x00\x01c\x80\x7f\x00\x00\x00\x00\x00\x00\x00\x02de\x88\x00\x81\x01x")
	for size := range len(stream) {
		if got := unframeInPieces(stream, size+1); string(got) != "abcde" {
			t.Errorf("in pieces of %d: %q", size+1, got)
		}
	}
}

func FuzzUnframe(f *testing.F) {
	f.Add([]byte("\x81\x02ab\x82\x7e\x00\x01c"), uint8(2))
	f.Fuzz(func(t *testing.T, stream []byte, size uint8) {
		if cut, whole := unframeInPieces(stream, int(size)+1), unframeInPieces(stream, len(stream)+1); !bytes.Equal(cut, whole) {
			t.Errorf("%q in pieces, %q whole", cut, whole)
		}
	})
}
