package core

import (
	"errors"
	"net/netip"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren/core/store/journal"
)

type watchedClaim struct {
	Claim
	woken atomic.Bool
	cause error
}

func watchClaim(s *share) *watchedClaim {
	c := &watchedClaim{}
	c.share, c.blame, c.wake = s, always, func() { c.woken.Store(true) }
	c.shed = func(err error) {
		c.cause = err
		c.end()
	}
	return c
}

func TestAShareServesInTurnAndSmallBuffersNeverWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &share{limit: 100 << 10, patience: 5}
		huge, first, second := watchClaim(s), watchClaim(s), watchClaim(s)
		if !huge.take(1<<20) || first.take(90<<10) || second.take(20<<10) || !watchClaim(s).take(SmallBytes) {
			t.Fatal("want one of any size let in, then only small ones")
		}
		if huge.Set(0); !first.woken.Load() || !first.take(90<<10) || second.take(20<<10) {
			t.Fatal("the first in line did not get its turn")
		}
		for _, c := range []*watchedClaim{huge, first, second} {
			c.end()
			c.Set(1 << 20)
		}
		if s.used.Load() != 0 || len(s.holders)+len(s.waiting) != 0 {
			t.Errorf("left: %d bytes, %d holders, %d waiting", s.used.Load(), len(s.holders), len(s.waiting))
		}
	})
}

func TestOnlyStalledHoldersAreShedAndOnlyForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &share{limit: 100 << 10, patience: 5}
		stalled, moving, blameless, waiter := watchClaim(s), watchClaim(s), watchClaim(s), watchClaim(s)
		blameless.blame = func() bool { return false }
		for _, c := range []*watchedClaim{stalled, moving, blameless} {
			c.Set(30 << 10)
		}
		if time.Sleep(time.Hour); stalled.cause != nil || waiter.take(30<<10) {
			t.Fatal("a holder was shed while nobody waited, or the share is not full")
		}
		for range 20 {
			moving.touch()
			time.Sleep(sweepPeriod / 2)
		}
		synctest.Wait()
		if !errors.Is(stalled.cause, ErrExhausted) || moving.cause != nil || blameless.cause != nil || !waiter.take(30<<10) {
			t.Errorf("shed: stalled %v, moving %v, blameless %v", stalled.cause, moving.cause, blameless.cause)
		}
	})
}

type idleWriter struct{}

func (idleWriter) Wake()  {}
func (idleWriter) Flush() {}

func TestTheCensusForgetsWhatIsRemoved(t *testing.T) {
	check := func(errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
	b, err := Open(Options{Log: journal.Options{Dir: t.TempDir()}})
	check(err)
	defer func() { check(b.Close()) }()
	id, err := b.Login(Credentials{User: "guest", Password: "guest", From: netip.IPv6Loopback()})
	check(err)
	conn, err := b.Connect(id, "/")
	check(err)
	out, p := b.NewOutput(idleWriter{}), &b.pressure
	before, s := p.topology.used.Load(), conn.NewSession(out, nil)
	furnish := func() {
		_, err := s.DeclareQueue(QueueSpec{Name: "q", Durable: true})
		check(err, s.Consume(ConsumerSpec{Queue: "q", Tag: "c"}))
		for _, name := range []string{"x", "y"} {
			check(s.DeclareExchange(ExchangeSpec{Name: name, Kind: "topic", AutoDelete: name == "y"}))
			check(s.Bind(BindingSpec{Source: name, Destination: "q", Key: "a.b"}))
			check(s.Bind(BindingSpec{Source: name, Destination: "x", ToExchange: true}))
		}
	}
	furnish()
	_, err = s.DeleteQueue("q", false, false)
	if check(err, s.DeleteExchange("x", false)); p.topology.used.Load() != before {
		t.Errorf("after deletions %d bytes are counted, want %d", p.topology.used.Load(), before)
	}
	furnish()
	check(b.DeleteVHost("/"))
	s.Close()
	if out.Flush(); p.topology.used.Load() != 0 || p.clients.used.Load() != 0 {
		t.Errorf("with no vhost, %d and %d bytes are counted", p.topology.used.Load(), p.clients.used.Load())
	}
}
