package core

import (
	"errors"
	"log/slog"
	"testing"
)

func newLeastBroker() (*Broker, *pressure) {
	b := new(Broker)
	b.pressure.init(leastShared, slog.New(slog.DiscardHandler))
	return b, &b.pressure
}

func TestSharesShrinkOnlyWhileTheirSumIsLarge(t *testing.T) {
	b, p := newLeastBroker()
	buffer := watchClaim(&p.outbound)
	p.topology.used.Add(p.topology.limit - 1)
	if buffer.Set(10 << 20); p.topology.checkRoom() != nil || buffer.Cramped() {
		t.Fatal("a share that is alone in demand did not get all of its size")
	}
	b.SetConnectionBytes(48 << 20)
	if !errors.Is(p.topology.checkRoom(), ErrExhausted) || !buffer.Exhausted() || !b.Crowded() {
		t.Error("the shares did not shrink")
	}
	if err := p.clients.checkRoom(); err != nil {
		t.Errorf("the first consumer is refused: %v", err)
	}
	b.SetConnectionBytes(0)
	buffer.end()
	if p.topology.used.Add(-p.topology.used.Load()); p.besides.Load() != 0 {
		t.Errorf("%d bytes are left in the sum", p.besides.Load())
	}
}

func TestMessagesGiveWayToOtherShares(t *testing.T) {
	b, p := newLeastBroker()
	if b.Charge(50 << 20); p.tight(0) {
		t.Fatal("messages go to disk while there is room")
	}
	if b.SetConnectionBytes(90 << 20); !p.tight(0) || p.alarm.Load() {
		t.Fatal("queued messages should go to disk, and block no publisher")
	}
	if p.chargeAnswers(33 << 20); !p.alarm.Load() {
		t.Fatal("unread answers did not block publishers")
	}
	if b.SetConnectionBytes(0); p.alarm.Load() {
		t.Error("the alarm has outlasted the connections")
	}
}

func TestALargeMessageHasTheTurnBeforeAnAlarm(t *testing.T) {
	b, p := newLeastBroker()
	gradual, large := &Output{broker: b}, &Output{broker: b}
	for range 10 {
		gradual.hold(1 << 20)
	}
	if large.hold(30 << 20); p.favoured.Load() != large {
		t.Fatal("it does not have the turn")
	}
	if large.hold(-30 << 20); p.favoured.Load() != nil {
		t.Error("it has kept the turn")
	}
}
