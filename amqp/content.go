package amqp

import (
	"encoding/binary"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core/message"
)

type stage uint8

const (
	noContent stage = iota
	wantHeader
	wantBody
)

// content is a publish whose frames have not all been handled.
type content struct {
	stage     stage
	mandatory bool
	route     []byte
	partial   message.Assembly
	missing   int // bytes of the body
}

func (c *content) unexpected(got string) error {
	want := [...]string{noContent: "a method", wantHeader: "content header for class 60", wantBody: "content body"}[c.stage]
	return wire.Errorf(wire.UnexpectedFrame, "expected %s, got %s instead", want, got)
}

func (ch *channel) startPublish(args, following []byte) (ahead int, err error) {
	route, mandatory, immediate, err := wire.ParsePublish(args)
	if err != nil {
		return 0, err
	}
	if immediate {
		return 0, wire.Errorf(wire.NotImplemented, "immediate=true")
	}
	if m, n := ch.wholeMessage(route, following); n > 0 {
		return n, ch.publish(m, mandatory)
	}
	ch.content = content{stage: wantHeader, mandatory: mandatory, route: append(ch.content.route[:0], route...)}
	return 0, nil
}

// wholeMessage is the short cut for the usual case, in which the header and a
// single body frame come next and have arrived. It returns their size, or 0 to
// leave them, and whatever is wrong with them, to handleContent.
func (ch *channel) wholeMessage(route, buf []byte) (message.Message, int) {
	c := ch.stream.connection
	header, n, _ := wire.ParseFrame(buf, c.maxIncoming)
	if n == 0 || header.Type != wire.FrameHeader || header.Channel != ch.number {
		return nil, 0
	}
	size, props, err := wire.ParseHeader(header.Payload)
	if err != nil {
		return nil, 0
	}
	if props, err = props.Validate(c.server.options.MaxNesting); err != nil {
		return nil, 0
	}
	if size == 0 {
		return message.Build(route, props, nil), n
	}
	body, m, _ := wire.ParseFrame(buf[n:], c.maxIncoming)
	if m == 0 || body.Type != wire.FrameBody || body.Channel != ch.number || uint64(len(body.Payload)) != size {
		return nil, 0
	}
	return ch.stream.arena.Build(route, props, body.Payload, len(buf)-n-m), n + m
}

// handleContent can be given a frame again after it was blocked.
func (ch *channel) handleContent(f wire.Frame) error {
	c := &ch.content
	switch {
	case f.Type == wire.FrameHeader && c.stage == wantHeader:
		return ch.handleHeader(f.Payload)
	case f.Type == wire.FrameBody && c.stage == wantBody:
		return ch.handleBody(f.Payload)
	case f.Type == wire.FrameHeader:
		return c.unexpected("a content header")
	}
	return c.unexpected("a content body")
}

func (ch *channel) handleHeader(payload []byte) error {
	size, props, err := wire.ParseHeader(payload)
	if err != nil {
		return err
	}
	if props, err = props.Validate(ch.stream.connection.server.options.MaxNesting); err != nil {
		return wire.Errorf(wire.SyntaxError, "%v", err)
	}
	if err := ch.session.CheckSize(size); err != nil {
		return err
	}
	c := &ch.content
	if size == 0 {
		return ch.finishPublish(message.Build(c.route, props, nil))
	}
	if len(props) > uncountedProperties {
		if err := ch.session.Reserve(len(props)); err != nil {
			return err
		}
	}
	c.stage, c.partial, c.missing = wantBody, message.Assemble(c.route, props), int(size)
	return nil
}

// uncountedProperties is the size up to which those of a half-sent message are part of its channel's cost.
const uncountedProperties = 512

// growth is how far ahead of the bytes that have arrived a body is allocated.
const growth = 8

func (ch *channel) handleBody(payload []byte) error {
	c := &ch.content
	// With nothing missing, this ends a diverted frame, or is the last frame again after a block.
	if c.missing > 0 {
		if err := ch.appendBody(payload); err != nil || c.missing > 0 {
			return err
		}
	}
	return ch.finishPublish(c.partial.Message())
}

func (ch *channel) appendBody(payload []byte) error {
	c := &ch.content
	if len(payload) > c.missing {
		return wire.Errorf(wire.FrameError, "content body is %d bytes longer than its header announced", len(payload)-c.missing)
	}
	if err := ch.makeRoom(len(payload)); err != nil {
		return err
	}
	c.partial.Append(payload)
	c.missing -= len(payload)
	return nil
}

func (ch *channel) makeRoom(bytes int) error {
	c := &ch.content
	if have := c.partial.Len() + bytes; have > c.partial.Cap() {
		// The spare kilobyte keeps a body of a round size from needing another step.
		size := min(c.partial.Len()+c.missing, growth*(have+1024))
		if err := ch.session.Reserve(size - c.partial.Cap()); err != nil {
			return err
		}
		c.partial.Resize(size)
	}
	return nil
}

// leastDivertedBytes is the size of frame from which a read of its own is cheaper than a copy.
const leastDivertedBytes = 32 << 10

// divertBody has the rest of a large body frame, of which buf is the start, read
// straight into its message. It returns the bytes used. In place of the last of
// them it leaves the start of an empty frame, which the real one's end completes:
// so the message goes on only once it is whole, and by the usual path.
func (s *stream) divertBody(buf []byte) (used int) {
	size := int(wire.FrameSize(buf)) - wire.FrameOverhead
	if size < leastDivertedBytes || wire.FrameType(buf[0]) != wire.FrameBody || s.link.Parked() {
		return 0
	}
	ch, arrived := s.channels[binary.BigEndian.Uint16(buf[1:])], buf[wire.FrameHeaderSize:]
	if ch == nil || ch.closing.Load() || ch.content.stage != wantBody || size > ch.content.missing {
		return 0
	}
	c := &ch.content
	// A frame that is little more than announced earns no memory.
	if c.partial.Len()+size > c.partial.Cap() && len(arrived) < size/4 || ch.makeRoom(size) != nil {
		return 0
	}
	c.missing -= size
	payload := c.partial.Extend(size)
	s.link.Divert(payload[copy(payload, arrived):])
	wire.AppendFrameStart(buf[:len(arrived)], wire.FrameBody, ch.number, 0)
	return len(arrived)
}

func (ch *channel) finishPublish(m message.Message) error {
	err := ch.publish(m, ch.content.mandatory)
	if err == nil {
		ch.content = content{route: ch.content.route}
	}
	return err
}

func (ch *channel) publish(m message.Message, mandatory bool) error {
	if ch.tx != nil {
		return ch.tx.Publish(m, mandatory)
	}
	return ch.session.Publish(m, mandatory)
}
