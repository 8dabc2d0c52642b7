//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/internal/brokertest"
)

var (
	all  = flag.Bool("all", false, "run every abuse, and not only a few quick ones")
	hold = flag.Duration("hold", 0, "how long the abusers stay once they can get no further")
)

// usual names the abuses that run without -all.
var usual = []string{
	"TestFloodOfLargeMessages", "TestBlockedLargeMessagesArriveWhole", "TestOpenTransactions", "TestHalfSentFrames",
	"TestConsumersThatNeverRead/large_messages_over_amqp", "TestLoginsThatNeverFinish/http", "TestDescriptorsRunningOut",
	"TestVeryManyChannels", "TestVeryManyObjects/subscriptions", "TestVeryManyObjects/queues", "TestVeryManyObjects/bindings",
}

func TestMain(m *testing.M) {
	flag.Parse()
	dir, err := os.MkdirTemp("", "warren-abuse-")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := buildInto(dir); err != nil {
		log.Panic(err)
	}
	m.Run()
}

// victim is a broker under abuse. Its abusers' connections last until ctx ends.
type victim struct {
	*broker
	t       *testing.T
	ctx     context.Context
	abusers sync.WaitGroup
}

// abuse runs a broker with a durable queue "q". When do has returned and the abusers have
// left, the broker must serve fresh clients, and must never have passed its memory limit.
func abuse(t *testing.T, descriptors int, do func(*victim)) {
	if !*all && !slices.Contains(usual, t.Name()) {
		t.Skip("it runs with -all")
	}
	t.Parallel()
	b, err := startBroker(t.TempDir(), descriptors)
	brokertest.Check(t, err)
	defer func() {
		if err := b.end(syscall.SIGTERM); err != nil || t.Failed() {
			t.Errorf("ending the broker: %v; it said:\n%s", err, b.lastWords())
		}
	}()
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	v := &victim{broker: b, t: t, ctx: ctx}
	v.must("PUT /v1/queues/q", "PUT /v1/queues/fresh")
	do(v)
	v.settle()
	pause(ctx, *hold)
	leave()
	brokertest.Check(t, await(t.Context(), 50*time.Millisecond, v.serves))

	status, err := b.status()
	brokertest.Check(t, err)
	peak := int64(status.VmHWM - status.RssFile)
	if t.Logf("peak anonymous memory: %.0f MiB", mib(peak)); peak > memoryLimit {
		t.Errorf("that is over the limit of %.0f MiB", mib(memoryLimit))
	}
}

func (v *victim) must(requests ...string) {
	v.t.Helper()
	brokertest.Check(v.t, v.script(v.ctx, requests...))
}

// serves passes a large message over HTTP and another over AMQP, which need all that an abuser can hold.
func (v *victim) serves() error {
	ctx, cancel := context.WithTimeout(v.t.Context(), patience)
	defer cancel()
	body := filler(200 << 10)
	if err := v.script(ctx, "POST /v1/queues/fresh/messages "+string(body)); err != nil {
		return err
	}
	_, ch, err := v.channel(ctx, "amqp")
	if err != nil {
		return err
	}
	deliveries, err := ch.Consume("fresh", "", true, false, false, false, nil)
	if err := errors.Join(err, ch.Publish("", "fresh", false, false, amqp091.Publishing{Type: "last", Body: body})); err != nil {
		return err
	}
	for d := range deliveries {
		if d.Type == "last" && bytes.Equal(d.Body, body) {
			return nil
		}
	}
	return errors.New("a fresh client did not get its message")
}

// lull is how long nothing must move before abusers are taken to be held back. If the
// machine is just slow, they have been less of a burden, and no test fails for that.
const lull = 250 * time.Millisecond

// settle waits until the abusers have sent what they can, and the broker has read what it will.
func (v *victim) settle() {
	v.abusers.Wait()
	process, err := procfs.NewProc(v.cmd.Process.Pid)
	brokertest.Check(v.t, err)
	for last := uint64(0); ; time.Sleep(lull / 4) {
		moved, err := process.IO()
		brokertest.Check(v.t, err)
		if moved.RChar+moved.WChar-last < 64<<10 {
			return
		}
		last = moved.RChar + moved.WChar
	}
}

// swarm starts clients that log in, send pieces as far as the broker takes them, and stay.
// They read nothing. A client that is refused or cut off has done its part too.
func (v *victim) swarm(clients int, over string, pieces ...[]byte) {
	v.crowd(clients, over, loggingIn(over, pieces))
}

func loggingIn(over string, pieces [][]byte) func(net.Conn) {
	return func(conn net.Conn) { send(conn, append([][]byte{logins[over]}, pieces...)...) }
}

func (v *victim) crowd(clients int, over string, act func(net.Conn)) {
	v.crowdThrough(new(net.Dialer), clients, over, act)
}

