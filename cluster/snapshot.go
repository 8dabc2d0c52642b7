package cluster

import (
	"bufio"
	"context"
	"errors"
	"log/slog"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/warrenmq/warren/core/store/journal"
)

const (
	// snapshotStall is how long a snapshot's stream may stand still.
	snapshotStall       = time.Minute
	firstSnapshotWait   = 500 * time.Millisecond
	longestSnapshotWait = 30 * time.Second
)

// offer goes ahead of a snapshot.
type offer struct {
	Term    uint64
	Members membership // as of the snapshot, or later
}

// outgoing is the loop's record of the snapshots for one peer.
type outgoing struct {
	busy   bool               // Raft has not been told the outcome
	cancel context.CancelFunc // nil unless one is streaming
	wait   time.Duration      // after the last failure
}

func (o *outgoing) streaming() bool { return o.cancel != nil }

func (o *outgoing) abort() {
	if o.streaming() {
		o.cancel()
	}
}

func (g *group) sendSnapshot(p *peer, term uint64) {
	o := &p.snapshot
	if o.busy {
		return // its report will make Raft ask again
	}
	ctx, cancel := context.WithCancel(p.ctx)
	o.busy, o.cancel = true, cancel
	g.keep()
	wait := min(max(2*o.wait, firstSnapshotWait), longestSnapshotWait)
	level := slog.LevelInfo
	if o.wait == longestSnapshotWait {
		level = slog.LevelDebug // it keeps failing
	}
	g.tasks.Go(func() {
		defer cancel()
		status, err := raft.SnapshotFinish, g.streamSnapshot(ctx, p.seat, term, level)
		if err != nil {
			g.node.complaints.warnAs("snapshot to "+p.Name, "cannot send a snapshot to node "+p.Name+"; will try again", err.Error())
			status = raft.SnapshotFailure
		}
		if err == nil || ctx.Err() != nil {
			wait = firstSnapshotWait
		}
		g.post(func() {
			if o.cancel, o.wait = nil, wait; err == nil {
				p.advanced = g.now
			}
		})
		// After a success the peer's own answer, which has the true index, should come first.
		pause(p.ctx, wait, nil)
		g.post(func() {
			o.busy = false
			g.raft.ReportSnapshot(p.ID, status)
		})
	})
}

// steady gives each read or write its own deadline.
type steady struct{ conn *peerConn }

func (s steady) Read(p []byte) (int, error) {
	_ = s.conn.SetReadDeadline(time.Now().Add(snapshotStall)) // the read reports a closed connection
	return s.conn.Read(p)
}

func (s steady) Write(p []byte) (int, error) {
	_ = s.conn.SetWriteDeadline(time.Now().Add(snapshotStall)) // likewise
	return s.conn.Write(p)
}

func (g *group) streamSnapshot(ctx context.Context, to seat, term uint64, level slog.Level) error {
	c, err := g.node.connect(ctx, to, forSnapshot, "")
	if err != nil {
		return err
	}
	defer c.until(ctx)()
	snapshot, err := g.replica.Snapshot()
	if err != nil {
		return err
	}
	g.node.logger.Log(ctx, level, "sending a snapshot", "to", to.Name, "index", snapshot.Index, "bytes", snapshot.Bytes)
	if err = writeNote(steady{c}, &offer{term, g.state.current.Load().Members}); err == nil {
		_, err = snapshot.WriteTo(steady{c})
	}
	if snapshot.Close(); err != nil {
		return err
	}
	var receipt reply
	if err := readNote(steady{c}, &receipt); err != nil {
		return err
	}
	return receipt.err()
}

// incoming is a snapshot that is on this node's disk, but not yet in use.
type incoming struct {
	*journal.Received
	members membership
	done    chan error // told when it is installed or not wanted
}

func (g *group) receiveSnapshot(c *peerConn) {
	defer c.until(g.ctx)()
	err := errors.New("another snapshot is being received")
	if g.receiving.CompareAndSwap(nil, c) {
		err = g.takeSnapshot(c)
		g.receiving.Store(nil)
	} else if earlier := g.receiving.Load(); earlier != nil {
		earlier.abort() // its sender has given up or leads no more, and this one will call again
	}
	if err != nil {
		g.node.complaints.warnAs("snapshot from "+c.theirs.Name, "cannot take a snapshot from node "+c.theirs.Name, err.Error())
	}
	_ = writeNote(steady{c}, replyFor(err)) // without it the leader tries again
}

func (g *group) takeSnapshot(c *peerConn) error {
	// The group waits for this, so that the Replica stays open.
	finished := make(chan struct{})
	defer close(finished)
	if err := g.ask(func() error { g.tasks.Go(func() { <-finished }); return nil }); err != nil {
		return err
	}
	c.socket.in = bufio.NewReaderSize(c.socket.Conn, bulkBytes)
	var o offer
	if err := readNote(steady{c}, &o); err != nil {
		return err
	}
	if o.Term == 0 || o.Members.check() != nil {
		return errors.New("the offer is malformed")
	}
	received, err := g.replica.Receive(steady{c})
	if err != nil {
		return err
	}
	in := &incoming{Received: received, done: make(chan error, 1)}
	g.post(func() {
		in.members, g.staged = g.members.newer(o.Members), in
		g.send(&pb.Message{
			Type: pb.MsgSnap.Enum(), From: new(c.theirs.ID), To: new(g.id), Term: new(o.Term),
			Snapshot: snapshotAt(in.Point, in.members),
		})
		if g.settle(); g.staged != nil { // Raft has no use for it
			g.staged = nil
			g.tasks.Go(func() {
				in.Discard()
				in.done <- nil
			})
		}
	})
	return g.await(in.done) // if the group stops, the next start clears the staging place
}

func (g *group) install(in *incoming) (err error) {
	if err = g.state.saveMembers(in.members); err == nil {
		err = g.replica.Install(in.Received)
	}
	if in.done <- err; err == nil {
		g.node.logger.Info("installed a snapshot", "index", in.Index)
	}
	return err
}
