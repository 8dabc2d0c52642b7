package amqp_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core/message"
	bt "github.com/warrenmq/warren/internal/brokertest"
)

// noise returns bytes that show any shift or mix-up, and differ for each size.
func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size), byte(size >> 8), byte(size >> 16)}).Read(data) // it never fails
	return string(data)
}

func TestPropertiesComeOutAsTheyWentIn(t *testing.T) {
	sent := amqp091.Publishing{
		ContentType: "text/plain", ContentEncoding: "gzip", DeliveryMode: 2, Priority: 200, CorrelationId: "c", ReplyTo: "r",
		Expiration: "3600000", MessageId: "m", Timestamp: time.Unix(1700000000, 0), Type: "t", UserId: "guest", AppId: "a",
		Headers: amqp091.Table{
			"t": true, "b": int8(-1), "B": uint8(255), "s": int16(-2), "u": uint16(65535), "I": int32(-3), "i": uint32(math.MaxUint32),
			"l": int64(math.MinInt64), "f": float32(1.5), "d": 2.5, "D": amqp091.Decimal{Scale: 2, Value: 314}, "S": "\xff\xfe",
			"x": []byte{0, 1}, "T": time.Unix(5, 0), "V": nil, "A": []any{"a", int32(1), []any{nil}}, "F": amqp091.Table{"in": amqp091.Table{}},
		},
		Body: []byte("body"),
	}
	b := start(t)
	ch := b.Channel()
	ch.Queue("q", nil)
	ch.SendMessage("", "q", sent)
	check := func(d amqp091.Delivery) {
		t.Helper()
		bt.Equal(t, "message", amqp091.Publishing{
			ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode, Priority: d.Priority,
			CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration, MessageId: d.MessageId,
			Timestamp: d.Timestamp, Type: d.Type, UserId: d.UserId, AppId: d.AppId, Headers: d.Headers, Body: d.Body,
		}, sent)
	}
	check(ch.Take("q"))
	b.Restart()
	check(bt.Receive(t, b.Channel().Subscribe("q", "", nil)))
}

func TestPropertiesThatStockClientsCannotSend(t *testing.T) {
	r := start(t).Raw()
	declare(r, 1, "q")
	long := func(letter string) message.Properties {
		const n = "\x00\x00\x00\x20\x00\x00\x00\x00"
		return persistent.WithHeaders(message.Table("\x01n" + letter + n + "\x01aA\x00\x00\x00\x09" + letter + n))
	}
	same := func(p message.Properties) [2]message.Properties { return [2]message.Properties{p, p} }
	for name, c := range map[string][2]message.Properties{
		"L becomes l":      {long("L"), long("l")},
		"none":             same(message.Properties{0, 0}),
		"empty headers":    same(persistent.WithHeaders(nil)),
		"empty text":       same(persistent.WithText(message.ContentType, "")),
		"absurd timestamp": same(persistent.WithTimestamp(math.MaxUint64).WithHeaders(table("T", message.Time(math.MaxUint64)))),
		"repeated header":  same(persistent.WithHeaders(table("a", message.Int32(1)).Append("a", message.Int32(2)))),
		"deepest nesting":  same(persistent.WithHeaders(nested(64))),
		"cluster id":       same(persistent.WithText(message.ClusterID, "c")),
	} {
		// A body in one frame and a body in several take different paths.
		for _, size := range []int{1, 200_000} {
			r.Publish(1, toQ, c[0], strings.Repeat("x", size))
			r.Send(1, wire.BasicGet{Queue: "q", NoAck: true})
			bt.Equal(t, name, r.Next().Properties, c[1])
		}
	}
}

func TestBodiesOfEverySizeReachEveryQueue(t *testing.T) {
	b := start(t)
	ch := b.Channel()
	for _, queue := range []string{"now", "after-restart"} {
		ch.Queue(queue, nil)
		ch.Bind(queue, "amq.fanout", "", nil)
	}
	const framePayload = 131072 - wire.FrameOverhead
	var bodies []string
	for _, size := range []int{0, 1, 16 << 10, 16<<10 + 1, framePayload - 1, framePayload, framePayload + 1, 2 * framePayload, 3<<20 + 7, 2} {
		bodies = append(bodies, noise(size))
	}
	check := func(ch *bt.Channel, queue string) {
		t.Helper()
		for i, d := range bt.ReceiveN(t, ch.Subscribe(queue, "", nil), len(bodies)) {
			if string(d.Body) != bodies[i] {
				t.Errorf("%s: the body of %d bytes differs, and has %d", queue, len(bodies[i]), len(d.Body))
			}
		}
	}
	ch.Send("amq.fanout", "", bodies...)
	check(ch, "now")
	b.Restart()
	check(b.Channel(), "after-restart")
}

