package core_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/warrenmq/warren/core/message"
)

// The random queues and messages of the model test.

type refSettings struct {
	name, kind           string
	durable              bool
	ttl                  int64 // a stream's x-max-age
	maxLength, maxBytes  int64
	overflow             string
	maxPriority          int64
	deliveryLimit        int64
	retryDelay, retryMax int64
	dedupWindow          int64
	dedupPending         bool
	singleActive         bool
	deadLetters          *refQueue

	// What is published to it.
	grouped, delays, ttls bool
	// bulk queues get large messages. A consumer is assigned only so many bytes
	// at once, so nothing about them may depend on how much it takes in one go.
	bulk bool
}

func plainSettings(name string) refSettings {
	return refSettings{
		name: name, kind: "classic", durable: true, overflow: "drop-head",
		ttl: noLimit, maxLength: noLimit, maxBytes: noLimit, maxPriority: noLimit, deliveryLimit: noLimit,
	}
}

func (s *refSettings) args() message.Table {
	pairs := []any{"x-queue-type", s.kind}
	add := func(given bool, more ...any) {
		if given {
			pairs = append(pairs, more...)
		}
	}
	add(s.ttl != noLimit && s.kind != "stream", "x-message-ttl", s.ttl)
	add(s.ttl != noLimit && s.kind == "stream", "x-max-age", fmt.Sprint(s.ttl/1000, "s"))
	add(s.maxLength != noLimit, "x-max-length", s.maxLength)
	add(s.maxBytes != noLimit, "x-max-length-bytes", s.maxBytes)
	add(s.overflow != "drop-head", "x-overflow", s.overflow)
	add(s.maxPriority != noLimit, "x-max-priority", s.maxPriority)
	add(s.deliveryLimit != noLimit || s.kind == "quorum", "x-delivery-limit", s.deliveryLimit)
	add(s.retryDelay > 0, "x-retry-delay", s.retryDelay, "x-retry-max-delay", s.retryMax)
	add(s.dedupWindow > 0, "x-dedup-window", s.dedupWindow)
	add(s.dedupPending, "x-message-deduplication", true)
	add(s.singleActive, "x-single-active-consumer", true)
	if s.deadLetters != nil {
		add(true, "x-dead-letter-exchange", "", "x-dead-letter-routing-key", s.deadLetters.name)
	}
	return table(pairs...)
}

func (s *refSettings) limited() bool { return s.maxLength != noLimit || s.maxBytes != noLimit }

// takesBursts is false where a message can die as it arrives: if it is on its way
// to disk by then, its dead letter comes at the commit, which the model cannot time.
func (s *refSettings) takesBursts() bool {
	return s.deadLetters == nil || !s.limited() && s.ttl != 0
}

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

// wait is drawn from a wide range, so that two queues rarely act in the same
// millisecond, in which their order would be open.
func (d dice) wait() int64 { return 1000 + d.Int64N(60_000) }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// deliverySettings draws what queues and streams have in common.
func (d dice) deliverySettings(name string) refSettings {
	s := plainSettings(name)
	s.grouped, s.singleActive = d.oneIn(2), d.oneIn(5)
	if d.oneIn(3) {
		s.deliveryLimit = d.Int64N(4)
	}
	if d.oneIn(3) {
		s.retryDelay = d.wait()
		s.retryMax = s.retryDelay + 3*d.wait()
	}
	if d.oneIn(4) {
		s.dedupWindow = d.wait()
	}
	return s
}

func (d dice) queueSettings(name string, bulk bool) refSettings {
	s := d.deliverySettings(name)
	s.bulk, s.delays, s.ttls, s.dedupPending, s.durable = bulk, d.oneIn(2), d.oneIn(3), d.oneIn(4), !d.oneIn(8)
	if d.oneIn(3) {
		s.ttl = pick(d, 0, d.wait(), d.wait(), 3*d.wait(), 9*d.wait())
	}
	if bulk {
		if s.ttls = s.ttls && !s.grouped; s.ttl == 0 {
			s.ttl = noLimit
		}
		return s
	}
	if d.oneIn(4) {
		s.kind, s.durable = "quorum", true
	} else if d.oneIn(2) {
		s.maxPriority = d.Int64N(6)
	}
	if d.oneIn(3) {
		s.maxLength = pick[int64](d, 0, 1, 3, 8, 100)
	}
	if d.oneIn(6) {
		s.maxBytes = pick[int64](d, 50, 400, 5000)
	}
	s.overflow = pick(d, "drop-head", "drop-head", "reject-publish", "reject-publish-dlx")
	return s
}

func (d dice) streamSettings(name string) refSettings {
	s := d.deliverySettings(name)
	switch s.kind = "stream"; d.IntN(6) {
	case 0:
		s.maxBytes = pick[int64](d, 400, 5000)
	case 1:
		s.ttl = d.wait() / 1000 * 3000
	}
	return s
}

