package core_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/warrenmq/warren/core/store"
	"github.com/warrenmq/warren/core/store/journal"
)

// soleNode stands in for a cluster, which is slow and loses its majority once.
type soleNode struct {
	rig      *rig
	replica  *journal.Replica
	last     journal.Point
	proposed int
	strikeAt int // 0 once it is quick and sound again
	fault    func(n *soleNode, data []byte) error
}

func (n *soleNode) append(data []byte) error {
	n.last.Index++
	return n.replica.Append(context.Background(), []journal.Entry{{Point: n.last, Data: data}})
}

func (n *soleNode) close() {
	if n.replica != nil {
		_ = n.replica.Close() // the test may have broken the disk
	}
}

// lend starts a term, as after a restart.
func (n *soleNode) lend() (_ *journal.Log, err error) {
	n.close()
	if n.replica, err = journal.OpenReplica(n.rig.options.Log, func() journal.Machine { return store.NewState() }); err != nil {
		return nil, err
	}
	n.last = n.replica.Last()
	n.last.Term++
	if err := errors.Join(n.append(nil), n.replica.Commit(n.last.Index)); err != nil {
		return nil, err
	}
	var leader *journal.Leader
	leader, err = n.replica.Lead(func(data []byte) {
		if n.strikeAt > 0 {
			time.Sleep(3 * time.Millisecond)
		}
		if n.proposed++; n.proposed == n.strikeAt {
			if err := n.fault(n, data); err != nil {
				n.rig.t.Error(err)
			}
			leader.Resign()
		} else if errors.Join(n.append(data), n.replica.Commit(n.last.Index)) == nil {
			leader.Advance(1)
		}
	})
	if err != nil {
		return nil, err
	}
	return leader.Log, nil
}

// fates are what may become of the batch at which a leader is deposed.
var fates = []func(*soleNode, []byte) error{
	func(*soleNode, []byte) error { return nil },
	(*soleNode).append,
	func(n *soleNode, data []byte) error { // written, and cut by the next leader
		err := n.append(data)
		n.last = journal.Point{Index: n.last.Index - 1, Term: n.last.Term + 1}
		return errors.Join(err, n.append(nil))
	},
}

func TestDeposeAtEveryBatch(t *testing.T) {
	t.Parallel()
	inTurn(t, func(r *rig, n int) (bool, error) {
		node := &soleNode{rig: r, strikeAt: n, fault: fates[n%len(fates)]}
		r.lend = node.lend
		r.t.Cleanup(node.close)
		s, err := runScript(r)
		err = errors.Join(err, r.stop())
		struck := node.proposed >= n
		if struck != (err != nil) {
			return struck, errors.Join(errors.New("the broker must fail if, and only if, it is deposed"), err)
		}
		node.strikeAt = 0
		return struck, s.verify(uint64(n))
	})
}
