package stomp_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	bt "github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/stomp/wire"
)

func TestDestinations(t *testing.T) {
	b := start(t)
	ch := b.Channel()
	ch.Queue("existing", nil)
	ch.Exchange("a/b", "direct", nil)
	sender := b.connect()
	sender.send("/amq/queue/absent", "dropped")
	for _, c := range [][3]string{ // subscribed, sent, delivered
		{"/queue/q", "q", "/queue/q"},
		{"/amq/queue/existing", "/amq/queue/existing", "/queue/existing"},
		{"/queue/a%2Fb", "/queue/a/b", "/queue/a%2Fb"},
		{"/topic/a.*", "/topic/a.b", "/topic/a.b"},
		{"/topic/a.>", "/topic/a.b.c", "/topic/a.b.c"},
		{"/topic/>", "/topic/a/b", "/topic/a/b"},
		{"/topic/rooms/1", "/topic/rooms%2F1", "/topic/rooms/1"},
		{"/topic/rooms%2F1", "/topic/rooms/1", "/topic/rooms%2F1"},
		{"/exchange/amq.fanout", "/exchange/amq.fanout", "/exchange/amq.fanout"},
		{"/exchange/a%2Fb/k%2F1", "/exchange/a%2Fb/k%2F1", "/exchange/a%2Fb/k%2F1"},
	} {
		receiver := b.connect().subscribe(c[0])
		sender.send(c[1], "x")
		receiver.gets("x", "destination:"+c[2], "subscription:s", "redelivered:false", "ack:")
		receiver.disconnect()
	}
}

func TestPropertiesCrossToAMQPAndBack(t *testing.T) {
	b := start(t)
	headers := []string{"content-type:a/b", "content-encoding:gzip", "priority:3", "correlation-id:c", "reply-to:/topic/r", "expiration:600000",
		"timestamp:1700000000", "type:t", "user-id:guest", "app-id:app", "amqp-message-id:m", "persistent:true", "own:é"}
	b.connect().send("/queue/q", "a\x00\xff", append(headers, "content-length:3", "own:second", "priority:9")...)
	ch := b.Channel()
	d := ch.Drain("q")[0]
	got := amqp091.Publishing{Headers: d.Headers, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode,
		Priority: d.Priority, CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration, MessageId: d.MessageId,
		Timestamp: d.Timestamp, Type: d.Type, UserId: d.UserId, AppId: d.AppId, Body: d.Body}
	bt.Equal(t, "message", got, amqp091.Publishing{Headers: amqp091.Table{"own": "é"}, ContentType: "a/b", ContentEncoding: "gzip", DeliveryMode: 2,
		Priority: 3, CorrelationId: "c", ReplyTo: "/topic/r", Expiration: "600000", MessageId: "m",
		Timestamp: time.Unix(1700000000, 0), Type: "t", UserId: "guest", AppId: "app", Body: []byte("a\x00\xff")})

	got.Headers = amqp091.Table{"own": "é", "n": int32(-4), "on": true, "list": []any{"x"}, "destination": "forged", "content-length": "0", "type": "other"}
	ch.SendMessage("", "q", got)
	b.connect().subscribe("/queue/q").gets("a\x00\xff", append(headers, "n:-4", "on:true", "list:", "destination:/queue/q")...)
}

func TestHeadersCannotPassForCheckedProperties(t *testing.T) {
	b := start(t)
	c := b.connect().subscribe("/queue/q")
	b.Channel().SendMessage("", "q", amqp091.Publishing{Headers: amqp091.Table{"user-id": "admin", "reply-to": "/queue/secret", "type": "t"}})
	c.gets("", "user-id:", "reply-to:", "type:t")
}

