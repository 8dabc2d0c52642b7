package amqp

import (
	"sync/atomic"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core"
)

// channel is an AMQP channel: a core session, and the state of its frames.
type channel struct {
	stream  *stream
	number  uint16
	session *core.Session
	closing atomic.Bool // channel.close has been sent or received

	method     wire.MethodID // being handled, for an error to name
	content    content
	parked     bool
	confirming bool
	tx         *core.Tx
	lastQueue  string
}

// handle takes one frame. It may take more from those that follow it, and
// returns their size.
func (ch *channel) handle(f wire.Frame, following []byte) (ahead int, err error) {
	if f.Type != wire.FrameMethod {
		switch {
		case f.Type == wire.FrameHeartbeat:
			ch.method = 0
			return 0, errStrayHeartbeat
		case ch.closing.Load():
			return 0, nil
		}
		ch.method = wire.BasicPublishID
		return 0, ch.handleContent(f)
	}
	id, args, err := f.Method()
	if ch.method = id; err != nil {
		return 0, err
	}
	if ch.closing.Load() {
		return 0, ch.handleClosing(id)
	}
	// On a parked channel only acks arrive, ahead of the rest of a message.
	if ch.content.stage != noContent && !ch.parked {
		return 0, ch.content.unexpected("'" + id.String() + "'")
	}
	switch id {
	case wire.BasicPublishID:
		return ch.startPublish(args, following)
	case wire.BasicAckID, wire.BasicNackID, wire.BasicRejectID:
		return 0, ch.settle(id, args)
	}
	m, err := wire.DecodeMethod(id, args)
	if err != nil {
		return 0, err
	}
	return 0, ch.call(m)
}

// handleClosing discards all but the close handshake.
func (ch *channel) handleClosing(id wire.MethodID) error {
	switch id {
	case wire.ChannelCloseID:
		ch.reply(wire.ChannelCloseOk{})
	case wire.ChannelCloseOkID:
		ch.end()
		ch.stream.removeChannel(ch)
	}
	return nil
}

// close answers the client's channel.close, after the confirms that it is owed.
func (ch *channel) close() error {
	if err := ch.session.AwaitSafe(); err != nil {
		return err
	}
	ch.end()
	if ch.closing.CompareAndSwap(false, true) {
		ch.stream.removeChannel(ch)
	}
	ch.reply(wire.ChannelCloseOk{})
	return nil
}

func (ch *channel) end() {
	ch.session.Close()
	ch.content, ch.tx = content{}, nil
}

// encodable is any method, by value.
type encodable interface {
	Append(buf []byte, channel uint16) []byte
}

func (ch *channel) encode(m encodable) []byte { return m.Append(make([]byte, 0, 32), ch.number) }

func (ch *channel) reply(m encodable) { ch.session.Reply(ch.encode(m)) }

// answer replies to a method that succeeded, if its client waits for that.
func (ch *channel) answer(err error, noWait bool, m encodable) error {
	if err == nil && !noWait {
		ch.reply(m)
	}
	return err
}

func (ch *channel) settle(id wire.MethodID, args []byte) (err error) {
	var tag uint64
	var multiple, requeue bool
	outcome := core.Ack
	switch id {
	case wire.BasicAckID:
		tag, multiple, err = wire.ParseAck(args)
	case wire.BasicNackID:
		tag, multiple, requeue, err = wire.ParseNack(args)
		outcome = core.Return
	default:
		tag, requeue, err = wire.ParseReject(args)
		outcome = core.Fail
	}
	if outcome != core.Ack && !requeue {
		outcome = core.Discard
	}
	switch {
	case err != nil:
		return err
	case ch.tx != nil:
		return ch.tx.Settle(tag, multiple, outcome)
	}
	return ch.session.Settle(tag, multiple, outcome)
}
