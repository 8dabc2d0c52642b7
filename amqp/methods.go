package amqp

import (
	"crypto/rand"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core"
)

// call runs any method on an open channel but a publish or a settlement.
func (ch *channel) call(method wire.Method) error {
	s := ch.session
	switch m := method.(type) {
	case *wire.ChannelOpen:
		return wire.Errorf(wire.ChannelError, "second 'channel.open' seen")
	case *wire.ChannelClose:
		return ch.close()
	case *wire.ChannelFlow:
		if !m.Active {
			return wire.Errorf(wire.NotImplemented, "active=false")
		}
		return ch.answer(nil, false, wire.ChannelFlowOk{Active: true})
	case *wire.AccessRequest:
		return ch.answer(nil, false, wire.AccessRequestOk{Ticket: 1})

	case *wire.ExchangeDeclare:
		return ch.answer(ch.declareExchange(m), m.NoWait, wire.ExchangeDeclareOk{})
	case *wire.ExchangeDelete:
		return ch.answer(s.DeleteExchange(m.Exchange, m.IfUnused), m.NoWait, wire.ExchangeDeleteOk{})
	case *wire.ExchangeBind:
		spec := core.BindingSpec{Source: m.Source, Destination: m.Destination, ToExchange: true, Key: m.RoutingKey, Args: m.Arguments}
		return ch.answer(ch.rebind(s.Bind, spec), m.NoWait, wire.ExchangeBindOk{})
	case *wire.ExchangeUnbind:
		spec := core.BindingSpec{Source: m.Source, Destination: m.Destination, ToExchange: true, Key: m.RoutingKey, Args: m.Arguments}
		return ch.answer(ch.rebind(s.Unbind, spec), m.NoWait, wire.ExchangeUnbindOk{})

	case *wire.QueueDeclare:
		return ch.declareQueue(m)
	case *wire.QueueBind:
		spec := core.BindingSpec{Source: m.Exchange, Destination: m.Queue, Key: m.RoutingKey, Args: m.Arguments}
		return ch.answer(ch.rebind(s.Bind, spec), m.NoWait, wire.QueueBindOk{})
	case *wire.QueueUnbind:
		spec := core.BindingSpec{Source: m.Exchange, Destination: m.Queue, Key: m.RoutingKey, Args: m.Arguments}
		return ch.answer(ch.rebind(s.Unbind, spec), false, wire.QueueUnbindOk{})
	case *wire.QueuePurge:
		return ch.withQueue(m.Queue, func(name string) error {
			n, err := s.Purge(name)
			return ch.answer(err, m.NoWait, wire.QueuePurgeOk{MessageCount: uint32(n)})
		})
	case *wire.QueueDelete:
		return ch.withQueue(m.Queue, func(name string) error {
			n, err := s.DeleteQueue(name, m.IfUnused, m.IfEmpty)
			return ch.answer(err, m.NoWait, wire.QueueDeleteOk{MessageCount: uint32(n)})
		})

	case *wire.BasicQos:
		if m.PrefetchSize != 0 {
			return wire.Errorf(wire.NotImplemented, "prefetch_size!=0 (%d)", m.PrefetchSize)
		}
		s.SetPrefetch(int(m.PrefetchCount), m.Global)
		return ch.answer(nil, false, wire.BasicQosOk{})
	case *wire.BasicConsume:
		return ch.withQueue(m.Queue, func(name string) error { return ch.consume(name, m) })
	case *wire.BasicCancel:
		s.Cancel(m.ConsumerTag)
		return ch.answer(nil, m.NoWait, wire.BasicCancelOk{ConsumerTag: m.ConsumerTag})
	case *wire.BasicCancelOk:
		return nil // some clients answer the broker's cancel, though it asks for none
	case *wire.BasicGet:
		return ch.withQueue(m.Queue, func(name string) error {
			found, err := s.Get(name, m.NoAck)
			return ch.answer(err, found, wire.BasicGetEmpty{})
		})
	case *wire.BasicRecover:
		return ch.answer(ch.recover(m.Requeue), false, wire.BasicRecoverOk{})
	case *wire.BasicRecoverAsync:
		return ch.recover(m.Requeue)

	case *wire.ConfirmSelect:
		return ch.answer(ch.selectConfirms(), m.NoWait, wire.ConfirmSelectOk{})
	case *wire.TxSelect:
		return ch.answer(ch.selectTx(), false, wire.TxSelectOk{})
	case *wire.TxCommit:
		if ch.tx == nil {
			return errNoTx
		}
		return ch.answer(ch.tx.Commit(), false, wire.TxCommitOk{})
	case *wire.TxRollback:
		if ch.tx == nil {
			return errNoTx
		}
		ch.tx.Rollback()
		return ch.answer(nil, false, wire.TxRollbackOk{})
	}
	return wire.Errorf(wire.CommandInvalid, "unexpected '%s' on channel %d", method.ID(), ch.number)
}

