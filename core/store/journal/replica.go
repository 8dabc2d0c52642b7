package journal

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
)

// Replica is the data directory of a cluster node. Raft decides its entries and
// how far they are committed. It stays open across roles, and its methods are
// safe for concurrent use.
type Replica struct {
	opts       Options
	dir        *directory
	newMachine func() Machine
	store      atomic.Pointer[store] // Install replaces it
	leader     atomic.Pointer[Leader]
	err        atomic.Pointer[error]
	closing    atomic.Bool
	close      func() error

	// The locks are taken in this order.
	writing    sync.Mutex   // Append, Install and Close
	reshaping  sync.RWMutex // held to read entries, and alone to take any away
	committing sync.Mutex
	applied    *cursor
	shut       bool // the store is closed
}

// OpenReplica is Open for a cluster node. It recovers the newest checkpoint and
// applies nothing past it, since later entries may be uncommitted. What a single
// node wrote has term 0, and is all for the caller to commit.
func OpenReplica(opts Options, newMachine func() Machine) (*Replica, error) {
	opts, dir, err := claim(opts)
	if err != nil {
		return nil, err
	}
	r := &Replica{opts: opts, dir: dir, newMachine: newMachine}
	r.close, dir.fail = sync.OnceValue(r.shutDown), r.fail
	if err := r.load(false); err != nil {
		return nil, errors.Join(err, dir.lock.Close())
	}
	return r, nil
}

func (r *Replica) load(installed bool) error {
	s := newStore(r.opts, r.dir, r)
	if err := s.recover(&recovery{machine: r.newMachine(), newMachine: r.newMachine, member: true, keepTemps: installed}); err != nil {
		return err
	}
	from := s.applier.head
	if err := s.loadHistory(from, !installed); err != nil {
		return errors.Join(err, s.close(false))
	}
	r.applied, r.shut = newCursor(s.catalog, from.progress, from.at), false
	r.store.Store(s)
	s.start()
	return nil
}

// Base returns the entry after which Read can give all. It rises with clean-up,
// but never above Applied.
func (r *Replica) Base() Point {
	base, _, _ := r.store.Load().history.bounds()
	return base
}

// Applied returns the last entry given to Commit, or else the checkpoint's.
func (r *Replica) Applied() Point {
	_, applied, _ := r.store.Load().history.bounds()
	return applied
}

// Last returns the last entry that is on the disk.
func (r *Replica) Last() Point {
	_, _, last := r.store.Load().history.bounds()
	return last.point()
}

// Term returns the term of an entry from Base to Last, or else ErrGone.
func (r *Replica) Term(index Mark) (uint64, error) { return r.store.Load().history.term(index) }

// Keep asks clean-up to spare the entries after one, up to Options.KeepBytes and
// while the disk is not Full. At first none are spared, as with the highest Mark.
func (r *Replica) Keep(after Mark) { r.store.Load().history.setKeep(after) }

// Read returns the first entries of [from, to), as Append was given them: at
// least one, and no more than have maxBytes of data. The error is ErrGone unless
// from is after Base and at most Last.
func (r *Replica) Read(from, to Mark, maxBytes int) ([]Entry, error) {
	r.reshaping.RLock()
	defer r.reshaping.RUnlock()
	if r.shut {
		return nil, ErrClosed
	}
	s := r.store.Load()
	_, _, last := s.history.bounds()
	var entries []Entry
	c, err := s.history.cursor(s.catalog, from)
	for err == nil && c.index < min(max(from, to-1), last.index) {
		var f frame
		if f, err = c.next(); err != nil {
			break
		}
		if maxBytes -= f.entryBytes(); maxBytes < 0 && len(entries) > 0 {
			break
		}
		var e Entry
		if e, err = c.entry(&f); err == nil {
			entries = append(entries, e)
		}
	}
	switch {
	case len(entries) > 0:
		return entries, nil
	case err == nil || errors.Is(err, ErrGone) || from <= r.Base().Index:
		return nil, ErrGone
	case s.history.giveUp(from, err):
		r.opts.Logger.Warn("an entry is damaged; followers that lack it get a snapshot", "entry", from, "err", err)
		return nil, ErrGone
	}
	return nil, fmt.Errorf("read entry %d: %w", from, err)
}

