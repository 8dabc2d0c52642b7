package amqp_test

import (
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren"
	bt "github.com/warrenmq/warren/internal/brokertest"
)

func TestRestartKeepsDurableDefinitions(t *testing.T) {
	b := start(t)
	ch := b.Channel()
	limited, alternate := amqp091.Table{"x-max-length": 100}, amqp091.Table{"alternate-exchange": "amq.fanout"}
	ch.Queue("q", limited)
	ch.Queue("deleted", nil)
	ch.Exchange("x", "topic", alternate)
	ch.Exchange("deleted", "topic", nil)
	bt.Check(t, ch.ExchangeDeclare("internal", "headers", true, true, true, false, nil))
	bt.Check(t, ch.ExchangeDeclare("transient", "topic", false, false, false, false, nil))
	bt.Check(t, second(ch.QueueDeclare("transient", false, false, false, false, nil)))
	bt.Check(t, second(ch.QueueDeclare("exclusive", true, false, true, false, nil)))
	bt.Check(t, second(ch.QueueDeclare("auto-delete", true, true, false, false, nil)))
	ch.Subscribe("auto-delete", "", nil)
	bt.Check(t, second(ch.QueueDelete("deleted", false, false, false)))
	bt.Check(t, ch.ExchangeDelete("deleted", false, false))

	for range 2 {
		b.Restart()
		c := b.Dial()
		present(t, c, "queue", "q", "auto-delete")
		absent(t, c, "queue", "deleted", "transient", "exclusive")
		present(t, c, "exchange", "x", "internal")
		absent(t, c, "exchange", "deleted", "transient")
		ch = c.Channel()
		ch.Queue("q", limited)
		ch.Exchange("x", "topic", alternate)
		bt.Check(t, ch.ExchangeDeclare("internal", "headers", true, true, true, false, nil))
	}
}

func TestRestartKeepsBindings(t *testing.T) {
	b := start(t)
	ch := b.Channel()
	ch.Queue("q", nil)
	ch.Exchange("x", "topic", nil)
	ch.Exchange("remade", "fanout", nil)
	ch.Bind("q", "remade", "", nil)
	bt.Check(t, ch.ExchangeDelete("remade", false, false))
	ch.Exchange("remade", "fanout", nil)
	ch.Bind("q", "x", "bound.*", nil)
	ch.Bind("q", "x", "unbound", nil)
	bt.Check(t, ch.QueueUnbind("q", "unbound", "x", nil))
	bt.Check(t, ch.ExchangeBind("amq.headers", "onward", "x", false, nil))
	ch.Bind("q", "amq.headers", "", amqp091.Table{"a": 1})

	b.Restart()
	ch = b.Channel()
	ch.Send("x", "bound.1", "by key")
	ch.Send("x", "unbound", "lost")
	ch.Send("x", "onward", "lost")
	ch.Send("remade", "", "lost")
	ch.SendMessage("x", "onward", amqp091.Publishing{Headers: amqp091.Table{"a": 1}, Body: []byte("by headers")})
	holds(t, ch, "q", "by key", "by headers")

	bt.Check(t, ch.QueueUnbind("q", "bound.*", "x", nil))
	b.Restart()
	ch = b.Channel()
	ch.Send("x", "bound.1", "lost")
	holds(t, ch, "q")
}

func TestRestartKeepsUsersAndVHosts(t *testing.T) {
	b := start(t)
	bt.Check(t, b.PutVHost("v"))
	bt.Check(t, b.PutUser("app", quickPassword))
	bt.Check(t, b.SetPermissions("app", "v", warren.Permissions{Configure: "^q$"}))
	b.DialAs("app", quickPassword, "v").Channel().Queue("q", nil)
	b.Restart()
	c := b.DialAs("app", quickPassword, "v")
	present(t, c, "queue", "q")
	bt.Refused(t, second(c.Channel().QueuePurge("q", false)), 403, "read access")
	absent(t, b.Dial(), "queue", "q")
}

func TestRestartKeepsPersistentMessagesInOrder(t *testing.T) {
	b := start(t)
	all := numbers(1500)
	for from := 0; from < len(all); from += 500 {
		c := b.Dial()
		ch := c.Channel()
		ch.Queue("q", nil)
		for _, body := range all[from : from+500] {
			ch.Send("", "q", body)
			ch.SendMessage("", "q", amqp091.Publishing{Body: []byte("transient")})
		}
		bt.Check(t, c.Close())
		b.Restart()
	}
	ch := b.Channel()
	hasReady(t, ch, "q", len(all))
	gets(t, ch.Subscribe("q", "", nil), all...)
}

func TestRestartKeepsWhatWasNotSettled(t *testing.T) {
	b := start(t)
	c := b.Dial()
	ch := c.Channel()
	filled(ch, "q", 7)
	bt.Check(t, ch.Take("q").Ack(false))
	ch.Take("q")
	bt.Check(t, ch.Take("q").Reject(false))
	_, _, err := ch.Get("q", true)
	bt.Check(t, err)
	bt.Check(t, ch.Take("q").Reject(true))

	filled(ch, "no-ack", 3)
	deliveries, err := ch.Consume("no-ack", "", true, false, false, false, nil)
	bt.Check(t, err)
	gets(t, deliveries, "0", "1", "2")

	filled(ch, "purged", 3)
	ch.Take("purged")
	bt.Check(t, second(ch.QueuePurge("purged", false)))
	ch.Send("", "purged", "later")

	filled(ch, "tx", 2)
	bt.Check(t, ch.Tx())
	bt.Check(t, ch.Take("tx").Ack(false))
	ch.Send("", "tx", "committed")
	bt.Check(t, ch.TxCommit())
	bt.Check(t, ch.Take("tx").Ack(false))
	ch.Send("", "tx", "uncommitted")
	ch.Sync()

	b.Restart()
	ch = b.Channel()
	holds(t, ch, "q", "1*", "4*", "5", "6")
	holds(t, ch, "no-ack")
	holds(t, ch, "purged", "0*", "later")
	holds(t, ch, "tx", "1*", "committed")
	b.Restart()
	holds(t, b.Channel(), "q")
}
