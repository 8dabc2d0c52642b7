package journal

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/warrenmq/warren/internal/crashfs"
)

// lead makes r a leader whose majority is itself and the followers.
func lead(tb testing.TB, r *Replica, term uint64, followers ...*Replica) *Leader {
	tb.Helper()
	proposals := make(chan []byte, 64)
	leader, err := r.Lead(func(data []byte) { proposals <- data })
	must(tb, err)
	var raft sync.WaitGroup
	raft.Go(func() {
		for data := range proposals {
			entries := []Entry{{Point: Point{r.Last().Index + 1, term}, Data: data}}
			for len(proposals) > 0 {
				entries = append(entries, Entry{Point: Point{entries[0].Index + Mark(len(entries)), term}, Data: <-proposals})
			}
			for _, node := range append(followers, r) {
				if errors.Join(node.Append(context.Background(), entries), node.Commit(node.Last().Index)) != nil {
					leader.Resign()
				}
			}
			leader.Advance(len(entries))
		}
	})
	tb.Cleanup(func() {
		_ = leader.Close()
		close(proposals)
		raft.Wait()
	})
	return leader
}

func TestALeaderFeedsAFollower(t *testing.T) {
	cluster(t, 1, func(t *testing.T, _ *crashfs.FS, c *raft) {
		otherFS := crashfs.New()
		opts := tiny(otherFS)
		opts.BatchBytes = 2 * referenceBytes
		other, err := OpenReplica(opts, newMachine)
		must(t, err)
		for term := range uint64(4) {
			nodes := []*Replica{c.node, other}
			c.log = lead(t, nodes[term%2], term+1, nodes[1-term%2]).Log
			c.checkBodies()
			c.churn(30)
			c.append(change{sizes: []int{5, 5 * referenceBytes, 5}, lazy: true})
			c.close()
		}
		must(t, other.Close())
		c.open(tiny(otherFS))
	})
}

// silent leads with no majority, and returns what is proposed.
func silent(c *raft) (*Leader, chan []byte) {
	c.t.Helper()
	proposals := make(chan []byte, 1000)
	leader, err := c.node.Lead(func(data []byte) { proposals <- data })
	must(c.t, err)
	c.log = leader.Log
	return leader, proposals
}

func TestBatchesGrowWhileOthersAreInFlight(t *testing.T) {
	cluster(t, 1, func(t *testing.T, _ *crashfs.FS, c *raft) {
		leader, proposals := silent(c)
		trickle := func(groups int) {
			for range groups {
				c.append(change{sizes: []int{10}})
				synctest.Wait()
			}
		}
		if trickle(eagerFlights + 5); len(proposals) != eagerFlights {
			t.Errorf("%d small batches are in flight", len(proposals))
		}
		trickle(200)
		bytes := 0
		for n := len(proposals); n > 0; n-- {
			bytes += len(<-proposals)
		}
		if limit := int(c.node.opts.BatchBytes); bytes < flightBatches*limit || bytes > (flightBatches+2)*limit {
			t.Errorf("%d bytes are in flight", bytes)
		}
		for flying := len(leader.flights); flying > 0; flying = len(leader.flights) {
			leader.Advance(flying)
			synctest.Wait()
		}
		if leader.Committed() != c.lastMark || leader.Uncommitted() != 0 {
			t.Errorf("mark %d of %d, and %d bytes uncommitted", leader.Committed(), c.lastMark, leader.Uncommitted())
		}
	})
}

func TestATermEnds(t *testing.T) {
	for name, end := range map[string]func(*raft, *Leader){
		"Resign":                func(_ *raft, l *Leader) { l.Resign(); l.Resign() },
		"Close with no answer":  func(_ *raft, l *Leader) { _ = l.Close() },
		"another Lead":          func(c *raft, _ *Leader) { silent(c) },
		"the Replica's Close":   func(c *raft, _ *Leader) { must(c.t, c.node.Close()) },
		"a snapshot's Install":  func(c *raft, _ *Leader) { must(c.t, c.install(c.committed)) },
		"a cut, with id reused": func(c *raft, _ *Leader) { writeAhead(c); c.catchUp() },
	} {
		t.Run(name, func(t *testing.T) {
			cluster(t, 1, func(t *testing.T, _ *crashfs.FS, c *raft) {
				c.catchUp()
				leader, _ := silent(c)
				mark, waited := c.append(change{sizes: []int{10}}), make(chan error)
				go func() { waited <- leader.Wait(mark) }()
				synctest.Wait()
				end(c, leader)
				<-leader.Failed()
				leader.Advance(1)
				if err := <-waited; !errors.Is(err, ErrDeposed) || !errors.Is(leader.Close(), ErrDeposed) || leader.Committed() >= mark {
					t.Errorf("Wait = %v, Close = %v, and the mark is %d", err, leader.Close(), leader.Committed())
				}
				if _, err := leader.NewReader().Read(1); !errors.Is(err, ErrClosed) {
					t.Errorf("reading a body gives %v", err)
				}
				must(t, c.node.Err())
			})
		})
	}
}

func TestAReplicasFailureIsItsLeaders(t *testing.T) {
	cluster(t, 1, func(t *testing.T, fs *crashfs.FS, c *raft) {
		c.log = lead(t, c.node, 1).Log
		fs.FailIf(failing(crashfs.OpSync))
		c.append(change{})
		if err := c.confirm(); !errors.Is(err, crashfs.ErrInjected) {
			t.Errorf("Wait = %v", err)
		}
		if err := c.node.Err(); !errors.Is(err, crashfs.ErrInjected) {
			t.Errorf("Err = %v", err)
		}
	})
}

func TestTheClusterCanHoldPublishersBack(t *testing.T) {
	cluster(t, 1, func(t *testing.T, _ *crashfs.FS, c *raft) {
		leader, _ := silent(c)
		var seen []bool
		leader.OnSpace(func() { seen = append(seen, leader.Full()) })
		for _, full := range []bool{false, true, true, false} {
			leader.SetFull(full)
		}
		if len(seen) != 2 || !seen[0] || seen[1] {
			t.Errorf("Full was %v", seen)
		}
	})
}

// TestAReplicaServesManyAtOnce is for the race detector.
func TestAReplicaServesManyAtOnce(t *testing.T) {
	cluster(t, 1, func(t *testing.T, _ *crashfs.FS, c *raft) {
		var readers sync.WaitGroup
		c.leading = c.leading[:1]
		for range 300 {
			node := c.node
			readers.Go(func() {
				from := node.Base().Index + 1
				if entries, err := node.Read(from, from+50, 1<<20); err != nil && !errors.Is(err, ErrGone) || err == nil && entries[0].Index != from {
					t.Errorf("Read(%d) = %v", from, err)
				}
			})
			readers.Go(func() {
				if snap, err := node.Snapshot(); err == nil {
					snap.Close()
				}
			})
			if c.rng.IntN(4) == 0 {
				c.electAnyone()
			}
			c.propose(c.randomChange)
			must(t, c.deliver(c.leading.last().Index))
			c.committed += Mark(c.rng.IntN(len(c.leading) - int(c.committed)))
			committed := c.committed
			readers.Go(func() {
				if err := node.Commit(committed); err != nil {
					t.Error(err)
				}
			})
		}
		readers.Wait()
		c.catchUp()
		c.checkState()
	})
}
