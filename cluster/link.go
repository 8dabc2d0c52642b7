package cluster

import (
	"bufio"
	"context"
	"errors"
	"sync/atomic"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
)

const (
	// linkQueue bounds a link's messages. Raft's window bounds their bytes.
	linkQueue = 1024
	// A sender is never silent for longer than pingInterval, and the receiver
	// answers with a byte as often. Either end gives up after linkTimeout.
	pingInterval = 500 * time.Millisecond
	linkTimeout  = 3 * time.Second

	firstRedial   = 20 * time.Millisecond
	longestRedial = time.Second
)

// link sends frames to one node. Raft repeats what is lost.
type link struct {
	queue   chan *pb.Message // nil is a ping
	redial  chan struct{}
	up      atomic.Bool
	refused atomic.Bool // the last dial failed
}

func newLink() *link {
	return &link{queue: make(chan *pb.Message, linkQueue), redial: make(chan struct{}, 1)}
}

// send reports whether m was queued.
func (l *link) send(m *pb.Message) bool {
	if !l.up.Load() {
		return false
	}
	select {
	case l.queue <- m:
		return true
	default:
		return false
	}
}

func (l *link) dialLoop(ctx context.Context, g *group, to seat, p purpose) {
	reported := false // this outage
	for wait := firstRedial; ; wait = min(2*wait, longestRedial) {
		c, err := g.node.connect(ctx, to, p, "")
		if l.refused.Store(err != nil); err == nil {
			if reported {
				g.node.logger.Info("a node can be reached again", "node", to.Name)
			}
			reported = false
			began := time.Now()
			if l.carry(ctx, g, c, p); time.Since(began) > longestRedial {
				wait = firstRedial
			}
		} else if p == forControl && wait == longestRedial && !reported && ctx.Err() == nil {
			reported = true
			g.node.logger.Warn("a node cannot be reached", "node", to.Name, "error", err)
		}
		if !pause(ctx, wait, l.redial) {
			return
		}
	}
}

// carry sends until the connection breaks.
func (l *link) carry(ctx context.Context, g *group, c *peerConn, p purpose) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer c.until(ctx)()
	flush := func() error { return nil }
	if p == forEntries {
		c.socket.out = bufio.NewWriterSize(c.socket.Conn, bulkBytes)
		flush = c.socket.out.Flush
	}
	g.tasks.Go(func() {
		defer cancel()
		var pongs [16]byte
		for c.SetReadDeadline(time.Now().Add(linkTimeout)) == nil {
			if _, err := c.Read(pongs[:]); err != nil {
				return
			}
		}
	})
	l.up.Store(true)
	defer func() {
		for l.up.Store(false); len(l.queue) > 0; {
			<-l.queue
		}
	}()

	w, ping := bufio.NewWriter(c), time.NewTicker(pingInterval)
	defer ping.Stop()
	var m *pb.Message
	for {
		writeFrame(w, frame{*g.beacon.Load(), m})
		if len(l.queue) == 0 && (w.Flush() != nil || flush() != nil) {
			return
		}
		select {
		case m = <-l.queue:
		case <-ping.C:
			m = nil
		case <-ctx.Done():
			return
		}
	}
}

// ponger reads a link, and tells its sender that bytes are arriving.
type ponger struct {
	conn *peerConn
	last time.Time
}

func (p *ponger) Read(b []byte) (int, error) {
	if now := time.Now(); now.Sub(p.last) > pingInterval/2 {
		p.last = now
		_ = p.conn.SetDeadline(now.Add(linkTimeout)) // the write reports a closed connection
		if _, err := p.conn.Write([]byte{0}); err != nil {
			return 0, err
		}
	}
	return p.conn.Read(b)
}

// arrival is a frame on its way to the loop.
type arrival struct {
	frame
	from    *peer
	control bool
}

// receiveFrames is the far end of another node's link.
func (g *group) receiveFrames(c *peerConn) {
	control := c.theirs.Purpose == forControl
	var p *peer
	if g.ask(func() error { p = g.linked(&c.theirs); return nil }) != nil || p == nil {
		return
	}
	defer c.until(p.ctx)()
	if control {
		p.inbound.Add(1)
		defer p.inbound.Add(-1)
	} else {
		c.socket.in = bufio.NewReaderSize(c.socket.Conn, bulkBytes)
	}
	for r := bufio.NewReader(&ponger{conn: c}); ; {
		f, err := readFrame(r)
		if errors.Is(err, errBadFrame) {
			g.node.complaints.warn("dropped a link from node "+p.Name, err.Error())
		}
		if err != nil {
			return
		}
		select {
		case g.inbox <- arrival{f, p, control}:
		case <-p.ctx.Done():
			return
		}
	}
}
