//go:build linux

package main

import (
	"bytes"
	"fmt"
	"net"
	"slices"
	"testing"

	"github.com/warrenmq/warren/amqp/wire"
)

// The abuses pile up: each stays while the next begins. Whichever comes first gets its whole
// share, so they come in both orders, and then all in the same instant.
func TestEverythingAtOnce(t *testing.T) {
	abuses := []func(*victim){
		func(v *victim) { // objects
			var queues []byte
			for i := range 40_000 {
				queues = append(queues, frames(1, wire.QueueDeclare{Queue: fmt.Sprint(i), Durable: true, NoWait: true})...)
			}
			v.swarm(1, "amqp", queues)
			v.swarm(14, "amqp", openChannels(2047))
		},
		func(v *victim) { // logins that never finish
			for over, start := range unfinishedLogins {
				v.crowd(150, over, func(conn net.Conn) { send(conn, start) })
			}
			v.streams(4, 250, "h3", ask{target: "GET /v1/openapi.json", stranger: true})
			v.streams(2, 250, "h2", ask{target: "GET /v1/openapi.json", stranger: true})
		},
		func(v *victim) { // consumers that never read
			for over, ask := range consumers {
				v.deaf(15, over, ask)
			}
			v.deaf(10, "amqp", times(200, bytes.Repeat(publish(1, "nowhere", 1<<10, nil), 64))...)
		},
		func(v *victim) { // floods
			for _, over := range protocols {
				v.swarm(4, over, times(100, bytes.Repeat(messageOver(over, 8<<10, false), 16))...)
				v.swarm(2, over, times(50, bytes.Repeat(messageOver(over, 8<<10, true), 16))...)
				v.swarm(2, over, messageOver(over, 30<<20, false))
			}
			v.swarm(200, "amqp", messageOver("amqp", 120<<10, false)[:110<<10])
		},
	}
	backward := slices.Clone(abuses)
	slices.Reverse(backward)
	together := func(v *victim) {
		for _, begin := range abuses {
			begin(v)
		}
	}
	for name, steps := range map[string][]func(*victim){"crowds first": abuses, "floods first": backward, "together": {together}} {
		t.Run(name, func(t *testing.T) {
			const descriptors = 1400
			abuse(t, descriptors, func(v *victim) {
				v.fill(200, 1<<20)
				for _, step := range steps {
					step(v)
					v.settle()
				}
				v.swarm(descriptors, "amqp")
				v.awaitLog("connection refused")
			})
		})
	}
}
