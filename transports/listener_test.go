package transports

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"net/netip"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestPeerOfPlainTCP(t *testing.T) {
	l := listen(t, ListenConfig{})
	client := l.dial()
	want := Peer{Remote: netip.MustParseAddrPort(client.LocalAddr().String()), Local: netip.MustParseAddrPort(l.Addr().String()), Transport: "tcp"}
	if got := l.next().peer; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestLimitIsSharedAndHeldUntilClose(t *testing.T) {
	limit := NewConnLimit(1)
	a, b := listen(t, ListenConfig{Limit: limit}), listen(t, ListenConfig{Limit: limit})
	a.dial()
	first := a.next()
	for range 3 {
		wantClosed(t, b.dial())
	}
	if b.log.count("limit=1") == 0 {
		t.Error("no warning named the limit")
	}
	_, _ = first.Close(), first.Close()
	if n := limit.Open(); n != 0 {
		t.Fatalf("%d open after closing twice", n)
	}
	b.dial()
	b.next()
}

func TestDefaultLimitLeavesAReserve(t *testing.T) {
	if n := NewConnLimit(0).Max(); n <= 0 || n >= descriptorLimit() {
		t.Errorf("%d connections for %d descriptors", n, descriptorLimit())
	}
}

func TestWarningsAreThrottled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log logLines
		var th Throttle
		for range 11 {
			th.Warn(log.logger(), "trouble")
			time.Sleep(time.Second)
		}
		if log.count("trouble") != 2 || log.count("similar_not_logged=9") != 1 {
			t.Errorf("logged:\n%s", &log.buf)
		}
	})
}

type exhaustedSocket struct {
	net.Listener
	failures int
}

func (s *exhaustedSocket) Accept() (net.Conn, error) {
	if s.failures--; s.failures >= 0 {
		return nil, syscall.EMFILE
	}
	return s.Listener.Accept()
}

func TestServeOutlastsALackOfDescriptors(t *testing.T) {
	l := &testListener{t: t, conns: make(chan accepted, 1)}
	l.Listener = must(Listen(ListenConfig{Addr: "127.0.0.1:0", Logger: l.log.logger()}))
	l.socket = &exhaustedSocket{l.socket, 3}
	l.start()
	l.dial()
	l.next()
	if l.log.count("cannot accept") == 0 {
		t.Error("the failure was not logged")
	}
}

func TestSilentClientsTimeOut(t *testing.T) {
	for _, cfg := range []ListenConfig{{TLS: &tls.Config{}}, {TrustedProxies: loopbackProxies}} {
		cfg.HandshakeTimeout = time.Millisecond
		l := listen(t, cfg)
		wantClosed(t, l.dial())
		if len(l.conns) != 0 || l.cfg.Limit.Open() != 0 {
			t.Error("the connection was handled, or is still counted")
		}
	}
}

func TestCloseAbortsHandshakesOnly(t *testing.T) {
	l := listen(t, ListenConfig{TrustedProxies: loopbackProxies, HandshakeTimeout: time.Hour})
	silent, client := l.dial(), l.dial()
	must(client.Write([]byte("A")))
	server := l.next()
	for l.cfg.Limit.Open() < 2 {
		runtime.Gosched()
	}
	if err := l.Close(); err != nil || l.cfg.Limit.Open() != 1 {
		t.Errorf("Close = %v, leaving %d open", err, l.cfg.Limit.Open())
	}
	wantClosed(t, silent)
	must(server.Write([]byte("B")))
	must(io.ReadFull(client, make([]byte, 1)))
}

func TestCloseGentlyDeliversTheLastWords(t *testing.T) {
	for _, pair := range []func(testing.TB) (net.Conn, net.Conn){tcpPair, tlsPair} {
		server, client := pair(t)
		words, closed := noise(1, 1<<20), make(chan struct{})
		must(io.WriteString(client, strings.Repeat("never read", 100)))
		go func() {
			defer close(closed)
			must(server.Write(words))
			CloseGently(server, time.Now().Add(time.Hour))
		}()
		if got, err := io.ReadAll(client); err != nil || !bytes.Equal(got, words) {
			t.Errorf("%T: read %d of %d bytes: %v", server, len(got), len(words), err)
		}
		_ = client.Close()
		<-closed
	}
}

func TestCloseGentlyGivesUp(t *testing.T) {
	onEachTransport(t, func(t *testing.T, server, _ net.Conn) {
		CloseGently(server, time.Now().Add(time.Millisecond))
		if server.SetDeadline(time.Time{}) == nil {
			t.Error("still open")
		}
	})
}
