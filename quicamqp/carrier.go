package quicamqp

import (
	"context"
	"io"
	"time"

	"github.com/quic-go/quic-go"
)

// carrier holds a session's streams: a QUIC connection, or a relay from the node that has one.
type carrier interface {
	// Context is done, with the cause, when the connection has ended.
	Context() context.Context
	// accept returns the client's next stream.
	accept(context.Context) (stream, error)
	// loggedIn lifts the limits on strangers.
	loggedIn()
	// abort ends the connection at once. It drops what is in flight.
	abort(*failure)
	// finish ends it once both ends have sent their FIN.
	finish()
}

// stream is what a lane needs of a QUIC stream. Close sends its FIN.
type stream interface {
	io.ReadWriteCloser
	StreamID() quic.StreamID
	SetReadDeadline(time.Time) error
	SetWriteDeadline(time.Time) error
}

type quicCarrier struct{ *quic.Conn }

func (c quicCarrier) accept(ctx context.Context) (stream, error) {
	s, err := c.AcceptStream(ctx)
	if err != nil {
		return nil, err
	}
	return countedStream{s, accountOf(c.Context())}, nil
}

func (c quicCarrier) loggedIn() {
	loginOf(c.Context()).end()
	accountOf(c.Context()).known.Store(true)
}

func (c quicCarrier) abort(f *failure) { _ = c.CloseWithError(f.code, f.text) } // it reports nothing of use

// finish lingers, in case this end's FIN has to be sent again.
func (c quicCarrier) finish() {
	select {
	case <-time.After(3 * c.ConnectionStats().SmoothedRTT):
	case <-c.Context().Done():
	}
	c.abort(&failure{code: codeDone})
}

// countedStream tells an account what has left quic-go's buffers.
type countedStream struct {
	*quic.Stream
	account *account
}

func (s countedStream) Read(p []byte) (int, error) {
	n, err := s.Stream.Read(p)
	if n > 0 {
		s.account.read(s.StreamID(), n)
	}
	return n, err
}
