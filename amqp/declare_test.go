package amqp_test

import (
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/amqp/wire"
	bt "github.com/warrenmq/warren/internal/brokertest"
)

func TestEquivalentRedeclares(t *testing.T) {
	ch := start(t).Channel()
	for name, pair := range map[string][2]amqp091.Table{
		"integer width":      {{"x-max-length": int8(9)}, {"x-max-length": int64(9)}},
		"unknown arguments":  {{"x-unknown": 1}, {"colour": "red"}},
		"classic after none": {nil, {"x-queue-type": "classic"}},
		"none after classic": {{"x-queue-type": "classic"}, nil},
		"a false flag":       {{"x-single-active-consumer": false}, {"x-single-active-consumer": false}},
		"arguments not acted on": {
			{"x-queue-mode": "lazy", "x-queue-master-locator": "min-masters", "x-queue-leader-locator": "balanced", "x-queue-version": 2, "x-ha-policy": "all"},
			{"x-queue-mode": "lazy", "x-queue-master-locator": "min-masters", "x-queue-leader-locator": "balanced", "x-queue-version": 2},
		},
	} {
		ch.Queue(name, pair[0])
		ch.Send("", name, "kept")
		ch.Queue(name, pair[1])
		holds(t, ch, name, "kept")
	}
	for _, durable := range []bool{true, false} {
		bt.Check(t, second(ch.QueueDeclare("exclusive", durable, false, true, false, nil)))
	}
	ch.Exchange("x", "topic", amqp091.Table{"colour": "red"})
	ch.Exchange("x", "topic", nil)
	for name, kind := range map[string]string{"amq.direct": "direct", "amq.fanout": "fanout", "amq.topic": "topic", "amq.headers": "headers", "amq.match": "headers"} {
		ch.Exchange(name, kind, nil)
	}
}

func TestPassiveDeclareReadsOnlyTheName(t *testing.T) {
	ch := start(t).Channel()
	ch.Queue("q", nil)
	bt.Check(t, second(ch.QueueDeclarePassive("q", false, true, true, false, amqp091.Table{"x-max-length": "nonsense"})))
	bt.Check(t, ch.ExchangeDeclarePassive("amq.topic", "nonsense", false, true, true, false, nil))
}

func TestCountsLeaveOutUnackedMessages(t *testing.T) {
	ch := start(t).Channel()
	ch.Queue("q", nil)
	ch.Send("", "q", "held", "b", "c")
	held := ch.Take("q")
	bt.Equal(t, "count in get-ok", held.MessageCount, 2)
	hasReady(t, ch, "q", 2)
	purged, err := ch.QueuePurge("q", false)
	bt.Check(t, err)
	bt.Equal(t, "purged", purged, 2)

	ch.Send("", "q", "d")
	bt.Check(t, held.Nack(false, true))
	held = ch.Take("q")
	bt.Equal(t, "body", string(held.Body), "held")
	deleted, err := ch.QueueDelete("q", false, false, false)
	bt.Check(t, err)
	bt.Equal(t, "deleted", deleted, 1)

	// What came from the old queue does not go back to its namesake.
	ch.Queue("q", nil)
	bt.Check(t, held.Nack(false, true))
	holds(t, ch, "q")
}

func TestGeneratedNames(t *testing.T) {
	r := start(t).Raw()
	seen := map[string]bool{}
	fresh := func(name, prefix string) {
		t.Helper()
		if !strings.HasPrefix(name, prefix) || seen[name] {
			t.Errorf("%q is not a new name that starts with %q", name, prefix)
		}
		seen[name] = true
	}
	for range 3 {
		r.Send(1, wire.QueueDeclare{}, wire.BasicConsume{})
		fresh(bt.Next[*wire.QueueDeclareOk](r, 1).Queue, "amq.gen-")
		fresh(bt.Next[*wire.BasicConsumeOk](r, 1).ConsumerTag, "amq.ctag-")
	}
}

func TestEmptyNameMeansTheLastQueueDeclared(t *testing.T) {
	ch := start(t).Channel()
	ch.Queue("earlier", nil)
	ch.Queue("q", nil)
	ch.Bind("", "amq.direct", "", nil)
	ch.Bind("", "amq.direct", "k", nil)
	ch.Send("amq.direct", "q", "by its name")
	ch.Send("amq.direct", "k", "by the key")
	ch.Send("amq.direct", "", "lost")
	bt.Equal(t, "queue", ch.Inspect(""), amqp091.Queue{Name: "q", Messages: 2})
	holds(t, ch, "", "by its name", "by the key")
}