func TestChannelsInterleaveTheirFrames(t *testing.T) {
	b := start(t)
	r := b.Raw()
	r.OpenChannel(2)
	r.OpenChannel(3)
	declare(r, 1, "q")
	declare(r, 2, "other")
	r.SendBytes(
		bt.Frames(1, toQ), bt.Frames(2, wire.BasicPublish{RoutingKey: "other"}),
		wire.AppendHeader(nil, 2, nil, 4), wire.AppendHeader(nil, 1, nil, 4),
		frame(wire.FrameBody, 2, "wx"), frame(wire.FrameBody, 1, "a"), []byte(wire.Heartbeat),
		published(3, toQ, nil, "whole"), frame(wire.FrameBody, 1, ""),
		frame(wire.FrameBody, 1, "bcd"), frame(wire.FrameBody, 2, "yz"),
	)
	r.Sync(1)
	ch := b.Channel()
	holds(t, ch, "q", "whole", "abcd")
	holds(t, ch, "other", "wxyz")
}

func TestPublisherDroppingMidBodyLeavesNothing(t *testing.T) {
	b := start(t)
	r := b.Raw()
	declare(r, 1, "q")
	r.Call(1, wire.QueueDeclare{Queue: "witness", AutoDelete: true}, wire.QueueDeclareOk{Queue: "witness"})
	consume(r, 1, wire.BasicConsume{Queue: "witness", ConsumerTag: "c"})
	cut := published(1, toQ, persistent, noise(500_000))
	r.SendBytes(published(1, toQ, persistent, "whole"), cut[:len(cut)-1])
	bt.Check(t, r.Close())

	c := b.Dial()
	bt.Eventually(t, "the connection is gone", func() bool { return !exists(t, c, "queue", "witness") })
	hasReady(t, c.Channel(), "q", 1)
	b.Restart()
	holds(t, b.Channel(), "q", "whole")
}

func TestMessageSizeLimit(t *testing.T) {
	b := startWith(t, warren.Config{MaxMessageSize: 1000})
	ch := b.Channel()
	ch.Queue("q", nil)
	huge := frame(wire.FrameHeader, 1, "\x00\x3c\x00\x00"+strings.Repeat("\xff", 8)+"\x00\x00")
	for size, frames := range map[string][]byte{
		"1001":                 published(1, toQ, nil, noise(1001)),
		"300000":               published(1, toQ, nil, noise(300_000)),
		"18446744073709551615": slices.Concat(bt.Frames(1, toQ), huge),
	} {
		r := b.Raw()
		r.SendBytes(frames)
		r.Expect(1, wire.ChannelClose{
			ReplyCode: 406, Cause: wire.BasicPublishID,
			ReplyText: "PRECONDITION_FAILED - message size " + size + " is larger than configured max size 1000 (--max-message-size)",
		})
		r.Send(1, wire.ChannelCloseOk{})
		r.OpenChannel(1)
	}
	ch.Send("", "q", noise(1000))
	holds(t, ch, "q", noise(1000))
}

func TestLargeFramesInterleaveAndMustEndProperly(t *testing.T) {
	b := start(t)
	r := b.Raw()
	r.OpenChannel(2)
	declare(r, 1, "q")
	bodies := []string{noise(1_300_000), noise(1_300_001)}
	for i, body := range bodies {
		r.SendBytes(bt.Frames(uint16(i+1), toQ), wire.AppendHeader(nil, uint16(i+1), nil, len(body)))
	}
	random := rand.New(rand.NewPCG(1, 1))
	for rest := slices.Clone(bodies); rest[0] != "" || rest[1] != ""; {
		i := random.IntN(2)
		if n := min(len(rest[i]), 1+random.IntN(131_064)); n > 0 {
			f := frame(wire.FrameBody, uint16(i+1), rest[i][:n])
			cut := random.IntN(len(f))
			r.SendBytes(f[:cut])
			r.SendBytes(f[cut:], []byte(wire.Heartbeat))
			rest[i] = rest[i][n:]
		}
	}
	r.Sync(1)
	r.Sync(2)
	ch := b.Channel()
	got := []string{string(ch.Take("q").Body), string(ch.Take("q").Body)}
	if !slices.Contains(got, bodies[0]) || !slices.Contains(got, bodies[1]) {
		t.Error("the bodies differ")
	}

	spoilt := published(1, toQ, nil, noise(8*131_064))
	spoilt[len(spoilt)-1] = 0
	r.SendBytes(spoilt)
	r.ExpectClose(wire.FrameError, "FRAME_ERROR - frame ends with 0x00 instead of 0xce")
	hasReady(t, ch, "q", 0)
}
