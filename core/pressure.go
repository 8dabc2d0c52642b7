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

	answers atomic.Int64 // the part of used that clients have not read

	// Beside the messages. unfinished repeats a part of used, to find who is stalled.
	inbound, outbound, unfinished share
	topology, clients             census
	connections                   gauge
	besides                       atomic.Int64 // their sum, but for unfinished

	mu     sync.Mutex
	relief chan struct{}
}

// maxOverhead is more than a message takes beside its body.
const maxOverhead = 2 << 20

// leastShared is the memory limit below which the parts shrink no further.
const leastShared = 256 << 20

func (p *pressure) init(limit int64, logger *slog.Logger) {
	p.limit, p.logger = limit, logger
	p.inbound.limit, p.inbound.stall = p.eighth(), "has stopped in the middle of a frame"
	p.outbound.limit, p.outbound.stall = p.eighth(), "has stopped reading"
	p.unfinished.scarce, p.unfinished.stall = p.alarm.Load, "has stopped in the middle of a message or transaction"
	p.inbound.patience, p.outbound.patience, p.unfinished.patience = 5, 5, 60
	p.topology.limit, p.topology.kinds = 2*p.eighth(), "queues, exchanges and bindings"
	p.clients.limit, p.clients.kinds = p.eighth(), "channels and consumers"
	p.inbound.among, p.outbound.among, p.topology.among, p.clients.among = p, p, p, p
	for _, g := range []*gauge{&p.inbound.used, &p.outbound.used, &p.topology.used, &p.clients.used, &p.connections} {
		g.sum = &p.besides
	}
}

// eighth is also the most that one message or transaction may take.
func (p *pressure) eighth() int64 { return max(p.limit, leastShared) / 8 }

func (p *pressure) tooLarge(what string) error {
	return refuse(ErrTooLarge, "%s is larger than %d bytes, the most that --memory-limit has room for", what, p.eighth())
}

// tight reports whether new messages, of about this size, should go to disk.
func (p *pressure) tight(incoming int64) bool {
	used := p.used.Load() + incoming
	return used > p.limit/4 || used > p.eighth()/4 && used+p.besides.Load() > 3*p.eighth()
}

// alarming holds the other shares against messages only while much is half-sent or unread.
// That ends by itself, whereas queued messages may have no consumer.
func (p *pressure) alarming() bool {
	tenths := int64(5)
	if p.alarm.Load() {
		tenths = 4
	}
	used := p.used.Load()
	return used > p.limit/10*tenths ||
		used > p.eighth() && p.total() > 8*p.eighth()/10*tenths && 2*p.unfinished.used.Load()+p.answers.Load() > p.eighth()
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
	p.unfinished.review()
	p.relieve()
}

// chargeAnswers counts unread answers as messages. One that is finished and then returned
// frees nothing, so nobody is favoured while there are many.
func (p *pressure) chargeAnswers(bytes int64) {
	now := p.answers.Add(bytes)
	if p.charge(bytes); now <= p.eighth() && now-bytes > p.eighth() {
		p.relieve()
	}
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
	err := o.broker.holdBack(true, disk)
	// The error has its channel already, so it hears if the turn ends after this look.
	if err == nil || o.holding == 0 || p.answers.Load() > p.eighth() || !o.favour() {
		return err
	}
	if p.alarm.Load() && o.holding-o.leaving > p.eighth()+maxOverhead {
		return refuse(ErrExhausted, "half-sent messages and open transactions take more than --memory-limit has room for")
	}
	return o.broker.holdBack(false, disk)
}

// favour reports whether it is the output's turn, which it takes if it is nobody's.
func (o *Output) favour() bool {
	p := &o.broker.pressure
	if p.favoured.CompareAndSwap(nil, o) {
		o.countUnfinished()
	}
	return p.favoured.Load() == o
}

// countUnfinished goes in steps, to spare small publishes a lock. Less than one
// step keeps nobody waiting, unless it has the turn.
func (o *Output) countUnfinished() {
	const step = 64 << 10
	bytes := o.holding / step * step
	if o.holding > 0 && o.broker.pressure.favoured.Load() == o {
		bytes += step
	}
	o.unfinished.touch()
	o.unfinished.Set(bytes)
}

// hold counts bytes that the output's sessions keep for a publish to come. They count
// twice, since growing them and moving them to disk both make a copy.
func (o *Output) hold(bytes int64) {
	if bytes == 0 {
		return
	}
	p := &o.broker.pressure
	o.holding += bytes
	o.countUnfinished()
	if p.charge(2 * bytes); max(o.holding, o.holding-bytes) >= leastLarge {
		o.makeWay(o.holding - bytes)
	}
	if o.holding == 0 && p.favoured.CompareAndSwap(o, nil) {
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
