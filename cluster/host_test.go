package cluster_test

import (
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/cluster"
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/store/journal"
	"github.com/warrenmq/warren/core/store/vfs"
	"github.com/warrenmq/warren/internal/crashfs"
)

const (
	secret      = "a secret of some length"
	wrongSecret = secret + "!"
	minFree     = 1 << 20
)

// host is a machine: a disk, and a node that runs a core and a client while it leads.
type host struct {
	world  *world
	name   string
	config cluster.Config
	fs     *crashfs.FS
	log    transcript

	lying, noCore atomic.Bool
	syncTime      atomic.Int64 // of the log's segments
	readTime      atomic.Int64 // likewise
	voteTime      atomic.Int64 // of a sync of the state file

	node    *cluster.Node // nil while stopped
	stopped chan struct{}
	running sync.WaitGroup
}

func (w *world) newHost(name string, peers ...string) *host {
	h := &host{world: w, name: name, fs: crashfs.New()}
	h.config = cluster.Config{
		Node: name, Secret: secret, Dial: w.net.dialer(name),
		Logger: slog.New(slog.NewMultiHandler(slog.NewTextHandler(&h.log, nil), slog.NewTextHandler(&w.log, nil))).With("on", name),
		Log: journal.Options{
			Dir: "data", MinFreeBytes: minFree,
			SegmentBytes: 64 << 10, CheckpointBytes: 64 << 10, BatchBytes: 8 << 10, KeepBytes: 32 << 10,
		},
	}
	for _, p := range peers {
		h.config.Peers = append(h.config.Peers, member(p))
	}
	w.all = append(w.all, h)
	return h
}

func member(name string) cluster.Member { return cluster.Member{Name: name, Addr: name + ":1"} }

func (h *host) tryStart() (err error) {
	config := h.config
	config.Log.FS, config.Listener = &disk{h.fs, h}, h.world.net.listen(h.name)
	if h.node, err = cluster.Start(config); err != nil {
		return err
	}
	node, stopped := h.node, make(chan struct{})
	h.stopped = stopped
	h.running.Go(func() {
		for {
			select {
			case <-stopped:
				return
			case term := <-node.Terms():
				h.lead(term, config, stopped)
			}
		}
	})
	return nil
}

func (h *host) start() {
	h.world.t.Helper()
	if h.node == nil {
		h.world.check(h.tryStart())
	}
}

func (h *host) lead(term *cluster.Term, config cluster.Config, stopped <-chan struct{}) {
	defer func() { _ = term.Log.Close() }() // it was deposed, or its disk is gone
	if h.noCore.Load() {
		term.Abdicate()
		return
	}
	b, err := core.Open(core.Options{Log: config.Log, Lent: term.Log, Logger: config.Logger})
	if err != nil {
		config.Logger.Warn("no core", "error", err)
		term.Abdicate()
		return
	}
	term.Serving()
	if err := (&client{host: h}).run(b, stopped); err != nil && b.Err() == nil {
		h.world.t.Errorf("the client on %s: %v", h.name, err)
	}
	_ = b.Close()
}

func (h *host) stop() {
	if h.node != nil {
		close(h.stopped)
		h.running.Wait()
		_ = h.node.Close() // the test may have broken the disk
		h.node = nil
	}
}

// halt ends the node as a crash does, once h.fs has been replaced.
func (h *host) halt() {
	if h.node != nil {
		_ = h.node.Close() // its disk is gone
		h.stop()
	}
}

func (h *host) kill() {
	h.fs = h.fs.Kill()
	h.halt()
}

func (h *host) wipe() {
	h.kill()
	h.fs = crashfs.New()
}

// fill leaves less than minFree, and so only the log's reserve.
func (h *host) fill()   { h.fs.SetCapacity(h.fs.Used() + minFree/4) }
func (h *host) unfill() { h.fs.SetCapacity(1 << 40) }

// disk is a file system that can be slow, and whose syncs can be a lie.
type disk struct {
	vfs.FS
	host *host
}

type diskFile struct {
	vfs.File
	host           *host
	segment, state bool
}

func (d *disk) wrap(name string, open func(string) (vfs.File, error)) (vfs.File, error) {
	f, err := open(name)
	if err != nil {
		return nil, err
	}
	return diskFile{f, d.host, filepath.Ext(name) == ".seg", filepath.Base(name) == "cluster"}, nil
}

func (d *disk) Open(name string) (vfs.File, error)   { return d.wrap(name, d.FS.Open) }
func (d *disk) Create(name string) (vfs.File, error) { return d.wrap(name, d.FS.Create) }

func (f diskFile) Sync() error {
	if f.segment && f.host.lying.Load() {
		return nil
	}
	dawdle(f.segment, &f.host.syncTime)
	dawdle(f.state, &f.host.voteTime)
	return f.File.Sync()
}

func (f diskFile) ReadAt(p []byte, off int64) (int, error) {
	dawdle(f.segment, &f.host.readTime)
	return f.File.ReadAt(p, off)
}

func dawdle(applies bool, d *atomic.Int64) {
	for began := time.Now(); applies && time.Since(began) < time.Duration(d.Load()); {
		time.Sleep(10 * time.Millisecond)
	}
}

// hasten makes the disk quick again.
func (h *host) hasten() {
	h.syncTime.Store(0)
	h.readTime.Store(0)
	h.voteTime.Store(0)
}

type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

func (t *transcript) count(phrase string) int { return strings.Count(t.String(), phrase) }
