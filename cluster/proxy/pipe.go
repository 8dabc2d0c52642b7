package proxy

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/warrenmq/warren/transports"
)

// A pipe begins with the client's Peer as JSON, after its length in four bytes. The
// leader answers with one byte. Only then is the client read, so that a pipe that
// is refused costs it nothing, and another can be tried.
const (
	accepted byte = iota + 1
	notServing
	full
)

const (
	maxPeerBytes = 1 << 20 // more than any certificate that TLS takes
	helloTimeout = 5 * time.Second
)

var (
	errNotServing = errors.New("it is not serving")
	errFull       = errors.New("its connection limit is reached")
)

// pipe is a stream between two nodes that carries one client.
type pipe struct {
	net.Conn
	release func()          // on Close; it may be called twice
	cut     context.Context // on the follower: ends when the pipe is closed for its leader's loss
}

func (p *pipe) Close() error {
	p.release()
	return p.Conn.Close()
}

func (p *pipe) CloseWrite() error { return closeWrite(p.Conn) }

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}

// abort closes conn without waiting for room to send TLS's closing alert.
func abort(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	_ = conn.Close()
}

func (p *Proxy) dial(ctx context.Context, leader string, r *reign, service string, peer transports.Peer) (*pipe, error) {
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	defer context.AfterFunc(r.leading, cancel)()
	conn, err := p.node.Dial(ctx, leader, service)
	if err != nil {
		return nil, err
	}
	keep := context.AfterFunc(ctx, func() { abort(conn) })
	if err = greet(conn, peer); !keep() {
		err = errors.New("it does not answer")
	}
	if err != nil {
		abort(conn)
		return nil, err
	}
	stop := context.AfterFunc(r.piping, func() { abort(conn) })
	return &pipe{Conn: conn, release: func() { stop() }, cut: r.piping}, nil
}

func greet(conn net.Conn, peer transports.Peer) error {
	text := encodePeer(peer)
	if _, err := conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(text))), text...)); err != nil {
		return err
	}
	var answer [1]byte
	if _, err := io.ReadFull(conn, answer[:]); err != nil {
		return err
	}
	switch answer[0] {
	case accepted:
		return nil
	case full:
		return errFull
	}
	return errNotServing
}

func encodePeer(peer transports.Peer) []byte {
	text, _ := json.Marshal(peer) // every field has a JSON form
	return text
}

func readPeer(r io.Reader) (peer transports.Peer, err error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return peer, err
	}
	if size > maxPeerBytes {
		return peer, fmt.Errorf("a client is described in %d bytes", size)
	}
	text := make([]byte, size)
	if _, err := io.ReadFull(r, text); err != nil {
		return peer, err
	}
	err = json.Unmarshal(text, &peer)
	return peer, err
}

// accept is the leader's half of dial. A dead conn fails its next use, so errors in
// setting deadlines and answering are left to that.
func (p *Proxy) accept(conn net.Conn, local func() transports.Handler) {
	_ = conn.SetDeadline(time.Now().Add(helloTimeout))
	peer, err := readPeer(conn)
	if err != nil {
		p.logger.Debug("a pipe from another node did not start", "error", err)
		_ = conn.Close()
		return
	}
	serve, answer, release := local(), accepted, func() {}
	switch {
	case serve == nil:
		answer = notServing
	case p.Limit == nil:
	case p.Limit.Acquire():
		release = sync.OnceFunc(p.Limit.Release)
	default:
		answer = full
	}
	if _, _ = conn.Write([]byte{answer}); answer != accepted {
		_ = conn.Close()
		return
	}
	_ = conn.SetDeadline(time.Time{})
	serve(&pipe{Conn: conn, release: release}, peer)
}
