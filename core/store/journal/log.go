package journal

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// Log is an open log. Its methods are safe for concurrent use.
type Log struct {
	opts    Options
	dir     *directory
	catalog *catalog
	space   *space
	tail    *tail
	applier *applier
	keeper  *keeper

	committed atomic.Uint64
	failed    chan struct{}

	cancel                           context.CancelFunc
	committing, applying, background sync.WaitGroup
	close                            func() error

	mu        sync.Mutex
	work      sync.Cond // there may be something to commit
	moved     sync.Cond // the commit mark moved, or never will again
	writer    Writer
	open      *Batch // its records are in writer until it is cut
	ready     []*Batch
	free      []*Batch
	nextIndex Mark // the open batch's
	nextBody  BodyID
	urgent    bool // the open batch is wanted now
	lazy      *time.Timer
	lazyArmed bool
	waiters   []waiting
	closing   bool
	stopped   bool // the committer has returned
	err       error
}

// Open locks the directory, creating it if need be, and recovers its state into
// m, which must be empty. The caller may use m until its first append or Close;
// from then on only the log may.
//
// If synced data is damaged, Open changes nothing and the error wraps ErrCorrupt.
func Open(opts Options, m Machine) (*Log, error) {
	opts, err := opts.withDefaults()
	if err != nil {
		return nil, err
	}
	if err := opts.FS.MkdirAll(opts.Dir); err != nil {
		return nil, fmt.Errorf("make the data directory: %w", err)
	}
	dir, err := lockDirectory(opts)
	if err != nil {
		return nil, err
	}
	l := &Log{opts: opts, dir: dir, failed: make(chan struct{}), open: new(Batch)}
	if err := l.recover(m); err != nil {
		return nil, errors.Join(err, dir.lock.Close())
	}
	l.start()
	return l, nil
}

func (l *Log) start() {
	l.work.L, l.moved.L, l.writer.log = &l.mu, &l.mu, l
	l.nextIndex, l.nextBody = l.tail.index+1, l.tail.nextBody
	l.committed.Store(uint64(l.tail.index))
	l.lazy = time.AfterFunc(time.Hour, l.hurry)
	l.lazy.Stop()
	l.close = sync.OnceValue(l.shutDown)
	l.dir.fail = l.fail

	var committer Committer = l.tail
	if l.opts.WrapCommitter != nil {
		committer = l.opts.WrapCommitter(l.tail)
	}
	ctx, cancel := context.WithCancel(context.Background())
	l.cancel = cancel
	l.committing.Go(func() { l.commitLoop(ctx, committer) })
	l.applying.Go(l.applier.applyLoop)
	l.background.Go(func() { l.keeper.keepLoop(ctx) })
	l.background.Go(func() { l.space.tendLoop(ctx) })
}

// Uncommitted returns how many appended bytes have yet to be committed.
func (l *Log) Uncommitted() int64 { return l.space.uncommitted.Load() }

// Full reports whether publishers must be held back for want of disk space.
// Appends are still accepted, and commit out of a reserve.
func (l *Log) Full() bool { return l.space.full.Load() }

// Failed is closed once a write, sync or Apply has failed. Nothing more commits,
// and appends are dropped. The owner should Close the log and Open it again.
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
	l.space.uncommitted.Store(0)
	close(l.failed)
	l.cancel()
	l.work.Signal()
	l.moved.Broadcast()
}

// Close commits what is pending, seals the log and unlocks the directory. It
// returns Err if the log has failed. Later appends are dropped.
func (l *Log) Close() error { return l.close() }

func (l *Log) shutDown() error {
	l.mu.Lock()
	l.closing = true
	l.lazy.Stop()
	l.work.Signal()
	l.mu.Unlock()
	l.cancel()
	l.committing.Wait()
	l.background.Wait()

	if l.Err() == nil {
		l.keeper.finish()
		if err := l.tail.seal(); err != nil {
			l.fail(fmt.Errorf("seal: %w", err))
		}
	}
	l.applier.stop()
	l.applying.Wait()
	l.catalog.close()
	l.space.close()
	return errors.Join(l.Err(), l.tail.close(), l.dir.lock.Close())
}
