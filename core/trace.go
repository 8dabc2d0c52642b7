package core

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/core/message"
)

const traceExchange = "amq.rabbitmq.trace"

// TraceEvent is a message being published or delivered.
type TraceEvent struct {
	At          time.Time
	Deliver     bool            // or else it is a publish
	Message     message.Message // a watcher gets only the start of a long body
	BodyBytes   int
	Queues      []string
	User        string
	Connection  string // "" over HTTP
	Channel     int
	Redelivered bool
}

// tracer holds a vhost's watchers.
type tracer struct {
	on atomic.Bool // there is one, or tracing is set

	mu       sync.RWMutex
	watchers []*Watcher
	ended    bool
}

// Watcher hears of a vhost's messages without touching them.
type Watcher struct {
	// Events is closed if the vhost is deleted.
	Events <-chan TraceEvent

	events chan TraceEvent
	vhost  *vhost
	wanted func(*TraceEvent) bool
	missed atomic.Uint64
}

// Events are few and short, as no limit on memory counts them.
const (
	watcherEvents    = 64
	watchedBodyBytes = 4 << 10
)

// Watch reports the events that are wanted, or all if that is nil, until Close.
// wanted runs on clients' goroutines, several at once.
func (b *Broker) Watch(vhost string, wanted func(*TraceEvent) bool) (*Watcher, error) {
	v := b.vhost(vhost)
	if v == nil {
		return nil, refuse(ErrNotFound, "no vhost '%s'", vhost)
	}
	events := make(chan TraceEvent, watcherEvents)
	watcher := &Watcher{Events: events, events: events, vhost: v, wanted: wanted}
	v.tracer.change(v, func(t *tracer) {
		if t.ended {
			close(events)
		} else {
			t.watchers = append(t.watchers, watcher)
		}
	})
	return watcher, nil
}

// Missed counts the events that came while Events was full.
func (w *Watcher) Missed() uint64 { return w.missed.Load() }

func (w *Watcher) offer(e TraceEvent) {
	m := e.Message
	if e.BodyBytes = len(m.Body()); e.BodyBytes > watchedBodyBytes && len(w.events) < watcherEvents {
		e.Message = message.New(string(m.Exchange()), string(m.Key()), m.Properties(), m.Body()[:watchedBodyBytes])
	}
	select {
	case w.events <- e:
	default:
		w.missed.Add(1)
	}
}

// Close stops the events.
func (w *Watcher) Close() {
	w.vhost.tracer.change(w.vhost, func(t *tracer) {
		t.watchers = slices.DeleteFunc(t.watchers, func(other *Watcher) bool { return other == w })
	})
}

func (t *tracer) change(v *vhost, do func(*tracer)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	do(t)
	t.on.Store(len(t.watchers) > 0 || v.status.Load().Tracing)
}

// retune follows a change to the vhost's status.
func (t *tracer) retune(v *vhost) { t.change(v, func(*tracer) {}) }

func (t *tracer) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, w := range t.watchers {
		close(w.events)
	}
	t.watchers, t.ended = nil, true
}

// trace completes an event and passes it on. No lock of a queue or a session may be held.
func (s *Session) trace(w *work, e TraceEvent, queues []*queue) {
	if string(e.Message.Exchange()) == traceExchange {
		return
	}
	e.At, e.User, e.Connection, e.Channel = time.UnixMilli(w.now()), s.conn.identity.Name, s.conn.name(), int(s.number.Load())
	for _, q := range queues {
		e.Queues = append(e.Queues, q.spec.Name)
	}
	v := s.conn.vhost
	v.tracer.mu.RLock()
	for _, watcher := range v.tracer.watchers {
		if watcher.wanted == nil || watcher.wanted(&e) {
			watcher.offer(e)
		}
	}
	v.tracer.mu.RUnlock()
	if v.status.Load().Tracing && w.broker.shortage(true, true) == "" {
		v.publishTrace(w, e.asMessage(v.name))
	}
}

func (v *vhost) publishTrace(w *work, m message.Message) {
	var r router // w's may be in use
	v.mu.RLock()
	if x := v.exchanges[traceExchange]; x != nil {
		_, _ = r.match(v, x, m) // only an x-delay header can be at fault, and it has none
	}
	v.mu.RUnlock()
	if len(r.matched) > 0 {
		copies := run{targets: r.matched, path: r.path}
		lockAll(copies.targets)
		copies.admit(w, []publication{{msg: m, size: uint32(len(m.Body())), forwarded: true}})
		w.unlock(copies.targets...)
	}
}

// asMessage gives the event the form of RabbitMQ's firehose.
func (e *TraceEvent) asMessage(vhost string) message.Message {
	m := e.Message
	headers := message.Table(nil).
		Append("exchange_name", message.String(string(m.Exchange()))).
		Append("routing_keys", message.Array(message.String(string(m.Key())))).
		Append("properties", message.Nested(m.Properties().Table())).
		Append("vhost", message.String(vhost)).
		Append("connection", message.String(e.Connection)).
		Append("channel", message.Int32(int32(e.Channel))).
		Append("user", message.String(e.User))
	key := "publish." + string(m.Exchange())
	if e.Deliver {
		var redelivered int32
		if e.Redelivered {
			redelivered = 1
		}
		key, headers = "deliver."+e.Queues[0], headers.Append("redelivered", message.Int32(redelivered))
	} else {
		var queues []message.Value
		for _, name := range e.Queues {
			queues = append(queues, message.String(name))
		}
		headers = headers.Append("routed_queues", message.Array(queues...))
	}
	return message.New(traceExchange, key[:min(len(key), message.MaxShortString)], message.Properties(nil).WithHeaders(headers), m.Body())
}
