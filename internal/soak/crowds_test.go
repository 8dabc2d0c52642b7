//go:build linux

package main

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/internal/brokertest"
)

func TestLoginsThatNeverFinish(t *testing.T) {
	hello := []byte{1, 0, 0xff, 0xff} // a TLS ClientHello of 64 KiB, in records of 16
	record := func(data []byte) []byte {
		return append([]byte{22, 3, 1, 0x40, 0}, append(data, filler(16<<10-len(data))...)...)
	}
	for name, c := range map[string]struct {
		over  string
		start []byte
	}{
		"amqp":  {"amqp", append([]byte(wire.ProtocolHeader), frames(0, wire.ConnectionStartOk{Response: string(filler(63 << 10))})[:62<<10]...)},
		"stomp": {"stomp", append([]byte("CONNECT\nlogin:"), filler(62<<10)...)},
		"http":  {"http", append([]byte("GET / HTTP/1.1\r\nHost: "), filler(62<<10)...)},
		"tls":   {"tcp of quic", append(record(hello), append(record(nil), append(record(nil), record(nil)[:15<<10]...)...)...)},
	} {
		t.Run(name, func(t *testing.T) {
			abuse(t, 0, func(v *victim) {
				v.addrs["tcp of quic"] = v.addrs["quic"]
				v.crowd(3000, c.over, func(conn net.Conn, _ int) { send(conn, c.start) })
			})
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
		var opens []byte
		for channel := uint16(2); channel <= 2047; channel++ {
			opens = append(opens, frames(channel, wire.ChannelOpen{})...)
		}
		v.swarm(250, "amqp", opens)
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
