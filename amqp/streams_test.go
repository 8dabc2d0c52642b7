package amqp_test

import (
	"bytes"
	"net"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/warrenmq/warren/amqp"
	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	bt "github.com/warrenmq/warren/internal/brokertest"
)

// attach gives the connection another pipe, and opens a channel on it.
func attach(t *testing.T, c *amqp.Connection, channel uint16) *bt.Raw {
	t.Helper()
	client, server := net.Pipe()
	c.Attach(server)
	r := bt.NewRaw(t, client)
	r.OpenChannel(channel)
	return r
}

// Each session publishes to the next one's queue and consumes its own, and all
// of them keep changing the exclusive queues and the channels that they share.
func TestSessionsOfOneConnectionRunConcurrently(t *testing.T) {
	t.Parallel()
	const sessions, rounds, batch = 3, 100, 20
	control, c := startPiped(t, core.Options{}).connect(bt.Login{})
	streams := []*bt.Raw{control, attach(t, c, 2), attach(t, c, 3)}
	for _, queue := range numbers(sessions) {
		declare(control, 1, queue)
	}

	drive := func(t *testing.T, r *bt.Raw, i int) {
		channel, own, next := uint16(i+1), strconv.Itoa(i), wire.BasicPublish{RoutingKey: strconv.Itoa((i + 1) % sessions)}
		r.Call(channel, wire.ConfirmSelect{}, wire.ConfirmSelectOk{})
		r.Call(channel, wire.BasicQos{PrefetchCount: 7, Global: true}, wire.BasicQosOk{})
		consume(r, channel, wire.BasicConsume{Queue: own, ConsumerTag: "c"})

		var confirmed confirms
		var bodies []string
		extraOpen := false
		handleNext := func() {
			in := r.Next()
			switch m := in.Method.(type) {
			case *wire.BasicAck:
				confirmed.take(t, m)
			case *wire.BasicDeliver:
				if !m.Redelivered {
					bodies = append(bodies, in.Body)
				}
				if m.DeliveryTag%5 == 0 {
					r.Send(channel, wire.BasicNack{DeliveryTag: m.DeliveryTag, Requeue: true})
				} else {
					r.Send(channel, wire.BasicAck{DeliveryTag: m.DeliveryTag})
				}
			case *wire.ChannelOpenOk:
			case *wire.ChannelCloseOk:
				extraOpen = false
			default:
				t.Fatalf("unexpected %v", in)
			}
		}
		for round := range rounds {
			scratch := "scratch" + own
			frames := bt.Frames(channel+100, wire.ChannelOpen{},
				wire.QueueDeclare{Queue: scratch, Exclusive: true, NoWait: true},
				wire.QueueDeclare{Queue: "common", Exclusive: true, NoWait: true},
				wire.QueueBind{Queue: scratch, Exchange: "amq.fanout", NoWait: true})
			frames = append(frames, published(channel+100, wire.BasicPublish{Exchange: "amq.fanout"}, nil, "m")...)
			frames = append(frames, bt.Frames(channel+100, wire.QueueDelete{Queue: scratch, NoWait: true}, wire.ChannelClose{})...)
			for n := round * batch; n < (round+1)*batch; n++ {
				frames = append(frames, published(channel, next, []message.Properties{nil, persistent}[n%2], strconv.Itoa(n))...)
			}
			r.SendBytes(frames)
			for extraOpen = true; extraOpen || confirmed.last < uint64((round+1)*batch); {
				handleNext()
			}
		}
		for len(bodies) < rounds*batch {
			handleNext()
		}
		bt.Equal(t, "first deliveries", bodies, numbers(rounds*batch))
	}
	var running sync.WaitGroup
	for i, r := range streams {
		running.Go(func() { t.Run(strconv.Itoa(i), func(t *testing.T) { drive(t, r.For(t), i) }) })
	}
	running.Wait()
}

func TestStalledPipeDoesNotHoldUpTheOther(t *testing.T) {
	for name, stalled := range map[string]int{"the first stalls": 0, "the second stalls": 1} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const total = 300
				control, c := startPiped(t, core.Options{}).connect(bt.Login{})
				streams := []*bt.Raw{control, attach(t, c, 2)}
				slow, slowChannel := streams[stalled], uint16(stalled+1)
				quick, quickChannel := streams[1-stalled], uint16(2-stalled)
				declare(quick, quickChannel, "q")
				declare(quick, quickChannel, "own")
				consume(slow, slowChannel, wire.BasicConsume{Queue: "q", ConsumerTag: "slow"})
				consume(quick, quickChannel, wire.BasicConsume{Queue: "own", ConsumerTag: "quick", NoAck: true})

				// It stops reading, and stops in the middle of a frame.
				request := bt.Frames(slowChannel, wire.BasicAck{Multiple: true})
				slow.SendBytes(request[:5])
				padding := noise(8 << 10)
				for _, id := range numbers(total) {
					quick.Publish(quickChannel, toQ, persistent, id+padding)
					quick.Publish(quickChannel, wire.BasicPublish{RoutingKey: "own"}, nil, id)
					bt.Equal(t, "body", quick.Next().Body, id)
				}
				slow.SendBytes(request[5:])
				for _, id := range numbers(total) {
					if slow.Next().Body != id+padding {
						t.Fatalf("message %s differs", id)
					}
				}
			})
		})
	}
}

func TestMisuseOfAnotherStreamClosesTheConnection(t *testing.T) {
	for name, c := range map[string]struct {
		frames []byte
		code   wire.ReplyCode
	}{
		"opening the first one's channel": {bt.Frames(1, wire.ChannelOpen{}), 504},
		"using the first one's channel":   {bt.Frames(1, wire.BasicQos{}), 504},
		"channel 0":                       {bt.Frames(0, wire.ConnectionClose{}), 504},
		"a bad frame":                     {frame(9, 0, ""), 501},
		"one channel too many":            {bt.Frames(3, wire.ChannelOpen{}), 530},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				control, conn := startPiped(t, core.Options{}).connect(bt.Login{Tune: wire.ConnectionTuneOk{ChannelMax: 2}})
				other := attach(t, conn, 2)
				other.SendBytes(c.frames)
				control.ExpectClose(c.code, "")
				other.ExpectEOF()
			})
		})
	}
}

func TestConnectionCloseEndsEveryStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPiped(t, core.Options{})
		control, c := p.connect(bt.Login{})
		other := attach(t, c, 2)
		declare(other, 2, "q")
		other.Call(2, wire.QueueDeclare{Queue: "mine", Exclusive: true}, wire.QueueDeclareOk{Queue: "mine"})
		control.Call(1, wire.QueuePurge{Queue: "mine"}, wire.QueuePurgeOk{})
		other.SendBytes(bytes.Repeat(published(2, toQ, persistent, "m"), 3), bt.Frames(2, wire.BasicConsume{Queue: "q"}))
		synctest.Wait()

		control.Call(0, wire.ConnectionClose{}, wire.ConnectionCloseOk{})
		other.ExpectEOF()
		client, server := net.Pipe()
		c.Attach(server)
		bt.NewRaw(t, client).ExpectEOF()

		next, _ := p.connect(bt.Login{})
		declare(next, 1, "mine")
		bt.Equal(t, "ready", ready(next, 1, "q"), 3)
	})
}