func (v *victim) crowdThrough(tcp *net.Dialer, clients int, over string, act func(net.Conn)) {
	dialing := make(chan struct{}, 16) // more would overflow the listener's backlog
	for range clients {
		v.abusers.Go(func() {
			dialing <- struct{}{}
			conn, err := v.dialThrough(v.ctx, tcp, over)
			if <-dialing; err == nil {
				act(conn)
			}
		})
	}
}

// send gives up when the broker has taken nothing for a while, and leaves the write waiting.
func send(conn net.Conn, pieces ...[]byte) {
	moved := make(chan struct{}, 1)
	go func() {
		defer close(moved)
		for _, piece := range pieces {
			for len(piece) > 0 {
				n, err := conn.Write(piece[:min(len(piece), 256<<10)])
				if err != nil {
					return
				}
				piece = piece[n:]
				select {
				case moved <- struct{}{}:
				default:
				}
			}
		}
	}()
	for more := true; more; {
		select {
		case _, more = <-moved:
		case <-time.After(lull):
			return
		}
	}
}

// refused has one client send until the broker ends its connection, naming the memory limit.
func (v *victim) refused(over string, next func(i int) []byte) {
	v.t.Helper()
	conn, err := v.dial(v.ctx, over)
	brokertest.Check(v.t, err)
	defer func() { _ = conn.Close() }()
	go func() {
		_, err := conn.Write(logins[over])
		for i, sent := 0, 0; err == nil && sent < 2*memoryLimit; i++ {
			var batch []byte
			for ; len(batch) < 32<<10; i++ {
				batch = append(batch, next(i)...)
			}
			_, err = conn.Write(batch)
			sent += len(batch)
		}
	}()
	v.expectWords(conn, "--memory-limit")
}

func (v *victim) expectWords(conn net.Conn, words string) {
	v.t.Helper()
	brokertest.Check(v.t, conn.SetReadDeadline(time.Now().Add(patience)))
	for tail, buf := "", make([]byte, 64<<10); !strings.Contains(tail, words); {
		n, err := conn.Read(buf)
		if err != nil {
			v.t.Fatalf("%v, without %q; the last words were %q", err, words, tail[max(0, len(tail)-300):])
		}
		tail = tail[max(0, len(tail)-300):] + string(buf[:n])
	}
}

func (v *victim) awaitLog(words string) {
	v.t.Helper()
	brokertest.Check(v.t, await(v.ctx, lull/10, func() error {
		if !strings.Contains(v.said(), words) {
			return fmt.Errorf("the broker has not logged %q", words)
		}
		return nil
	}))
}

// fill queues persistent messages in "q".
func (v *victim) fill(count, size int) {
	v.t.Helper()
	conn, err := v.dial(v.ctx, "amqp")
	brokertest.Check(v.t, err)
	defer func() { _ = conn.Close() }()
	together := max(1, (64<<10)/(size+50))
	pieces := append(net.Buffers{amqpLogin}, times(count/together, bytes.Repeat(publish(1, "q", size, persistent), together))...)
	pieces = append(pieces, frames(1, wire.BasicConsume{Queue: "fresh", ConsumerTag: "filled"}))
	_, err = io.Copy(conn, &pieces)
	brokertest.Check(v.t, err)
	v.expectWords(conn, "filled")
}

var (
	frames     = brokertest.Frames
	persistent = message.Properties(nil).WithOctet(message.DeliveryMode, message.ModePersistent)
	amqpLogin  = append(brokertest.Login{}.Bytes(), frames(1, wire.ChannelOpen{})...)
	logins     = map[string][]byte{"amqp": amqpLogin, "amqps": amqpLogin, "quic": amqpLogin, "stomp": []byte(stompLogin), "ws": []byte(stompLogin)}
)

func filler(size int) []byte { return bytes.Repeat([]byte("x"), size) }

func times(n int, piece []byte) (pieces [][]byte) {
	for range n {
		pieces = append(pieces, piece)
	}
	return pieces
}

func publish(channel uint16, key string, size int, props message.Properties) []byte {
	return wire.AppendContent(frames(channel, wire.BasicPublish{RoutingKey: key, Mandatory: true}), channel, props, filler(size), 128<<10)
}

func stompSend(size int, headers string) []byte {
	return fmt.Appendf(nil, "SEND\ndestination:/amq/queue/q\n%scontent-length:%d\n\n%s\x00", headers, size, filler(size))
}

const guest = "Basic Z3Vlc3Q6Z3Vlc3Q="

func request(target string, size int) []byte {
	return fmt.Appendf(nil, "%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: %s\r\nContent-Length: %d\r\n\r\n%s", target, guest, size, filler(size))
}

// messageOver returns a publish to "q" in the words of a protocol.
func messageOver(over string, size int, stored bool) []byte {
	switch {
	case over == "http":
		return request(fmt.Sprint("POST /v1/queues/q/messages?persistent=", stored), size)
	case over == "stomp" || over == "ws":
		return stompSend(size, fmt.Sprintf("persistent:%t\n", stored))
	case stored:
		return publish(1, "q", size, persistent)
	}
	return publish(1, "q", size, nil)
}