func TestEscapingAndAcksFollowTheVersion(t *testing.T) {
	b := start(t)
	for version, want := range map[string]string{"1.0": `a:b\nc\`, "1.1": "a:b\nc\\", "1.2": "a:b\nc\\"} {
		c := b.connect("accept-version:"+version).subscribe("/queue/q", "ack:client-individual")
		b.connect().send("/queue/q", "x", `h:a\cb\nc\\`)
		f := c.gets("x", "h:"+want)
		if version == "1.2" {
			c.call("ACK", "id:"+f.Headers["ack"])
		} else {
			bt.Equal(t, "ack header", f.Headers["ack"], "")
			c.call("ACK", "message-id:"+f.Headers["message-id"])
		}
		c.disconnect()
	}
	bt.Equal(t, "left", b.Channel().Inspect("q").Messages, 0)

	old := b.connect("accept-version:1.0")
	old.call("SUBSCRIBE", "destination:/topic/t")
	b.connect().send("/topic/t", "x")
	old.gets("x", "subscription:")
	old.call("UNSUBSCRIBE", "destination:/topic/t")
}

func TestRequestAndReply(t *testing.T) {
	b := start(t)
	ch, c := b.Channel(), b.connect()
	for range 2 {
		c.send("/queue/requests", "ping", "reply-to:/temp-queue/t")
	}
	requests := ch.Drain("requests")
	if to := requests[0].ReplyTo; !strings.HasPrefix(to, "amq.gen-") || to != requests[1].ReplyTo {
		t.Fatalf("replies go to %q and %q", to, requests[1].ReplyTo)
	}
	ch.Send("", requests[0].ReplyTo, "pong")
	c.gets("pong", "subscription:/temp-queue/t")

	replies, err := ch.Consume("amq.rabbitmq.reply-to", "", true, false, false, false, nil)
	bt.Check(t, err)
	ch.SendMessage("", "requests", amqp091.Publishing{ReplyTo: "amq.rabbitmq.reply-to", Body: []byte("ping")})
	c.send(c.subscribe("/queue/requests").gets("ping").Headers["reply-to"], "pong")
	bt.Equal(t, "reply", string(bt.Receive(t, replies).Body), "pong")
}

func TestLargeBodies(t *testing.T) {
	b := start(t)
	for name, sender := range map[string]*client{"tcp": b.connect(), "ws": b.web("http").login()} {
		near, far := b.connect().subscribe("/topic/"+name), b.web("http").login().subscribe("/topic/"+name)
		for _, size := range []int{20_000, 65_536, 65_540, 1 << 20} {
			body := strings.Repeat("éx€", size)[:size]
			for _, header := range []string{"a:b", "content-length:" + strconv.Itoa(size)} {
				sender.send("/topic/"+name, body, header)
				near.gets(body)
				far.gets(body)
			}
		}
	}
}

func TestAckModes(t *testing.T) {
	b := start(t)
	ch := b.Channel()
	for mode, left := range map[string][]string{"client": {"2*"}, "client-individual": {"0*", "2*"}} {
		c := b.connect().subscribe("/queue/other", "id:other", "ack:client")
		ch.Send("", "other", "bystander")
		c.gets("bystander")
		c.subscribe("/queue/q", "ack:"+mode)
		ch.Send("", "q", "0", "1", "2")
		_, second, _ := c.gets("0"), c.gets("1"), c.gets("2")
		c.answer("ACK", second)
		c.answer("ACK", second)
		c.fails("precondition_failed", "not awaiting an ACK")
		bt.Equal(t, mode, bt.Bodies(ch.Drain("q")), left)
		bt.Equal(t, "the other subscription", bt.Bodies(ch.Drain("other")), []string{"bystander*"})
	}
}

func TestPrefetchAndNack(t *testing.T) {
	b := start(t)
	ch := b.Channel()
	ch.Queue("dead", nil)
	for _, prefetch := range []string{"prefetch-count:1", "activemq.prefetchSize:1"} {
		c := b.connect().subscribe("/queue/q", "ack:client", prefetch, "x-dead-letter-exchange:", "x-dead-letter-routing-key:dead")
		ch.Send("", "q", "0", "1")
		c.answer("NACK", c.gets("0", "redelivered:false"))
		c.answer("NACK", c.gets("0", "redelivered:true"), "requeue:false")
		c.answer("ACK", c.gets("1"))
		c.disconnect()
		bt.Equal(t, "dead letters", bt.Bodies(ch.Drain("dead")), []string{"0"})
	}
}

func TestTransactions(t *testing.T) {
	b := start(t)
	ch, c := b.Channel(), b.connect().subscribe("/queue/in", "ack:client-individual")
	ch.Send("", "in", "0", "1")
	held := []frame{c.gets("0"), c.gets("1")}
	for i, name := range []string{"kept", "aborted", "left"} {
		c.call("BEGIN", "transaction:"+name)
		c.send("/queue/out", name, "transaction:"+name)
		if i < len(held) {
			c.answer("ACK", held[i], "transaction:"+name)
		}
	}
	bt.Equal(t, "before the commit", ch.Inspect("out").Messages, 0)
	c.call("ABORT", "transaction:aborted")
	c.call("COMMIT", "transaction:kept")
	c.send("/queue/out", "plain")
	c.disconnect()
	bt.Equal(t, "sent", bt.Bodies(ch.Drain("out")), []string{"kept", "plain"})
	bt.Equal(t, "unacked", bt.Bodies(ch.Drain("in")), []string{"1*"})
}

func TestDurableSubscriptions(t *testing.T) {
	b := start(t)
	for _, headers := range [][]string{
		{"durable:true", "auto-delete:false"},
		{"persistent:true", "auto-delete:false"},
		{"durable:true", "auto-delete:false", "x-queue-name:named"},
		{"activemq.subscriptionName:n"},
	} {
		c := b.connect("client-id:c").subscribe("/topic/t", headers...)
		c.call("UNSUBSCRIBE", "id:s")
		c.send("/topic/t", "kept", "persistent:true")
		c.disconnect()
		b.Restart()

		c = b.connect("client-id:c").subscribe("/topic/t", headers...)
		c.gets("kept", "persistent:true")
		c.call("UNSUBSCRIBE", "id:s", headers[0])
		c.send("/topic/t", "missed")
		c.subscribe("/topic/t", headers...).idle()
		c.call("UNSUBSCRIBE", "id:s", headers[0])
		c.disconnect()
	}
	c := b.connect().subscribe("/topic/t", "activemq.subscriptionName:n")
	c.call("UNSUBSCRIBE", "id:s")
	c.call("UNSUBSCRIBE", "id:s", "activemq.subscriptionName:n")
	c.write(text("UNSUBSCRIBE", "", "id:s", "activemq.subscriptionName:n"))
	c.fails("No subscription found", "durable")
}

func TestQueueArgumentsTakeTheirTypes(t *testing.T) {
	b := start(t)
	b.connect().subscribe("/queue/q", "x-max-length:5", "x-overflow:reject-publish", "x-single-active-consumer:true",
		"x-dead-letter-exchange:1", "x-retry-delay:10", "x-retry-multiplier:1.5")
	b.Channel().Queue("q", amqp091.Table{"x-max-length": 5, "x-overflow": "reject-publish", "x-single-active-consumer": true,
		"x-dead-letter-exchange": "1", "x-retry-delay": 10, "x-retry-multiplier": 1.5})
	b.connect().send("/queue/q", "a frame that says nothing of the queue takes it as it is")
}

func TestReceiptsComeInOrder(t *testing.T) {
	c := start(t).connect()
	var frames []string
	for i := range 200 {
		receipt := fmt.Sprint("receipt:", i)
		if frames = append(frames, text("SEND", "", "destination:q", fmt.Sprint("persistent:", i%3 == 0), receipt)); i%10 == 9 {
			frames[i] = text("BEGIN", "", fmt.Sprint("transaction:", i), receipt)
		}
	}
	c.write(frames...)
	for i := range frames {
		c.expect(wire.Receipt, fmt.Sprint("receipt-id:", i))
	}
}
