package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren/cluster"
)

// inPair runs test on two nodes that have no load.
func inPair(t *testing.T, test func(*world)) {
	inWorld(t, "a b", func(w *world) {
		w.restore()
		w.awaitHealth()
		w.rate.Store(0)
		test(w)
	})
}

// loiter opens a connection that says nothing, and counts it for as long as it is open.
func (w *world) loiter(from string, to *host, open *atomic.Int64) {
	c, err := w.net.dialer(from)(w.t.Context(), member(to.name).Addr)
	w.check(err)
	open.Add(1)
	w.t.Cleanup(func() { _ = c.Close() })
	go func() {
		defer open.Add(-1)
		_, _ = io.Copy(io.Discard, c)
	}()
	synctest.Wait()
}

func TestStrangersDoNotCrowdOutPeers(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		from func(i int, peer string) string
		wait time.Duration
	}{
		"from one host":       {from: func(int, string) string { return "stranger" }},
		"from many":           {from: func(i int, _ string) string { return fmt.Sprint("stranger", i) }},
		"from the peer's own": {func(_ int, peer string) string { return peer }, cluster.LobbyGrace},
	} {
		t.Run(name, func(t *testing.T) {
			inPair(t, func(w *world) {
				leader, peer := w.leader(), w.follower()
				leader.node.Handle("nothing", func(c net.Conn) { _ = c.Close() })
				var open atomic.Int64
				for i := range cluster.LobbySize + 20 {
					w.loiter(test.from(i, peer.name), leader, &open)
				}
				time.Sleep(test.wait + 2*latency)
				if n := open.Load(); n != cluster.LobbySize {
					w.t.Errorf("%d strangers are held, want %d", n, cluster.LobbySize)
				}
				c, err := peer.node.Dial(w.t.Context(), leader.name, "nothing")
				w.check(err)
				_ = c.Close()
			})
		})
	}
}

func TestALongHandshakeIsCutShort(t *testing.T) {
	t.Parallel()
	inWorld(t, "a", func(w *world) {
		w.restore()
		c, err := w.net.dialer("stranger")(w.t.Context(), member("a").Addr)
		w.check(err)
		defer func() { _ = c.Close() }()
		// Two TLS records of 16 KiB, which begin a ClientHello of 60 KiB.
		record := append([]byte{22, 3, 1, 0x40, 0, 1, 0, 0xf0, 0}, make([]byte, 16<<10-4)...)
		_, err = c.Write(append(record, record...))
		w.check(errors.Join(err, c.SetReadDeadline(time.Now().Add(time.Second))))
		if _, err := io.ReadAll(c); errors.Is(err, os.ErrDeadlineExceeded) {
			w.t.Error("the node waits for the rest")
		}
	})
}

// After a failover, all the clients of a follower call the new leader at once.
func TestACrowdOfClientsTakesTurns(t *testing.T) {
	t.Parallel()
	inPair(t, func(w *world) {
		leader, follower := w.leader(), w.follower()
		leader.node.Handle("nothing", func(c net.Conn) { _ = c.Close() })
		ctx, cancel := context.WithTimeout(w.t.Context(), time.Second)
		defer cancel()
		var crowd sync.WaitGroup
		before := w.net.dials.Load()
		for range cluster.MaxOpening + 4 {
			crowd.Go(func() {
				if c, err := follower.node.Dial(ctx, leader.name, "nothing"); err != nil {
					w.t.Error(err)
				} else {
					_ = c.Close()
				}
			})
		}
		synctest.Wait()
		if n := w.net.dials.Load() - before; n != cluster.MaxOpening {
			w.t.Errorf("%d calls at once, want %d", n, cluster.MaxOpening)
		}
		crowd.Wait()
	})
}
