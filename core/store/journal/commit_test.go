package journal

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/warrenmq/warren/internal/crashfs"
)

// wrapped is a Committer with a Commit of the test's own.
type wrapped struct {
	Committer
	commit func(ctx context.Context, local Committer, batches []*Batch) error
}

func (w wrapped) Commit(ctx context.Context, batches []*Batch) error {
	return w.commit(ctx, w.Committer, batches)
}

func committing(opts Options, commit func(context.Context, Committer, []*Batch) error) Options {
	opts.WrapCommitter = func(local Committer) Committer { return wrapped{local, commit} }
	return opts
}

var errDeposed = errors.New("no longer the leader")

func TestGroupsShareACommitWhileOneIsDelayed(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
		proceed, commits := make(chan struct{}), 0
		d.open(committing(tiny(fs), func(ctx context.Context, local Committer, batches []*Batch) error {
			err := local.Commit(ctx, batches)
			<-proceed
			commits++
			return err
		}))
		for range 20 {
			d.append(change{sizes: []int{200}})
			synctest.Wait()
		}
		idle()
		if d.log.Committed() != 0 || d.log.Uncommitted() < 20*200 {
			t.Errorf("mark %d and %d bytes uncommitted while the committer waits", d.log.Committed(), d.log.Uncommitted())
		}
		close(proceed)
		must(t, d.confirm())
		if commits != 2 {
			t.Errorf("%d commits, want 2", commits)
		}
		d.checkBodies()
	})
}

func TestCloseEndsACommitThatWaits(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
		d.open(committing(tiny(fs), func(ctx context.Context, _ Committer, _ []*Batch) error {
			<-ctx.Done()
			return errDeposed
		}))
		d.append(change{})
		if err := d.log.Close(); !errors.Is(err, errDeposed) {
			t.Errorf("Close = %v", err)
		}
	})
}

// dropTail commits some groups, writes more over several segments, and cuts those.
func dropTail(fs *crashfs.FS, d *driver) (cut bool) {
	var deposed bool
	err := d.tryOpen(committing(tiny(fs), func(ctx context.Context, local Committer, batches []*Batch) error {
		for i := range batches {
			synctest.Wait() // for the next segment
			if err := local.Commit(ctx, batches[i:i+1]); err != nil {
				return err
			}
		}
		if !deposed {
			return nil
		}
		cut = local.Cut(batches[0].Index-1) == nil
		return errDeposed
	}))
	if err != nil {
		return false
	}
	for range d.rng.IntN(5) {
		d.append(change{sizes: []int{900}})
		_ = d.confirm()
	}
	deposed = d.log.Err() == nil
	if deposed {
		d.append(change{sizes: []int{900, 900, 3000, 900, 900, 900, 900, 900, 900, 900}})
		<-d.log.Failed()
	}
	_ = d.log.Close()
	return cut
}

func TestACutTailIsGoneForGood(t *testing.T) {
	for seed := range uint64(20) {
		bubble(t, seed, func(t *testing.T, fs *crashfs.FS, d *driver) {
			if !dropTail(fs, d) {
				t.Fatal("Cut failed")
			}
			d.states = d.states[:d.confirmed+1]
			d.verify(fs.Crash(seed))
		})
	}
}

func TestFaultAtEachOperationOfACut(t *testing.T) {
	atEachOperation(t,
		func(fs *crashfs.FS, _ *driver) *crashfs.FS { return fs },
		func(fs *crashfs.FS, d *driver) { dropTail(fs, d) },
		(*driver).verify)
}

func TestBatchesCanBeWrittenAgainAfterACut(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
		d.open(committing(tiny(fs), func(ctx context.Context, local Committer, batches []*Batch) error {
			before := batches[0].Index - 1
			if before > 0 && local.Cut(before-1) == nil {
				t.Error("a committed batch was cut")
			}
			return errors.Join(local.Commit(ctx, batches), local.Cut(before), local.Commit(ctx, batches))
		}))
		d.churn(100)
		must(t, d.confirm())
		d.checkBodies()
		d.verify(fs.Crash(1))
	})
}

func TestBatchesCanBeCommittedOnAnotherNode(t *testing.T) {
	bubble(t, 1, func(t *testing.T, fs *crashfs.FS, d *driver) {
		otherFS := crashfs.New()
		opts := tiny(otherFS)
		var follower Committer
		opts.WrapCommitter = func(local Committer) Committer { follower = local; return local }
		other, err := Open(opts, newModel())
		must(t, err)

		opts = committing(tiny(fs), func(ctx context.Context, local Committer, batches []*Batch) error {
			for _, b := range batches {
				b.Term, b.Type = 7, 1
				wire, _ := b.AppendBinary(nil)
				var received Batch
				if err := received.UnmarshalBinary(wire); err != nil {
					return err
				}
				if err := follower.Commit(ctx, []*Batch{&received}); err != nil {
					return err
				}
			}
			return local.Commit(ctx, batches)
		})
		opts.BatchBytes = 2 * referenceBytes
		d.open(opts)
		d.churn(50)
		d.commit(change{sizes: []int{5, 5 * referenceBytes, 5}})
		d.close()
		must(t, other.Close())
		d.open(tiny(otherFS))
		if d.log.tail.term != 7 {
			t.Errorf("recovered term %d, want 7", d.log.tail.term)
		}
	})
}

func FuzzBatch(f *testing.F) {
	b := Batch{Index: 3, nextBody: 3, records: []byte("records")}
	b.add(1, []byte("one"), 0)
	b.add(2, nil, 0)
	wire, _ := b.AppendBinary(nil)
	for i := range wire {
		f.Add(wire[:i+1])
	}
	f.Fuzz(func(t *testing.T, wire []byte) {
		var b Batch
		if b.UnmarshalBinary(wire) != nil {
			return
		}
		for range b.headers {
		}
		if again, _ := b.AppendBinary(nil); !bytes.Equal(again, wire) {
			t.Errorf("%x became %x", wire, again)
		}
	})
}
