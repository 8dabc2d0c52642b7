package stomp

import (
	"errors"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/stomp/wire"
)

// largeSend is a SEND whose body comes in pieces. Only the first piece and the
// publish can be parked, so parked input always starts with a frame.
type largeSend struct {
	message.Assembly
	head    int // bytes before the body
	length  int // of the body, or -1
	tx      *core.Tx
	receipt *string
}

func (c *connection) startLarge(f *wire.Frame, head message.Assembly, tx *core.Tx) error {
	l := &largeSend{Assembly: head, length: f.Length, tx: tx, receipt: receiptOf(f)}
	l.head = l.Len()
	if err := c.grow(l, f.Body); err != nil {
		return err
	}
	c.large = l
	return nil
}

func (c *connection) grow(l *largeSend, piece []byte) error {
	have := l.Len() + len(piece)
	if err := c.session.CheckSize(uint64(max(l.length, have-l.head))); err != nil {
		return err
	}
	// The first piece always reserves, even if it is empty.
	if have > l.Cap() || l.Len() == l.head {
		// Memory follows the bytes that have arrived, not the length announced.
		size := 2 * have
		if l.length >= 0 {
			size = min(l.head+l.length, 8*(have+pieceBytes))
		}
		size = max(size, l.Cap()+1)
		fresh := size - l.Cap()
		if l != c.large {
			fresh = size // with the headers
		}
		if err := c.session.Reserve(fresh); err != nil {
			return err
		}
		l.Resize(size)
	}
	l.Append(piece)
	return nil
}

func (c *connection) continueLarge(f *wire.Frame) error {
	if c.large == nil {
		return core.ErrClosed // which is what its first piece met
	}
	for {
		err := c.grow(c.large, f.Body)
		// No ack can come in the middle of a body, so there is nothing to read on for.
		if blocked, ok := errors.AsType[*core.Blocked](err); ok {
			if err = c.link.Await(blocked); err == nil {
				continue
			}
		}
		if err != nil || f.More {
			return err
		}
		return c.finishLarge()
	}
}

// finishLarge publishes the message that is complete, if any. If that is blocked
// the message stays, and what follows is parked.
func (c *connection) finishLarge() error {
	l := c.large
	if l == nil {
		return nil
	}
	m := l.Message()
	if l.length < 0 { // its buffer may be twice the size that the core will count
		m = m.WithProperties(m.Properties())
	}
	err := c.publish(m, l.tx, l.receipt)
	if blocked, ok := errors.AsType[*core.Blocked](err); ok {
		c.link.Park(nil, blocked)
		return nil
	}
	if c.large = nil; err != nil {
		return blame(err, l.receipt)
	}
	return nil
}
