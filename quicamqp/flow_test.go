package quicamqp_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	bt "github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/internal/crashfs"
)

var littleMemory = setup{conditions: clean, core: core.Options{MemoryLimit: 1 << 20}}

// blockPublishers fills littleMemory with an open transaction.
func (w *world) blockPublishers() (release func()) {
	hog := w.direct()
	hog.Queue("q", nil)
	bt.Check(w.t, hog.Tx())
	hog.Send("", "q", strings.Repeat("x", 600<<10))
	hog.Sync()
	return func() { bt.Check(w.t, hog.TxRollback()) }
}

func TestCloseWaitsForABlockedPublish(t *testing.T) {
	eachBroker(t, littleMemory, func(t *testing.T, w *world) {
		release := w.blockPublishers()
		r := w.dialRaw()
		r.Handshake(bt.Login{})
		r.OpenChannel(1)
		r.Publish(1, wire.BasicPublish{RoutingKey: "q"}, nil, "m")
		r.SendBytes(closeFrame)
		time.Sleep(10 * time.Second)
		release()
		r.Expect(0, wire.ConnectionCloseOk{})
		bt.Equal(t, "bodies", bt.Bodies(w.direct().Drain("q")), []string{"m"})
	})
}

func TestCloseFailsIfAChannelsPublishCannotBeSynced(t *testing.T) {
	eachBroker(t, setup{conditions: clean}, func(t *testing.T, w *world) {
		w.direct().Queue("q", nil)
		r := w.dialRaw()
		r.Handshake(bt.Login{})
		r.OpenChannel(1)
		w.disk.FailIf(func(crashfs.Op, string) error { return errDisk })
		persistent := message.Properties(nil).WithOctet(message.DeliveryMode, message.ModePersistent)
		r.Publish(1, wire.BasicPublish{RoutingKey: "q"}, persistent, "m")
		r.SendBytes(closeFrame)
		r.ExpectClose(wire.InternalError, "")
	})
}

func TestBlockedPublishersLeaveOtherChannelsAndTheHeartbeatAlone(t *testing.T) {
	eachBroker(t, littleMemory, func(t *testing.T, w *world) {
		release := w.blockPublishers()
		b, err := w.dialBare()
		bt.Check(t, err)
		control := b.stream()
		control.Handshake(bt.Login{Tune: wire.ConnectionTuneOk{Heartbeat: 1}})
		const publishers, messages = 4, 150
		written := make(chan error, publishers)
		var streams []*bt.Raw
		for channel := uint16(1); channel <= publishers; channel++ {
			r := b.stream()
			r.OpenChannel(channel)
			streams = append(streams, r)
			message := wire.AppendContent(bt.Frames(channel, wire.BasicPublish{RoutingKey: "nowhere"}), channel, nil, make([]byte, 10<<10), 128<<10)
			bt.Check(t, r.SetWriteDeadline(time.Time{}))
			go func() { _, err := r.Write(slices.Repeat(message, messages)); written <- err }()
			control.SendBytes([]byte(wire.Heartbeat))
		}
		time.Sleep(20 * time.Second)
		bt.Equal(t, "publishers that were not held back", len(written), 0)
		free := b.stream()
		free.OpenChannel(9)
		free.Sync(9)

		release()
		for range streams {
			bt.Check(t, bt.Receive(t, written))
		}
		for i, r := range streams {
			r.Sync(uint16(i + 1))
		}
	})
}

func TestUnreadStreamsLeaveTheOthersFlowing(t *testing.T) {
	eachBroker(t, setup{conditions: clean}, func(t *testing.T, w *world) {
		direct := w.direct()
		direct.Queue("q", nil)
		direct.Send("", "q", slices.Repeat([]string{strings.Repeat("x", 100<<10)}, 10)...)
		b, _, one := w.logIn()
		stalled := b.stream()
		stalled.Send(2, wire.ChannelOpen{}, wire.BasicConsume{Queue: "q"})
		time.Sleep(5 * time.Second)
		one.Sync(1)
	})
}
