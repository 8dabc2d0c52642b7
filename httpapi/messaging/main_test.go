package messaging_test

import (
	"bufio"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/store/journal"
	"github.com/warrenmq/warren/httpapi"
	"github.com/warrenmq/warren/httpapi/api"
	"github.com/warrenmq/warren/httpapi/messaging"
	"github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/internal/crashfs"
	"github.com/warrenmq/warren/transports"
)

func TestMain(m *testing.M) { brokertest.RunWithoutLeaks(m) }

var (
	check      = brokertest.Check
	everything = warren.Permissions{Configure: ".*", Write: ".*", Read: ".*"}
)

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	brokertest.Equal(t, what, got, want)
}

// client calls the API. Its paths follow /v1.
type client struct {
	t      testing.TB
	http   *http.Client
	base   string
	header http.Header
}

func newClient(t testing.TB, transport *http.Transport, addr string) client {
	t.Cleanup(transport.CloseIdleConnections)
	return client{t, &http.Client{Transport: transport}, "http://" + addr + "/v1", http.Header{}}.as("guest", "guest")
}

// start runs a broker on real sockets, with the queue "q".
func start(t *testing.T, config warren.Config) (*brokertest.Broker, client) {
	t.Parallel()
	config.HTTP, config.STOMP = "0", "0"
	b := brokertest.Start(t, config)
	c := newClient(t, &http.Transport{}, b.Addr("http"))
	c.declare("q", "")
	return b, c
}

// rig is a broker with the queue "q", on pipes, a fake clock and a disk that can crash.
type rig struct {
	client
	memoryLimit int64 // from the next start on

	fs        *crashfs.FS
	broker    *core.Broker
	messaging *messaging.Server
	server    *httpapi.Server
}

func inBubble(t *testing.T, test func(*testing.T, *rig)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{fs: crashfs.New()}
		r.start(t)
		t.Cleanup(r.stop)
		r.client = newClient(t, &http.Transport{DialContext: r.dial}, "localhost")
		r.declare("q", "")
		test(t, r)
	})
}

func (r *rig) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	r.server.Serve(far, transports.Peer{Remote: netip.MustParseAddrPort("127.0.0.1:1")})
	return near, nil
}

func (r *rig) start(t testing.TB) {
	logger := slog.New(slog.DiscardHandler)
	var err error
	r.broker, err = core.Open(core.Options{Log: journal.Options{Dir: "data", FS: r.fs, SegmentBytes: 1 << 20}, Logger: logger, MemoryLimit: r.memoryLimit})
	check(t, err)
	handler := messaging.New(r.broker, messaging.Options{Logger: logger})
	r.messaging, r.server = handler, httpapi.NewServer(httpapi.Options{Logger: logger, APIs: handler})
}

func (r *rig) stop() {
	r.broker.BeginShutdown()
	r.messaging.Close()
	_ = r.broker.Close() // the disk may have crashed
	r.server.Close()
}

// crash cuts the power and starts again.
func (r *rig) crash(seed uint64) {
	left := r.fs.Crash(seed)
	r.stop()
	r.http.CloseIdleConnections()
	r.fs = left
	r.start(r.t)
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

func (c client) token(spec string) string {
	c.t.Helper()
	return decode[api.Token](c.do("POST /tokens", spec), 200).Token
}

func (c client) bearer(token string) client { return c.with("Authorization", "Bearer "+token) }

// request takes a method and a path, with a space between.
func (c client) request(ctx context.Context, call string, body io.Reader) (*http.Response, error) {
	method, path, _ := strings.Cut(call, " ")
	req, err := http.NewRequestWithContext(ctx, method, c.base+path, body)
	if err != nil {
		return nil, err
	}
	req.Header, req.Host = c.header.Clone(), c.header.Get("Host")
	return c.http.Do(req)
}

type response struct {
	t      testing.TB
	call   string
	status int // 0 if the request failed, and then the body says why
	header http.Header
	body   string
}

func (c client) try(ctx context.Context, call string, body io.Reader) response {
	resp, err := c.request(ctx, call, body)
	if err != nil {
		return response{t: c.t, call: call, body: err.Error()}
	}
	defer func() { _ = resp.Body.Close() }()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		return response{t: c.t, call: call, body: err.Error()}
	}
	return response{c.t, call, resp.StatusCode, resp.Header, string(data)}
}

func (c client) do(call, body string) response {
	return c.try(c.t.Context(), call, strings.NewReader(body))
}

func (c client) background(ctx context.Context, call string) <-chan response {
	done := make(chan response, 1)
	go func() { done <- c.try(ctx, call, nil) }()
	return done
}

func (r response) expect(status int) response {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("%.200s: got %d %.500s, want %d", r.call, r.status, r.body, status)
	}
	return r
}

// is wants exactly this answer.
func (r response) is(status int, body string) {
	r.t.Helper()
	equal(r.t, r.call, strings.TrimSpace(r.expect(status).body), body)
}

