package migrate

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/internal/client"
)

// look returns a queue's messages as they are on the wire, and leaves them there.
func look(t *testing.T, b *brokertest.Broker, queue string) (all []message.Message) {
	l, err := endpoint{address: b.Addr("amqp"), login: url.UserPassword("guest", "guest"), recognise: func(message.Table) error { return nil }}.dial(t.Context(), "/")
	brokertest.Check(t, err)
	defer l.close()
	brokertest.Check(t, l.get(queue, 1000, func(d delivery) error {
		all = append(all, d.message)
		return nil
	}))
	return all
}

func TestMessagesArriveByteForByte(t *testing.T) {
	r := plainRig(t)
	r.old.Queue("q", amqp091.Table{"x-max-priority": 3})
	r.old.Bind("q", "amq.topic", "#", nil)
	r.old.Queue("work", amqp091.Table{"x-message-ttl": 0, "x-dead-letter-exchange": "amq.topic"})
	r.fill("work", 2)
	brokertest.Eventually(t, "dead letters", func() bool { return r.old.Inspect("q").Messages == 2 })

	random, raw := rand.New(rand.NewPCG(1, 2)), r.source.Raw()
	changes := []func(message.Properties) message.Properties{
		func(p message.Properties) message.Properties {
			return p.WithOctet(message.Priority, uint8(random.IntN(3)))
		},
		func(p message.Properties) message.Properties {
			return p.WithOctet(message.DeliveryMode, message.ModePersistent)
		},
		func(p message.Properties) message.Properties { return p.WithText(message.ContentType, "") },
		func(p message.Properties) message.Properties { return p.WithText(message.UserID, "guest") },
		func(p message.Properties) message.Properties { return p.WithText(message.Expiration, "3600000") },
		func(p message.Properties) message.Properties { return p.WithTimestamp(0) },
		func(p message.Properties) message.Properties { return p.WithHeaders(nil) },
		func(p message.Properties) message.Properties {
			return p.WithHeaders(message.Table("\x01zu\xff\xff\x01aB\x01\x01aV"))
		},
	}
	for i := range 100 {
		var properties message.Properties
		for _, change := range changes {
			if random.IntN(2) == 0 {
				properties = change(properties)
			}
		}
		size := random.IntN(3)
		if i < 5 {
			size = batchBytes / 3
		}
		raw.Publish(1, wire.BasicPublish{Exchange: "amq.topic", RoutingKey: fmt.Sprint("key.\xff", i)}, properties, strings.Repeat("\x00", size))
	}
	raw.Sync(1)
	want := look(t, r.source, "q")
	brokertest.Eventually(t, "requeues", func() bool { return r.old.Inspect("q").Messages == 102 })
	r.Batch = 40
	r.migrate("moved 102 messages from 1 queue", "with a TTL")
	if got := look(t, r.dest, "q"); !slices.EqualFunc(got, want, func(a, b message.Message) bool { return bytes.Equal(a, b) }) {
		t.Errorf("the %d messages differ from the %d at the source", len(got), len(want))
	}
	brokertest.Equal(t, "at the source", r.old.Inspect("q").Messages, 0)
}

func TestQueuesWithConsumers(t *testing.T) {
	r := plainRig(t)
	_, err := r.old.QueueDeclare("passing", true, true, false, false, nil)
	brokertest.Check(t, err)
	r.old.Queue("single", amqp091.Table{"x-single-active-consumer": true})
	r.fill("passing", 25)
	want := r.fill("single", 25)
	worker := r.source.Channel()
	brokertest.Check(t, worker.Qos(2, 0, false))
	brokertest.ReceiveN(t, worker.Subscribe("single", "", nil), 2)
	r.migrate("moved 48 messages from 2 queues", "queue 'single' in vhost '/': 2 messages held unacked")
	brokertest.Equal(t, "the auto-delete queue is still there", r.old.Inspect("passing").Messages, 0)
	brokertest.Check(t, worker.Close())
	brokertest.Equal(t, "left", len(r.migrate("moved 2 messages").Left), 0)
	brokertest.Equal(t, "messages", brokertest.Bodies(r.fresh.Drain("single")), slices.Concat(want[2:], want[:2]))
}

func TestEndsThoughPublishersGoOn(t *testing.T) {
	for _, kind := range []string{"classic", "quorum"} {
		t.Run(kind, func(t *testing.T) {
			r := plainRig(t)
			r.old.Queue("q", amqp091.Table{"x-queue-type": kind})
			r.fill("q", 25)
			r.onBatch(func(int, http.ResponseWriter, func()) bool { r.fill("q", 10); return false })
			r.migrate("moved 25 messages", "30 messages ready, having arrived meanwhile")
			brokertest.Equal(t, "redelivered", r.old.Take("q").Redelivered, false)
		})
	}
}

func TestWaitsForWarrenAndCountsDoubts(t *testing.T) {
	r := plainRig(t)
	r.old.Queue("q", nil)
	want := r.fill("q", 20)
	r.onBatch(func(n int, w http.ResponseWriter, store func()) bool {
		switch n {
		case 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 3:
			store()
			w.WriteHeader(http.StatusBadGateway)
		}
		return n == 1 || n == 3
	})
	r.migrate("moved 20 messages", "up to 10 messages may end up in warren twice")
	brokertest.Equal(t, "messages", brokertest.Bodies(r.fresh.Drain("q")), slices.Concat(want, want[10:]))
}

