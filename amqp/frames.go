package amqp

import (
	"errors"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
)

// Handle takes the whole frames in buf and returns their size. An error ends the connection.
func (s *stream) Handle(buf []byte) (used int, err error) {
	maxFrame := s.connection.maxIncoming
	for {
		f, n, err := wire.ParseFrame(buf[used:], maxFrame)
		if n == 0 {
			s.arena = message.Arena{} // an idle connection keeps no message alive
			if err == nil {
				used += s.divertBody(buf[used:])
			}
			return used, err
		}
		raw := buf[used : used+n]
		used += n
		ch := s.recent
		if ch == nil || ch.number != f.Channel {
			ch = s.channels[f.Channel]
			s.recent = ch
		}
		if s.link.Parked() && s.mustWait(ch, f) {
			s.link.ParkBehind(raw)
			continue
		}
		if ch == nil {
			err = s.handleUnowned(f)
		} else {
			var ahead int
			if ahead, err = ch.handle(f, buf[used:]); err != nil {
				err = s.handleError(ch, buf[used-n:used+ahead], err)
			}
			used += ahead
		}
		if err != nil {
			return used, err
		}
	}
}

// handleError deals with an error that these frames caused, unless it must end
// the connection.
func (s *stream) handleError(ch *channel, frames []byte, err error) error {
	if blocked, ok := errors.AsType[*core.Blocked](err); ok {
		ch.parked = true
		s.link.Park(frames, blocked)
		return nil
	}
	if errors.Is(err, core.ErrClosed) {
		return nil // the broker closed the session, and says so itself
	}
	e := translate(err, ch.method)
	if e.code.ClosesConnection() {
		return e
	}
	s.connection.server.options.Logger.Info("AMQP channel closed", "peer", s.connection.peer.Remote, "channel", ch.number, "reason", e.text)
	ch.end()
	if ch.closing.CompareAndSwap(false, true) {
		ch.reply(wire.ChannelClose{ReplyCode: e.code, ReplyText: e.text, Cause: e.cause})
	}
	return nil
}

// handleUnowned takes a frame on channel 0 or on a channel that is not open.
func (s *stream) handleUnowned(f wire.Frame) error {
	switch {
	case f.Type == wire.FrameHeartbeat && f.Channel == 0:
		return nil
	case f.Type == wire.FrameHeartbeat:
		return errStrayHeartbeat
	case f.Type != wire.FrameMethod && f.Channel == 0:
		return wire.Errorf(wire.UnexpectedFrame, "content frame on channel 0")
	case f.Type != wire.FrameMethod:
		return wire.Errorf(wire.ChannelError, "content frame on channel %d, which is not open", f.Channel)
	}
	id, args, err := f.Method()
	switch {
	case err != nil:
	case f.Channel == 0:
		if err = s.connection.handle(s, id, args); errors.Is(err, errClientClosed) {
			return err
		}
	case id == wire.ChannelOpenID:
		err = s.openChannel(f.Channel, args)
	case id == wire.ChannelCloseOkID:
		// It answers a close that crossed the client's own.
	default:
		err = wire.Errorf(wire.ChannelError, "expected 'channel.open'")
	}
	if err != nil {
		return translate(err, id)
	}
	return nil
}

var errStrayHeartbeat = wire.Errorf(wire.UnexpectedFrame, "heartbeat on a channel other than 0")

func (s *stream) openChannel(number uint16, args []byte) error {
	if err := new(wire.ChannelOpen).Decode(args); err != nil {
		return err
	}
	if err := s.connection.core.CheckRoom(); err != nil {
		return err
	}
	if err := s.connection.claimChannel(number); err != nil {
		return err
	}
	ch := s.newChannel(number)
	if s.channels == nil {
		s.channels = make(map[uint16]*channel)
	}
	s.channels[number] = ch
	ch.reply(wire.ChannelOpenOk{})
	return nil
}

func (s *stream) newChannel(number uint16) *channel {
	ch := &channel{stream: s, number: number}
	ch.session = s.connection.core.NewSession(s.link.Output(), (*sink)(ch))
	ch.session.SetNumber(int(number))
	return ch
}

func (s *stream) removeChannel(ch *channel) {
	delete(s.channels, ch.number)
	s.recent = nil
	s.connection.releaseChannel(ch.number)
}
