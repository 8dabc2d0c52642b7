package quicamqp

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"os"
	"sync"
	"time"

	"github.com/hashicorp/yamux"
	"github.com/quic-go/quic-go"
)

// relayGrace is how long a node waits for the other to hear of the end of a connection.
const relayGrace = 2 * time.Second

// relay is either end of a byte stream between two nodes that carries one QUIC
// connection. It is a yamux session, in which the follower opens a stream for
// signals, and then one for each QUIC stream, in their order. Bytes pass unchanged,
// so fences reach the node that handles the frames.
type relay struct {
	mux *yamux.Session

	mu      sync.Mutex // one signal at a time
	signals *yamux.Stream
}

// signal is a line of JSON on a relay's first stream.
type signal struct {
	// LoggedIn asks for the channels' streams. Any other signal ends the connection.
	LoggedIn bool
	Code     quic.ApplicationErrorCode
	Reason   string
}

func relayConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	config.LogOutput, config.Logger = nil, log.New(io.Discard, "", 0) // its errors are returned too
	config.StreamOpenTimeout, config.StreamCloseTimeout = 0, 0        // sessions have their own
	return config
}

func (r *relay) send(s signal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = json.NewEncoder(r.signals).Encode(s) // receive finds a broken relay
}

// receive returns why the other node has ended the connection. lost says so if it gave no reason.
func (r *relay) receive(loggedIn func(), lost string) *failure {
	for in := json.NewDecoder(io.LimitReader(r.signals, 64<<10)); ; {
		var s signal
		if err := in.Decode(&s); err != nil {
			return &failure{codeUnavailable, lost}
		}
		if !s.LoggedIn {
			return &failure{s.Code, s.Reason}
		}
		loggedIn()
	}
}

// end gives the reason, and leaves it to the other node to hang up, since doing
// so here could destroy the reason on its way.
func (r *relay) end(f *failure, grace time.Duration) {
	giveUp := time.AfterFunc(grace, r.close)
	defer giveUp.Stop()
	r.send(signal{Code: f.code, Reason: f.text})
	<-r.mux.CloseChan()
}

func (r *relay) close() { _ = r.mux.Close() } // it never fails

// relayedStream gives a yamux stream the errors of a QUIC stream.
type relayedStream struct {
	*yamux.Stream
	ctx  context.Context // done, with the cause, at the latest soon after the relay has broken
	took func(bytes int)
}

// StreamID undoes yamux's numbering, in which 1 has the signals and 3 is the control stream.
func (s relayedStream) StreamID() quic.StreamID { return quic.StreamID(s.Stream.StreamID()-3) * 2 }

func (s relayedStream) Read(p []byte) (int, error) {
	n, err := s.Stream.Read(p)
	if s.took(n); n < len(p) {
		s.Shrink() // an idle channel keeps no buffer
	}
	return n, s.explain(err)
}

// Close and Write fail once the connection has ended, so that nothing overtakes the reason.
func (s relayedStream) Close() error {
	if err := context.Cause(s.ctx); err != nil {
		return err
	}
	return s.Stream.Close()
}

func (s relayedStream) Write(p []byte) (int, error) {
	if err := context.Cause(s.ctx); err != nil {
		return 0, err
	}
	n, err := s.Stream.Write(p)
	return n, s.explain(err)
}

func (s relayedStream) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, yamux.ErrTimeout):
		return os.ErrDeadlineExceeded
	case err == io.EOF && !s.Session().IsClosed():
		return io.EOF
	case errors.Is(err, yamux.ErrStreamClosed) && !s.Session().IsClosed():
		return net.ErrClosed
	}
	_ = s.Session().Close() // after any other error, bytes may be missing
	<-s.ctx.Done()
	return context.Cause(s.ctx)
}
