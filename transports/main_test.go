package transports

import (
	"bytes"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func noise(seed byte, n int) []byte {
	b := make([]byte, n)
	must(rand.NewChaCha8([32]byte{seed}).Read(b))
	return b
}

type logLines struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (l *logLines) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buf.Write(p)
}

func (l *logLines) count(text string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(l.buf.String(), text)
}

func (l *logLines) logger() *slog.Logger { return slog.New(slog.NewTextHandler(l, nil)) }

type accepted struct {
	net.Conn
	peer Peer
}

// testListener passes on each connection that its Handler is given.
type testListener struct {
	*Listener
	t     testing.TB
	conns chan accepted
	log   logLines
}

func listen(t testing.TB, cfg ListenConfig) *testListener {
	l := &testListener{t: t, conns: make(chan accepted, 16)}
	cfg.Addr, cfg.Logger = "127.0.0.1:0", l.log.logger()
	l.Listener = must(Listen(cfg))
	l.start()
	return l
}

func (l *testListener) start() {
	served := make(chan error)
	go func() { served <- l.Serve(func(conn net.Conn, peer Peer) { l.conns <- accepted{conn, peer} }) }()
	l.t.Cleanup(func() {
		if closeErr, serveErr := l.Close(), <-served; closeErr != nil || serveErr != nil {
			l.t.Errorf("Close = %v, Serve = %v", closeErr, serveErr)
		}
		l.Wait()
	})
}

func (l *testListener) dial() net.Conn {
	conn := must(net.Dial("tcp", l.Addr().String()))
	l.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (l *testListener) next() accepted {
	a := <-l.conns
	l.t.Cleanup(func() { _ = a.Close() })
	return a
}

// wantClosed waits for the other end to close conn.
func wantClosed(t *testing.T, conn net.Conn) {
	t.Helper()
	if data, _ := io.ReadAll(conn); len(data) > 0 {
		t.Errorf("read %q, want a close", data)
	}
}

func tcpPair(t testing.TB) (server, client net.Conn) {
	l := listen(t, ListenConfig{})
	client = l.dial()
	return l.next().Conn, client
}

func pipePair(t testing.TB) (server, client net.Conn) {
	server, client = net.Pipe()
	t.Cleanup(func() { _, _ = server.Close(), client.Close() })
	return server, client
}

func onEachTransport(t *testing.T, test func(t *testing.T, server, client net.Conn)) {
	for name, pair := range map[string]func(testing.TB) (net.Conn, net.Conn){"tcp": tcpPair, "tls": tlsPair, "pipe": pipePair} {
		t.Run(name, func(t *testing.T) {
			server, client := pair(t)
			test(t, server, client)
		})
	}
}
