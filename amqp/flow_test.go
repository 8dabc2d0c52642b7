package amqp_test

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core"
	bt "github.com/warrenmq/warren/internal/brokertest"
)

const (
	smallMemory = 16 << 20
	tinyMemory  = 1 << 20 // below what a Config allows
)

var (
	hearsOfBlocks = bt.Login{Capabilities: []string{"connection.blocked"}}
	lowOnMemory   = wire.ConnectionBlocked{Reason: "low on memory"}
)

// hog takes most of the memory with an open transaction, which cannot go to disk.
func hog(r *bt.Raw, limit int) (release func()) {
	r.Call(1, wire.TxSelect{}, wire.TxSelectOk{})
	r.Publish(1, wire.BasicPublish{RoutingKey: "nowhere"}, nil, strings.Repeat("x", limit*6/10))
	r.Sync(1)
	return func() { r.Call(1, wire.TxRollback{}, wire.TxRollbackOk{}) }
}

func TestLowMemoryBlocksPublishersAndNotConsumers(t *testing.T) {
	b := startWith(t, warren.Config{MemoryLimit: smallMemory})
	c, consumer := b.Dial(), b.Channel()
	blocks := c.NotifyBlocked(make(chan amqp091.Blocking, 4))
	publisher := c.Channel()
	filled(publisher, "q", 2)
	bt.Check(t, publisher.Confirm(false))
	confirmed := publisher.NotifyPublish(make(chan amqp091.Confirmation, 4))

	release := hog(b.Raw(), smallMemory)
	publisher.Send("", "q", "held", noise(200_000))
	bt.Equal(t, "notice", bt.Receive(t, blocks), amqp091.Blocking{Active: true, Reason: "low on memory"})
	deliveries := consumer.Subscribe("q", "", nil)
	gets(t, deliveries, "0", "1")
	c.Channel().Sync()
	bt.Equal(t, "confirms while blocked", len(confirmed), 0)

	release()
	bt.Equal(t, "notice", bt.Receive(t, blocks), amqp091.Blocking{})
	gets(t, deliveries, "held", noise(200_000))
	for tag := range uint64(2) {
		bt.Equal(t, "confirm", bt.Receive(t, confirmed), amqp091.Confirmation{DeliveryTag: tag + 1, Ack: true})
	}
}

// whileBlocked runs a test on a fake clock, with a client whose queue "q" holds
// one message and whose next publish will be blocked.
func whileBlocked(t *testing.T, login bt.Login, test func(t *testing.T, p piped, r *bt.Raw, release func())) {
	synctest.Test(t, func(t *testing.T) {
		p := startPiped(t, core.Options{MemoryLimit: tinyMemory})
		r, _ := p.connect(login)
		declare(r, 1, "q")
		r.Publish(1, toQ, nil, "first")
		r.Sync(1)
		other, _ := p.connect(bt.Login{})
		test(t, p, r, hog(other, tinyMemory))
	})
}

func ready(r *bt.Raw, channel uint16, queue string) int {
	r.Send(channel, wire.QueueDeclare{Queue: queue, Passive: true})
	return int(bt.Next[*wire.QueueDeclareOk](r, channel).MessageCount)
}

func TestBlockIsAnnouncedOnlyToThoseWhoAsk(t *testing.T) {
	whileBlocked(t, bt.Login{}, func(t *testing.T, _ piped, r *bt.Raw, release func()) {
		r.Publish(1, toQ, nil, "held")
		r.OpenChannel(2)
		bt.Equal(t, "ready while blocked", ready(r, 2, "q"), 1)
		release()
		bt.Equal(t, "ready afterwards", ready(r, 1, "q"), 2)
	})
}

func TestBlockedWorkerCanStillAck(t *testing.T) {
	whileBlocked(t, hearsOfBlocks, func(t *testing.T, _ piped, r *bt.Raw, release func()) {
		consume(r, 1, wire.BasicConsume{Queue: "q", ConsumerTag: "c"})
		r.Expect(1, wire.BasicDeliver{ConsumerTag: "c", DeliveryTag: 1, RoutingKey: "q"})
		r.Publish(1, toQ, nil, noise(200_000))
		r.Expect(0, lowOnMemory)
		r.Send(1, wire.BasicNack{DeliveryTag: 1, Requeue: true})
		r.Expect(1, wire.BasicDeliver{ConsumerTag: "c", DeliveryTag: 2, Redelivered: true, RoutingKey: "q"})
		release()
		for range 2 {
			if in := r.Next(); in.Method.ID() != wire.ConnectionUnblockedID && in.Body != noise(200_000) {
				t.Fatalf("unexpected %v", in)
			}
		}
	})
}

func TestBlockedPublisherIsNotReadAndNotTimedOut(t *testing.T) {
	login := hearsOfBlocks
	login.Tune = beating.Tune
	whileBlocked(t, login, func(t *testing.T, p piped, r *bt.Raw, release func()) {
		const total = 3000
		bt.Check(t, r.SetWriteDeadline(time.Time{}))
		done := make(chan error, 1)
		go func() { done <- second(r.Write(bytes.Repeat(published(1, toQ, persistent, noise(1000)), total))) }()
		r.Expect(0, lowOnMemory)
		for range 10 {
			expectHeartbeat(t, r)
		}
		bt.Equal(t, "writes that ended while blocked", len(done), 0)

		release()
		r.Expect(0, wire.ConnectionUnblocked{})
		bt.Check(t, bt.Receive(t, done))
		synctest.Wait()
		other, _ := p.connect(bt.Login{})
		bt.Equal(t, "ready", ready(other, 1, "q"), 1+total)
	})
}

