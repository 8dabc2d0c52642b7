package cluster_test

import (
	"errors"
	"net/netip"
	"sync"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
)

// queueOf gives each publisher's queue. "kept" is consumed only at the end of a
// test, so it has to outlive every fault.
var queueOf = [publishers]string{"live", "live", "kept"}

var persistent = message.Properties(nil).WithOctet(message.DeliveryMode, message.ModePersistent)

// session is a connection to a core, whose sink is called on a goroutine of its own.
type session struct {
	*core.Session
	out   *core.Output
	close func()
}

type waker chan struct{}

func (w waker) Wake()  { nudge(w) }
func (w waker) Flush() { nudge(w) }

func connect(b *core.Broker, sink core.Sink, queues ...string) (*session, error) {
	id, err := b.Login(core.Credentials{User: "guest", Password: "guest", From: netip.IPv6Loopback()})
	if err != nil {
		return nil, err
	}
	conn, err := b.Connect(id, core.DefaultVHost)
	if err != nil {
		return nil, err
	}
	wake, stop := make(waker, 1), make(chan struct{})
	s := &session{out: b.NewOutput(wake)}
	s.Session = conn.NewSession(s.out, sink)
	var pulling sync.WaitGroup
	pulling.Go(func() {
		for {
			select {
			case <-stop:
				return
			case <-wake:
				for s.out.Pull() {
				}
			}
		}
	})
	s.close = func() {
		b.BeginShutdown()
		s.out.Interrupt()
		s.Close()
		s.out.Flush()
		conn.Close()
		close(stop)
		pulling.Wait()
	}
	s.EnableConfirms()
	for _, q := range queues {
		if _, err := s.DeclareQueue(core.QueueSpec{Name: q, Durable: true}); err != nil {
			s.close()
			return nil, err
		}
	}
	return s, nil
}

type deafSink struct{}

func (deafSink) Reply([]byte)                            {}
func (deafSink) Deliver(*core.Consumer, []core.Delivery) {}
func (deafSink) Got(core.Delivery, int)                  {}
func (deafSink) Confirm(_, _ uint64, _ bool)             {}
func (deafSink) Returned(message.Message)                {}
func (deafSink) Cancelled(*core.Consumer)                {}
func (deafSink) Failed(error)                            {}

// client publishes and consumes on one core, and tells the ledger.
type client struct {
	deafSink
	host *host

	mu          sync.Mutex
	unconfirmed []messageID
	unacked     uint64 // the last tag, or 0
}

func (c *client) Confirm(first, last uint64, accepted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range c.unconfirmed[:last-first+1] {
		if accepted {
			c.host.world.ledger.confirm(c.host.name, id)
		}
	}
	c.unconfirmed = c.unconfirmed[last-first+1:]
}

func (c *client) Deliver(_ *core.Consumer, batch []core.Delivery) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, d := range batch {
		c.host.world.ledger.deliver(d.Message.Body())
		c.unacked = d.Tag
	}
}

// run returns when the core fails or stop is closed.
func (c *client) run(b *core.Broker, stop <-chan struct{}) error {
	s, err := connect(b, c, "live", "kept")
	if err != nil {
		return err
	}
	defer s.close()
	s.SetPrefetch(200, false)
	w, consuming := c.host.world, map[string]bool{}
	for err == nil {
		for queue, wanted := range map[string]bool{"live": true, "kept": w.draining.Load()} {
			if wanted && !consuming[queue] {
				consuming[queue], err = true, errors.Join(err, s.Consume(core.ConsumerSpec{Queue: queue, Tag: queue}))
			}
		}
		for i := range w.rate.Load() * publishers {
			if queueOf[i%publishers] == "live" || !w.liveOnly.Load() {
				err = errors.Join(err, c.publish(s, i%publishers))
			}
		}
		c.mu.Lock()
		tag := c.unacked
		c.unacked = 0
		c.mu.Unlock()
		if tag != 0 {
			err = errors.Join(err, s.Settle(tag, true, core.Ack))
		}
		s.out.Flush()
		select {
		case <-time.After(roundTime):
		case <-b.Failed():
			return nil
		case <-stop:
			return nil
		}
	}
	return err
}

func (c *client) publish(s *session, publisher uint32) error {
	id := c.host.world.ledger.send(c.host.name, publisher)
	err := s.Publish(message.New("", queueOf[publisher], persistent, id.body()), false)
	if errors.As(err, new(*core.Blocked)) {
		c.host.world.blocked.Add(1)
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unconfirmed = append(c.unconfirmed, id)
	return err
}
