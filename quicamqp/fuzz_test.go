package quicamqp

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/warrenmq/warren/amqp/wire"
)

func FuzzScanner(f *testing.F) {
	open := wire.ChannelOpen{}.Append(nil, 1)
	f.Add(slices.Concat(open, open), uint8(3))
	f.Add(wire.ChannelOpen{}.Append(open, 2), uint8(0))
	f.Fuzz(func(t *testing.T, data []byte, step uint8) {
		var whole, cut scanner
		want, broken := whole.scan(data)
		var got uint64
		var failed *failure
		for piece := range slices.Chunk(data, int(step)+1) {
			var n uint64
			n, failed = cut.scan(piece)
			if got += n; failed != nil {
				break
			}
		}
		if got != want || (failed == nil) != (broken == nil) {
			t.Fatalf("in pieces %d frames and %v; whole %d and %v", got, failed, want, broken)
		}
	})
}

// How the bytes are cut, and deadlines between them, must make no difference.
func FuzzControlReader(f *testing.F) {
	f.Add(wire.ConnectionClose{}.Append(appendFence([]byte(wire.ProtocolHeader+wire.Heartbeat), 5), 0), uint8(0))
	f.Add(appendFence([]byte(wire.Heartbeat), 1), uint8(4))
	f.Fuzz(func(t *testing.T, data []byte, step uint8) {
		run := func(size int, interrupt bool) (out []byte, fences []uint64, end string) {
			in, late := bytes.NewReader(data), false
			r := controlReader{
				read: func(p []byte) (int, error) {
					if late = interrupt && !late; late {
						return 0, os.ErrDeadlineExceeded
					}
					return in.Read(p[:min(len(p), size)])
				},
				await: func(n uint64) error { fences = append(fences, n); return nil },
			}
			for buf := make([]byte, size); ; {
				n, err := r.Read(buf)
				if out = append(out, buf[:n]...); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
					return out, fences, err.Error()
				}
			}
		}
		want, wantFences, wantEnd := run(4096, false)
		got, fences, end := run(int(step)+1, true)
		if !bytes.Equal(got, want) || !slices.Equal(fences, wantFences) || end != wantEnd {
			t.Fatalf("in pieces %x %v %q; whole %x %v %q", got, fences, end, want, wantFences, wantEnd)
		}
		if end == io.EOF.Error() && len(got)+len(fences)*fenceSize != len(data) {
			t.Fatalf("%d bytes and %d fences came of %d bytes", len(got), len(fences), len(data))
		}
	})
}

func FuzzCutFrame(f *testing.F) {
	f.Add([]byte(wire.ProtocolHeader), true)
	f.Add([]byte(wire.Heartbeat), false)
	f.Fuzz(func(t *testing.T, data []byte, first bool) {
		n, err := cutFrame(data, first)
		if n == 0 {
			return
		}
		methodOf(data[:n])
		if shorter, _ := cutFrame(data[:n-1], first); err != nil || shorter != 0 {
			t.Fatalf("a frame of %d bytes with error %v, and one of %d in less", n, err, shorter)
		}
	})
}

func FuzzSpare(f *testing.F) {
	f.Add(spare{4, 1 << 20, []byte("data")}.datagram())
	f.Fuzz(func(t *testing.T, datagram []byte) {
		c, failed := parseSpare(datagram)
		if failed != nil {
			return
		}
		again, failed := parseSpare(c.datagram())
		if failed != nil || again.stream != c.stream || again.offset != c.offset || !bytes.Equal(again.data, c.data) {
			t.Fatalf("%v came back as %v, %v", c, again, failed)
		}
		in := inbox{given: 3}
		if next, n := in.put(c), in.take(make([]byte, 2)); next != (n > 0) {
			t.Fatalf("put said %v, and take gave %d bytes", next, n)
		}
	})
}