func TestOddNames(t *testing.T) {
	b := start(t)
	names := []string{strings.Repeat("n", 255), "../../escape", "celery@host.pidbox", "%s\x00\t", "очередь"}
	ch := b.Channel()
	for _, name := range names {
		ch.Exchange(name, "direct", nil)
		ch.Queue(name, nil)
		ch.Bind(name, name, name, nil)
		ch.SendMessage(name, name, amqp091.Publishing{DeliveryMode: 2, MessageId: name, Headers: amqp091.Table{name: name}})
	}
	ch.Queue("pasted\r\n", nil)
	b.Restart()
	ch = b.Channel()
	for _, name := range names {
		d := bt.Receive(t, ch.Subscribe(name, name, nil))
		bt.Equal(t, "names", []string{d.Exchange, d.RoutingKey, d.ConsumerTag, d.MessageId}, []string{name, name, name, name})
		bt.Equal(t, "headers", d.Headers, amqp091.Table{name: name})
	}
	present(t, b.Dial(), "queue", "pasted")
}

func TestExclusiveQueueBelongsToItsConnection(t *testing.T) {
	b := start(t)
	owner, other := b.Dial(), b.Dial()
	first := owner.Channel()
	bt.Check(t, second(first.QueueDeclare("q", true, false, true, false, nil)))
	bt.Check(t, first.Close())

	publisher := other.Channel()
	publisher.Send("", "q", "from outside")
	publisher.Sync()
	holds(t, owner.Channel(), "q", "from outside")
	bt.Check(t, owner.Close())
	absent(t, other, "queue", "q")
}

func TestOwnerOfAnExclusiveQueueReconnectsAtOnce(t *testing.T) {
	b := start(t)
	for range 30 {
		c := b.Dial()
		ch := c.Channel()
		bt.Check(t, second(ch.QueueDeclare("q", false, true, true, false, nil)))
		deliveries := ch.Subscribe("q", "", nil)
		ch.Send("", "q", "m")
		bt.Equal(t, "deliveries", bt.Bodies(bt.ReceiveN(t, deliveries, 1)), []string{"m"})
		bt.Check(t, c.Close())
	}
}

func TestExclusiveQueueGoesWithALostConnection(t *testing.T) {
	b := start(t)
	r := b.Raw()
	r.Call(1, wire.QueueDeclare{Queue: "q", Exclusive: true}, wire.QueueDeclareOk{Queue: "q"})
	bt.Check(t, r.Close())
	c := b.Dial()
	bt.Eventually(t, "the name is free", func() bool {
		return second(c.Channel().QueueDeclare("q", false, false, false, false, nil)) == nil
	})
}

func TestAutoDeleteQueue(t *testing.T) {
	c := start(t).Dial()
	ch, other := c.Channel(), c.Channel()
	bt.Check(t, second(ch.QueueDeclare("q", false, true, false, false, nil)))
	ch.Send("", "q", "m")
	holds(t, ch, "q", "m")
	present(t, c, "queue", "q")

	ch.Subscribe("q", "c", nil)
	other.Subscribe("q", "c", nil)
	bt.Check(t, ch.Cancel("c", false))
	present(t, c, "queue", "q")
	bt.Check(t, other.Close())
	absent(t, c, "queue", "q")
}

func TestAutoDeleteExchange(t *testing.T) {
	c := start(t).Dial()
	ch := c.Channel()
	for _, name := range []string{"outer", "inner", "never-bound"} {
		bt.Check(t, ch.ExchangeDeclare(name, "direct", false, true, false, false, nil))
	}
	bt.Check(t, ch.ExchangeBind("inner", "", "outer", false, nil))
	ch.Queue("q", nil)
	ch.Bind("q", "inner", "a", nil)
	ch.Bind("q", "inner", "b", nil)
	bt.Check(t, ch.QueueUnbind("q", "a", "inner", nil))
	bt.Check(t, ch.QueueUnbind("q", "a", "never-bound", nil))
	present(t, c, "exchange", "outer", "inner")

	bt.Check(t, second(ch.QueueDelete("q", false, false, false)))
	absent(t, c, "exchange", "outer", "inner")
	present(t, c, "exchange", "never-bound")
}

func TestDeletingEitherEndRemovesABinding(t *testing.T) {
	ch := start(t).Channel()
	for _, remove := range []func() error{
		func() error { return ch.ExchangeDelete("x", false, false) },
		func() error { return second(ch.QueueDelete("q", false, false, false)) },
	} {
		ch.Exchange("x", "fanout", nil)
		ch.Queue("q", nil)
		ch.Bind("q", "x", "", nil)
		bt.Check(t, remove())
		ch.Exchange("x", "fanout", nil)
		ch.Queue("q", nil)
		ch.Send("x", "", "lost")
		holds(t, ch, "q")
	}
}