// makeQueues draws two queues and a stream. Each may have a dead-letter queue of
// its own, which may lead back to it.
func (m *model) makeQueues() {
	add := func(s refSettings) *refQueue {
		q := &refQueue{refSettings: s, model: m, seen: map[string]refSighting{}, absent: true}
		m.queues = append(m.queues, q)
		return q
	}
	m.inputs = []*refQueue{add(m.queueSettings("a", false)), add(m.queueSettings("b", m.oneIn(3))), add(m.streamSettings("s"))}
	for _, q := range m.inputs {
		if m.oneIn(3) {
			continue
		}
		dead := add(m.queueSettings(q.name+".dead", q.bulk))
		if q.deadLetters, dead.grouped = dead, q.grouped; q.kind != "stream" && !q.limited() && q.ttl != 0 && m.oneIn(3) {
			dead.deadLetters, dead.ttl, dead.maxLength, dead.maxBytes = q, m.wait(), noLimit, noLimit
		}
	}
}

type refMessage struct {
	id, size                   int
	persistent                 bool
	priority                   uint8
	ttl, delay                 int64
	group, messageID, dedupKey string
	deaths                     []refDeath // newest first
}

// newMessage draws a message that asks only for what all its targets are to see.
func (m *model) newMessage(targets ...*refQueue) refMessage {
	all := func(holds func(*refQueue) bool) bool {
		return !slices.ContainsFunc(targets, func(q *refQueue) bool { return !holds(q) })
	}
	msg := refMessage{id: m.newID(), size: 8 + m.IntN(80), persistent: !m.oneIn(3), ttl: noLimit}
	if m.oneIn(2) {
		msg.priority = uint8(m.IntN(10))
	}
	if m.oneIn(2) {
		msg.messageID = fmt.Sprint("id", m.IntN(10))
	}
	if m.oneIn(2) {
		msg.dedupKey = fmt.Sprint("key", m.IntN(5))
	}
	if !m.oneIn(3) && all(func(q *refQueue) bool { return q.grouped }) {
		msg.group = fmt.Sprint("g", m.IntN(3))
	}
	if m.oneIn(4) && all(func(q *refQueue) bool { return q.delays }) {
		msg.delay = m.wait()
	}
	if m.oneIn(3) && all(func(q *refQueue) bool { return q.ttls }) {
		msg.ttl = m.wait()
	}
	return msg
}

// numberedBody returns a body that starts with its number and depends on it throughout.
func numberedBody(id, size int) []byte {
	body := fmt.Appendf(make([]byte, 0, size), "%07d ", id)
	for len(body) < size {
		body = append(append(body, byte(len(body))), body[:min(len(body), size-len(body)-1)]...)
	}
	return body
}

func numberOf(m message.Message) int {
	id, _ := strconv.Atoi(string(m.Body()[:min(7, len(m.Body()))]))
	return id
}

func (m refMessage) encode(exchange, key string) message.Message {
	var props message.Properties
	var headers message.Table
	if m.persistent {
		props = persistent()
	}
	if m.priority > 0 {
		props = props.WithOctet(message.Priority, m.priority)
	}
	if m.ttl != noLimit {
		props = props.WithText(message.Expiration, fmt.Sprint(m.ttl))
	}
	if m.messageID != "" {
		props = props.WithText(message.MessageID, m.messageID)
	}
	if m.delay > 0 {
		headers = headers.Append("x-deliver-after", message.Int64(m.delay))
	}
	if m.group != "" {
		headers = headers.Append("x-group-id", message.String(m.group))
	}
	if m.dedupKey != "" {
		headers = headers.Append("x-deduplication-header", message.String(m.dedupKey))
	}
	if headers != nil {
		props = props.WithHeaders(headers)
	}
	return message.New(exchange, key, props, numberedBody(m.id, m.size))
}

// diedIn returns the message as a dead letter.
func (m refMessage) diedIn(queue, reason string) refMessage {
	deaths := []refDeath{{queue, reason, 1}}
	for _, d := range m.deaths {
		if d.Queue == queue && d.Reason == reason {
			deaths[0].Count += d.Count
		} else {
			deaths = append(deaths, d)
		}
	}
	m.deaths, m.ttl, m.delay = deaths, noLimit, 0
	return m
}

func (m refMessage) wouldCycle(queue string) bool {
	i := slices.IndexFunc(m.deaths, func(d refDeath) bool { return d.Reason == "rejected" || d.Queue == queue })
	return i >= 0 && m.deaths[i].Reason != "rejected"
}

func deathsOf(m message.Message) (deaths []refDeath) {
	header, _ := m.Properties().Headers().Get("x-death")
	values, _ := header.Array()
	for value := range values {
		death, _ := value.Table()
		queue, _ := death.Get("queue")
		reason, _ := death.Get("reason")
		deaths = append(deaths, refDeath{queue.String(), reason.String(), intField(death, "count")})
	}
	return deaths
}

// intField returns 0 for a field that is absent.
func intField(t message.Table, name string) int64 {
	value, _ := t.Get(name)
	n, _ := value.Int()
	return n
}
