package amqp_test

import (
	"testing"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/amqp/wire"
	bt "github.com/warrenmq/warren/internal/brokertest"
)

func TestTransactionHoldsBackPublishes(t *testing.T) {
	ch := start(t).Channel()
	ch.Queue("a", nil)
	ch.Queue("b", nil)
	bt.Check(t, ch.Tx())
	ch.Send("", "a", "rolled back")
	bt.Check(t, ch.TxRollback())
	for range 2 {
		ch.Send("", "a", "1")
		ch.Send("", "b", "2", noise(300_000))
		ch.Send("", "a", "3")
		holds(t, ch, "a")
		holds(t, ch, "b")
		bt.Check(t, ch.TxCommit())
		holds(t, ch, "a", "1", "3")
		holds(t, ch, "b", "2", noise(300_000))
	}
}

func TestTransactionHoldsBackReturns(t *testing.T) {
	r := start(t).Raw()
	mandatory := wire.BasicPublish{RoutingKey: "nowhere", Mandatory: true}
	r.Call(1, wire.TxSelect{}, wire.TxSelectOk{})
	r.Publish(1, mandatory, nil, "rolled back")
	r.Call(1, wire.TxRollback{}, wire.TxRollbackOk{})
	r.Publish(1, mandatory, nil, "committed")
	r.Sync(1)
	in := r.Call(1, wire.TxCommit{}, wire.BasicReturn{ReplyCode: 312, ReplyText: "NO_ROUTE", RoutingKey: "nowhere"})
	bt.Equal(t, "body", in.Body, "committed")
	r.Expect(1, wire.TxCommitOk{})
}

func TestTransactionHoldsBackOutcomes(t *testing.T) {
	c := start(t).Dial()
	ch := c.Channel()
	filled(ch, "q", 4)
	bt.Check(t, ch.Tx())
	bt.Check(t, ch.Qos(2, 0, false))
	deliveries := ch.Subscribe("q", "", nil)
	held := gets(t, deliveries, "0", "1")
	bt.Check(t, held[1].Ack(true))
	hasReady(t, ch, "q", 2)

	// They are unacked again, and not requeued.
	bt.Check(t, ch.TxRollback())
	hasReady(t, ch, "q", 2)
	bt.Check(t, held[0].Ack(false))
	bt.Check(t, held[1].Nack(false, true))
	hasReady(t, ch, "q", 2)
	bt.Check(t, ch.TxCommit())
	gets(t, deliveries, "1*", "2")
	bt.Check(t, ch.Close())
	holds(t, c.Channel(), "q", "1*", "2*", "3")
}

func TestClosingTheChannelRollsBack(t *testing.T) {
	c := start(t).Dial()
	ch := c.Channel()
	filled(ch, "q", 1)
	bt.Check(t, ch.Tx())
	d := ch.Take("q")
	ch.Send("", "q", "never")
	bt.Check(t, d.Ack(false))
	bt.Check(t, d.Ack(false))
	ch.ExpectClose(406, "unknown delivery tag 1")
	holds(t, c.Channel(), "q", "0*")
}

func TestCommitAfterATargetWasDeleted(t *testing.T) {
	ch := start(t).Channel()
	for _, queue := range []string{"gone", "kept"} {
		ch.Queue(queue, nil)
		ch.Bind(queue, "amq.fanout", "", nil)
	}
	bt.Check(t, ch.Tx())
	ch.Send("amq.fanout", "", "m")
	bt.Check(t, second(ch.QueueDelete("gone", false, false, false)))
	bt.Check(t, ch.TxCommit())
	holds(t, ch, "kept", "m")
}

func TestTransactionSizeLimit(t *testing.T) {
	c := startWith(t, warren.Config{MaxTransactionSize: 10_000}).Dial()
	ch, body := c.Channel(), noise(4000)
	ch.Queue("q", nil)
	bt.Check(t, ch.Tx())
	for _, end := range []func() error{ch.TxCommit, ch.TxRollback, ch.TxCommit} {
		ch.Send("", "q", body, body)
		bt.Check(t, end())
	}
	ch.Send("", "q", body, body, body)
	ch.ExpectClose(406, "limit of 10000 bytes (--max-transaction-size)")
	hasReady(t, c.Channel(), "q", 4)
}
