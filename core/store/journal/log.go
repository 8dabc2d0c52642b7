package journal

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// Log is what a core appends to: a single node's data directory, or one term of
// a Replica that leads. Its methods are safe for concurrent use.
type Log struct {
	*store

	committed  atomic.Uint64
	failed     chan struct{}
	onSpace    atomic.Pointer[func()]
	heldBack   atomic.Bool // by the cluster
	revoked    atomic.Bool // its term is over, so the ids of its bodies may mean others
	committing sync.WaitGroup
	close      func() error
	interrupt  func() // told when it fails

	mu        sync.Mutex
	work      sync.Cond // there may be something to commit
	moved     sync.Cond // the commit mark moved, or never will again
	writer    Writer
	open      *batch // its records are in writer until it is cut
	ready     []*batch
	free      []*batch
	nextIndex Mark // the open batch's
	nextBody  BodyID
	urgent    bool // the open batch is wanted now
	lazy      *time.Timer
	lazyArmed bool
	waiters   []waiting
	closing   bool
	stopped   bool // nothing more will be committed
	err       error
}

// Open locks the directory, creating it if need be, and recovers its state into
// m, which must be empty. From then on m is the log's; see Inspect.
//
// If synced data is damaged, Open changes nothing and the error wraps ErrCorrupt.
func Open(opts Options, m Machine) (*Log, error) {
	opts, dir, err := claim(opts)
	if err != nil {
		return nil, err
	}
	l := new(Log)
	s := newStore(opts, dir, l)
	if err := s.recover(&recovery{machine: m}); err != nil {
		return nil, errors.Join(err, dir.lock.Close())
	}
	l.init(s, s.tail.index, s.tail.nextBody)
	l.close, l.interrupt, dir.fail = sync.OnceValue(l.shutDown), s.cancel, l.fail
	s.start()
	l.committing.Go(l.commitLoop)
	return l, nil
}

func (l *Log) init(s *store, committed Mark, nextBody BodyID) {
	l.store, l.failed, l.open = s, make(chan struct{}), new(batch)
	l.work.L, l.moved.L, l.writer.log = &l.mu, &l.mu, l
	l.nextIndex, l.nextBody = committed+1, nextBody
	l.committed.Store(uint64(committed))
	l.lazy = time.AfterFunc(time.Hour, l.hurry)
	l.lazy.Stop()
}

// Inspect lends use the Machine, with all that is committed applied, and returns
// its error. Nothing more is applied meanwhile, but use may append and wait.
func (l *Log) Inspect(use func(Machine) error) error {
	if err := l.Err(); err != nil {
		return err
	}
	return l.applier.lend(use)
}

// Uncommitted returns how many appended bytes have yet to be committed.
func (l *Log) Uncommitted() int64 { return l.space.uncommitted.Load() }

// Full reports whether publishers must be held back for want of disk space.
// Appends are still accepted, and commit out of a reserve.
func (l *Log) Full() bool { return l.space.full.Load() || l.heldBack.Load() }

// OnSpace has changed called, with no lock held, after each later change of Full.
func (l *Log) OnSpace(changed func()) { l.onSpace.Store(&changed) }

func (l *Log) spaceChanged() {
	if changed := l.onSpace.Load(); changed != nil {
		(*changed)()
	}
}

// Failed is closed once a write, sync or Apply has failed, or a leader has been
// deposed. Nothing more commits, and appends are dropped. The owner should Close the log.
func (l *Log) Failed() <-chan struct{} { return l.failed }

// Err returns why the log failed, or nil.
func (l *Log) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

func (l *Log) fail(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return
	}
	l.err, l.ready, l.waiters = err, nil, nil
	if !l.stopped { // or else the count may be a later term's
		l.space.uncommitted.Store(0)
	}
	l.interrupt()
	close(l.failed)
	l.work.Signal()
	l.moved.Broadcast()
}

// Close commits what is pending, and returns Err if the log has failed. Later
// appends are dropped. A single node's directory is sealed and unlocked; a
// Replica stays open.
func (l *Log) Close() error { return l.close() }

func (l *Log) beginClosing() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closing = true
	l.lazy.Stop()
	l.work.Signal()
}

func (l *Log) shutDown() error {
	l.beginClosing()
	l.cancel()
	l.committing.Wait()
	return errors.Join(l.store.close(true), l.dir.lock.Close())
}
