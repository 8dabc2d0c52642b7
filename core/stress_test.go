package core_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
)

const stressClients, stressSteps = 8, 240

// A message can leave the kept queues only by an ack. The lossy ones are purged
// and deleted, and dead-letter to each other until that is a cycle.
var (
	keptQueues  = []string{"work", "wait", "capped", "jobs", "strict", "single", "dead", "log"}
	lossyQueues = []string{"lossy-a", "lossy-b"}
	bothQueues  = slices.Concat(keptQueues, lossyQueues)
)

func stressQueue(name string) core.QueueSpec {
	to := func(queue string, pairs ...any) message.Table {
		return table(append(pairs, "x-dead-letter-exchange", "", "x-dead-letter-routing-key", queue)...)
	}
	return core.QueueSpec{Name: name, Durable: name != "capped" && name != "lossy-b", Args: map[string]message.Table{
		"work":    to("wait", "x-max-priority", 3),
		"wait":    to("work", "x-message-ttl", 2),
		"capped":  to("dead", "x-max-length", 5, "x-message-ttl", 3),
		"jobs":    to("strict", "x-queue-type", "quorum", "x-retry-delay", 1, "x-delivery-limit", 1, "x-dead-letter-strategy", "at-least-once"),
		"strict":  to("dead", "x-max-length", 8, "x-overflow", "reject-publish"),
		"single":  to("dead", "x-single-active-consumer", true),
		"dead":    to("work"),
		"log":     to("dead", "x-queue-type", "stream"),
		"lossy-a": to("lossy-b", "x-message-ttl", 4),
		"lossy-b": to("lossy-a", "x-max-length", 10, "x-overflow", "reject-publish-dlx"),
	}[name]}
}

// fate is what the clients know of one message.
type fate struct {
	queue    string
	accepted bool
	acks     int
}

// stressLedger holds every fate, by the number that starts the message's body.
type stressLedger struct {
	mu    sync.Mutex
	fates []fate
}

func (l *stressLedger) add(queue string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fates = append(l.fates, fate{queue: queue})
	return len(l.fates) - 1
}

func (l *stressLedger) note(accepted, acked []int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, n := range accepted {
		l.fates[n].accepted = true
	}
	for _, n := range acked {
		l.fates[n].acks++
	}
}

// stressClient is a connection with a goroutine that pulls. It is its own Writer and Sink.
type stressClient struct {
	*core.Session
	rig    *rig
	ledger *stressLedger
	random *rand.Rand
	conn   *core.Connection
	out    *core.Output
	woken  chan struct{}
	tags   []string

	mu        sync.Mutex
	published []int // in order of confirm
	held      []heldDelivery
}

type heldDelivery struct {
	tag     uint64
	numbers []int // the message, unless acking this delivery leaves it in its stream
}

func (c *stressClient) Wake() {
	select {
	case c.woken <- struct{}{}:
	default:
	}
}

func (c *stressClient) Flush()                   { c.Wake() }
func (c *stressClient) Reply([]byte)             {}
func (c *stressClient) Returned(message.Message) {}
func (c *stressClient) Cancelled(*core.Consumer) {}
func (c *stressClient) Failed(err error)         { c.expect(err) }

func (c *stressClient) Got(d core.Delivery, _ int) { c.receive("get", d) }

func (c *stressClient) Deliver(consumer *core.Consumer, batch []core.Delivery) {
	for _, d := range batch {
		c.receive(consumer.Tag, d)
	}
}

func (c *stressClient) receive(tag string, d core.Delivery) {
	numbers := []int{int(binary.BigEndian.Uint32(d.Message.Body()))}
	if strings.HasPrefix(tag, "no-ack") {
		c.ledger.note(nil, numbers)
		return
	}
	if strings.HasPrefix(tag, "lone") {
		numbers = nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held = append(c.held, heldDelivery{d.Tag, numbers})
}

func (c *stressClient) Confirm(first, last uint64, accepted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range c.published[first-1 : last] {
		// What reject-publish-dlx refuses lives on as a dead letter.
		if accepted || c.ledger.queueOf(n) == "lossy-b" {
			c.ledger.note([]int{n}, nil)
		}
	}
}

func (l *stressLedger) queueOf(n int) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.fates[n].queue
}

// expect reports whether a call succeeded. It may fail only in the given ways, or be blocked.
func (c *stressClient) expect(err error, allowed ...error) bool {
	_, blocked := errors.AsType[*core.Blocked](err)
	if err != nil && !blocked && !slices.ContainsFunc(allowed, func(kind error) bool { return errors.Is(err, kind) }) {
		c.rig.t.Error(err)
	}
	return err == nil
}

