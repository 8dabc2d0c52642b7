package stomp_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren/core"
	bt "github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/stomp/wire"
)

func onFakeClock(t *testing.T, name string, test func(t *testing.T, p piped, sender *client)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			p := startPiped(t, core.Options{})
			test(t, p, p.connect())
		})
	})
}

// getsAfter is for the fake clock only.
func (c *client) getsAfter(wait time.Duration, body string, headers ...string) frame {
	c.t.Helper()
	began := time.Now()
	f := c.gets(body, headers...)
	bt.Equal(c.t, "wait for "+body, time.Since(began).Round(time.Second), wait)
	return f
}

func TestQueueFeaturesThroughHeaders(t *testing.T) {
	onFakeClock(t, "scheduled delivery", func(t *testing.T, p piped, sender *client) {
		c := p.connect().subscribe("/queue/q")
		for _, name := range []string{"x-deliver-after", "AMQ_SCHEDULED_DELAY"} {
			sender.send("/queue/q", name, name+":5000")
			c.getsAfter(5*time.Second, name)
		}
		for _, name := range []string{"x-deliver-at", "AMQ_SCHEDULED_TIME"} {
			sender.send("/queue/q", name, fmt.Sprint(name, ":", time.Now().UnixMilli()+5000))
			c.getsAfter(5*time.Second, name)
		}
	})
	onFakeClock(t, "expires", func(t *testing.T, p piped, sender *client) {
		for _, m := range []struct {
			body string
			at   int64
		}{{"soon", time.Now().UnixMilli() + 1000}, {"later", time.Now().UnixMilli() + 9000}, {"never", 0}} {
			sender.send("/queue/q", m.body, fmt.Sprint("expires:", m.at))
		}
		time.Sleep(2 * time.Second)
		sender.subscribe("/queue/q").gets("later")
		sender.gets("never")
	})
	onFakeClock(t, "retry", func(t *testing.T, p piped, sender *client) {
		c := p.connect().subscribe("/queue/q", "ack:client", "x-retry-delay:1000", "x-retry-multiplier:3", "x-delivery-limit:2")
		sender.send("/queue/q", "x")
		c.answer("NACK", c.gets("x"))
		c.answer("NACK", c.getsAfter(time.Second, "x", "x-delivery-count:1"))
		c.answer("NACK", c.getsAfter(3*time.Second, "x", "x-delivery-count:2"))
		time.Sleep(time.Hour)
		c.idle()
	})
	onFakeClock(t, "deduplication", func(t *testing.T, p piped, sender *client) {
		for queue, h := range map[string][2]string{"/queue/a": {"x-dedup-window:60000", "amqp-message-id:"}, "/queue/b": {"x-message-deduplication:true", "x-deduplication-header:"}} {
			for _, key := range []string{"1", "1", "2"} {
				sender.send(queue, key, h[0], h[1]+key)
			}
			c := p.connect().subscribe(queue)
			c.gets("1")
			c.gets("2")
		}
	})
	onFakeClock(t, "groups", func(t *testing.T, p piped, sender *client) {
		sender.send("/queue/q", "a1", "x-group-id:a")
		sender.send("/queue/q", "a2", "JMSXGroupID:a")
		sender.send("/queue/q", "b1", "JMSXGroupID:b")
		c := p.connect().subscribe("/queue/q", "ack:client-individual")
		first := c.gets("a1")
		c.gets("b1")
		c.answer("ACK", first)
		c.gets("a2")
	})
	onFakeClock(t, "streams", func(t *testing.T, p piped, sender *client) {
		sender.send("/queue/s", "0", "x-queue-type:stream", "x-max-age:7D")
		time.Sleep(time.Hour)
		sender.send("/queue/s", "1")
		for offset, want := range map[string]string{"first": "0", "offset=1": "1", "1": "1", "30m": "1", fmt.Sprint("timestamp=", time.Now().Unix()-60): "1"} {
			c := p.connect().subscribe("/queue/s", "ack:client", "prefetch-count:1", "x-stream-offset:"+offset)
			c.gets(want, "x-stream-offset:"+want)
		}
		for _, want := range []string{"0", "1"} {
			c := p.connect().subscribe("/queue/s", "ack:client", "prefetch-count:1", "x-stream-offset:first", "x-stream-group:g")
			f := c.gets(want)
			c.call("UNSUBSCRIBE", "id:s")
			c.answer("ACK", f)
			c.disconnect()
		}
	})
	onFakeClock(t, "consumer priority and timeout", func(t *testing.T, p piped, sender *client) {
		low := p.connect().subscribe("/queue/q")
		high := p.connect().subscribe("/queue/q", "ack:client", "x-priority:5", "x-consumer-timeout:2000")
		sender.send("/queue/q", "x")
		high.gets("x")
		high.fails("precondition_failed", "time")
		low.gets("x", "redelivered:true")
	})
}

func TestDelayedExchange(t *testing.T) {
	b := start(t)
	b.Channel().Exchange("later", "x-delayed-message", map[string]any{"x-delayed-type": "direct"})
	c := b.connect().subscribe("/exchange/later/k")
	b.connect().send("/exchange/later/k", "x", "x-delay:1")
	c.gets("x", "x-delay:-1")
}

func TestBlockedSenderKeepsOrderAndCanAck(t *testing.T) {
	large := strings.Repeat("x", 150_000)
	for name, first := range map[string]string{"small": "first", "large": large} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := startPiped(t, core.Options{MemoryLimit: 4 << 20})
				worker, hog := p.connect().subscribe("/queue/in", "ack:client", "prefetch-count:1"), p.connect()
				hog.send("/queue/in", "0")
				hog.send("/queue/in", "1")
				job := worker.gets("0")
				hog.call("BEGIN", "transaction:t")
				hog.send("/queue/in", strings.Repeat("x", 3<<20), "transaction:t", fmt.Sprint("content-length:", 3<<20))

				last := text("SEND", large, "destination:out", "receipt:3")
				worker.write(text("SEND", first, "destination:out", "receipt:1"), text("SEND", "second", "destination:out", "receipt:2"))
				worker.answer("ACK", job)
				worker.gets("1") // and no receipt before it
				worker.write(last[:100_000])
				hog.call("ABORT", "transaction:t")
				worker.expect(wire.Receipt, "receipt-id:1")
				worker.expect(wire.Receipt, "receipt-id:2")
				_, err := io.WriteString(worker, last[100_000:])
				bt.Check(t, err)
				worker.expect(wire.Receipt, "receipt-id:3")
				hog.subscribe("/queue/out").gets(first)
				hog.gets("second")
				hog.gets(large)
			})
		})
	}
}
