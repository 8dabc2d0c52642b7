package core_test

import (
	"log/slog"
	"net/netip"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store/journal"
	"github.com/warrenmq/warren/core/store/vfs"
	"github.com/warrenmq/warren/internal/crashfs"
)

// rig is a broker on a crashable file system, for use inside a synctest bubble.
// Its clients hear from the broker only during settle.
type rig struct {
	t       testing.TB
	fs      *crashfs.FS
	options core.Options
	broker  *core.Broker // nil while stopped
	clients []*client
	wrapFS  func(vfs.FS) vfs.FS          // may be nil
	lend    func() (*journal.Log, error) // likewise
}

// newRig returns a stopped rig, which is stopped again when the test ends.
func newRig(t testing.TB, options core.Options) *rig {
	options.Log.Dir, options.Logger = "data", slog.New(slog.DiscardHandler)
	r := &rig{t: t, fs: crashfs.New(), options: options}
	t.Cleanup(func() { _ = r.stop() }) // the test may have broken the disk
	return r
}

// withRig runs a test in a bubble, with a started broker.
func withRig(t *testing.T, options core.Options, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, options)
		r.check(r.start())
		test(t, r)
	})
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) start() (err error) {
	if r.options.Log.FS = r.fs; r.wrapFS != nil {
		r.options.Log.FS = r.wrapFS(r.fs)
	}
	if r.lend != nil {
		if r.options.Lent, err = r.lend(); err != nil {
			return err
		}
	}
	r.broker, err = core.Open(r.options)
	return err
}

func (r *rig) stop() error {
	b := r.broker
	if b == nil {
		return nil
	}
	b.BeginShutdown()
	for len(r.clients) > 0 {
		r.clients[0].disconnect()
	}
	r.broker = nil
	return b.Close()
}

func (r *rig) restart() {
	r.t.Helper()
	r.check(r.stop())
	r.check(r.start())
}

// crash cuts the power and leaves the rig stopped. The seed chooses what
// survives of the writes that were not synced.
func (r *rig) crash(seed uint64) {
	r.fs = r.fs.Crash(seed)
	_ = r.stop() // its disk is gone
}

// settle completes the clients' calls, and returns once they have heard all
// that the broker has to say at this time.
func (r *rig) settle() {
	for _, c := range r.clients {
		c.out.Flush()
	}
	for again := true; again; {
		again = false
		synctest.Wait()
		// Pulling only when told to makes a lost wake-up show.
		for _, c := range r.clients {
			if c.writer.woken.Swap(false) {
				for again = true; c.out.Pull(); {
				}
			}
		}
	}
}

func (r *rig) sleep(d time.Duration) {
	r.settle()
	time.Sleep(d)
	r.settle()
}

type wakeFlag struct{ woken atomic.Bool }

func (w *wakeFlag) Wake()  { w.woken.Store(true) }
func (w *wakeFlag) Flush() { w.woken.Store(true) }

// client is a connection with one session.
type client struct {
	*core.Session
	heard

	rig    *rig
	conn   *core.Connection
	out    *core.Output
	writer wakeFlag
}

// connect logs in as guest.
func (r *rig) connect() *client {
	r.t.Helper()
	id, err := r.broker.Login(core.Credentials{User: "guest", Password: "guest", From: netip.IPv6Loopback()})
	r.check(err)
	conn, err := r.broker.Connect(id, core.DefaultVHost)
	r.check(err)
	return r.attach(conn)
}

func (r *rig) attach(conn *core.Connection) *client {
	c := &client{rig: r, conn: conn}
	c.out = r.broker.NewOutput(&c.writer)
	c.Session = c.conn.NewSession(c.out, (*heardSink)(&c.heard))
	r.clients = append(r.clients, c)
	return c
}

func (c *client) disconnect() {
	c.out.Interrupt()
	c.Close()
	c.out.Flush()
	c.conn.Close()
	c.rig.clients = slices.DeleteFunc(c.rig.clients, func(other *client) bool { return other == c })
}

// declare makes a durable queue.
func (c *client) declare(name string, args message.Table) {
	c.rig.t.Helper()
	_, err := c.DeclareQueue(core.QueueSpec{Name: name, Durable: true, Args: args})
	c.rig.check(err)
}

// send publishes a persistent message to a queue for each body.
func (c *client) send(queue string, bodies ...string) {
	c.rig.t.Helper()
	for _, body := range bodies {
		c.rig.check(c.Publish(message.New("", queue, persistent(), []byte(body)), false))
	}
}

// received settles, and returns the deliveries since the last call.
func (c *client) received() (all []delivery) {
	c.rig.settle()
	all, c.deliveries = c.deliveries, nil
	return all
}

// drain removes and returns a queue's ready messages.
func (c *client) drain(queue string) []delivery {
	c.rig.t.Helper()
	for {
		found, err := c.Get(queue, true)
		if c.rig.check(err); !found {
			return c.received()
		}
		if c.out.Flush(); c.writer.woken.Load() {
			c.rig.settle() // a client that does not read is made to wait
		}
	}
}

// heard is what the broker has told a client.
type heard struct {
	replies    []string
	deliveries []delivery
	confirms   []bool // whether each publish was accepted, in order
	returned   []message.Message
	cancelled  []string
	failure    error
}

type delivery struct {
	core.Delivery
	consumer  string // empty for a get
	remaining int    // for a get
}

// heardSink keeps the methods of core.Sink apart from those of a client's session.
type heardSink heard

func (h *heardSink) Reply(data []byte)          { h.replies = append(h.replies, string(data)) }
func (h *heardSink) Returned(m message.Message) { h.returned = append(h.returned, slices.Clone(m)) }
func (h *heardSink) Cancelled(c *core.Consumer) { h.cancelled = append(h.cancelled, c.Tag) }
func (h *heardSink) Failed(err error)           { h.failure = err }

func (h *heardSink) Deliver(c *core.Consumer, batch []core.Delivery) {
	for _, d := range batch {
		h.deliveries = append(h.deliveries, delivery{Delivery: d, consumer: c.Tag})
	}
}

func (h *heardSink) Got(d core.Delivery, remaining int) {
	h.deliveries = append(h.deliveries, delivery{Delivery: d, remaining: remaining})
}

func (h *heardSink) Confirm(first, last uint64, accepted bool) {
	if first != uint64(len(h.confirms))+1 || last < first {
		panic("a confirm is out of order")
	}
	h.confirms = append(h.confirms, slices.Repeat([]bool{accepted}, int(last-first+1))...)
}

func persistent() message.Properties {
	return message.Properties(nil).WithOctet(message.DeliveryMode, message.ModePersistent)
}

// table makes a field table of names and values, which are strings, integers or booleans.
func table(pairs ...any) (t message.Table) {
	for pair := range slices.Chunk(pairs, 2) {
		var value message.Value
		switch v := pair[1].(type) {
		case string:
			value = message.String(v)
		case bool:
			value = message.Bool(v)
		case int:
			value = message.Int64(int64(v))
		default:
			value = message.Int64(v.(int64))
		}
		t = t.Append(pair[0].(string), value)
	}
	return t
}
