package amqp_test

import (
	"slices"
	"testing"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core"
	bt "github.com/warrenmq/warren/internal/brokertest"
)

func frame(kind wire.FrameType, channel uint16, payload string) []byte {
	return wire.Frame{Type: kind, Channel: channel, Payload: []byte(payload)}.Append(nil)
}

func TestMalformedFramesCloseOnlyTheirConnection(t *testing.T) {
	b := start(t)
	bystander := b.Channel()
	bystander.Queue("q", nil)
	publish, header := bt.Frames(1, toQ), wire.AppendHeader(nil, 1, nil, 4)
	body := func(s string) []byte { return frame(wire.FrameBody, 1, s) }
	for name, c := range map[string]struct {
		frames []byte
		code   wire.ReplyCode
	}{
		"wrong frame end":                 {[]byte("\x08\x00\x00\x00\x00\x00\x00\x00"), 501},
		"wrong frame end after a body":    {slices.Concat(publish, header, wire.AppendFrameStart(nil, wire.FrameBody, 1, 4), []byte("body?")), 501},
		"unknown frame type":              {frame(9, 0, ""), 501},
		"second protocol header":          {[]byte(wire.ProtocolHeader), 501},
		"oversized frame, only announced": {wire.AppendFrameStart(nil, wire.FrameBody, 1, 1<<30), 501},
		"method without an id":            {frame(wire.FrameMethod, 1, "\x00"), 501},
		"truncated arguments":             {frame(wire.FrameMethod, 1, "\x00\x32\x00\x0a\x00\x00\x09q"), 501},
		"truncated publish":               {frame(wire.FrameMethod, 1, "\x00\x3c\x00\x28\x00\x00\x09x"), 501},
		"truncated ack":                   {frame(wire.FrameMethod, 1, "\x00\x3c\x00\x50\x00"), 501},
		"truncated content header":        {slices.Concat(publish, frame(wire.FrameHeader, 1, "\x00\x3c")), 501},
		"body longer than announced":      {slices.Concat(publish, header, body("12"), body("345")), 501},
		"handshake method after it":       {bt.Frames(0, wire.ConnectionTuneOk{}), 503},
		"channel method on channel 0":     {bt.Frames(0, wire.ChannelOpen{}), 504},
		"method on an unopened channel":   {bt.Frames(2, wire.TxSelect{}), 504},
		"content on an unopened channel":  {frame(wire.FrameBody, 2, "x"), 504},
		"heartbeat on an open channel":    {frame(wire.FrameHeartbeat, 1, ""), 505},
		"heartbeat on another channel":    {frame(wire.FrameHeartbeat, 2, ""), 505},
		"content on channel 0":            {frame(wire.FrameBody, 0, "x"), 505},
		"header without a publish":        {header, 505},
		"body without a publish":          {body("body"), 505},
		"body without a header":           {slices.Concat(publish, body("body")), 505},
		"two headers":                     {slices.Concat(publish, header, header), 505},
		"header of another class":         {slices.Concat(publish, frame(wire.FrameHeader, 1, "\x00\x32"+string(make([]byte, 12)))), 505},
		"publish in place of a header":    {slices.Concat(publish, publish), 505},
		"publish inside a body":           {slices.Concat(publish, header, body("12"), publish), 505},
		"ack inside a body":               {slices.Concat(publish, header, bt.Frames(1, wire.BasicAck{Multiple: true})), 505},
		"unknown method":                  {frame(wire.FrameMethod, 1, "\x00\x3c\x03\xe7"), 540},
		"unknown class":                   {frame(wire.FrameMethod, 0, "\x03\xe7\x00\x0a"), 540},
	} {
		t.Run(name, func(t *testing.T) {
			r := b.For(t).Raw()
			r.SendBytes(published(1, toQ, nil, "before"), c.frames, published(1, toQ, nil, "after"))
			r.ExpectClose(c.code, c.code.String()+" - ")
		})
		holds(t, bystander, "q", "before")
	}
}

func TestFramesAfterAChannelErrorAreDiscarded(t *testing.T) {
	r := start(t).Raw()
	declare(r, 1, "q")
	r.SendBytes(
		bt.Frames(1, wire.BasicGet{Queue: "none"}, wire.QueueDelete{Queue: "q"}, wire.BasicAck{DeliveryTag: 9}),
		published(1, toQ, nil, "dropped"), frame(wire.FrameBody, 1, "stray"),
	)
	bt.Next[*wire.ChannelClose](r, 1)
	r.Send(1, wire.ChannelCloseOk{})
	r.OpenChannel(1)
	r.Call(1, wire.QueueDeclare{Queue: "q", Passive: true}, wire.QueueDeclareOk{Queue: "q"})
}

func TestCrossingChannelCloses(t *testing.T) {
	r := start(t).Raw()
	r.Send(1, wire.BasicGet{Queue: "none"}, wire.ChannelClose{ReplyCode: 200})
	bt.Next[*wire.ChannelClose](r, 1)
	r.Expect(1, wire.ChannelCloseOk{})
	r.Send(1, wire.ChannelCloseOk{})
	r.OpenChannel(1)
	r.Sync(1)
}

// The answers of a channel's two lives must not overtake each other.
func TestChannelReopenedWithoutWaiting(t *testing.T) {
	r := start(t).Raw()
	for _, queue := range numbers(20) {
		r.Send(1, wire.QueueDeclare{Queue: queue, Durable: true}, wire.ChannelClose{}, wire.ChannelOpen{})
		r.Expect(1, wire.QueueDeclareOk{Queue: queue})
		r.Expect(1, wire.ChannelCloseOk{})
		r.Expect(1, wire.ChannelOpenOk{})
	}
}

func TestFramesMayBeCutAtAnyByte(t *testing.T) {
	t.Parallel()
	r, _ := startPiped(t, core.Options{}).connect(bt.Login{})
	declare(r, 1, "q")
	all := append(published(1, toQ, persistent, "body"), bt.Frames(1, wire.BasicGet{Queue: "q", NoAck: true})...)
	for cut := 1; cut < len(all); cut++ {
		// A pipe hands over each write by itself.
		r.SendBytes(all[:cut])
		r.SendBytes(all[cut:])
		bt.Equal(t, "body", r.Expect(1, wire.BasicGetOk{DeliveryTag: uint64(cut), RoutingKey: "q"}).Body, "body")
	}
}
