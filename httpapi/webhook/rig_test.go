package webhook

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store/journal"
	"github.com/warrenmq/warren/internal/crashfs"
)

var everything = auth.Permissions{Configure: ".*", Write: ".*", Read: ".*"}

// rig is a broker with the queue "q" and the user "ann", and a runner on it.
type rig struct {
	t       *testing.T
	fs      *crashfs.FS
	options Options
	broker  *core.Broker
	runner  *Runner
}

func newRig(t *testing.T, options Options) *rig {
	options.Logger = slog.New(slog.DiscardHandler)
	r := &rig{t: t, fs: crashfs.New(), options: options}
	r.start()
	t.Cleanup(r.stop)
	r.check(r.broker.PutUser("ann", ""))
	r.check(r.broker.SetPermissions("ann", "/", everything))
	r.declare("q", nil)
	return r
}

func (r *rig) start() {
	var err error
	r.broker, err = core.Open(core.Options{Log: journal.Options{Dir: "data", FS: r.fs}, Logger: r.options.Logger})
	r.check(err)
	r.runner = Start(r.broker, r.options)
}

func (r *rig) stop() {
	r.runner.Close()
	_ = r.broker.Close() // the test may have crashed the disk
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// as makes calls in a session of a user's, and waits until they are safe.
func (r *rig) as(user string, calls func(*core.Session) error) {
	r.t.Helper()
	id, err := r.broker.Login(core.Credentials{User: user, Certified: true, From: netip.IPv6Loopback()})
	r.check(err)
	conn, err := r.broker.Connect(id, "/")
	r.check(err)
	defer conn.Close()
	idle := new(inbox)
	out := r.broker.NewOutput(idle)
	s := conn.NewSession(out, idle)
	defer out.Flush()
	defer s.Close()
	r.check(calls(s))
	r.check(s.AwaitSafe())
}

func (r *rig) declare(queue string, args message.Table) {
	r.as("guest", func(s *core.Session) error {
		_, err := s.DeclareQueue(core.QueueSpec{Name: queue, Durable: true, Args: args})
		return err
	})
}

var persistent = message.Properties(nil).WithOctet(message.DeliveryMode, message.ModePersistent)

func (r *rig) publish(m message.Message) {
	r.as("guest", func(s *core.Session) error { return s.Publish(m, false) })
}

func (r *rig) send(queue string, bodies ...string) {
	for _, body := range bodies {
		r.publish(message.New("", queue, persistent, []byte(body)))
	}
}

// put makes ann's webhook "h", filling in what the test leaves out.
func (r *rig) put(hook core.Webhook) core.Webhook {
	if hook.Name, hook.Secret = "h", NewSecret(); hook.URL == "" {
		hook.URL = "http://target.test/in"
	}
	if hook.Queue == "" {
		hook.Queue = "q"
	}
	r.as("ann", func(s *core.Session) (err error) {
		hook, err = s.PutWebhook(hook)
		return err
	})
	r.runner.Sync()
	return hook
}

func (r *rig) status() Status { return r.runner.Status("/", "h") }

func (r *rig) expectQueue(queue string, ready, unacked, delayed int) {
	r.t.Helper()
	var info core.QueueInfo
	r.as("guest", func(s *core.Session) (err error) {
		info, err = s.InspectQueue(queue)
		return err
	})
	equal(r.t, "ready, unacked and delayed in "+queue, []int{info.Ready, info.Unacked, info.Delayed}, []int{ready, unacked, delayed})
}

// call is a request that a target got.
type call struct {
	at     time.Time
	path   string
	header http.Header
	body   string
}

// target records its calls and lets the test answer them.
type target struct {
	answer func(w http.ResponseWriter, req *http.Request, c call)

	mu    sync.Mutex
	calls []call
}

func (g *target) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	c := call{time.Now(), req.URL.Path, req.Header, string(body)}
	g.mu.Lock()
	g.calls = append(g.calls, c)
	g.mu.Unlock()
	if g.answer != nil {
		g.answer(w, req, c)
	}
}

func (g *target) seen() []call {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.calls)
}

func (g *target) bodies() (sorted []string) {
	for _, c := range g.seen() {
		sorted = append(sorted, c.body)
	}
	slices.Sort(sorted)
	return sorted
}

// pipes is a network in memory, on which every address is one listener.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error   { close(p); return nil }
func (p pipes) Addr() net.Addr { return &net.TCPAddr{} }

func (p pipes) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	p <- far
	return near, nil
}

// inFakeTime runs a test whose webhooks all lead to g, with no socket.
func inFakeTime(t *testing.T, g *target, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		network, server := make(pipes), &http.Server{Handler: g}
		go func() { _ = server.Serve(network) }()
		synctest.Wait()
		t.Cleanup(func() {
			synctest.Wait()
			_ = server.Close()
		})
		test(t, newRig(t, Options{dial: network.dial}))
	})
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}
