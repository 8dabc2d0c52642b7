package journal

import (
	"context"
	"errors"
	"fmt"
	"sync"
)

// store is an open data directory: all that a single node's Log and a Replica
// share. Its owner writes batches to the tail, and gives the applier those that
// are committed.
type store struct {
	opts    Options
	owner   owner
	dir     *directory
	catalog *catalog
	space   *space
	tail    *tail
	applier *applier
	keeper  *keeper
	history *history // nil on a single node

	ctx                  context.Context // done once the store is closing or has failed
	cancel               context.CancelFunc
	applying, background sync.WaitGroup
}

// owner is a single node's Log, or a Replica.
type owner interface {
	Err() error
	fail(error)
	spaceChanged()
	dropBuffers()
}

func newStore(opts Options, dir *directory, o owner) *store {
	s := &store{opts: opts, dir: dir, owner: o}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

func (s *store) start() {
	s.applying.Go(s.applier.applyLoop)
	s.background.Go(func() { s.keeper.keepLoop(s.ctx) })
	s.background.Go(func() { s.space.tendLoop(s.ctx, s.owner.spaceChanged) })
}

// close leaves the directory locked. Nothing may be writing to the tail. With
// orderly, it prepares for a quick start.
func (s *store) close(orderly bool) error {
	s.cancel()
	s.background.Wait()
	if orderly && s.owner.Err() == nil {
		s.keeper.finish()
		if err := s.tail.seal(); err != nil {
			s.owner.fail(fmt.Errorf("seal: %w", err))
		}
	}
	s.applier.stop()
	s.applying.Wait()
	s.catalog.close()
	s.space.close()
	return errors.Join(s.owner.Err(), s.tail.close())
}
