package proxy_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/cluster/proxy"
	"github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/transports"
)

func TestPeerReachesTheLeader(t *testing.T) {
	a, b := startNodes(t)
	peers := make(chan transports.Peer, 1)
	b.stream(func(conn net.Conn, peer transports.Peer) {
		peers <- peer
		_ = conn.Close()
	})
	a.stream(nil)()
	if got := brokertest.Receive(t, peers); got != visitor {
		t.Errorf("the leader saw %+v, want %+v", got, visitor)
	}
}

func TestBytesAndHalfClosePassThrough(t *testing.T) {
	a, b := startNodes(t)
	b.stream(echo("b"))
	conn := a.stream(nil)()
	random := rand.NewChaCha8([32]byte{1})
	data := make([]byte, 2<<20)
	_, _ = random.Read(data)
	go func() {
		for left := data; len(left) > 0; {
			n, err := conn.Write(left[:min(len(left), 1<<(random.Uint64()%18))])
			if left = left[n:]; err != nil {
				return
			}
		}
		_ = conn.CloseWrite()
	}()
	if got := rest(t, conn); got != string(data)+"b" {
		t.Errorf("%d bytes came back, and differ from the %d sent and a signature", len(got), len(data))
	}
}

func TestLastWordsReachAClientThatIsStillSending(t *testing.T) {
	a, b := startNodes(t)
	words := strings.Repeat("goodbye ", 20_000)
	b.stream(func(conn net.Conn, _ transports.Peer) {
		_, _ = io.WriteString(conn, words)
		transports.CloseGently(conn, time.Now().Add(brokertest.Patience))
	})
	conn := a.stream(nil)()
	go func() {
		for err := error(nil); err == nil; {
			_, err = conn.Write(make([]byte, 1000))
		}
	}()
	brokertest.Equal(t, "bytes", len(rest(t, conn)), len(words))
}

func TestLastWordsMayFollowTheNewsOfALoss(t *testing.T) {
	a, b := startNodes(t)
	a.SetLastWords(time.Hour)
	b.stream(echo("goodbye"))
	conn := a.stream(nil)()
	say(t, conn, "x")
	hear(t, conn, "x")
	a.believe("")
	brokertest.Check(t, conn.CloseWrite())
	brokertest.Equal(t, "last words", rest(t, conn), "goodbye")
}

func TestPipesEnd(t *testing.T) {
	for name, end := range map[string]func(*testNode){
		"with their leader": func(n *testNode) { n.believe("") },
		"with the proxy":    func(n *testNode) { n.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			a, b := startNodes(t)
			b.stream(echo(""))
			conn := a.stream(nil)()
			bare, err := a.Pipe(t.Context(), "test", visitor)
			brokertest.Check(t, err)
			say(t, conn, "x")
			hear(t, conn, "x")
			end(a)
			brokertest.Equal(t, "rest", rest(t, conn), "")
			if _, err := bare.Read(make([]byte, 1)); !errors.Is(err, net.ErrClosed) {
				t.Errorf("reading a bare pipe: %v", err)
			}
		})
	}
}

func TestClientIsHeldThroughAnElection(t *testing.T) {
	for _, before := range []string{"", "dead"} {
		for _, winner := range []string{"a", "b"} {
			a, b := startNodes(t)
			b.stream(echo("b"))
			a.believe(before)
			conn := a.stream(echo("a"))()
			say(t, conn, "served by ")
			brokertest.Check(t, conn.CloseWrite())
			brokertest.Eventually(t, "the client waits", func() bool { return a.routes.Load() > 0 })
			a.serving.Store(winner == "a")
			a.believe(winner)
			brokertest.Equal(t, "answer", rest(t, conn), "served by "+winner)
		}
	}
}

func TestNodesThatDisagreeMakeNoLoop(t *testing.T) {
	a, b := startNodes(t)
	b.serving.Store(false)
	b.believe("a")
	b.stream(echo("b"))
	conn := a.stream(nil)()
	say(t, conn, "served by ")
	brokertest.Check(t, conn.CloseWrite())
	brokertest.Eventually(t, "a has asked again", func() bool { return a.dials.Load() > 2 })
	b.serving.Store(true)
	brokertest.Equal(t, "answer", rest(t, conn), "served by b")
	brokertest.Equal(t, "pipes from b", b.dials.Load(), 0)
}

func TestClientIsRefusedWithoutALeader(t *testing.T) {
	for _, leader := range []string{"none", "", "dead", "a"} {
		a, _ := startNodes(t)
		if a.believe(leader); leader != "none" {
			a.SetHold(time.Millisecond)
		}
		brokertest.Equal(t, "answer", rest(t, a.stream(nil)()), "")
	}
}

func TestPipeIsNilOnTheLeader(t *testing.T) {
	_, b := startNodes(t)
	if conn, err := b.Pipe(t.Context(), "test", visitor); conn != nil || err != nil {
		t.Errorf("got %v, %v", conn, err)
	}
}

func TestPipesCountAgainstTheLeadersLimit(t *testing.T) {
	a, b := startNodes(t)
	b.Limit = transports.NewConnLimit(1)
	b.stream(echo(""))
	first, err := a.Pipe(t.Context(), "test", visitor)
	brokertest.Check(t, err)
	if _, err := a.Pipe(t.Context(), "test", visitor); !errors.Is(err, proxy.ErrFull) {
		t.Errorf("a second pipe: %v", err)
	}
	brokertest.Check(t, first.Close())
	brokertest.Eventually(t, "the pipe is counted out", func() bool { return b.Limit.Open() == 0 })
}

func TestIdlePipesHoldNoBulkBuffer(t *testing.T) {
	const pipes = 50
	a, b := startNodes(t)
	b.stream(echo(""))
	dial := a.stream(nil)
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // the second empties the pools
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heap()
	for range pipes {
		conn := dial()
		for _, text := range []string{strings.Repeat("x", 2*proxy.WaitingBytes), "heartbeat"} {
			say(t, conn, text)
			hear(t, conn, text)
		}
	}
	if each := (heap() - before) / pipes; each > proxy.BulkBytes {
		t.Errorf("an idle pipe takes %d bytes, at both ends together", each)
	}
}

func FuzzReadPeer(f *testing.F) {
	frame := func(peer transports.Peer) []byte {
		text := proxy.EncodePeer(peer)
		return append(binary.BigEndian.AppendUint32(nil, uint32(len(text))), text...)
	}
	f.Add(frame(visitor))
	f.Add(frame(transports.Peer{}))
	f.Add([]byte("AMQP\x00\x00\x09\x01"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if peer, err := proxy.ReadPeer(bytes.NewReader(data)); err == nil {
			if again, err := proxy.ReadPeer(bytes.NewReader(frame(peer))); err != nil || again != peer {
				t.Errorf("%+v came back as %+v, %v", peer, again, err)
			}
		}
	})
}

func BenchmarkBulk(b *testing.B) {
	follower, leader := startNodes(b)
	chunk := make([]byte, proxy.BulkBytes)
	leader.stream(func(conn net.Conn, _ transports.Peer) {
		for err := error(nil); err == nil; {
			_, err = conn.Write(chunk)
		}
		_ = conn.Close()
	})
	conn, buf := follower.stream(nil)(), make([]byte, proxy.BulkBytes)
	b.SetBytes(proxy.BulkBytes)
	for b.Loop() {
		_, err := io.ReadFull(conn, buf)
		brokertest.Check(b, err)
	}
}
