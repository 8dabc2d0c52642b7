package stomp_test

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/core"
	bt "github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/stomp/wire"
)

// mistakes are a command and headers, split at spaces, with the ERROR's title and cause.
var mistakes = [][3]string{
	{"SEND", "Missing destination", "destination"},
	{"SEND destination:/nowhere/x", "Unknown destination", "/nowhere/x"},
	{"SEND destination:/queue/", "Invalid destination", "lacks a name"},
	{"SEND destination:/topic/" + strings.Repeat("k", 256), "Invalid destination", "255 bytes"},
	{`SEND destination:/queue/a\nb`, "Invalid destination", "line end"},
	{"SEND destination:/exchange/absent", "not_found", "absent"},
	{"SEND destination:/queue/a,/queue/b", "Invalid destination", "composite"},
	{"SEND destination:q message-id:1", "Invalid header", "amqp-message-id"},
	{"SEND destination:q priority:high", "Invalid header", "priority"},
	{"SEND destination:q persistent:yes", "Invalid header", "persistent"},
	{"SEND destination:q type:" + strings.Repeat("t", 256), "Invalid header", "255 bytes"},
	{"SEND destination:q " + strings.Repeat("n", 256) + ":v", "Invalid header", "255 bytes"},
	{"SEND destination:q user-id:other", "precondition_failed", "user_id"},
	{"SEND destination:q x-deliver-after:soon", "precondition_failed", "x-deliver-after"},
	{"SEND destination:q x-max-length:5", "precondition_failed", "inequivalent arg 'x-max-length'"},
	{"SEND destination:new x-max-length:many", "precondition_failed", "x-max-length"},
	{"SEND destination:q transaction:t", "Bad transaction", `"t"`},
	{`SEND destination:q a:\t`, "Malformed frame", `\t`},
	{"SEND destination:q content-length:999999999", "precondition_failed", "--max-message-size"},
	{"SEND destination:q AMQ_SCHEDULED_CRON:x", "Unsupported header", "x-deliver-at"},
	{"SEND destination:q expires:never", "Invalid header", "expires"},
	{"SUBSCRIBE id:s destination:/topic/x", "Duplicated subscription identifier", `"s"`},
	{"SUBSCRIBE id:1 destination:q", "Unknown destination", `"q"`},
	{"SUBSCRIBE id:1 destination:/amq/queue/absent", "not_found", "absent"},
	{"SUBSCRIBE id:1 destination:/temp-queue/t", "Invalid destination", "reply-to"},
	{"SUBSCRIBE id:1 destination:/queue/q ack:manual", "Invalid header", "client-individual"},
	{"SUBSCRIBE id:1 destination:/queue/q prefetch-count:-1", "Invalid header", "prefetch-count"},
	{"SUBSCRIBE destination:/topic/y durable:true", "Invalid header", "needs an id"},
	{"SUBSCRIBE id:1 destination:/queue/q selector:a=1", "Unsupported header", "headers exchange"},
	{"SUBSCRIBE id:1 destination:/queue/q browser:true", "Unsupported header", "stream"},
	{"SUBSCRIBE id:1 destination:/queue/q activemq.subscriptionName:n", "Unsupported header", "/topic/"},
	{"SUBSCRIBE id:1 destination:/queue/q?consumer.prefetchSize=1", "Invalid destination", "prefetch-count"},
	{"SUBSCRIBE id:1 destination:/queue/a.>", "Invalid destination", "#"},
	{"SUBSCRIBE id:1 destination:/topic/a.>.b", "Invalid destination", "#"},
	{"UNSUBSCRIBE id:other", "No subscription found", "other"},
	{"UNSUBSCRIBE id:other durable:true", "No subscription found", "other"},
	{"ACK id:1", "Invalid header", "the ack header"},
	{"BEGIN transaction:open", "Bad transaction", "already open"},
	{"COMMIT", "Bad transaction", "transaction header"},
	{"CONNECT", "Bad command", "CONNECT"},
}

