package core

import (
	"log/slog"
	"sync"
	"sync/atomic"
)

// Blocked is the error of a call that cannot go ahead until memory or disk is
// freed. Nothing was done: the front end parks the request, goes on with the
// connection's acks, and repeats the call once Relief is closed.
type Blocked struct {
	Reason string
	Relief <-chan struct{}
}

func (b *Blocked) Error() string { return "publishers are blocked: " + b.Reason }

// pressure counts the memory that messages take. The shares of the limit leave
// room for the garbage collector, the log's buffers and connections.
type pressure struct {
	limit  int64
	logger *slog.Logger
	used   atomic.Int64
	alarm  atomic.Bool
	// Half-sent messages and open transactions free their memory only by going on.
	// During an alarm one output at a time may, so that all finish and few grow.
	favoured atomic.Pointer[Output]

	mu     sync.Mutex
	relief chan struct{}
}

// tight reports whether new messages, of about this size, should go to disk.
func (p *pressure) tight(incoming int64) bool { return p.used.Load()+incoming > p.limit/4 }

func (p *pressure) alarming() bool {
	if p.alarm.Load() {
		return p.used.Load() > p.limit*2/5
	}
	return p.used.Load() > p.limit/2
}

func (p *pressure) charge(bytes int64) {
	if p.used.Add(bytes); p.alarming() == p.alarm.Load() {
		return
	}
	p.mu.Lock()
	for p.alarming() != p.alarm.Load() {
		p.alarm.Store(!p.alarm.Load())
	}
	p.mu.Unlock()
	p.relieve()
}

// relieve has everyone who is blocked try again.
func (p *pressure) relieve() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.relief != nil {
		close(p.relief)
		p.relief = nil
	}
}

// holdBack returns a *Blocked if the broker is short of what the caller needs.
func (b *Broker) holdBack(memory, disk bool) error {
	if b.shortage(memory, disk) == "" {
		return nil
	}
	p := &b.pressure
	p.mu.Lock()
	first := p.relief == nil
	if first {
		p.relief = make(chan struct{})
	}
	relief := p.relief
	p.mu.Unlock()
	// Looked at again, in case relief came before there was a channel to close.
	reason := b.shortage(memory, disk)
	if reason == "" {
		return nil
	}
	if first {
		p.logger.Warn("publishers are blocked", "reason", reason)
	}
	return &Blocked{reason, relief}
}

// holdBack is Broker.holdBack for a publish that takes memory.
func (o *Output) holdBack(disk bool) error {
	p := &o.broker.pressure
	for {
		err := o.broker.holdBack(true, disk)
		if err == nil || o.holding == 0 {
			return err
		}
		// The error has its channel already, so it hears if the turn ends after this look.
		switch favoured := p.favoured.Load(); {
		case favoured == o || favoured == nil && p.favoured.CompareAndSwap(nil, o):
			return o.broker.holdBack(false, disk)
		case favoured != nil:
			return err
		}
	}
}

// hold counts bytes that the output's sessions keep for a publish to come.
func (o *Output) hold(bytes int64) {
	if bytes == 0 {
		return
	}
	p := &o.broker.pressure
	o.holding += bytes
	if p.charge(bytes); o.holding == 0 && p.favoured.CompareAndSwap(o, nil) {
		p.relieve()
	}
}

func (b *Broker) shortage(memory, disk bool) string {
	switch {
	case memory && b.pressure.alarm.Load():
		return "low on memory"
	case disk && b.log.Full():
		return "low on disk"
	}
	return ""
}

// Charge counts memory that a front end holds for its clients or, if bytes is
// negative, has given back.
func (b *Broker) Charge(bytes int64) { b.pressure.charge(bytes) }

// Health is the state of the broker's resources.
type Health struct {
	MemoryCounted, MemoryLimit int64
	MemoryAlarm, DiskAlarm     bool
	// Damaged counts the messages dropped because their stored bytes were damaged.
	Damaged uint64
}

// Health takes no lock.
func (b *Broker) Health() Health {
	p := &b.pressure
	return Health{p.used.Load(), p.limit, p.alarm.Load(), b.log.Full(), b.damaged.Load()}
}
