package cluster_test

import (
	"context"
	"net"
	"sync"
	"testing"

	"github.com/warrenmq/warren/cluster"
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store/journal"
)

// trio is three nodes on real sockets and disks.
type trio struct {
	tb      testing.TB
	configs []cluster.Config
	nodes   []*cluster.Node
	admin   cluster.Admin
}

func (c *trio) check(err error) {
	c.tb.Helper()
	if err != nil {
		c.tb.Fatal(err)
	}
}

func startTrio(tb testing.TB) *trio {
	c := &trio{tb: tb, admin: cluster.Admin{Secret: secret}}
	var peers []cluster.Member
	for _, name := range []string{"a", "b", "c"} {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		c.check(err)
		peers, c.admin.Addrs = append(peers, cluster.Member{Name: name, Addr: l.Addr().String()}), append(c.admin.Addrs, l.Addr().String())
		c.configs = append(c.configs, cluster.Config{Node: name, Secret: secret, Listener: l, Log: journal.Options{Dir: tb.TempDir()}})
	}
	for i := range c.configs {
		c.configs[i].Peers = peers
		node, err := cluster.Start(c.configs[i])
		c.check(err)
		c.nodes = append(c.nodes, node)
	}
	tb.Cleanup(func() {
		for _, node := range c.nodes {
			c.check(node.Close())
		}
	})
	return c
}

// lead opens a core on the next node to lead, with a session that has a queue "q".
func (c *trio) lead(ctx context.Context, sink core.Sink) (i int, s *session, stop func()) {
	var term *cluster.Term
	select {
	case term = <-c.nodes[0].Terms():
	case term = <-c.nodes[1].Terms():
		i = 1
	case term = <-c.nodes[2].Terms():
		i = 2
	case <-ctx.Done():
		c.tb.Fatal("no node leads")
	}
	b, err := core.Open(core.Options{Log: c.configs[i].Log, Lent: term.Log})
	c.check(err)
	term.Serving()
	s, err = connect(b, sink, "q")
	c.check(err)
	return i, s, func() {
		s.close()
		_ = b.Close() // it may have been deposed
	}
}

func TestOverTCP(t *testing.T) {
	c := startTrio(t)
	// A busy machine can depose any leader, so each step waits for one that lasts.
	withLeader := func(use func(*session) error) int {
		for {
			i, s, stop := c.lead(t.Context(), deafSink{})
			err := use(s)
			if stop(); err == nil {
				return i
			}
			t.Log(err)
		}
	}
	first := withLeader(func(s *session) error {
		c.check(s.Publish(message.New("", "q", persistent, []byte("kept")), false))
		return s.AwaitSafe()
	})
	c.check(c.nodes[first].Close())
	withLeader(func(s *session) error {
		found, err := s.Get("q", false)
		if err == nil && !found {
			t.Error("the message is lost")
		}
		return err
	})
	status, err := c.admin.Status(t.Context())
	if c.check(err); len(status.Members) != 3 || status.Cluster == "" {
		t.Errorf("the status is %+v", status)
	}
	if !cluster.IsMember(c.configs[first].Log.Dir) || cluster.IsMember(t.TempDir()) {
		t.Error("IsMember is wrong")
	}
}

// window lets a publisher have a fixed number of batches unconfirmed.
type window struct {
	deafSink
	batch uint64
	free  chan struct{}

	mu      sync.Mutex
	unacked uint64
}

func (w *window) Confirm(first, last uint64, _ bool) {
	for range last/w.batch - (first-1)/w.batch {
		<-w.free
	}
}

func (w *window) Deliver(_ *core.Consumer, batch []core.Delivery) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.unacked = batch[len(batch)-1].Tag
}

func (w *window) pump(s *session, body []byte) error {
	w.free <- struct{}{}
	for range w.batch {
		if err := s.Publish(message.New("", "q", persistent, body), false); err != nil {
			return err
		}
	}
	w.mu.Lock()
	tag := w.unacked
	w.unacked = 0
	w.mu.Unlock()
	defer s.out.Flush()
	if tag == 0 {
		return nil
	}
	return s.Settle(tag, true, core.Ack)
}

// BenchmarkThreeNodes publishes, confirms, delivers and acks 1 KiB messages.
func BenchmarkThreeNodes(b *testing.B) {
	c, w := startTrio(b), &window{batch: 50, free: make(chan struct{}, 40)}
	_, s, stop := c.lead(b.Context(), w)
	defer stop()
	c.check(s.Consume(core.ConsumerSpec{Queue: "q", Tag: "q"}))
	body := make([]byte, 1024)
	for b.Loop() {
		c.check(w.pump(s, body))
	}
	c.check(s.AwaitSafe())
	b.ReportMetric(float64(b.N)*float64(w.batch)/b.Elapsed().Seconds(), "messages/s")
}