func FuzzIdentity(f *testing.F) {
	text, err := generateIdentity()
	if err != nil {
		f.Fatal(err)
	}
	f.Add(text)
	f.Fuzz(func(t *testing.T, text []byte) {
		if identity, err := parseIdentity(text); err == nil && CheckPin(identity.Pin()) != nil {
			t.Fatalf("the pin is %q", identity.Pin())
		}
	})
}

func TestInboxGivesEachByteOnce(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		want := make([]byte, 1000)
		for i := range want {
			want[i] = byte(random.Uint32())
		}
		piece := func(from int) []byte { return want[min(from, len(want)):min(from+random.IntN(40), len(want))] }
		var in inbox
		var got []byte
		for streamed := 0; streamed < len(want); {
			switch buf := make([]byte, 1+random.IntN(30)); random.IntN(3) {
			case 0:
				from := min(max(0, len(got)+random.IntN(80)-40), len(want))
				in.put(spare{offset: uint64(from), data: piece(from)})
			case 1:
				got = append(got, buf[:in.take(buf)]...)
			default:
				data := piece(streamed)
				got = append(got, in.fresh(uint64(streamed), data)...)
				streamed += len(data)
			}
		}
		if !bytes.Equal(got, want) {
			t.Fatalf("seed %d: the bytes differ", seed)
		}
	}
}

func TestBudget(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		perSecond     int
		loss          float64
		least, recent time.Duration
		want          bool
	}{
		"light traffic with loss":  {80, 0.05, 50 * ms, 52 * ms, true},
		"no loss":                  {80, 0, 50 * ms, 52 * ms, false},
		"heavy traffic":            {320, 0.01, 50 * ms, 52 * ms, false},
		"a queue on the path":      {80, 0.01, 50 * ms, 90 * ms, false},
		"no room in the window":    {80, 0.05, 600 * ms, 600 * ms, false},
		"a retransmission is near": {80, 0.05, ms, ms, false},
	} {
		var b budget
		var got bool
		for n := range uint64(2000) {
			got = b.allows(time.Unix(0, 0).Add(time.Duration(n)*time.Second/time.Duration(c.perSecond)), 300, func() quic.ConnectionStats {
				return quic.ConnectionStats{PacketsSent: n, PacketsLost: uint64(float64(n) * c.loss), MinRTT: c.least, SmoothedRTT: c.recent}
			})
		}
		if got != c.want {
			t.Errorf("%s: allowed = %v", name, got)
		}
	}
}

func TestStallOfABusySenderAllowsNoCopies(t *testing.T) {
	lossy := func() quic.ConnectionStats {
		return quic.ConnectionStats{PacketsSent: 1000, PacketsLost: 20, MinRTT: 50 * time.Millisecond, SmoothedRTT: 50 * time.Millisecond}
	}
	var b budget
	start := time.Unix(0, 0)
	b.allows(start, 100_000, lossy)
	if soon, later := b.allows(start.Add(2*time.Second), 300, lossy), b.allows(start.Add(4*time.Second), 300, lossy); soon || !later {
		t.Errorf("allowed = %v after 2 s and %v after 4 s", soon, later)
	}
}

// However the bytes are cut, only those of data frames are counted.
func FuzzMeteredPipe(f *testing.F) {
	f.Add([]byte{0, 5, 1, 9, 0, 0, 0, 200}, uint8(6))
	f.Fuzz(func(t *testing.T, frames []byte, step uint8) {
		var wire []byte
		var want int64
		for ; len(frames) >= 2; frames = frames[2:] {
			kind, length := frames[0]%4, frames[1]
			if wire = append(wire, 0, kind, 0, 0, 0, 0, 0, 3, 0, 0, 0, length); kind == 0 {
				wire, want = append(wire, make([]byte, length)...), want+relayCost*int64(length)
			}
		}
		pipe := meteredPipe{account: NewMemory(1<<40, nil, nil).open("", 0)}
		for piece := range slices.Chunk(wire, int(step)+1) {
			pipe.count(piece)
		}
		if got := pipe.account.held.Load(); got != want {
			t.Fatalf("counted %d, want %d", got, want)
		}
	})
}