// visit connects, lets use drive the session, and leaves once all its answers are in.
func (l *stressLedger) visit(r *rig, id core.Identity, random *rand.Rand, use func(*stressClient)) {
	c := &stressClient{rig: r, ledger: l, random: random, woken: make(chan struct{}, 1)}
	var err error
	if c.conn, err = r.broker.Connect(id, core.DefaultVHost); !c.expect(err) {
		return
	}
	c.out = r.broker.NewOutput(c)
	c.Session = c.conn.NewSession(c.out, c)
	c.EnableConfirms()
	stop := make(chan struct{})
	var writer sync.WaitGroup
	writer.Go(func() {
		for {
			select {
			case <-c.woken: // pulling only when told to makes a lost wake-up show
				for c.out.Pull() {
				}
			case <-stop:
				return
			}
		}
	})
	use(c)
	c.Close()
	c.expect(c.AwaitSafe())
	c.conn.Close()
	time.Sleep(time.Millisecond) // the bubble's clock moves only once the writer is idle
	close(stop)
	writer.Wait()
}

func (c *stressClient) oneOf(names []string) string { return names[c.random.IntN(len(names))] }

func (c *stressClient) compose() (message.Message, int) {
	queue, props, headers := c.oneOf(bothQueues), message.Properties(nil), message.Table(nil)
	if c.random.IntN(2) == 0 {
		props = persistent()
	}
	if c.random.IntN(3) == 0 {
		headers = table("x-group-id", c.random.IntN(4))
	}
	if c.random.IntN(8) == 0 {
		headers = headers.Append("x-deliver-after", message.Int64(c.random.Int64N(5)))
	}
	props = props.WithHeaders(headers).WithOctet(message.Priority, uint8(c.random.IntN(7)))
	body, n := make([]byte, 4<<c.random.IntN(14)), c.ledger.add(queue)
	binary.BigEndian.PutUint32(body, uint32(n))
	if slices.Contains(lossyQueues, queue) {
		return message.New("amq.direct", queue, props, body), n
	}
	return message.New("", queue, props, body), n
}

func (c *stressClient) publish() {
	for range 1 + c.random.IntN(4) {
		if m, n := c.compose(); c.expect(c.Publish(m, true)) {
			c.mu.Lock()
			c.published = append(c.published, n)
			c.mu.Unlock()
		}
	}
}

// settleSome gives some deliveries an outcome, and returns the messages that it acked.
func (c *stressClient) settleSome(settle func(uint64, bool, core.Outcome) error) (taken []heldDelivery, acked []int) {
	c.mu.Lock()
	c.random.Shuffle(len(c.held), func(i, j int) { c.held[i], c.held[j] = c.held[j], c.held[i] })
	n := c.random.IntN(len(c.held) + 1)
	taken, c.held = slices.Clone(c.held[:n]), c.held[n:]
	c.mu.Unlock()
	for _, d := range taken {
		outcome := core.Outcome(c.random.IntN(int(core.Fail) + 1))
		if c.expect(settle(d.tag, false, outcome)) && outcome == core.Ack {
			acked = append(acked, d.numbers...)
		}
	}
	return taken, acked
}

func (c *stressClient) transact() {
	tx := c.Begin()
	var sent []int
	for range c.random.IntN(4) {
		if m, n := c.compose(); c.expect(tx.Publish(m, false)) {
			sent = append(sent, n)
		}
	}
	taken, acked := c.settleSome(tx.Settle)
	if c.random.IntN(4) == 0 {
		tx.Rollback()
		c.mu.Lock()
		c.held = append(c.held, taken...)
		c.mu.Unlock()
	} else if c.expect(tx.Commit(), core.ErrPrecondition) {
		c.ledger.note(sent, acked)
	}
}

func (c *stressClient) consume(queue, kind string) {
	spec := core.ConsumerSpec{Queue: queue, Tag: fmt.Sprint(kind, len(c.tags)), NoAck: kind == "no-ack", Args: table("x-priority", c.random.IntN(2))}
	if queue == "log" {
		if spec.Args = table("x-stream-offset", "first"); kind != "lone" {
			spec.Args = spec.Args.Append("x-stream-group", message.String("all"))
		}
	}
	c.tags = append(c.tags, spec.Tag)
	c.expect(c.Consume(spec), core.ErrNotFound)
}

func (c *stressClient) declareAndBind(queue string) {
	_, err := c.DeclareQueue(stressQueue(queue))
	c.expect(err)
	c.expect(c.Bind(core.BindingSpec{Source: "amq.direct", Destination: queue, Key: queue}), core.ErrNotFound)
}

