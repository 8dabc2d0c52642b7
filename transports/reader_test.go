package transports

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"time"
)

// closeWrite ends the stream without the reset that unread input would cause.
func closeWrite(conn net.Conn) {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	} else {
		_ = conn.Close()
	}
}

func TestReaderKeepsTheStreamWhole(t *testing.T) {
	onEachTransport(t, func(t *testing.T, server, client net.Conn) {
		stream := noise(1, 24<<20)
		go func() {
			defer closeWrite(client)
			for r, rest := rand.New(rand.NewPCG(1, 1)), stream; len(rest) > 0; {
				rest = rest[must(client.Write(rest[:min(len(rest), 1+r.IntN(1<<r.IntN(19)))])):]
			}
		}()
		reader, r, rest, frame := NewReader(server), rand.New(rand.NewPCG(2, 2)), stream, 1
		for {
			data, err := reader.Fill()
			for len(data) >= frame {
				if !bytes.Equal(data[:frame], rest[:frame]) {
					t.Fatalf("wrong bytes at %d", len(stream)-len(rest))
				}
				reader.Consume(frame)
				data, rest, frame = data[frame:], rest[frame:], 1+r.IntN(1<<r.IntN(22))
			}
			if err != nil {
				if err != io.EOF || !bytes.Equal(data, rest) {
					t.Errorf("ended with %v and %d bytes, want EOF and %d", err, len(data), len(rest))
				}
				return
			}
		}
	})
}

func TestWaitingReaderHoldsLittle(t *testing.T) {
	for _, left := range []int{0, 5} {
		onEachTransport(t, func(t *testing.T, server, client net.Conn) {
			const size = 2 << 20
			go func() { must(client.Write(make([]byte, size))) }()
			r := NewReader(server)
			for len(must(r.Fill())) < size {
			}
			r.Consume(size - left)
			// One turn of the wait, without relying on a deadline to come late enough.
			want := smallBytes
			if r.raw != nil {
				_ = r.raw.Control(func(fd uintptr) { r.tryRead(fd) })
				want = min(left, 1) * smallBytes
			} else if left > 0 {
				want = standardBytes
			}
			_ = server.SetReadDeadline(time.Unix(1, 0))
			if data, err := r.Fill(); len(data) != left || !errors.Is(err, os.ErrDeadlineExceeded) || len(r.buf) != want {
				t.Errorf("Fill = %d bytes, %v, holding %d; want %d, a timeout and %d", len(data), err, len(r.buf), left, want)
			}
			_ = server.SetReadDeadline(time.Time{})
			go func() { _, _ = client.Write([]byte{1}) }()
			if data := must(r.Fill()); len(data) != left+1 {
				t.Errorf("%d bytes after the timeout, want %d", len(data), left+1)
			}
		})
	}
}

func TestFillDoesNotAllocate(t *testing.T) {
	server, client := tcpPair(t)
	r, frame := NewReader(server), make([]byte, 100)
	if n := testing.AllocsPerRun(200, func() {
		must(client.Write(frame))
		r.Consume(len(must(r.Fill())))
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestDivertedBytesGoAroundTheBuffer(t *testing.T) {
	onEachTransport(t, func(t *testing.T, server, client net.Conn) {
		stream := noise(1, 4<<20)
		go func() {
			defer closeWrite(client)
			for r, rest := rand.New(rand.NewPCG(1, 1)), stream; len(rest) > 0; {
				rest = rest[must(client.Write(rest[:min(len(rest), 1+r.IntN(1<<r.IntN(19)))])):]
			}
		}()
		reader, r := NewReader(server), rand.New(rand.NewPCG(2, 2))
		var got, diverted []byte
		for len(got) < len(stream) {
			if data := must(reader.Fill()); len(data) > 0 {
				got = append(append(got, diverted...), data...)
				reader.Consume(len(data))
				diverted = make([]byte, min(r.IntN(1<<r.IntN(19)), max(len(stream)-len(got)-1, 0)))
				reader.Divert(diverted)
			}
		}
		if !bytes.Equal(got, stream) {
			t.Error("the stream differs")
		}
	})
}
