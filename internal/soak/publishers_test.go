//go:build linux

package main

import (
	"bytes"
	"net"
	"testing"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core/message"
)

var protocols = []string{"amqp", "quic", "stomp", "ws", "http"}

func TestFloodOfSmallMessages(t *testing.T) {
	abuse(t, 0, func(v *victim) {
		for _, over := range protocols {
			for _, stored := range []bool{false, true} {
				v.swarm(2, over, times(4, bytes.Repeat(messageOver(over, 16, stored), 10_000))...)
				v.swarm(4, over, times(50, bytes.Repeat(messageOver(over, 8<<10, stored), 16))...)
			}
		}
	})
}

func TestFloodOfLargeMessages(t *testing.T) {
	abuse(t, 0, func(v *victim) {
		for _, over := range protocols {
			v.swarm(2, over, messageOver(over, 30<<20, false))
			v.swarm(1, over, messageOver(over, 30<<20, true))
		}
	})
}

func TestAMessageThatCannotFitIsRefused(t *testing.T) {
	abuse(t, 0, func(v *victim) {
		for _, over := range protocols {
			start := messageOver(over, 33<<20, false)[:1<<20]
			conn, err := v.dial(v.ctx, over)
			if err != nil {
				t.Fatal(err)
			}
			send(conn, logins[over], start)
			v.expectWords(conn, "--memory-limit")
		}
	})
}

func TestHalfSentMessages(t *testing.T) {
	for _, over := range protocols {
		t.Run(over, func(t *testing.T) {
			abuse(t, 0, func(v *victim) { v.swarm(40, over, messageOver(over, 12<<20, false)[:9<<20]) })
		})
	}
}

func TestHeadersWithoutBodies(t *testing.T) {
	abuse(t, 0, func(v *victim) {
		props := message.Properties(nil).WithHeaders(message.Table(nil).Append("h", message.Bytes(filler(100<<10))))
		var pieces [][]byte
		for channel := uint16(2); channel < 200; channel++ {
			pieces = append(pieces, wire.AppendHeader(frames(channel, wire.ChannelOpen{}, wire.BasicPublish{RoutingKey: "q"}), channel, props, 1))
		}
		v.swarm(20, "amqp", pieces...)
	})
}

func TestHalfSentFrames(t *testing.T) {
	abuse(t, 0, func(v *victim) {
		v.swarm(1500, "amqp", messageOver("amqp", 120<<10, false)[:110<<10])
		v.swarm(500, "stomp", messageOver("stomp", 60<<10, false)[:59<<10])
	})
}

func TestOpenTransactions(t *testing.T) {
	abuse(t, 0, func(v *victim) {
		inAMQP := append([][]byte{frames(1, wire.TxSelect{})}, times(300, bytes.Repeat(publish(1, "q", 1<<10, nil), 64))...)
		inSTOMP := append([][]byte{[]byte("BEGIN\ntransaction:t\n\n\x00")}, times(300, stompSend(64<<10, "transaction:t\n"))...)
		v.swarm(8, "amqp", inAMQP...)
		v.swarm(2, "quic", inAMQP...)
		v.swarm(8, "stomp", inSTOMP...)
		v.swarm(2, "ws", inSTOMP...)
		// These are blocked from the start.
		v.settle()
		v.swarm(400, "amqp", times(20, bytes.Repeat(publish(1, "q", 1<<10, nil), 64))...)
	})
}

func TestATransactionThatCannotFitIsRefused(t *testing.T) {
	abuse(t, 0, func(v *victim) {
		small := publish(1, "q", 16, nil)
		v.refused("amqp", func(i int) []byte {
			if i == 0 {
				return frames(1, wire.TxSelect{})
			}
			return small
		})
	})
}

// Together they are over the limit, so most are blocked halfway through their bodies.
func TestBlockedLargeMessagesArriveWhole(t *testing.T) {
	abuse(t, 0, func(v *victim) {
		const clients, size = 16, 12 << 20
		m := stompSend(size, "receipt:whole\n")
		conns := make([]net.Conn, clients)
		for i := range conns {
			c, err := v.stomp(v.ctx, "stomp")
			if err != nil {
				t.Fatal(err)
			}
			conns[i] = c
		}
		// Each is under way before memory is short, and must grow after that.
		const start = 200 << 10
		for _, conn := range conns {
			if _, err := conn.Write(m[:start]); err != nil {
				t.Fatal(err)
			}
		}
		v.settle()
		for _, conn := range conns {
			go func() { _, _ = conn.Write(m[start:]) }() // the receipt tells
		}
		for _, conn := range conns {
			v.expectWords(conn, "receipt-id:whole")
		}
		_, ch, err := v.channel(v.ctx, "amqp")
		for i := 0; i < clients && err == nil; i++ {
			d, _, failed := ch.Get("q", true)
			if err = failed; len(d.Body) != size {
				t.Fatalf("message %d has %d bytes, want %d (error %v)", i, len(d.Body), size, err)
			}
		}
		if err != nil {
			t.Fatal(err)
		}
	})
}