func mistake(words string) string {
	fields := strings.Fields(words)
	return text(fields[0], "", append(fields[1:], "receipt:bad")...)
}

func TestEveryMistakeGetsAnErrorAndAClose(t *testing.T) {
	b := start(t)
	for _, m := range mistakes {
		c := b.connect().subscribe("/topic/quiet")
		c.write(text("BEGIN", "", "transaction:open"), text("SEND", "good", "destination:q", "persistent:true", "receipt:good"),
			mistake(m[0]), text("SEND", "late", "destination:q"))
		c.expect(wire.Receipt, "receipt-id:good")
		c.fails(m[1], m[2], "receipt-id:bad")
	}
	bt.Equal(t, "messages", b.Channel().Inspect("q").Messages, len(mistakes))
}

func TestEndlessBodyIsRefused(t *testing.T) {
	c := startWith(t, warren.Config{MaxMessageSize: 200_000}).connect()
	c.write("SEND\ndestination:q\nreceipt:r\n\n", strings.Repeat("x", 200_001))
	c.fails("precondition_failed", "--max-message-size", "receipt-id:r")
}

func TestRefusedMessageGetsNoReceipt(t *testing.T) {
	b := start(t)
	b.Channel().Queue("q", amqp091.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
	c := b.connect()
	c.write(text("SEND", "", "destination:q", "receipt:1"), text("SEND", "", "destination:q", "receipt:2"), text("SEND", "", "destination:other", "receipt:3"))
	c.expect(wire.Receipt, "receipt-id:1")
	c.fails("Message refused", "full", "receipt-id:2")

	c = b.connect()
	c.write(text("SEND", "", "destination:q"), text("DISCONNECT", "", "receipt:bye"))
	c.fails("Message refused", "full", "receipt-id:")
}

func TestReceiptsCannotPileUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startPiped(t, core.Options{}).connect()
		const chunks, perChunk = 100, 1000
		chunk := strings.Repeat(text("SEND", "", "destination:/topic/none", "receipt:r"), perChunk)
		written := make(chan error, 1)
		go func() {
			_, err := io.WriteString(c, strings.Repeat(chunk, chunks))
			written <- err
		}()
		if synctest.Wait(); len(written) > 0 {
			t.Fatal("the broker took every SEND of a client that reads no receipt")
		}
		for range chunks * perChunk {
			c.expect(wire.Receipt)
		}
		bt.Check(t, <-written)
		c.write(text("SEND", "", "destination:q", "receipt:"+strings.Repeat("r", 256)))
		c.fails("Invalid header", "255 bytes")
	})
}

func TestDeletedQueue(t *testing.T) {
	b := start(t)
	subscriber, sender, ch := b.connect().subscribe("/queue/q"), b.connect(), b.Channel()
	sender.send("/queue/q", "before")
	subscriber.gets("before")
	_, err := ch.QueueDelete("q", false, false, false)
	bt.Check(t, err)
	subscriber.fails("Server cancelled subscription", "deleted", "subscription:s")
	sender.send("/queue/q", "after")
	bt.Equal(t, "declared again", bt.Bodies(ch.Drain("q")), []string{"after"})
}

func FuzzSession(f *testing.F) {
	for _, m := range mistakes {
		f.Add(text("SUBSCRIBE", "", "id:s", "destination:/queue/q", "ack:client") + text("SEND", "x", "destination:q", "reply-to:/temp-queue/t") + mistake(m[0]))
	}
	f.Fuzz(func(t *testing.T, input string) {
		synctest.Test(t, func(t *testing.T) {
			c := startPiped(t, core.Options{}).connect()
			go func() { _, _ = io.WriteString(c, input) }() // the broker may close first
			for {
				f, err := c.read()
				if err != nil {
					if !errors.Is(err, io.EOF) && !errors.Is(err, os.ErrDeadlineExceeded) {
						t.Fatalf("the broker wrote a bad frame: %v", err)
					}
					return
				}
				if f.Headers["message"] == "internal_error" {
					t.Fatal(f.Body)
				}
			}
		})
	})
}