// Append makes entries the end of the log, and syncs it. It first cuts those that
// they replace, which ends a Leader's term. Their data is only read.
//
// On a full disk it waits for space. If ctx ends first the Replica fails, as it
// does after any error in writing.
func (r *Replica) Append(ctx context.Context, entries []Entry) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	if err := r.usable(); err != nil || len(entries) == 0 {
		return err
	}
	s := r.store.Load()
	after, entries := s.history.skipHeld(entries)
	_, applied, prev := s.history.bounds()
	var from *cursor
	switch {
	case after < applied.Index && len(entries) == 0:
		return nil
	case after < applied.Index:
		return fmt.Errorf("entry %d is committed, and cannot be replaced", after+1)
	case after < prev.index:
		var err error
		if from, err = s.history.cursor(s.catalog, after+1); err != nil {
			return r.failWith("cut the log", err)
		}
		prev = from.progress
	}
	batches, err := decodeEntries(entries, prev)
	if err == nil && from != nil {
		err = r.cut(s, from)
	}
	if err != nil || len(batches) == 0 {
		return err
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	if err := s.tail.write(ctx, batches); err != nil {
		return r.failWith("append", errors.Join(err, ctx.Err()))
	}
	for _, b := range batches {
		s.history.add(&b.frame, b.end)
	}
	return nil
}

func decodeEntries(entries []Entry, prev progress) ([]*batch, error) {
	batches := make([]*batch, len(entries))
	for i, e := range entries {
		batches[i] = new(batch)
		if err := batches[i].decode(e, prev); err != nil {
			return nil, err
		}
		prev = batches[i].progress
	}
	return batches, nil
}

// cut drops the entry that c is before, and all after it.
func (r *Replica) cut(s *store, c *cursor) error {
	r.reshaping.Lock()
	defer r.reshaping.Unlock()
	if c.index < r.applied.index {
		return fmt.Errorf("entry %d is committed, and cannot be replaced", c.index+1)
	}
	r.depose(ErrDeposed)
	seg, at, _ := s.catalog.locate(c.at)
	s.history.cut(c.progress, at)
	r.applied.forget()
	return r.failWith("cut the log", s.tail.cut(seg, at.offset, c.progress))
}

// Commit has the entries up to index applied, which must not be past Last. It
// reads their records again, but no bodies, so a backlog takes no memory.
func (r *Replica) Commit(index Mark) error {
	r.reshaping.RLock()
	defer r.reshaping.RUnlock()
	r.committing.Lock()
	defer r.committing.Unlock()
	if last := r.Last(); index > last.Index {
		return fmt.Errorf("cannot commit entry %d: the last is %d", index, last.Index)
	}
	for s := r.store.Load(); ; {
		if err := r.usable(); err != nil || r.applied.index >= index {
			return err
		}
		f, err := r.applied.next()
		if err != nil {
			return r.failWith("commit", err)
		}
		s.history.setApplied(f.point())
		s.applier.enqueue(&f, r.applied.at)
	}
}

// Full reports whether publishers must be held back for want of space on this disk.
func (r *Replica) Full() bool { return r.store.Load().space.full.Load() }

// Err is nil until a write, sync or Apply has failed. The owner should then
// Close the Replica and open it again.
func (r *Replica) Err() error {
	if err := r.err.Load(); err != nil {
		return *err
	}
	return nil
}

func (r *Replica) usable() error {
	if err := r.Err(); err != nil || !r.closing.Load() {
		return err
	}
	return ErrClosed
}

func (r *Replica) fail(err error) {
	if !r.err.CompareAndSwap(nil, &err) {
		return
	}
	if s := r.store.Load(); s != nil {
		s.cancel()
	}
	r.depose(err)
}

func (r *Replica) failWith(doing string, err error) error {
	if err != nil {
		err = fmt.Errorf("%s: %w", doing, err)
		r.fail(err)
	}
	return err
}

// Close ends a Leader's term, seals the log and unlocks the directory. It returns
// Err if the Replica has failed.
func (r *Replica) Close() error { return r.close() }

func (r *Replica) shutDown() error {
	r.closing.Store(true)
	r.store.Load().cancel()
	r.writing.Lock()
	defer r.writing.Unlock()
	r.reshaping.Lock()
	defer r.reshaping.Unlock()
	return errors.Join(r.closeStore(true), r.dir.lock.Close())
}

func (r *Replica) closeStore(orderly bool) error {
	if r.shut {
		return r.Err()
	}
	r.shut = true
	r.depose(ErrDeposed)
	return r.store.Load().close(orderly)
}
