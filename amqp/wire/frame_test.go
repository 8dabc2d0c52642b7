package wire

import (
	"bytes"
	"errors"
	"strings"
	"testing"
)

func TestFrameCutAtEveryByteWaits(t *testing.T) {
	whole := Frame{FrameBody, 513, []byte("hello")}.Append(nil)
	if want := "\x03\x02\x01\x00\x00\x00\x05hello\xce"; string(whole) != want {
		t.Fatalf("frame = %q, want %q", whole, want)
	}
	for cut := range len(whole) {
		if _, n, err := ParseFrame(whole[:cut], len(whole)); n != 0 || err != nil || FrameSize(whole[:cut]) <= int64(cut) {
			t.Errorf("first %d bytes: n = %d, err = %v, FrameSize = %d", cut, n, err, FrameSize(whole[:cut]))
		}
	}
	f, n, err := ParseFrame(append(whole, Heartbeat...), len(whole))
	if err != nil || n != len(whole) || f.Type != FrameBody || f.Channel != 513 || string(f.Payload) != "hello" {
		t.Errorf("ParseFrame = %v, %d, %v", f, n, err)
	}
	if got := (Frame{Type: FrameHeartbeat}).Append(nil); string(got) != Heartbeat {
		t.Errorf("heartbeat = %q", got)
	}
}

func TestBadFramesAreRefused(t *testing.T) {
	for input, want := range map[string]string{
		"\x03\x00\x01\x00\x00\x0f\xf9":     "4097 bytes is larger than the limit of 4096",
		"\x03\x00\x01\xff\xff\xff\xff":     "4294967303 bytes",
		"\x04\x00\x01\x00\x00\x00\x00":     "unknown frame type 4",
		ProtocolHeader:                     "unknown frame type 65",
		"\x08\x00\x00\x00\x00\x00\x00\x01": "ends with 0x01",
	} {
		_, _, err := ParseFrame([]byte(input), MinFrameMax)
		if e, ok := errors.AsType[*Error](err); !ok || e.Code != FrameError || !strings.Contains(e.Error(), want) {
			t.Errorf("ParseFrame(%q) = %v, want FRAME_ERROR with %q", input, err, want)
		}
	}
}

func TestContentIsSplitByFrameMax(t *testing.T) {
	const room = MinFrameMax - FrameOverhead
	for size, wantFrames := range map[int]int{0: 0, 1: 1, room: 1, room + 1: 2, 3 * room: 3} {
		body := bytes.Repeat([]byte("abcdefg"), size)[:size]
		frames := parseAll(t, AppendContent(nil, 1, nil, body, MinFrameMax))
		announced, props, err := ParseHeader(frames[0].Payload)
		if err != nil || announced != uint64(size) || string(props) != "\x00\x00" {
			t.Errorf("header of %d bytes = %d, %q, %v", size, announced, props, err)
		}
		var joined []byte
		for _, f := range frames[1:] {
			joined = append(joined, f.Payload...)
		}
		if len(frames)-1 != wantFrames || !bytes.Equal(joined, body) {
			t.Errorf("%d bytes came back as %d in %d frames, want %d frames", size, len(joined), len(frames)-1, wantFrames)
		}
	}
}

func TestBadContentHeadersAreRefused(t *testing.T) {
	payload := parseAll(t, AppendHeader(nil, 1, nil, 0))[0].Payload
	if _, _, err := ParseHeader(payload[:len(payload)-1]); err == nil {
		t.Error("accepted a header without all its flags")
	}
	payload[1] = 50
	if _, _, err := ParseHeader(payload); err == nil || !strings.HasPrefix(err.Error(), "UNEXPECTED_FRAME - ") {
		t.Errorf("header of class 50: %v", err)
	}
}

func parseAll(t testing.TB, buf []byte) (frames []Frame) {
	t.Helper()
	for len(buf) > 0 {
		f, n, err := ParseFrame(buf, MinFrameMax)
		if n == 0 {
			t.Fatalf("no frame at %q: %v", buf, err)
		}
		frames, buf = append(frames, f), buf[n:]
	}
	return frames
}

func FuzzFrame(f *testing.F) {
	f.Add([]byte(Heartbeat))
	f.Add(AppendHeader(nil, 1, nil, 5))
	f.Add(AppendAck(nil, 1, 2, true))
	f.Fuzz(func(t *testing.T, data []byte) {
		frame, n, err := ParseFrame(data, MinFrameMax)
		if err != nil || n == 0 {
			return
		}
		if again := frame.Append(nil); !bytes.Equal(again, data[:n]) {
			t.Errorf("encoded again as %q", again)
		}
		if _, args, err := frame.Method(); err == nil && !bytes.HasSuffix(frame.Payload, args) {
			t.Errorf("arguments = %q", args)
		}
		if _, props, err := ParseHeader(frame.Payload); err == nil && len(props) < 2 {
			t.Errorf("properties = %q", props)
		}
	})
}