// refused wants a problem document whose detail has this text.
func (r response) refused(status int, text string) {
	r.t.Helper()
	p := decode[api.Problem](r, status)
	if r.header.Get("Content-Type") != api.ProblemType || p.Status != status || p.Title == "" || !strings.Contains(p.Detail, text) {
		r.t.Fatalf("%.200s: got %s, want a problem with %q", r.call, r.body, text)
	}
}

func decode[T any](r response, status int) T {
	r.t.Helper()
	return parse[T](r.t, r.expect(status).body)
}

func parse[T any](t testing.TB, text string) (v T) {
	t.Helper()
	check(t, json.Unmarshal([]byte(text), &v))
	return v
}

func toJSON[T any](v T) string {
	data, _ := json.Marshal(v)
	return string(data)
}

func (c client) declare(queue, body string) {
	c.t.Helper()
	c.do("PUT /queues/"+queue, body).expect(201)
}

func (c client) send(queue string, bodies ...string) {
	c.t.Helper()
	for _, body := range bodies {
		c.do("POST /queues/"+queue+"/messages", body).expect(201)
	}
}

// flood publishes many like messages to the target, which is part of a JSON object.
func (c client) flood(target string, count int, body string) {
	c.t.Helper()
	for ; count > 0; count -= api.MaxBatch {
		items := strings.Repeat(fmt.Sprintf(`,{%s, "body": %q}`, target, body), min(count, api.MaxBatch))
		for _, result := range decode[api.PublishResults](c.do("POST /publish", `{"messages": [`+items[1:]+`]}`), 200).Results {
			if result.Status != 201 {
				c.t.Fatalf("got %+v", result)
			}
		}
	}
}

func (c client) receive(queue, query string) []api.Message {
	c.t.Helper()
	return decode[api.Received](c.do("POST /queues/"+queue+"/receive?"+query, ""), 200).Messages
}

func (c client) one(queue, query string) api.Message {
	c.t.Helper()
	got := c.receive(queue, query)
	equal(c.t, "messages", len(got), 1)
	return got[0]
}

func (c client) settle(queue string, req api.SettleRequest) api.Settled {
	c.t.Helper()
	return decode[api.Settled](c.do("POST /queues/"+queue+"/settle", toJSON(req)), 200)
}

func (c client) ack(queue string, messages ...api.Message) {
	c.t.Helper()
	equal(c.t, "unknown leases", c.settle(queue, api.SettleRequest{Ack: leases(messages...)}).Unknown, nil)
}

func (c client) inspect(queue string) api.Queue {
	c.t.Helper()
	return decode[api.Queue](c.do("GET /queues/"+queue, ""), 200)
}

func (c client) counts(queue string, ready, unacked, delayed int) {
	c.t.Helper()
	q := c.inspect(queue)
	equal(c.t, "ready, unacked and delayed", []int{q.Ready, q.Unacked, q.Delayed}, []int{ready, unacked, delayed})
}

func bodies(messages []api.Message) (all []string) {
	for _, m := range messages {
		all = append(all, string(m.Bytes()))
	}
	return all
}

func leases(messages ...api.Message) (all []string) {
	for _, m := range messages {
		all = append(all, m.Lease)
	}
	return all
}

// stream reads server-sent events as a browser does, and only when asked to.
type stream struct {
	t      testing.TB
	lines  *bufio.Reader
	hangUp func()
	lastID string
}

type event struct{ Name, Data string }

func (c client) events(path string) *stream {
	c.t.Helper()
	resp, err := c.request(c.t.Context(), "GET "+path, nil) //nolint:bodyclose // hangUp does
	check(c.t, err)
	s := &stream{t: c.t, lines: bufio.NewReader(resp.Body), hangUp: func() { _ = resp.Body.Close() }}
	c.t.Cleanup(s.hangUp)
	equal(c.t, path, fmt.Sprint(resp.StatusCode, " ", resp.Header.Get("Content-Type")), "200 text/event-stream")
	return s
}

// block reads up to an empty line. At the end of the stream it returns the name "end".
func (s *stream) block() (e event) {
	for {
		line, err := s.lines.ReadString('\n')
		if err != nil {
			return event{"end", "end"}
		}
		if strings.Contains(line, "\r") {
			s.t.Fatalf("a browser would split %q", line)
		}
		switch name, value, _ := strings.Cut(line[:len(line)-1], ": "); name {
		case "":
			return e
		case "event":
			e.Name = value
		case "data":
			e.Data += value
		case "id":
			s.lastID = value
		}
	}
}

func (s *stream) next() (e event) {
	for e.Data == "" {
		e = s.block()
	}
	return e
}

func (s *stream) expect(name string) string {
	s.t.Helper()
	e := s.next()
	if e.Name != name {
		s.t.Fatalf("got the event %.300q, want one named %q", e, name)
	}
	return e.Data
}

func (s *stream) message(body string) api.Message {
	s.t.Helper()
	m := parse[api.Message](s.t, s.expect(""))
	equal(s.t, "body", string(m.Bytes()), body)
	return m
}

func (s *stream) fails(status int) {
	s.t.Helper()
	equal(s.t, "status", parse[api.Problem](s.t, s.expect("problem")).Status, status)
	s.expect("end")
}
