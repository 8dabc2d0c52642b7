//go:build linux

package faults

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rabbitmq/amqp091-go"
)

// Every message goes to two queues: one is consumed throughout, and one only at the end.
const (
	exchange    = "numbered"
	liveQueue   = "live"
	storedQueue = "stored"
	publishers  = 3
)

// load is clients that go from node to node whenever they lose a connection.
type load struct {
	*world
	ledger  *ledger
	stop    func()
	blocked atomic.Int64 // times that a publisher was told so
}

// retry repeats work that is safe to repeat, since a busy machine can cause an election at any time.
func (w *world) retry(what string, work func(*amqp091.Channel) error) {
	w.t.Helper()
	await(w.t, what, func() bool {
		ctx, cancel := context.WithTimeout(w.t.Context(), *patience)
		defer cancel()
		err := withChannel(ctx, w.nodes[0].host, func(_ *amqp091.Connection, ch *amqp091.Channel) error { return work(ch) })
		if err != nil {
			w.t.Logf("not yet so that %s: %v", what, err)
		}
		return err == nil
	})
}

// withChannel gives up quickly on a node that has gone silent.
func withChannel(ctx context.Context, h host, use func(*amqp091.Connection, *amqp091.Channel) error) error {
	socket, err := amqp091.DefaultDial(2*time.Second)("tcp", h.amqp)
	if err != nil {
		return err
	}
	defer func() { _ = socket.Close() }()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	conn, err := amqp091.DialConfig(h.url(), amqp091.Config{
		Heartbeat: time.Second, Dial: func(_, _ string) (net.Conn, error) { return socket, nil },
	})
	if err != nil {
		return err
	}
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	return use(conn, ch)
}

// roam calls use with one connection after another until ctx ends. Their errors are the faults at work.
func (w *world) roam(ctx context.Context, first int, use func(turn int, conn *amqp091.Connection, ch *amqp091.Channel) error) {
	for turn := first; ctx.Err() == nil; turn++ {
		hosts := *w.clients.Load()
		_ = withChannel(ctx, hosts[turn%len(hosts)], func(conn *amqp091.Connection, ch *amqp091.Channel) error { return use(turn, conn, ch) })
		time.Sleep(10 * time.Millisecond)
	}
}

func (w *world) declare(queue string) {
	w.t.Helper()
	w.retry(queue+" is declared", func(ch *amqp091.Channel) error {
		_, err := ch.QueueDeclare(queue, true, false, false, false, nil)
		return err
	})
}

func (w *world) startLoad() *load {
	w.t.Helper()
	for _, queue := range []string{liveQueue, storedQueue} {
		w.declare(queue)
		w.retry(queue+" is bound", func(ch *amqp091.Channel) error {
			if err := ch.ExchangeDeclare(exchange, "fanout", true, false, false, false, nil); err != nil {
				return err
			}
			return ch.QueueBind(queue, "", exchange, false, nil)
		})
	}
	ctx, cancel := context.WithCancel(w.t.Context())
	var running sync.WaitGroup
	l := &load{world: w, ledger: newLedger(), stop: func() { cancel(); running.Wait() }}
	w.t.Cleanup(l.stop)
	for i := range publishers {
		running.Go(func() {
			w.roam(ctx, i, func(turn int, conn *amqp091.Connection, ch *amqp091.Channel) error {
				return l.publish(i, turn, conn, ch)
			})
		})
	}
	running.Go(func() {
		w.roam(ctx, 0, func(_ int, _ *amqp091.Connection, ch *amqp091.Channel) error { return l.consume(ch, liveQueue, "") })
	})
	l.progress()
	return l
}

func persistent(body []byte) amqp091.Publishing {
	return amqp091.Publishing{DeliveryMode: amqp091.Persistent, Body: body}
}

