package proxy_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warrenmq/warren/cluster/proxy"
	"github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/transports"
)

func TestMain(m *testing.M) { brokertest.RunWithoutLeaks(m) }

var visitor = transports.Peer{
	Remote: netip.MustParseAddrPort("192.0.2.7:4000"), Local: netip.MustParseAddrPort("[2001:db8::1]:5671"),
	Transport: "tls", MaxChannels: 9, CertName: "zoë", CertSubject: "CN=zoë,O=a\\,b",
}

var errMinority = errors.New("in a minority")

// testNode has real TLS between nodes, and a view of the leader that the test sets.
type testNode struct {
	*proxy.Proxy
	peers   map[string]*testNode
	tls     *tls.Config
	serving atomic.Bool
	routes  atomic.Int64
	dials   atomic.Int64

	mu       sync.Mutex
	leader   string // "" in an election, and "none" in a minority
	lost     chan struct{}
	services map[string]net.Listener
	t        testing.TB
}

// startNodes returns nodes a and b, of which b leads.
func startNodes(t testing.TB) (a, b *testNode) {
	cert := brokertest.Certify(t, pkix.Name{CommonName: "node"}, nil)
	config := &tls.Config{Certificates: []tls.Certificate{cert}, RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}
	config.RootCAs.AddCert(cert.Leaf)
	peers := map[string]*testNode{}
	for _, name := range []string{"a", "b"} {
		n := &testNode{peers: peers, tls: config, leader: "b", lost: make(chan struct{}), services: map[string]net.Listener{}, t: t}
		n.Proxy = proxy.New(n, name, slog.New(slog.DiscardHandler))
		t.Cleanup(n.Close)
		peers[name] = n
	}
	peers["b"].serving.Store(true)
	return peers["a"], peers["b"]
}

func (n *testNode) believe(leader string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	close(n.lost)
	n.leader, n.lost = leader, make(chan struct{})
}

func (n *testNode) Route(ctx context.Context) (string, <-chan struct{}, error) {
	for {
		n.mu.Lock()
		leader, lost := n.leader, n.lost
		n.mu.Unlock()
		n.routes.Add(1)
		if leader == "none" {
			return "", nil, errMinority
		} else if leader != "" {
			return leader, lost, nil
		}
		select {
		case <-lost:
		case <-ctx.Done():
			return "", nil, ctx.Err()
		}
	}
}

func (n *testNode) Handle(service string, serve func(net.Conn)) {
	n.services[service] = listen(n.t, func(conn net.Conn) { serve(tls.Server(conn, n.tls)) })
}

func (n *testNode) Dial(ctx context.Context, node, service string) (net.Conn, error) {
	n.dials.Add(1)
	if n.peers[node] == nil {
		return nil, errors.New("connection refused")
	}
	return (&tls.Dialer{Config: n.tls}).DialContext(ctx, "tcp", n.peers[node].services[service].Addr().String())
}

func listen(t testing.TB, serve func(net.Conn)) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	brokertest.Check(t, err)
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go serve(conn)
		}
	}()
	return l
}

// stream serves a protocol on the node, and returns what connects the visitor to it.
func (n *testNode) stream(serve transports.Handler) (dial func() *net.TCPConn) {
	handler := n.Handler("test", func() transports.Handler {
		if n.serving.Load() {
			return serve
		}
		return nil
	})
	addr := listen(n.t, func(conn net.Conn) { handler(conn, visitor) }).Addr().String()
	return func() *net.TCPConn { return connect(n.t, addr) }
}

func connect(t testing.TB, addr string) *net.TCPConn {
	conn, err := net.Dial("tcp", addr)
	brokertest.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	brokertest.Check(t, conn.SetDeadline(time.Now().Add(brokertest.Patience)))
	return conn.(*net.TCPConn)
}

// echo returns what it is sent, and signs off once the client has finished.
func echo(signature string) transports.Handler {
	return func(conn net.Conn, _ transports.Peer) {
		_, _ = io.CopyBuffer(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}, make([]byte, 512))
		_, _ = io.WriteString(conn, signature)
		_ = conn.Close()
	}
}

func say(t testing.TB, conn net.Conn, text string) {
	t.Helper()
	_, err := io.WriteString(conn, text)
	brokertest.Check(t, err)
}

func hear(t testing.TB, r io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(r, got)
	brokertest.Check(t, err)
	brokertest.Equal(t, "heard", string(got), want)
}

func rest(t testing.TB, r io.Reader) string {
	t.Helper()
	all, err := io.ReadAll(r)
	brokertest.Check(t, err)
	return string(all)
}