var errNoTx = wire.Errorf(wire.PreconditionFailed, "channel is not transactional")

func (ch *channel) selectConfirms() error {
	if ch.tx != nil {
		return wire.Errorf(wire.PreconditionFailed, "cannot switch from tx to confirm mode")
	}
	ch.confirming = true
	ch.session.EnableConfirms()
	return nil
}

func (ch *channel) selectTx() error {
	if ch.confirming {
		return wire.Errorf(wire.PreconditionFailed, "cannot switch from confirm to tx mode")
	}
	if ch.tx == nil {
		ch.tx = ch.session.Begin()
	}
	return nil
}

func (ch *channel) recover(requeue bool) error {
	if !requeue {
		return wire.Errorf(wire.NotImplemented, "requeue=false")
	}
	return ch.session.Recover()
}

// withQueue calls use with a queue's name, where empty means the last one declared.
func (ch *channel) withQueue(name string, use func(name string) error) error {
	if name == "" {
		if name = ch.lastQueue; name == "" {
			return wire.Errorf(wire.NotFound, "no previously declared queue")
		}
	}
	return use(name)
}

func (ch *channel) declareExchange(m *wire.ExchangeDeclare) error {
	if err := ch.stream.connection.validate(&m.Arguments); err != nil {
		return err
	}
	if m.Passive {
		return ch.session.CheckExchange(m.Exchange)
	}
	return ch.session.DeclareExchange(core.ExchangeSpec{
		Name: m.Exchange, Kind: m.Type, Durable: m.Durable, AutoDelete: m.AutoDelete, Internal: m.Internal, Args: m.Arguments,
	})
}

func (ch *channel) declareQueue(m *wire.QueueDeclare) error {
	var info core.QueueInfo
	err := ch.stream.connection.validate(&m.Arguments)
	switch {
	case err != nil:
	case m.Passive:
		err = ch.withQueue(m.Queue, func(name string) (err error) {
			info, err = ch.session.InspectQueue(name)
			return err
		})
	default:
		info, err = ch.session.DeclareQueue(core.QueueSpec{
			Name: m.Queue, Durable: m.Durable, Exclusive: m.Exclusive, AutoDelete: m.AutoDelete, Args: m.Arguments,
		})
	}
	ch.lastQueue = info.Name
	return ch.answer(err, m.NoWait, wire.QueueDeclareOk{Queue: info.Name, MessageCount: uint32(info.Ready), ConsumerCount: uint32(info.Consumers)})
}

// rebind binds or unbinds. With no queue and no key, both are the last queue's name.
func (ch *channel) rebind(change func(core.BindingSpec) error, spec core.BindingSpec) error {
	if err := ch.stream.connection.validate(&spec.Args); err != nil {
		return err
	}
	if spec.ToExchange {
		return change(spec)
	}
	return ch.withQueue(spec.Destination, func(name string) error {
		if spec.Destination == "" && spec.Key == "" {
			spec.Key = name
		}
		spec.Destination = name
		return change(spec)
	})
}

func (ch *channel) consume(queue string, m *wire.BasicConsume) error {
	if err := ch.stream.connection.validate(&m.Arguments); err != nil {
		return err
	}
	spec := core.ConsumerSpec{Queue: queue, Tag: m.ConsumerTag, NoAck: m.NoAck, Exclusive: m.Exclusive, Args: m.Arguments}
	if spec.Tag == "" {
		spec.Tag = "amq.ctag-" + rand.Text()[:22]
	}
	if !m.NoWait {
		spec.Reply = ch.encode(wire.BasicConsumeOk{ConsumerTag: spec.Tag})
	}
	return ch.session.Consume(spec)
}