func (c *stressClient) step() {
	var err error
	switch roll := c.random.IntN(100); {
	case roll < 30:
		c.publish()
	case roll < 52:
		_, acked := c.settleSome(c.Settle)
		c.ledger.note(nil, acked)
	case roll < 60:
		c.transact()
	case roll < 68:
		_, err = c.Get(c.oneOf(bothQueues), false)
	case roll < 75:
		c.SetPrefetch(c.random.IntN(6), c.random.IntN(2) == 0)
		c.consume(c.oneOf(bothQueues), c.oneOf([]string{"ack", "ack", "ack", "ack", "no-ack"}))
	case roll < 76:
		c.consume("log", "lone")
	case roll < 82 && len(c.tags) > 0:
		c.Cancel(c.oneOf(c.tags))
	case roll < 87:
		c.declareAndBind(c.oneOf(lossyQueues))
	case roll < 88:
		queue := c.oneOf(lossyQueues)
		err = c.Unbind(core.BindingSpec{Source: "amq.direct", Destination: queue, Key: queue})
	case roll < 90:
		_, err = c.Purge(c.oneOf(lossyQueues))
	case roll < 91:
		_, err = c.DeleteQueue(c.oneOf(lossyQueues), false, false)
	default:
		// The clients wake together with the queues' timers.
		c.out.Flush()
		time.Sleep(time.Millisecond)
	}
	if c.expect(err, core.ErrNotFound, core.ErrUnsupported); c.random.IntN(2) == 0 {
		c.out.Flush()
	}
}

// drainAll takes every message, allowing for all delays and retries.
func (c *stressClient) drainAll() {
	for _, queue := range bothQueues {
		c.consume(queue, "no-ack")
	}
	c.out.Flush()
	time.Sleep(time.Minute)
}

// The seed fixes each client's choices; the scheduler decides how they interleave.
func TestConcurrentClientsConserveMessagesAndMemory(t *testing.T) {
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			withRig(t, core.Options{MemoryLimit: 1 << 20}, func(t *testing.T, r *rig) { stress(t, r, seed, nil) })
		})
	}
}

// stress runs two operators beside the clients, unless that is nil.
func stress(t *testing.T, r *rig, seed uint64, operator func(*rand.Rand)) {
	ledger := new(stressLedger)
	logIn := func() core.Identity {
		id, err := r.broker.Login(core.Credentials{User: "guest", Password: "guest", From: netip.IPv6Loopback()})
		r.check(err)
		return id
	}
	id, random := logIn(), rand.New(rand.NewPCG(seed, stressClients))
	ledger.visit(r, id, random, func(c *stressClient) {
		for _, queue := range bothQueues {
			c.declareAndBind(queue)
		}
	})
	var clients sync.WaitGroup
	for n := range uint64(stressClients) {
		clients.Go(func() {
			const visits = 4
			random := rand.New(rand.NewPCG(seed, n))
			for range visits {
				ledger.visit(r, id, random, func(c *stressClient) {
					for range stressSteps / visits {
						c.step()
					}
				})
			}
		})
	}
	for n := uint64(0); n < 2 && operator != nil; n++ {
		clients.Go(func() { operator(rand.New(rand.NewPCG(n, seed))) })
	}
	clients.Wait()

	ledger.visit(r, id, random, func(c *stressClient) {
		c.drainAll()
		_, err := c.DeleteQueue("log", false, false) // reading frees nothing of a stream
		c.expect(err)
	})
	if counted := r.broker.Health().MemoryCounted; counted != 0 {
		t.Errorf("%d bytes are still counted", counted)
	}
	if files, err := r.fs.List("data/scratch"); len(files) != 0 || err != nil {
		t.Errorf("%d scratch files are left (%v)", len(files), err)
	}
	// Whatever a restart brings back is acked twice.
	r.restart()
	ledger.visit(r, logIn(), random, (*stressClient).drainAll)

	kept := 0
	for n, f := range ledger.fates {
		least, most := 0, 0
		if f.accepted {
			if most = 1; slices.Contains(keptQueues, f.queue) {
				least, kept = 1, kept+1
			}
		}
		if f.acks < least || f.acks > most {
			t.Errorf("message %d for %s (accepted: %t) was acked %d times", n, f.queue, f.accepted, f.acks)
		}
	}
	if kept == 0 {
		t.Error("no message reached a queue that keeps them")
	}
	t.Logf("%d messages, of which %d had to be kept", len(ledger.fates), kept)
}
