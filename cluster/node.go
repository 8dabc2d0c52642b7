package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/core/store/vfs"
)

const (
	firstReopenWait   = 50 * time.Millisecond
	longestReopenWait = 5 * time.Second
	reopenTries       = 8
)

var errClosed = errors.New("the cluster node is closed")

// Node is one member of a cluster, or a node that waits to become one.
type Node struct {
	config     Config
	self       Member
	logger     *slog.Logger
	complaints complaints
	creds      *credentials
	lobby      lobby
	opening    chan struct{} // has an element for each Dial that is connecting
	services   services
	view       view
	terms      chan *Term
	met        chan struct{} // a caller has this node among its members

	newcomer hello                     // who it is until it has a state file
	state    atomic.Pointer[stateFile] // nil until then
	group    atomic.Pointer[group]     // nil while Raft is not running
	retired  atomic.Bool               // it stands for no election

	ctx    context.Context // ends with Close or a failure
	cancel context.CancelCauseFunc
	failed chan struct{}
	tasks  sync.WaitGroup
	close  func() error
}

// Start opens the data directory and the peer port. It does not wait for a leader.
func Start(config Config) (_ *Node, err error) {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	config.Log.Logger = cmp.Or(config.Log.Logger, config.Logger)
	config.Log.KeepBytes = cmp.Or(config.Log.KeepBytes, defaultKeepBytes)
	if config.Log.FS == nil {
		config.Log.FS = vfs.OS
	}
	if config.Dial == nil {
		config.Dial = dialTCP
	}
	n := &Node{
		config: config, logger: config.Logger, complaints: complaints{logger: config.Logger},
		terms: make(chan *Term), met: make(chan struct{}, 1), failed: make(chan struct{}),
		opening: make(chan struct{}, maxOpening),
	}
	defer func() {
		if err != nil && n.config.Listener != nil {
			_ = n.config.Listener.Close() // err is the one to report
		}
	}()
	if n.self, err = config.self(); err != nil {
		return nil, err
	}
	if n.creds, err = credentialsFor(config.Secret); err != nil {
		return nil, err
	}
	if config.Listener == nil {
		if n.config.Listener, err = net.Listen("tcp", cmp.Or(config.Bind, n.self.Addr)); err != nil {
			return nil, fmt.Errorf("listen for peers: %w", err)
		}
	}
	dir, err := openDataDir(config.Log, config.Node)
	if err != nil {
		return nil, err
	}
	n.newcomer = hello{ID: 1 + rand.Uint64N(1<<53), Peers: formatPeers(config.Peers), HasData: dir.replica.Last().Index > 0}
	n.state.Store(dir.state)
	n.view.init()
	n.showIdle()
	n.ctx, n.cancel = context.WithCancelCause(context.Background())

	var closeErr error
	n.close = sync.OnceValue(func() error {
		n.cancel(errClosed)
		n.tasks.Wait()
		return closeErr
	})
	n.Handle(bodyService, n.serveBody)
	n.tasks.Go(n.acceptLoop)
	n.tasks.Go(func() { closeErr = n.supervise(dir) })
	n.tasks.Go(func() {
		<-n.ctx.Done()
		_ = n.config.Listener.Close() // it has nothing to flush
		if err := context.Cause(n.ctx); err != errClosed {
			n.logger.Error("this node has left the cluster", "error", err)
			close(n.failed)
		}
	})
	return n, nil
}

// Failed is closed when the node has stopped for good: it was refused or
// removed, or its storage cannot be opened again. It must still be closed.
func (n *Node) Failed() <-chan struct{} { return n.failed }

// Err says why the node failed, or is nil.
func (n *Node) Err() error {
	if err := context.Cause(n.ctx); err != errClosed {
		return err
	}
	return nil
}

// Close stops the node and unlocks its data directory. Close the Log of a Term first.
func (n *Node) Close() error { return n.close() }

// supervise runs Raft, and after a storage failure starts it again from what was
// synced. It returns the error of closing the data directory.
func (n *Node) supervise(dir *dataDir) error {
	var wait time.Duration
	for dir != nil {
		began := time.Now()
		err := n.serve(dir, wait > 0)
		if isPermanent(err) {
			n.cancel(err)
		}
		n.showIdle()
		if closeErr := dir.close(); n.ctx.Err() != nil {
			return closeErr
		}
		n.logger.Error("the log failed; restarting from what was synced", "error", err)
		if time.Since(began) > time.Minute {
			wait = 0
		}
		wait = min(max(2*wait, firstReopenWait), longestReopenWait)
		dir = n.reopen(wait)
	}
	return nil
}

func (n *Node) serve(dir *dataDir, shaky bool) error {
	if dir.state == nil {
		if n.state.Load() != nil {
			return permanent{fmt.Errorf("the file %q has vanished from %s", stateName, dir.opts.Dir)}
		}
		if err := n.form(dir); err != nil {
			return err
		}
	}
	n.state.Store(dir.state)
	n.checkAddress(dir.state.current.Load().Members)
	return n.runGroup(dir, shaky)
}

// checkAddress warns if the node may listen where nobody looks for it. It does
// not refuse, since two spellings can name one address.
func (n *Node) checkAddress(members membership) {
	if s, ok := members.named(n.self.Name); ok && s.Addr != n.self.Addr && n.config.Bind == "" {
		n.complaints.warn("the other nodes may not reach this one", fmt.Sprintf(
			"the cluster has node %s at %s, but it listens at %s: correct --peers, or move it with `warren cluster remove` and `add`",
			s.Name, s.Addr, n.self.Addr))
	}
}

// reopen returns nil once the node has stopped.
func (n *Node) reopen(wait time.Duration) *dataDir {
	for try := 1; pause(n.ctx, wait, nil); try++ {
		dir, err := openDataDir(n.config.Log, n.config.Node)
		if err == nil {
			return dir
		}
		if isPermanent(err) || try >= reopenTries && !vfs.IsNoSpace(err) {
			n.cancel(fmt.Errorf("reopen the data directory: %w", err))
		} else {
			n.complaints.warn("cannot reopen the data directory; will try again", err.Error())
		}
		wait = min(2*wait, longestReopenWait)
	}
	return nil
}
