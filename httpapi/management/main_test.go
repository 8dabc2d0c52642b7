package management_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/amqp"
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/store/journal"
	"github.com/warrenmq/warren/httpapi/management"
	"github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/internal/crashfs"
	"github.com/warrenmq/warren/transports"
)

func TestMain(m *testing.M) { brokertest.RunWithoutLeaks(m) }

var (
	check      = brokertest.Check
	everything = auth.Permissions{Configure: ".*", Write: ".*", Read: ".*"}
	loopback   = netip.MustParseAddrPort("127.0.0.1:1")
)

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	brokertest.Equal(t, what, got, want)
}

// rig is a broker on a disk that can crash, with the API on a real socket.
type rig struct {
	client  // as guest
	options management.Options

	fs     *crashfs.FS
	broker *core.Broker
	server *management.Server
	web    *httptest.Server
	amqp   *amqp.Server
	ports  atomic.Uint32
}

func start(t *testing.T, options management.Options) *rig {
	t.Parallel()
	return newRig(t, options)
}

func newRig(t testing.TB, options management.Options) *rig {
	options.Logger = slog.New(slog.DiscardHandler)
	r := &rig{options: options, fs: crashfs.New()}
	r.open(t)
	t.Cleanup(r.stop)
	return r
}

func (r *rig) open(t testing.TB) {
	var err error
	r.broker, err = core.Open(core.Options{Log: journal.Options{Dir: "data", FS: r.fs, SegmentBytes: 1 << 20}, Logger: r.options.Logger})
	check(t, err)
	r.server, r.amqp = management.New(r.broker, r.options), amqp.NewServer(r.broker, amqp.Options{Logger: r.options.Logger})
	r.web = httptest.NewUnstartedServer(r.server)
	r.web.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		return transports.WithPeer(ctx, transports.Peer{Remote: loopback})
	}
	r.web.Start()
	r.client = client{t, r.web.Client(), r.web.URL, http.Header{}}.as("guest", "guest")
}

func (r *rig) stop() {
	r.broker.BeginShutdown()
	r.amqp.Close("the test is over")
	r.server.Close()
	r.web.Close()
	_ = r.broker.Close() // the disk may have crashed
}

// crash cuts the power and starts again.
func (r *rig) crash(seed uint64) {
	left := r.fs.Crash(seed)
	r.stop()
	r.fs = left
	r.open(r.t)
}

// dial connects over AMQP, and returns the connection's name too.
func (r *rig) dial(user, password, vhost string) (*amqp091.Connection, string, error) {
	peer := transports.Peer{Remote: netip.AddrPortFrom(loopback.Addr(), uint16(1000+r.ports.Add(1))), Local: loopback, Transport: "tcp"}
	near, far := net.Pipe()
	go r.amqp.Serve(far, peer)
	conn, err := amqp091.Open(near, amqp091.Config{
		Vhost: vhost, SASL: []amqp091.Authentication{&amqp091.PlainAuth{Username: user, Password: password}},
		Properties: amqp091.Table{"connection_name": "client of " + user},
	})
	r.t.Cleanup(func() { _ = near.Close() })
	return conn, peer.Remote.String() + " -> " + peer.Local.String(), err
}

// user makes one whose password is its name.
func (r *rig) user(name, vhost string, tags ...string) client {
	check(r.t, r.broker.DefineUser(core.UserSpec{Name: name, Hash: auth.HashPublicPassword(name), Tags: tags}))
	check(r.t, r.broker.SetPermissions(name, vhost, everything))
	return r.as(name, name)
}

// client calls the API. A path follows /api/, unless it starts with a slash.
type client struct {
	t      testing.TB
	http   *http.Client
	base   string
	header http.Header
}

func (c client) with(name, value string) client {
	c.header = c.header.Clone()
	if c.header.Set(name, value); value == "" {
		c.header.Del(name)
	}
	return c
}

func (c client) as(user, password string) client {
	return c.with("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
}

func (c client) request(line, body string) *http.Request {
	c.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	if !strings.HasPrefix(path, "/") {
		path = "/api/" + path
	}
	req, err := http.NewRequest(method, c.base+path, strings.NewReader(body))
	check(c.t, err)
	if req.Header = c.header.Clone(); c.header.Get("Host") != "" {
		req.Host = c.header.Get("Host")
	}
	return req
}

type reply struct {
	t      testing.TB
	line   string
	status int
	header http.Header
	body   string
}

// do fails the test if an answer claims to be JSON and is not.
func (c client) do(line, body string) reply {
	c.t.Helper()
	res, err := c.http.Do(c.request(line, body))
	check(c.t, err)
	defer res.Body.Close()
	data, err := io.ReadAll(res.Body)
	check(c.t, err)
	if res.Header.Get("Content-Type") == "application/json" && len(data) > 0 && (!json.Valid(data) || strings.ToValidUTF8(string(data), "") != string(data)) {
		c.t.Fatalf("%s: not JSON: %q", line, data)
	}
	return reply{c.t, line, res.StatusCode, res.Header, strings.TrimSpace(string(data))}
}

// is wants a status, and a body that holds the texts.
func (r reply) is(status int, texts ...string) reply {
	r.t.Helper()
	for _, text := range append(texts, "") {
		if r.status != status || !strings.Contains(r.body, text) {
			r.t.Fatalf("%.200s: got %d %.2000s, want %d with %s", r.line, r.status, r.body, status, text)
		}
	}
	return r
}

// shows wants a GET to answer exactly this.
func (c client) shows(path, want string) {
	c.t.Helper()
	equal(c.t, path, c.do("GET "+path, "").is(200).body, want)
}

func decode[T any](r reply) (v T) {
	r.t.Helper()
	check(r.t, json.Unmarshal([]byte(r.is(200).body), &v))
	return v
}

// send publishes persistent messages to a queue of the vhost /.
func (c client) send(queue string, bodies ...string) {
	c.t.Helper()
	for _, body := range bodies {
		c.do("POST exchanges/%2F/amq.default/publish",
			`{"routing_key": "`+queue+`", "properties": {"delivery_mode": 2}, "payload": "`+body+`", "payload_encoding": "string"}`).is(200, `"routed":true`)
	}
}
