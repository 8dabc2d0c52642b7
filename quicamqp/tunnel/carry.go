package tunnel

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/transports"
)

const (
	loginTimeout = 10 * time.Second
	// lingerTimeout is how long one side may take to end after the other has.
	lingerTimeout = 10 * time.Second
)

// carry serves one client until it or its broker is done.
func (t *Tunnel) carry(client net.Conn, peer transports.Peer) error {
	if err := readProtocolHeader(client); err != nil {
		return err
	}
	broker, greeting, err := t.connect()
	if err != nil {
		refuse(client, wire.ConnectionForced, err)
		return err
	}
	defer t.own(broker)()
	deadline := time.Now().Add(loginTimeout)
	if err := errors.Join(client.SetDeadline(deadline), broker.SetDeadline(deadline)); err != nil {
		return err
	}
	if _, err := client.Write(greeting.Append(nil, 0)); err != nil {
		return err
	}
	// To its broker, a client of the tunnel may look local.
	if !peer.Remote.Addr().IsLoopback() {
		if err := screenLogin(client, broker); err != nil {
			return err
		}
	}
	if err := errors.Join(client.SetDeadline(time.Time{}), broker.SetDeadline(time.Time{})); err != nil {
		return err
	}
	sent := make(chan error)
	go func() { sent <- forward(broker, client) }()
	return cmp.Or(forward(client, broker), <-sent)
}

// readProtocolHeader keeps all else from the broker, such as a PROXY header that it might believe.
func readProtocolHeader(client net.Conn) error {
	if err := client.SetDeadline(time.Now().Add(loginTimeout)); err != nil {
		return err
	}
	header := make([]byte, len(wire.ProtocolHeader))
	if _, err := io.ReadFull(client, header); err != nil {
		return err
	}
	if string(header) != wire.ProtocolHeader {
		sayLast(client, []byte(wire.ProtocolHeader))
		return errors.New("the client does not speak plain AMQP 0-9-1")
	}
	return nil
}

// refuse tells a client why its handshake ends, in words that most libraries show.
func refuse(client net.Conn, code wire.ReplyCode, reason error) {
	text := fmt.Sprintf("%v - tunnel: %v", code, reason)
	sayLast(client, wire.ConnectionClose{ReplyCode: code, ReplyText: text}.Append(nil, 0))
}

func sayLast(client net.Conn, words []byte) {
	deadline := time.Now().Add(transports.CloseTimeout)
	_ = client.SetDeadline(deadline) // a client that has gone needs no answer
	_, _ = client.Write(words)
	transports.CloseGently(client, deadline)
}

// forward copies until src ends, and passes the end on. It returns why src broke, if it did.
func forward(dst, src net.Conn) error {
	buf := make([]byte, transports.BatchBytes)
	var readErr, writeErr error
	for readErr == nil {
		var n int
		n, readErr = src.Read(buf)
		// Once dst has failed, reading goes on: to close src with unread input would reset
		// it, and could destroy dst's last words.
		if n > 0 && writeErr == nil {
			if _, writeErr = dst.Write(buf[:n]); writeErr != nil {
				// But not for long: what it reads now, deliveries too, goes nowhere.
				_ = src.SetDeadline(time.Now().Add(transports.CloseTimeout))
			}
		}
	}
	// Errors mean that dst has gone already.
	if half, ok := dst.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
		_ = dst.SetReadDeadline(time.Now().Add(lingerTimeout))
	} else {
		_ = dst.Close()
	}
	if writeErr == nil {
		_ = src.SetWriteDeadline(time.Now().Add(lingerTimeout))
	}
	// A socket's own errors are routine: RabbitMQ ends even an orderly close with a reset.
	// errors.Is would not do for ErrClosed, which all of quic-go's errors match.
	if _, ofSocket := readErr.(*net.OpError); ofSocket || readErr == io.EOF || readErr == net.ErrClosed {
		return nil
	}
	return readErr
}
