package proxy_test

import (
	"bufio"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/warrenmq/warren/cluster/proxy"
	"github.com/warrenmq/warren/httpapi"
	"github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/transports"
)

// web serves h under /v1/ on the node, and returns the address at which a client is peer.
func (n *testNode) web(peer transports.Peer, h http.HandlerFunc) string {
	var server *httpapi.Server
	proxied := n.HTTP(func() http.Handler {
		if n.serving.Load() {
			return h
		}
		return nil
	}, func(conn net.Conn, peer transports.Peer) { server.Serve(conn, peer) })
	server = httpapi.NewServer(httpapi.Options{Logger: slog.New(slog.DiscardHandler), APIs: proxied})
	n.t.Cleanup(server.Close)
	return listen(n.t, func(conn net.Conn) { server.Serve(conn, peer) }).Addr().String()
}

type reply struct {
	status int
	header http.Header
	body   string
}

// ask sends the text of a request as it is.
func ask(t *testing.T, addr, request string) reply {
	t.Helper()
	conn := connect(t, addr)
	say(t, conn, request)
	return answerOn(t, conn)
}

func answerOn(t *testing.T, conn net.Conn) reply {
	t.Helper()
	answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
	brokertest.Check(t, err)
	defer func() { _ = answer.Body.Close() }()
	return reply{answer.StatusCode, answer.Header, rest(t, answer.Body)}
}

func describe(w http.ResponseWriter, req *http.Request) {
	var rules transports.WebRules
	body, _ := io.ReadAll(req.Body)
	for _, name := range []string{proxy.ViaHeader, proxy.PeerHeader, "Connection"} {
		req.Header.Del(name)
	}
	_, _ = fmt.Fprintf(w, "%s %s %s %q %v %+v %v", req.Method, req.Host, req.RequestURI, body, req.Header, rules.Peer(req), rules.Allows(req))
}

func TestRequestLooksAsIfMadeToTheLeader(t *testing.T) {
	local := transports.Peer{Remote: netip.MustParseAddrPort("127.0.0.1:9"), Transport: "tcp"}
	claim := proxy.PeerHeader + ": " + base64.StdEncoding.EncodeToString(proxy.EncodePeer(local))
	for _, peer := range []transports.Peer{visitor, local} {
		a, b := startNodes(t)
		direct, follower := b.web(peer, describe), a.web(peer, nil)
		for _, head := range []string{
			"Host: localhost",
			"Host: broker.example:15672\r\nOrigin: https://broker.example:15672",
			"Host: broker.example:15672\r\nOrigin: http://broker.example:15672",
			"Host: localhost\r\nX-Forwarded-For: 192.0.2.9\r\nForwarded: for=192.0.2.9",
			"Host: localhost\r\nOrigin: https://other.example\r\nVia: 1.1 edge\r\nConnection: Origin, Via",
			"Host: localhost\r\n" + claim,
		} {
			request := "POST /v1/queues/a%2Fb?key=x;y&z=%zz HTTP/1.1\r\n" + head + "\r\nContent-Length: 2\r\n\r\nhi"
			got := ask(t, follower, request).body
			brokertest.Equal(t, head, got, ask(t, direct, request).body)
			if !strings.Contains(got, "Remote:"+peer.Remote.String()) {
				t.Errorf("%s: the leader saw %s", head, got)
			}
		}
	}
}

func TestAnswerIsStreamedUntilTheClientLeaves(t *testing.T) {
	var h2c http.Protocols
	h2c.SetUnencryptedHTTP2(true)
	for _, transport := range []*http.Transport{{}, {Protocols: &h2c}} {
		a, b := startNodes(t)
		left := make(chan bool, 1)
		b.web(visitor, func(w http.ResponseWriter, req *http.Request) {
			_, _ = io.WriteString(w, "via "+req.Header.Get(proxy.ViaHeader))
			_ = http.NewResponseController(w).Flush()
			<-req.Context().Done()
			left <- true
		})
		ctx, leave := context.WithCancel(t.Context())
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+a.web(visitor, nil)+"/v1/events", strings.NewReader("body"))
		brokertest.Check(t, err)
		answer, err := transport.RoundTrip(req)
		brokertest.Check(t, err)
		hear(t, answer.Body, "via a")
		leave()
		brokertest.Receive(t, left)
		_ = answer.Body.Close()
		transport.CloseIdleConnections()
	}
}

func TestRefusalDoesNotWaitForTheBody(t *testing.T) {
	a, b := startNodes(t)
	b.web(visitor, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "too large", http.StatusRequestEntityTooLarge)
	})
	conn := connect(t, a.web(visitor, nil))
	say(t, conn, "POST /v1/x HTTP/1.1\r\nHost: h\r\nContent-Length: 99999999\r\n\r\n"+strings.Repeat("x", 10_000))
	brokertest.Equal(t, "answer", answerOn(t, conn).body, "too large\n")
}

func TestRequestIsHeldThroughAnElection(t *testing.T) {
	for _, winner := range []string{"a", "b"} {
		a, b := startNodes(t)
		sign := func(name string) http.HandlerFunc {
			return func(w http.ResponseWriter, req *http.Request) {
				body, _ := io.ReadAll(req.Body)
				_, _ = io.WriteString(w, string(body)+name)
			}
		}
		b.web(visitor, sign("b"))
		a.believe("dead")
		conn := connect(t, a.web(visitor, sign("a")))
		say(t, conn, "POST /v1/x HTTP/1.1\r\nHost: h\r\nContent-Length: 3\r\n\r\nby ")
		brokertest.Eventually(t, "the request waits", func() bool { return a.routes.Load() > 0 })
		a.serving.Store(winner == "a")
		a.believe(winner)
		brokertest.Equal(t, "answer", answerOn(t, conn).body, "by "+winner)
	}
}

func TestUnavailableSaysWhy(t *testing.T) {
	const request = "POST /v1/x HTTP/1.1\r\nHost: h\r\n\r\n"
	expect := func(t *testing.T, answer reply, text string) {
		t.Helper()
		if answer.status != http.StatusServiceUnavailable || answer.header.Get("Retry-After") == "" || !strings.Contains(answer.body, text) {
			t.Errorf("got %+v, want %q", answer, text)
		}
	}
	t.Run("minority", func(t *testing.T) {
		a, _ := startNodes(t)
		a.believe("none")
		expect(t, ask(t, a.web(visitor, nil), request), "cannot reach a leader")
	})
	t.Run("lost midway", func(t *testing.T) {
		a, b := startNodes(t)
		b.web(visitor, func(_ http.ResponseWriter, req *http.Request) {
			a.believe("")
			<-req.Context().Done()
		})
		expect(t, ask(t, a.web(visitor, nil), request), "may or may not have taken effect")
	})
	t.Run("deposed", func(t *testing.T) {
		a, b := startNodes(t)
		b.web(visitor, describe)
		conn := connect(t, a.web(visitor, nil))
		say(t, conn, request)
		answerOn(t, conn)
		b.serving.Store(false)
		b.believe("a")
		say(t, conn, request)
		expect(t, answerOn(t, conn), "leader is changing")
		brokertest.Equal(t, "pipes from b", b.dials.Load(), 0)
	})
}
