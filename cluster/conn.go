package cluster

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"time"
)

const (
	helloTimeout = 5 * time.Second
	// A dial that hangs is soon tried afresh, rather than left to TCP's back-off.
	dialTimeout = 2 * time.Second
	// maxHandshakeBytes is several times what a node sends. TLS itself would buffer 256 KiB.
	maxHandshakeBytes = 16 << 10
	maxNoteBytes      = 64 << 10
	bulkBytes         = 256 << 10
)

type dialFunc func(ctx context.Context, addr string) (net.Conn, error)

func dialTCP(ctx context.Context, addr string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", addr)
}

// socket lies under TLS. With buffers, many records share one system call.
type socket struct {
	net.Conn
	in  io.Reader // in place of Conn
	out *bufio.Writer
}

func (s *socket) Read(p []byte) (int, error) { return s.in.Read(p) }

func (s *socket) Write(p []byte) (int, error) {
	if s.out != nil {
		return s.out.Write(p)
	}
	return s.Conn.Write(p)
}

// peerConn is a connection whose other end knows the secret.
type peerConn struct {
	*tls.Conn
	socket *socket
	theirs hello
}

// abort closes without the goodbye of TLS, which can block.
func (c *peerConn) abort() { _ = c.socket.Close() }

// until has the connection closed when ctx ends, or by the function returned.
func (c *peerConn) until(ctx context.Context) (release func()) {
	stop := context.AfterFunc(ctx, c.abort)
	return func() {
		stop()
		c.abort()
	}
}

// greet secures raw and runs the exchange of hellos. It closes raw if either fails.
func greet(ctx context.Context, creds *credentials, raw net.Conn, side func(net.Conn, *tls.Config) *tls.Conn, exchange func(*peerConn) error) (*peerConn, error) {
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	c := &peerConn{socket: &socket{Conn: raw, in: io.LimitReader(raw, maxHandshakeBytes)}}
	stop := context.AfterFunc(ctx, c.abort)
	var err error
	if c.Conn, err = creds.secure(ctx, c.socket, side); err == nil {
		c.socket.in = raw
		err = exchange(c)
	}
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		c.abort()
		return nil, err
	}
	return c, nil
}

// call connects to a peer port. The name in addr is resolved each time.
func call(ctx context.Context, creds *credentials, dial dialFunc, addr string, mine *hello) (*peerConn, error) {
	dialing, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	raw, err := dial(dialing, addr)
	if err != nil {
		return nil, err
	}
	c, err := greet(ctx, creds, raw, tls.Client, func(c *peerConn) error {
		if err := writeNote(c, mine); err != nil {
			return err
		}
		return readHello(c, &c.theirs)
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", addr, err)
	}
	return c, nil
}

// writeNote sends a value as JSON after its length.
func writeNote[T any](w io.Writer, v *T) error {
	text, err := json.Marshal(v)
	if err == nil {
		_, err = w.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(len(text))), text...))
	}
	return err
}

// readNote reads no further than the note's end.
func readNote[T any](r io.Reader, v *T) error {
	var length [4]byte
	if _, err := io.ReadFull(r, length[:]); err != nil {
		return err
	}
	n := binary.LittleEndian.Uint32(length[:])
	if n > maxNoteBytes {
		return fmt.Errorf("a peer's note of %d bytes is over the limit of %d", n, maxNoteBytes)
	}
	text := make([]byte, n)
	if _, err := io.ReadFull(r, text); err != nil {
		return err
	}
	return json.Unmarshal(text, v)
}

// pause waits for d or a kick, and reports whether ctx is still alive.
func pause(ctx context.Context, d time.Duration, kick <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-kick:
	case <-timer.C:
	}
	return ctx.Err() == nil
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
