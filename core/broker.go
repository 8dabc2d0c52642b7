package core

import (
	"cmp"
	"errors"
	"log/slog"
	"net/netip"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/store"
	"github.com/warrenmq/warren/core/store/journal"
	"github.com/warrenmq/warren/core/store/scratch"
	"github.com/warrenmq/warren/core/store/vfs"
)

// DefaultMemoryLimit is Options.MemoryLimit unless that is set.
const DefaultMemoryLimit = 1 << 30

const (
	defaultMaxMessageBytes = 128 << 20
	defaultMaxTxBytes      = 256 << 20
)

// MaxMessageBytesCeiling is the highest MaxMessageBytes that the log can hold.
const MaxMessageBytesCeiling = 1 << 30

// Options configure a Broker. Only Log.Dir is required.
type Options struct {
	// Log says where and how data is kept. The broker sets Logger.
	Log journal.Options
	// Lent, if set, is a cluster's log of a *store.State in Log.Dir, to build on in
	// place of opening one. The broker closes it, also if Open fails.
	Lent *journal.Log
	// Spare, if set, fetches another node's copy of a body that is damaged here. Unless
	// its error wraps journal.ErrDamaged, the message stays in its queue.
	Spare  func(journal.BodyID) ([]byte, error)
	Logger *slog.Logger

	// DefaultUser is made at the first start, with DefaultVHost or else "/".
	// Without one it is guest, whose password defaults to guest.
	DefaultUser, DefaultPassword, DefaultVHost string
	// Definitions are loaded at the first start. If they have users, no default one is made.
	Definitions *Definitions
	// GuestNetworks are where guest may log in from, besides loopback.
	GuestNetworks []netip.Prefix

	MemoryLimit     int64
	MaxMessageBytes int64
	MaxTxBytes      int64
}

// Broker is the whole core. It holds no global state, so that it can be closed
// and opened anew from what was committed.
type Broker struct {
	options  Options
	logger   *slog.Logger
	log      *journal.Log
	scratch  *scratch.Log
	pressure pressure
	verifier auth.Verifier
	works    sync.Pool
	lastID   atomic.Uint64
	damaged  atomic.Uint64
	stopping atomic.Bool
	stop     chan struct{} // closed when stopping is set

	planning sync.Mutex // one plan at a time

	mu     sync.RWMutex
	vhosts map[string]*vhost
	users  map[string]*user
	record brokerRecord
	// departed is what deleted vhosts had counted, so that totals never fall.
	departed Totals

	clients clientNames

	tasksMu sync.Mutex
	closed  bool
	tasks   sync.WaitGroup
}

// Open locks the data directory and rebuilds the broker from it.
func Open(options Options) (*Broker, error) {
	options.MemoryLimit = cmp.Or(options.MemoryLimit, DefaultMemoryLimit)
	options.MaxMessageBytes = min(cmp.Or(options.MaxMessageBytes, defaultMaxMessageBytes), MaxMessageBytesCeiling)
	options.MaxTxBytes = cmp.Or(options.MaxTxBytes, defaultMaxTxBytes)
	if options.Log.FS == nil {
		options.Log.FS = vfs.OS
	}
	b := &Broker{
		options: options,
		stop:    make(chan struct{}),
		logger:  cmp.Or(options.Logger, slog.Default()),
		vhosts:  make(map[string]*vhost),
		users:   make(map[string]*user),
	}
	b.pressure.init(options.MemoryLimit, b.logger)
	options.Log.Logger = b.logger

	var err error
	if b.log = options.Lent; b.log == nil {
		if b.log, err = journal.Open(options.Log, store.NewState()); err != nil {
			return nil, err
		}
	}
	b.log.OnSpace(b.pressure.relieve)
	b.scratch, err = scratch.Open(options.Log.FS, filepath.Join(options.Log.Dir, "scratch"), b.pressure.charge, b.logger)
	if err == nil {
		err = b.log.Inspect(func(m journal.Machine) error { return b.recover(m.(*store.State)) })
	}
	if err == nil {
		err = b.populate()
	}
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// Repair makes a damaged data directory usable again. No broker may be running on it.
func Repair(options journal.Options) (journal.Report, error) {
	return journal.Repair(options, store.NewState())
}

// Snapshot pins all that is committed, for a backup. Publishers go on meanwhile.
func (b *Broker) Snapshot() (*journal.Snapshot, error) { return b.log.Snapshot() }

// Failed is closed when the log can commit no more. Nothing is confirmed from
// then on: the owner closes the broker and opens it again.
func (b *Broker) Failed() <-chan struct{} { return b.log.Failed() }

// Err says why the broker failed.
func (b *Broker) Err() error { return b.log.Err() }

// BeginShutdown says that the connections about to end are not leaving of their
// own accord: auto-delete queues stay, and no delivery attempt is counted.
func (b *Broker) BeginShutdown() {
	if !b.stopping.Swap(true) {
		close(b.stop)
	}
}

// Close commits what is pending and unlocks the data directory. The front ends
// must have closed their sessions. It is safe to call twice.
func (b *Broker) Close() error {
	b.BeginShutdown()
	b.tasksMu.Lock()
	again := b.closed
	b.closed = true
	b.tasksMu.Unlock()
	if again {
		return nil
	}
	b.tasks.Wait()
	w := &work{broker: b}
	for _, v := range b.allVHosts() {
		for _, q := range v.allQueues() {
			q.mu.Lock()
			if q.conceal(w); q.timer != nil {
				q.timer.Stop()
			}
			w.unlockUpdated(q)
		}
		v.stopTimers()
	}
	if b.scratch != nil {
		b.scratch.Close()
	}
	return b.log.Close()
}

func (b *Broker) newID() store.ID { return store.ID(b.lastID.Add(1)) }

// background runs a task of the broker's own, and all the upkeep it leads to,
// unless the broker is closing.
func (b *Broker) background(task func(*work)) {
	b.tasksMu.Lock()
	if b.closed {
		b.tasksMu.Unlock()
		return
	}
	b.tasks.Add(1)
	b.tasksMu.Unlock()
	defer b.tasks.Done()

	w := b.getWork()
	task(w)
	for w.announce(false); len(w.tending) > 0; w.announce(false) {
		if b.stopping.Load() || b.log.Uncommitted() > maxUncommitted && !b.awaitCommit(w.mark) {
			return
		}
		w.tendRound()
	}
	w.release()
}

type commitSignal chan struct{}

func (c commitSignal) Committed() { close(c) }

// awaitCommit gives up when the broker stops, as a full disk can hold a commit for ever.
func (b *Broker) awaitCommit(mark journal.Mark) bool {
	committed := make(commitSignal)
	if !b.log.Notify(mark, committed) {
		return true
	}
	select {
	case <-committed:
		return true
	case <-b.stop:
	case <-b.log.Failed():
	}
	return false
}
