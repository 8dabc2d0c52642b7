package transports

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

type sourceFunc func(b *Batch)

func (f sourceFunc) Fill(b *Batch) { f(b) }

// outbox shares pieces of even length, and copies the others.
type outbox struct {
	mu     sync.Mutex
	pieces [][]byte
	fills  int // unguarded, so that the race detector sees calls that overlap
}

func (o *outbox) put(piece []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.pieces = append(o.pieces, piece)
}

func (o *outbox) Fill(b *Batch) {
	o.fills++
	o.mu.Lock()
	defer o.mu.Unlock()
	for ; len(o.pieces) > 0 && b.Len() < BatchBytes; o.pieces = o.pieces[1:] {
		if piece := o.pieces[0]; len(piece)%2 == 0 {
			b.Share(piece)
		} else {
			b.Buf = append(b.Buf, piece...)
		}
	}
}

var endless = sourceFunc(func(b *Batch) { b.Share(make([]byte, 1<<20)) })

func inAnHour() time.Time { return time.Now().Add(time.Hour) }

func TestWriterKeepsTheStreamWhole(t *testing.T) {
	onEachTransport(t, func(t *testing.T, server, client net.Conn) {
		var box outbox
		stream, w := noise(1, 24<<20), NewWriter(server, &box, nil)
		// Nobody reads yet: neither call may block, and the socket fills in mid-batch.
		for r, rest := rand.New(rand.NewPCG(1, 1)), stream; len(rest) > 0; {
			n := min(len(rest), 1+r.IntN(1<<r.IntN(19)))
			box.put(rest[:n])
			rest = rest[n:]
			[]func(){w.Wake, w.Flush, w.Flush}[r.IntN(3)]()
		}
		go func() {
			if err := w.Drain(inAnHour()); err != nil {
				t.Error(err)
			}
			_ = server.Close()
		}()
		if got := must(io.ReadAll(client)); !bytes.Equal(got, stream) {
			t.Errorf("read %d bytes, which differ from the %d written", len(got), len(stream))
		}
	})
}

func TestFlushHandsOverWhatTheSocketRefuses(t *testing.T) {
	server, client := tcpPair(t)
	body, sent := noise(1, 16<<20), false
	NewWriter(server, sourceFunc(func(b *Batch) {
		if !sent {
			b.Buf, sent = append(b.Buf, '<'), true
			b.Share(body)
			b.Buf = append(b.Buf, '>')
		}
	}), nil).Flush()
	got := make([]byte, len(body)+2)
	must(io.ReadFull(client, got))
	if got[0] != '<' || !bytes.Equal(got[1:len(got)-1], body) || got[len(got)-1] != '>' {
		t.Error("the bytes differ")
	}
}

// Each sender waits for its own byte, so a lost wake-up hangs the test.
func TestNoWakeUpIsLost(t *testing.T) {
	onEachTransport(t, func(t *testing.T, server, client net.Conn) {
		const senders, rounds = 3, 2000
		var box outbox
		var wg sync.WaitGroup
		var arrived [senders]chan struct{}
		w := NewWriter(server, &box, nil)
		for i := range arrived {
			arrived[i] = make(chan struct{})
			wg.Go(func() {
				for round := range rounds {
					box.put([]byte{byte(i)})
					[]func(){w.Wake, w.Flush}[(round+i)%2]()
					<-arrived[i]
				}
			})
		}
		var b [1]byte
		for range senders * rounds {
			must(io.ReadFull(client, b[:]))
			arrived[b[0]] <- struct{}{}
		}
		wg.Wait()
		if err := w.Drain(inAnHour()); err != nil || w.batch != nil {
			t.Errorf("Drain = %v; an idle Writer holds %v", err, w.batch)
		}
	})
}

func TestShortBatchesAndWakingFromFill(t *testing.T) {
	onEachTransport(t, func(t *testing.T, server, client net.Conn) {
		var w *Writer
		script := "abc-d--e"
		w = NewWriter(server, sourceFunc(func(b *Batch) {
			if script == "" {
				return
			}
			if script[0] == '-' {
				w.Flush()
			} else {
				b.Buf = append(b.Buf, script[0])
			}
			script = script[1:]
		}), nil)
		w.Flush()
		got := make([]byte, 5)
		if must(io.ReadFull(client, got)); string(got) != "abcde" {
			t.Errorf("read %q", got)
		}
	})
}

func TestBlockedWriteIsAborted(t *testing.T) {
	onEachTransport(t, func(t *testing.T, server, _ net.Conn) {
		w := NewWriter(server, endless, func(err error) { t.Errorf("onError(%v)", err) })
		if err := w.Drain(time.Now().Add(20 * time.Millisecond)); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("Drain = %v", err)
		}
	})
}

func TestStopEndsFilling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var box outbox
		server, _ := pipePair(t)
		w := NewWriter(server, &box, func(err error) { t.Errorf("onError(%v)", err) })
		box.put([]byte("never read"))
		w.Wake()
		synctest.Wait()
		w.Stop()
		w.Stop()
		w.Wake()
		w.Flush()
		err := w.Drain(inAnHour())
		if synctest.Wait(); !errors.Is(err, ErrStopped) || box.fills != 1 {
			t.Errorf("Drain = %v after %d fills, want ErrStopped after 1", err, box.fills)
		}
	})
}

func TestFailedWriteIsReported(t *testing.T) {
	onEachTransport(t, func(t *testing.T, server, client net.Conn) {
		var w *Writer
		failed := make(chan error)
		w = NewWriter(server, endless, func(err error) {
			w.Stop()
			failed <- err
		})
		_ = client.Close()
		w.Flush()
		if reported, err := <-failed, w.Drain(inAnHour()); reported == nil || err != reported {
			t.Errorf("onError got %v, and Drain %v", reported, err)
		}
	})
}

// BenchmarkRoundTrip sends one small message at a time through a Writer and a Reader.
func BenchmarkRoundTrip(b *testing.B) {
	for name, kick := range map[string]func(*Writer){"Wake": (*Writer).Wake, "Flush": (*Writer).Flush} {
		b.Run(name, func(b *testing.B) {
			server, client := tcpPair(b)
			pending, frame := make(chan struct{}, 1), make([]byte, 256)
			r, w := NewReader(client), NewWriter(server, sourceFunc(func(batch *Batch) {
				if len(pending) > 0 {
					<-pending
					batch.Buf = append(batch.Buf, frame...)
				}
			}), nil)
			b.ReportAllocs()
			for b.Loop() {
				pending <- struct{}{}
				kick(w)
				r.Consume(len(must(r.Fill())))
			}
			w.Stop()
		})
	}
}

// BenchmarkLargeFrames streams shared bodies to a parser that takes whole frames.
func BenchmarkLargeFrames(b *testing.B) {
	const frame = 128 << 10
	server, client := tcpPair(b)
	body := make([]byte, frame-8)
	r, w := NewReader(client), NewWriter(server, sourceFunc(func(batch *Batch) {
		batch.Buf = append(batch.Buf, "a header"...)
		batch.Share(body)
	}), nil)
	w.Wake()
	defer w.Stop()
	b.SetBytes(frame)
	b.ReportAllocs()
	for have := 0; b.Loop(); have -= frame {
		for have < frame {
			have = len(must(r.Fill()))
		}
		r.Consume(frame)
	}
}
