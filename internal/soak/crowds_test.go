//go:build linux

package main

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/internal/brokertest"
)

var unfinishedLogins = map[string][]byte{
	"amqp":  append([]byte(wire.ProtocolHeader), frames(0, wire.ConnectionStartOk{Response: string(filler(63 << 10))})[:62<<10]...),
	"stomp": append([]byte("CONNECT\nlogin:"), filler(62<<10)...),
	"http":  append([]byte("GET / HTTP/1.1\r\nHost: "), filler(62<<10)...),
	// Most of a ClientHello of 64 KiB.
	"tls": slices.Concat(tlsRecord(1, 0, 0xff, 0xff), tlsRecord(), tlsRecord(), tlsRecord()[:15<<10]),
}

// tlsRecord returns a handshake record of 16 KiB.
func tlsRecord(start ...byte) []byte {
	return slices.Concat([]byte{22, 3, 1, 0x40, 0}, start, filler(16<<10-len(start)))
}

func TestLoginsThatNeverFinish(t *testing.T) {
	for over, start := range unfinishedLogins {
		t.Run(over, func(t *testing.T) {
			abuse(t, 0, func(v *victim) { v.crowd(3000, over, func(conn net.Conn) { send(conn, start) }) })
		})
	}
}

func TestVeryManyConnections(t *testing.T) {
	abuse(t, 0, func(v *victim) {
		v.swarm(1000, "amqp", consume)
		v.swarm(1000, "stomp", subscribe)
		v.swarm(300, "ws", subscribe)
		v.swarm(100, "amqps", consume)
		v.swarm(50, "quic", consume)
		v.swarm(1000, "http", request("GET /v1/queues/q/events", 0))
	})
}

func TestDescriptorsRunningOut(t *testing.T) {
	abuse(t, 128, func(v *victim) {
		publisher, err := v.dial(v.ctx, "amqp")
		brokertest.Check(t, err)
		send(publisher, amqpLogin)
		v.expectWords(publisher, "PLAIN")
		for _, over := range []string{"amqp", "stomp", "http"} {
			v.swarm(60, over)
		}
		v.settle()
		// The log and the scratch log need new files meanwhile, and reading needs old ones.
		const count = 150
		pieces := append(times(count/2, publish(1, "q", 1<<20, persistent)), times(count/2, publish(1, "q", 1<<20, nil))...)
		pieces = append(pieces, publish(1, "q", 1, message.Properties(nil).WithText(message.Type, "the last")), consume)
		go func() { _, _ = (*net.Buffers)(&pieces).WriteTo(publisher) }() // the delivery tells
		v.expectWords(publisher, "the last")
		v.awaitLog("connection refused")
	})
}

func TestVeryManyChannels(t *testing.T) {
	abuse(t, 0, func(v *victim) {
		v.swarm(250, "amqp", openChannels(2047))
		v.awaitLog("channels and consumers take")
	})
}

func TestVeryManyObjects(t *testing.T) {
	bulky := message.Table(nil).Append("note", message.Bytes(filler(100<<10)))
	queue := func(args message.Table) func(int) []byte {
		return func(i int) []byte {
			return frames(1, wire.QueueDeclare{Queue: fmt.Sprint(i), Durable: true, NoWait: true, Arguments: args})
		}
	}
	binding := func(exchange, suffix string, args message.Table) func(int) []byte {
		return func(i int) []byte {
			return frames(1, wire.QueueBind{Queue: "q", Exchange: exchange, RoutingKey: fmt.Sprint(i, suffix), NoWait: true, Arguments: args})
		}
	}
	subscription := func(destination string) func(int) []byte {
		return func(i int) []byte {
			return fmt.Appendf(nil, "SUBSCRIBE\nid:%d\ndestination:%s\n\n\x00", i, destination)
		}
	}
	for name, c := range map[string]struct {
		over string
		next func(i int) []byte
	}{
		"consumers":           {"amqp", func(int) []byte { return frames(1, wire.BasicConsume{Queue: "q", NoWait: true}) }},
		"subscriptions":       {"stomp", subscription("/amq/queue/q")},
		"topic subscriptions": {"ws", subscription("/topic/a.b")},
		"queues":              {"amqp", queue(nil)},
		"bulky queues":        {"amqp", queue(bulky)},
		"bindings":            {"amqp", binding("amq.direct", "", nil)},
		"long patterns":       {"amqp", binding("amq.topic", strings.Repeat(".a", 120), nil)},
		"bulky bindings":      {"amqp", binding("amq.headers", "", bulky)},
		"exchanges": {"amqp", func(i int) []byte {
			return frames(1, wire.ExchangeDeclare{Exchange: fmt.Sprint(i), Type: "topic", Durable: true, NoWait: true})
		}},
	} {
		t.Run(name, func(t *testing.T) { abuse(t, 0, func(v *victim) { v.refused(c.over, c.next) }) })
	}
}

func TestVeryManyQUICConnections(t *testing.T) {
	abuse(t, 0, func(v *victim) { v.swarm(3000, "quic", consume) })
}

func TestVeryManyQUICChannels(t *testing.T) {
	abuse(t, 0, func(v *victim) { v.swarm(120, "quic", openChannels(255)) })
}

// What a SEND leaves behind in an idle connection is not counted, so it must be little.
func TestIdleSendersKeepNothing(t *testing.T) {
	abuse(t, 0, func(v *victim) {
		var sends []byte
		for i := range 250 {
			sends = fmt.Appendf(sends, "SEND\ndestination:/topic/%0250d\n\n\x00", i)
		}
		sends = fmt.Appendf(sends, "SEND\ndestination:/topic/a\nnote:\\n%s\n\n\x00", filler(60<<10))
		v.swarm(1500, "stomp", sends)
	})
}

// openChannels opens those after the first.
func openChannels(last uint16) (opens []byte) {
	for channel := uint16(2); channel <= last; channel++ {
		opens = append(opens, frames(channel, wire.ChannelOpen{})...)
	}
	return opens
}
