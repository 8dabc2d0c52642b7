package core

import "strings"

// census counts the memory of objects that stay until their clients remove them. Waiting
// frees none of it, so past the limit a new one is refused. What an operator imports, and
// what is recovered, is counted but never refused.
type census struct {
	kinds string
	limit int64
	used  gauge
	among *pressure
}

func (c *census) checkRoom() error {
	used := c.used.Load()
	if used < c.among.allowed(c.limit, used) {
		return nil
	}
	return refuse(ErrExhausted, "%s take %d MiB, the most that --memory-limit has room for", c.kinds, used>>20)
}

// About what objects take. A definition's text is also in the committed state and its checkpoints.
const (
	sessionBytes  = 1 << 10
	consumerBytes = 512
	requestBytes  = 32 << 10 // of the HTTP request behind a consumer with leases
	queueBytes    = 2 << 10
	exchangeBytes = 2 << 10
	bindingBytes  = 1 << 10
	wordBytes     = 384 // of a topic pattern
	textCopies    = 6
)

// CheckRoom refuses a further session if the broker has no memory for one.
func (c *Connection) CheckRoom() error { return c.vhost.broker.pressure.clients.checkRoom() }

func (c *Consumer) footprint() int64 {
	bytes := int64(consumerBytes + 2*len(c.Tag) + len(c.args))
	if c.lease > 0 {
		bytes += requestBytes
	}
	return bytes
}

func (v *vhost) topology() *census { return &v.broker.pressure.topology }

// enrol counts a queue until it is closed.
func (q *queue) enrol() {
	q.enrolled = true
	q.vhost.topology().used.Add(q.footprint())
}

func (q *queue) footprint() int64 {
	return int64(queueBytes + textCopies*(len(q.spec.Name)+len(q.spec.Args)))
}

func (x *exchange) footprint() int64 {
	return int64(exchangeBytes + textCopies*(len(x.spec.Name)+len(x.spec.Args)))
}

// strikeOff counts an exchange out, with its bindings.
func (x *exchange) strikeOff() {
	if x.census == nil {
		return // the default exchange
	}
	bytes := x.footprint()
	for _, b := range x.bindings {
		bytes += b.footprint()
	}
	x.census.used.Add(-bytes)
}

func (b *binding) footprint() int64 {
	bytes := bindingBytes + textCopies*(len(b.Key)+len(b.Args)) + len(b.Name)
	if b.source.matching == "topic" {
		bytes += wordBytes * strings.Count(b.Key, ".")
	}
	return int64(bytes)
}
