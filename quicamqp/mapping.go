// Package quicamqp carries AMQP 0-9-1 over QUIC with a stream for each channel, so
// that a lost packet delays only the channel that it hit. The mapping is
// experimental; docs/quic-mapping.md specifies it.
//
// A client needs only a Dialer:
//
//	dialer := &quicamqp.Dialer{Pins: []string{pin}}
//	conn, err := amqp091.DialConfig("amqp://user:password@host:5671/", amqp091.Config{Dial: dialer.Dial})
//
// A session is one QUIC connection, and a lane one of its streams. The broker
// serves each lane as a byte stream of its own. A client and a tunnel merge them into one.
package quicamqp

import (
	"fmt"
	"time"

	"github.com/quic-go/quic-go"
)

// ALPN names this version of the mapping.
const ALPN = "amqp091-quic/1"

// DefaultMaxChannels is the channel-max that a Listener offers.
const DefaultMaxChannels = 255

// The codes that a QUIC connection is closed with.
const (
	codeDone quic.ApplicationErrorCode = iota
	codeViolation
	codeTimeout
	codeUnavailable
)

const (
	// fenceTimeout is how long a fence waits while no channel's stream advances.
	fenceTimeout = 30 * time.Second
	// finTimeout is how long the end that closes first waits for the other.
	finTimeout = 30 * time.Second

	firstStreamWindow = 64 << 10
	// These cap what one stalled channel makes its receiver hold.
	serverStreamWindow = 1 << 20
	clientStreamWindow = 4 << 20
)

// quicConfig sizes the connection's window so that stalled streams cannot use it
// up. Twice their sum allows for credit being returned late.
func quicConfig(streams int, streamWindow uint64) *quic.Config {
	window := 2 * uint64(streams) * streamWindow
	return &quic.Config{
		InitialStreamReceiveWindow:     firstStreamWindow,
		MaxStreamReceiveWindow:         streamWindow,
		InitialConnectionReceiveWindow: window,
		MaxConnectionReceiveWindow:     window,
	}
}

// failure ends a QUIC connection with a code, and with its text as the reason.
type failure struct {
	code quic.ApplicationErrorCode
	text string
}

func (f *failure) Error() string { return f.text }

func violation(format string, args ...any) *failure {
	return &failure{codeViolation, ALPN + " was violated: " + fmt.Sprintf(format, args...)}
}