// publish is paced, to leave the machine to the nodes.
func (l *load) publish(publisher, connection int, conn *amqp091.Connection, ch *amqp091.Channel) error {
	const window, burst = 100, 4
	if err := ch.Confirm(false); err != nil {
		return err
	}
	blocks := conn.NotifyBlocked(make(chan amqp091.Blocking, 1))
	go func() {
		for b := range blocks {
			if b.Active {
				l.blocked.Add(1)
			}
		}
	}()
	type flight struct {
		id
		*amqp091.DeferredConfirmation
	}
	flights := make(chan flight, window)
	var confirming sync.WaitGroup
	defer confirming.Wait()
	defer close(flights)
	confirming.Go(func() {
		for f := range flights {
			if f.Wait() {
				l.ledger.confirm(f.id)
			}
		}
	})
	for {
		m := l.ledger.next(publisher, connection)
		confirmation, err := ch.PublishWithDeferredConfirm(exchange, "", false, false, persistent(m.body()))
		if err != nil {
			return err
		}
		if flights <- (flight{m, confirmation}); m.number%burst == 0 {
			time.Sleep(10 * time.Millisecond)
		}
	}
}

// consume returns nil at the message whose body is last.
func (l *load) consume(ch *amqp091.Channel, queue, last string) error {
	if err := ch.Qos(200, 0, false); err != nil {
		return err
	}
	// Exclusive, or an earlier connection that the broker still believes in would take every other message.
	deliveries, err := ch.Consume(queue, "", false, true, false, false, nil)
	if err != nil {
		return err
	}
	for d := range deliveries {
		if last != "" && string(d.Body) == last {
			return nil
		}
		l.ledger.receive(queue, d.Body, d.Redelivered)
		_ = d.Ack(false) // if it fails, the deliveries end
	}
	return amqp091.ErrClosed
}

// progress waits until every publisher has had confirms for messages that it sent after the call.
func (l *load) progress() {
	l.t.Helper()
	const enough = 20
	var from [publishers]int
	for i := range from {
		from[i], _ = l.ledger.count(i, 0)
	}
	for i := range from {
		await(l.t, fmt.Sprint("publisher ", i, " gets confirms"), func() bool {
			_, confirmed := l.ledger.count(i, from[i])
			return confirmed >= enough
		})
	}
}

// check ends the load, drains both queues and judges all that happened.
func (l *load) check() {
	l.t.Helper()
	const last = "the end"
	l.stop()
	for _, queue := range []string{liveQueue, storedQueue} {
		drains := 0
		l.retry(queue+" is drained", func(ch *amqp091.Channel) error {
			// A consumer that has gone holds its messages until the broker notices.
			for {
				q, err := ch.QueueDeclarePassive(queue, true, false, false, false, nil)
				if err != nil {
					return err
				} else if q.Consumers == 0 {
					break
				}
				time.Sleep(25 * time.Millisecond)
			}
			if err := ch.Publish("", queue, false, false, persistent([]byte(last))); err != nil {
				return err
			}
			drains++
			return l.consume(ch, queue, last)
		})
		if wrongs := l.ledger.judge(queue, queue == storedQueue && drains == 1); len(wrongs) > 0 {
			l.t.Errorf("%d wrongs in %s:\n%s", len(wrongs), queue, strings.Join(wrongs[:min(len(wrongs), 10)], "\n"))
		}
	}
	for i := range publishers {
		sent, confirmed := l.ledger.count(i, 0)
		l.t.Logf("publisher %d: %d sent, %d confirmed", i, sent, confirmed)
	}
}

// withoutMajority connects to a node, calls strand to leave it in a minority, and
// then publishes. The node must hang up without a confirm, and take no new client.
func (l *load) withoutMajority(n *node, strand func()) {
	l.t.Helper()
	var ch *amqp091.Channel
	await(l.t, "a publisher is connected", func() bool {
		conn, err := amqp091.Dial(n.url())
		if err == nil {
			ch, err = conn.Channel()
		}
		return err == nil && ch.Confirm(false) == nil
	})
	strand()
	ctx, cancel := context.WithTimeout(l.t.Context(), *patience)
	defer cancel()
	m := l.ledger.next(publishers, 0)
	if confirmation, err := ch.PublishWithDeferredConfirm("", storedQueue, false, false, persistent(m.body())); err == nil {
		if confirmed, err := confirmation.WaitContext(ctx); confirmed || err != nil {
			l.t.Fatalf("%s is in a minority: confirmed %v, error %v", n, confirmed, err)
		}
	}
	await(l.t, n.name+" is not ready", func() bool { return !n.ready() })
	if !n.passes("/healthz") {
		l.t.Errorf("%s is unhealthy for lack of a leader", n)
	}
}
