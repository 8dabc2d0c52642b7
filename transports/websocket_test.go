package transports

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/gobwas/ws"
)

func clientFrames(frames ...ws.Frame) (stream []byte) {
	for _, f := range frames {
		stream = append(stream, ws.MustCompileFrame(ws.MaskFrameWith(f, [4]byte{1, 2, 3, 4}))...)
	}
	return stream
}

type decoded struct {
	data, pings []byte
	err         error
}

func decodeInPieces(stream []byte, size int) (out decoded) {
	d := webSocketDecoder{state: ws.StateServerSide, onPing: func(p []byte) { out.pings = append(out.pings, p...) }}
	for piece := range slices.Chunk(slices.Clone(stream), size) {
		var n int
		n, out.err = d.decode(piece)
		if out.data = append(out.data, piece[:n]...); out.err != nil {
			break
		}
	}
	return out
}

var conversation = clientFrames(
	ws.NewFrame(ws.OpText, false, []byte("one ")),
	ws.NewPingFrame([]byte("ping")),
	ws.NewFrame(ws.OpContinuation, true, nil),
	ws.NewBinaryFrame(bytes.Repeat([]byte("two"), 100)),
	ws.NewPongFrame([]byte("ignored")),
	ws.NewCloseFrame(nil),
	ws.NewTextFrame([]byte("too late")),
)

func TestWebSocketFramesCutAnywhere(t *testing.T) {
	want := append([]byte("one "), bytes.Repeat([]byte("two"), 100)...)
	for size := 1; size <= len(conversation); size++ {
		if got := decodeInPieces(conversation, size); !bytes.Equal(got.data, want) || string(got.pings) != "ping" || got.err != io.EOF {
			t.Fatalf("in pieces of %d: %q, pings %q, error %v", size, got.data, got.pings, got.err)
		}
	}
}

func TestBadWebSocketFrames(t *testing.T) {
	compressed := ws.NewTextFrame([]byte("x"))
	compressed.Header.Rsv = ws.Rsv(true, false, false)
	for name, stream := range map[string][]byte{
		"unmasked":            ws.MustCompileFrame(ws.NewTextFrame([]byte("x"))),
		"compressed":          clientFrames(compressed),
		"stray continuation":  clientFrames(ws.NewFrame(ws.OpContinuation, true, nil)),
		"unfinished message":  clientFrames(ws.NewFrame(ws.OpText, false, nil), ws.NewTextFrame(nil)),
		"long ping":           clientFrames(ws.NewPingFrame(make([]byte, 126))),
		"length above 63 bit": {0x81, 0xff, 0x80, 0, 0, 0, 0, 0, 0, 0, 1, 2, 3, 4},
	} {
		if got := decodeInPieces(stream, 5); !errors.Is(got.err, errWebSocketFrame) {
			t.Errorf("%s: error %v", name, got.err)
		}
	}
}

func FuzzWebSocketDecoder(f *testing.F) {
	f.Add(conversation, uint8(3))
	f.Fuzz(func(t *testing.T, stream []byte, size uint8) {
		whole, cut := decodeInPieces(stream, len(stream)+1), decodeInPieces(stream, int(size)+1)
		if !bytes.Equal(whole.data, cut.data) || !bytes.Equal(whole.pings, cut.pings) || (whole.err == nil) != (cut.err == nil) {
			t.Errorf("whole %+v, but in pieces %+v", whole, cut)
		}
	})
}