func TestBlockedWarrenCostsNoAttempt(t *testing.T) {
	r := newRig(t, warren.Config{}, warren.Config{MinFreeDisk: new(warren.Size(1 << 60))})
	r.old.Queue("q", amqp091.Table{"x-queue-type": "quorum"})
	r.fill("q", 1)
	var err error
	r.To, err = client.New(client.Config{URL: "http://" + r.dest.Addr("http")})
	brokertest.Check(t, err)
	r.fail("warren takes no messages")
	brokertest.Equal(t, "redelivered", r.old.Take("q").Redelivered, false)
}

func TestInterruptFinishesTheBatch(t *testing.T) {
	r := plainRig(t)
	r.old.Queue("q", nil)
	r.fill("q", 30)
	ctx, interrupt := context.WithCancel(t.Context())
	r.onBatch(func(int, http.ResponseWriter, func()) bool { interrupt(); return false })
	report, err := Run(ctx, r.Options)
	brokertest.Equal(t, "error", fmt.Sprint(err), "interrupted: run the same command again to go on")
	brokertest.Equal(t, "counts", []int{report.Moved, report.Doubtful, r.fresh.Inspect("q").Messages, r.old.Inspect("q").Messages}, []int{10, 0, 10, 20})
}

func TestRefusedMessageStaysAndTheRestMove(t *testing.T) {
	r := newRig(t, warren.Config{}, warren.Config{MaxMessageSize: 1 << 10})
	r.old.Queue("q", nil)
	large := strings.Repeat("x", 2<<10)
	want := r.fill("q", 3)
	r.old.Send("", "q", large)
	want = append(want, r.fill("q", 20)...)
	r.migrate("moved 23 messages", "1 message refused")
	brokertest.Equal(t, "moved", brokertest.Bodies(r.fresh.Drain("q")), want)
	brokertest.Equal(t, "left", brokertest.Bodies(r.old.Drain("q")), []string{large + "*"})
}

func TestWhatARestartWouldDropIsNamedOrStays(t *testing.T) {
	r := plainRig(t)
	r.define(r.dest, `{"queues": [{"name": "weaker", "durable": false}]}`)
	r.define(r.source, `{"queues": [{"name": "weaker"}, {"name": "mixed"}, {"name": "transient", "durable": false}]}`)
	r.old.SendMessage("", "mixed", amqp091.Publishing{})
	for _, queue := range []string{"weaker", "mixed", "transient"} {
		r.fill(queue, 2)
	}
	r.migrate("moved 5 messages", "a restart of warren drops 3 messages", "2 messages not moved: it is durable here, and not in warren")
	if left := r.old.Inspect("weaker").Messages; left != 2 {
		t.Errorf("the source has %d messages", left)
	}
}

func TestStreamGoesOnWhereItStopped(t *testing.T) {
	r := plainRig(t)
	args := amqp091.Table{"x-queue-type": "stream"}
	r.old.Queue("s", args)
	r.fill("s", 25)
	r.migrate("copied 25 messages from 1 stream")
	for range 1500 {
		r.fresh.Send("", "s", "published to warren")
	}
	r.fresh.Sync()
	r.fresh.Send("", "s", "and in a later batch")
	r.fresh.Sync()
	r.fill("s", 2)
	r.migrate("copied 2 messages")
	copies := brokertest.ReceiveN(t, r.fresh.Subscribe("s", "", amqp091.Table{"x-stream-offset": 1526}), 2)
	brokertest.Equal(t, "headers", copies[1].Headers, amqp091.Table{"x-stream-offset": int64(1527), "x-source-offset": int64(26)})

	_, err := r.old.QueueDelete("s", false, false, false)
	brokertest.Check(t, err)
	r.old.Queue("s", args)
	r.fill("s", 3)
	r.migrate("copied 3 messages")
}

// recording is a source that says this and nothing more.
type recording struct {
	net.Conn
	input *bytes.Reader
}

func (r recording) Read(p []byte) (int, error)     { return r.input.Read(p) }
func (recording) Write(p []byte) (int, error)      { return len(p), nil }
func (recording) Close() error                     { return nil }
func (recording) SetReadDeadline(time.Time) error  { return nil }
func (recording) SetWriteDeadline(time.Time) error { return nil }

func FuzzReceive(f *testing.F) {
	f.Add(wire.AppendDelivery([]byte(wire.Heartbeat), channel, "tag", 1, true, message.New("e", "k", nil, []byte("body"))))
	f.Add(wire.ConnectionClose{ReplyCode: wire.ConnectionForced}.Append(nil, 0))
	f.Fuzz(func(t *testing.T, input []byte) {
		l := newLink(recording{input: bytes.NewReader(input)}, "/")
		for err := error(nil); err == nil && !l.quiet(idle); {
			_, err = l.receive(func(d delivery) error {
				if _, err := message.Parse(d.message); err != nil || len(d.message) > len(input) {
					t.Errorf("a message of %d bytes: %v", len(d.message), err)
				}
				if _, has := d.header(attemptsHeader); has {
					d.without(attemptsHeader)
				}
				return nil
			})
		}
	})
}
