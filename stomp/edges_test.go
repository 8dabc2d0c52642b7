package stomp_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/core"
	bt "github.com/warrenmq/warren/internal/brokertest"
)

func TestNackInVersion11GoesByMessageID(t *testing.T) {
	b := start(t)
	c := b.connect("accept-version:1.1").subscribe("/queue/q", "ack:client-individual")
	b.connect().send("/queue/q", "x")
	c.write(text("NACK", "", "subscription:s", "message-id:"+c.gets("x").Headers["message-id"]))
	c.call("NACK", "subscription:s", "message-id:"+c.gets("x", "redelivered:true").Headers["message-id"], "requeue:false")
	c.disconnect()
	bt.Equal(t, "left", b.Channel().Inspect("q").Messages, 0)
}

func TestDurableAndPersistentEndEachOthersSubscriptions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPiped(t, core.Options{})
		for made, ended := range map[string]string{"durable:true": "persistent:true", "persistent:true": "durable:true"} {
			c := p.connect().subscribe("/topic/t", made, "auto-delete:false")
			bt.Equal(t, "queues", len(p.Queues("")), 1)
			c.call("UNSUBSCRIBE", "id:s", ended)
			bt.Equal(t, "queues after "+ended, len(p.Queues("")), 0)
		}
	})
}

func TestQueuesMadeForAClientCountTowardsTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPiped(t, core.Options{})
		bt.Check(t, p.SetLimits("/", func(l *core.Limits) { l.MaxQueues = new(1) }))
		for _, request := range []string{
			text("SUBSCRIBE", "", "id:2", "destination:/queue/new"),
			text("SUBSCRIBE", "", "id:2", "destination:/topic/t"),
			text("SUBSCRIBE", "", "id:2", "destination:/exchange/amq.fanout"),
			text("SUBSCRIBE", "", "id:2", "destination:/topic/t", "durable:true", "auto-delete:false"),
			text("SEND", "", "destination:/queue/new"),
			text("SEND", "", "destination:/topic/none", "reply-to:/temp-queue/t"),
		} {
			c := p.connect().subscribe("/topic/first")
			c.write(request)
			c.fails("precondition_failed", "queue limit")
			synctest.Wait()
			bt.Equal(t, "queues once the broker has ended the connection", len(p.Queues("")), 0)
		}
	})
}

func TestALoginWithoutAPasscodeGetsNoDefaultOne(t *testing.T) {
	b := start(t)
	bt.Check(t, b.PutUser("u", "guest"))
	bt.Check(t, b.SetPermissions("u", "/", warren.Permissions{}))
	for _, headers := range [][]string{{"login:u"}, {"login:u", "passcode:"}, {"login:guest"}} {
		c := b.dial()
		c.write(text("CONNECT", "", headers...))
		c.fails("Bad CONNECT", "wrong user name or password")
	}
}

func TestLowDiskHoldsBackAWebSocketsSendsAndNotItsAcks(t *testing.T) {
	b := startWith(t, warren.Config{MinFreeDisk: new(warren.Size(1 << 60))})
	c, other := b.web("http").login().subscribe("/queue/q", "ack:client", "prefetch-count:1"), b.connect()
	other.send("/queue/q", "0")
	other.send("/queue/q", "1")
	first := c.gets("0")
	c.write(text("SEND", "held", "destination:/queue/q", "persistent:true", "receipt:r"))
	c.answer("ACK", first)
	c.gets("1")
	bt.Equal(t, "ready", b.Channel().Inspect("q").Messages, 0)
}

// Frames are parsed in place, in a buffer that the next read overwrites.
func TestQueuedMessagesOutliveTheBufferTheyCameIn(t *testing.T) {
	const total = 300
	b := start(t)
	body := func(i int) string { return strings.Repeat(fmt.Sprint(i, " "), 300) }
	for _, sender := range []*client{b.connect(), b.web("http").login()} {
		for i := range total {
			sender.write(text("SEND", body(i), "destination:/queue/q", fmt.Sprint(`n:\c`, i), fmt.Sprint("correlation-id:", i)))
		}
		sender.disconnect()
		c := b.connect().subscribe("/queue/q")
		for i := range total {
			c.gets(body(i), fmt.Sprint("n::", i), fmt.Sprint("correlation-id:", i))
		}
		c.disconnect()
	}
}
