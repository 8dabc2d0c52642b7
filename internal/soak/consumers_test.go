//go:build linux

package main

import (
	"bytes"
	"errors"
	"io"
	"net"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/internal/brokertest"
)

var (
	consume   = frames(1, wire.BasicConsume{Queue: "q", NoAck: true})
	subscribe = []byte("SUBSCRIBE\nid:1\ndestination:/amq/queue/q\n\n\x00")
	consumers = map[string][]byte{"amqp": consume, "quic": consume, "ws": subscribe, "http": request("POST /v1/queues/q/receive", 0)}
)

// deaf starts clients whose sockets take next to nothing, as across a network, so that
// what they do not read stays in the broker and not in the kernel.
func (v *victim) deaf(clients int, over string, pieces ...[]byte) {
	var through net.Dialer
	through.Control = func(_, _ string, socket syscall.RawConn) (err error) {
		return errors.Join(socket.Control(func(fd uintptr) {
			err = errors.Join(unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUF, 2048), unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_MAXSEG, 536))
		}), err)
	}
	v.crowdThrough(&through, clients, over, loggingIn(over, pieces))
}

func TestConsumersThatNeverRead(t *testing.T) {
	t.Run("small messages", func(t *testing.T) {
		abuse(t, 0, func(v *victim) {
			v.fill(150_000, 1<<10)
			v.deaf(1200, "amqp", consume)
			v.deaf(300, "stomp", subscribe)
			v.deaf(100, "ws", subscribe)
		})
	})
	for over, ask := range consumers {
		t.Run("large messages over "+over, func(t *testing.T) {
			abuse(t, 0, func(v *victim) {
				v.fill(36, 8<<20)
				v.deaf(36, over, ask)
			})
		})
	}
}

func TestAnswersThatAreNeverRead(t *testing.T) {
	t.Run("gets", func(t *testing.T) {
		abuse(t, 0, func(v *victim) {
			v.fill(75, 4<<20)
			v.deaf(40, "amqp", bytes.Repeat(frames(1, wire.BasicGet{Queue: "q", NoAck: true}), 100))
		})
	})
	t.Run("returns", func(t *testing.T) {
		abuse(t, 0, func(v *victim) {
			v.deaf(60, "amqp", times(200, bytes.Repeat(publish(1, "nowhere", 1<<10, nil), 64))...)
			v.deaf(30, "amqp", publish(1, "nowhere", 12<<20, nil))
		})
	})
}

func TestAConsumerThatNeverAcks(t *testing.T) {
	abuse(t, 0, func(v *victim) {
		v.fill(2_500_000, 1)
		v.crowd(1, "amqp", func(conn net.Conn) {
			send(conn, amqpLogin, frames(1, wire.BasicConsume{Queue: "q"}))
			go func() { _, _ = io.Copy(io.Discard, conn) }() // until the abuse ends
		})
	})
}

func TestStalledClientsAreShedForOthers(t *testing.T) {
	abuse(t, 0, func(v *victim) {
		v.fill(60, 1<<20)
		v.deaf(60, "amqp", consume)
		v.swarm(300, "amqp", messageOver("amqp", 120<<10, false)[:110<<10])
		v.settle()
		brokertest.Check(t, v.serves())
	})
}