func TestAnAbandonedTransactionDoesNotBlockOthersForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPiped(t, core.Options{MemoryLimit: tinyMemory})
		r, _ := p.connect(hearsOfBlocks)
		declare(r, 1, "q")
		idle, _ := p.connect(bt.Login{})
		hog(idle, tinyMemory)
		r.Publish(1, toQ, nil, "held")
		r.Expect(0, lowOnMemory)
		time.Sleep(50 * time.Second)
		idle.ExpectClose(506, "stopped in the middle of a message or transaction")
		r.Expect(0, wire.ConnectionUnblocked{})
		bt.Equal(t, "ready", ready(r, 1, "q"), 1)
	})
}

func TestCloseWaitsBehindBlockedPublishes(t *testing.T) {
	whileBlocked(t, bt.Login{}, func(t *testing.T, p piped, r *bt.Raw, release func()) {
		r.SendBytes(published(1, toQ, nil, "held"), bt.Frames(0, wire.ConnectionClose{}))
		synctest.Wait()
		release()
		r.Expect(0, wire.ConnectionCloseOk{})
		r.ExpectEOF()
		other, _ := p.connect(bt.Login{})
		bt.Equal(t, "ready", ready(other, 1, "q"), 2)
	})
}

func TestMalformedContentIsRefusedAfterABlock(t *testing.T) {
	whileBlocked(t, bt.Login{}, func(_ *testing.T, _ piped, r *bt.Raw, release func()) {
		r.SendBytes(bt.Frames(1, toQ), wire.AppendHeader(nil, 1, nil, 2), frame(wire.FrameBody, 1, "a"), bt.Frames(1, toQ))
		synctest.Wait()
		release()
		r.ExpectClose(505, "expected content body")
	})
}

func TestShutdownReachesABlockedPublisher(t *testing.T) {
	whileBlocked(t, hearsOfBlocks, func(t *testing.T, p piped, r *bt.Raw, _ func()) {
		flood := bytes.Repeat(published(1, toQ, nil, noise(1000)), 3000)
		go func() { _, _ = r.Write(flood) }() // the shutdown may cut it short
		r.Expect(0, lowOnMemory)
		synctest.Wait()
		go p.Close("shutdown")
		r.Expect(0, wire.ConnectionClose{ReplyCode: 320, ReplyText: forced})
		r.ExpectEOF()
	})
}

func TestMemoryFollowsTheBytesThatArrived(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPiped(t, core.Options{MemoryLimit: tinyMemory})
		r, _ := p.connect(hearsOfBlocks)
		declare(r, 1, "q")
		slow, _ := p.connect(bt.Login{})
		slow.SendBytes(bt.Frames(1, toQ), wire.AppendHeader(nil, 1, nil, 30<<20), frame(wire.FrameBody, 1, "x"))
		synctest.Wait()
		r.Publish(1, toQ, nil, "not blocked")
		bt.Equal(t, "ready", ready(r, 1, "q"), 1)

		slow.SendBytes(wire.AppendBody(nil, 1, make([]byte, tinyMemory), slow.FrameMax))
		synctest.Wait()
		r.Publish(1, toQ, nil, "blocked")
		r.Expect(0, lowOnMemory)
		bt.Check(t, slow.Close())
		r.Expect(0, wire.ConnectionUnblocked{})
		bt.Equal(t, "ready", ready(r, 1, "q"), 2)
	})
}

func TestBurstLargerThanMemoryGoesToDisk(t *testing.T) {
	const total = 400
	ch := startWith(t, warren.Config{MemoryLimit: smallMemory}).Channel()
	ch.Queue("q", nil)
	padding := noise(64 << 10)
	for _, id := range numbers(total) {
		ch.SendMessage("", "q", amqp091.Publishing{Body: []byte(id + padding)})
	}
	hasReady(t, ch, "q", total)
	deliveries := ch.Subscribe("q", "", nil)
	for _, id := range numbers(total) {
		if string(bt.Receive(t, deliveries).Body) != id+padding {
			t.Fatalf("message %s differs", id)
		}
	}
}

func TestConsumerThatNeverReadsHoldsOnlyABoundedShare(t *testing.T) {
	const total, size = 1000, 16 << 10
	for name, noAck := range map[string]bool{"with acks": false, "no-ack": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := startPiped(t, core.Options{})
				stuck, _ := p.connect(bt.Login{})
				r, _ := p.connect(bt.Login{})
				declare(stuck, 1, "q")
				consume(stuck, 1, wire.BasicConsume{Queue: "q", ConsumerTag: "c", NoAck: noAck})
				consume(r, 1, wire.BasicConsume{Queue: "q", ConsumerTag: "c", NoAck: true})
				r.SendBytes(bytes.Repeat(published(1, toQ, nil, noise(size)), total))
				for range total - 2<<20/size {
					bt.Next[*wire.BasicDeliver](r, 1)
				}
			})
		})
	}
}

func TestClientThatNeverReadsItsAnswersIsNotReadEither(t *testing.T) {
	for name, request := range map[string][]byte{
		"on a channel": bt.Frames(1, wire.BasicQos{}),
		"on channel 0": bt.Frames(0, wire.ConnectionUpdateSecret{}),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, _ := startPiped(t, core.Options{}).connect(bt.Login{})
				if _, err := r.Write(bytes.Repeat(request, 300_000)); !errors.Is(err, os.ErrDeadlineExceeded) {
					t.Fatalf("the requests ended with %v, want them held up", err)
				}
			})
		})
	}
}
