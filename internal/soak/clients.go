//go:build linux

package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/quicamqp"
	"github.com/warrenmq/warren/stomp"
)

// dial opens a byte stream over "amqp", "amqps", "quic", "stomp", "ws" or "http", or over "tls"
// before its handshake. It is cut off, with no goodbye, when ctx ends.
func (b *broker) dial(ctx context.Context, over string) (net.Conn, error) {
	return b.dialThrough(ctx, new(net.Dialer), over)
}

func (b *broker) dialThrough(ctx context.Context, tcp *net.Dialer, over string) (conn net.Conn, err error) {
	switch over {
	case "quic":
		conn, err = (&quicamqp.Dialer{Pins: []string{b.pin}, NoFallback: true, Timeout: patience}).DialContext(ctx, b.addrs[over])
	case "amqps":
		conn, err = (&tls.Dialer{Config: b.pinned()}).DialContext(ctx, "tcp", b.addrs["quic"])
	case "tls":
		conn, err = tcp.DialContext(ctx, "tcp", b.addrs["quic"])
	case "ws":
		if conn, err = b.dialThrough(ctx, tcp, "http"); err != nil {
			return nil, err
		}
		return stomp.WebSocket.Client(ctx, conn, "ws://"+b.addrs["http"]+"/ws", nil)
	default:
		conn, err = tcp.DialContext(ctx, "tcp", b.addrs[over])
	}
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
	}
	return conn, err
}

// pinned trusts the broker's own key alone.
func (b *broker) pinned(protocols ...string) *tls.Config {
	return &tls.Config{NextProtos: protocols, InsecureSkipVerify: true, VerifyConnection: func(s tls.ConnectionState) error {
		if pin := quicamqp.Pin(s.PeerCertificates[0]); pin != b.pin {
			return fmt.Errorf("the key %s is not the broker's", pin)
		}
		return nil
	}}
}

// channel logs in with amqp091-go.
func (b *broker) channel(ctx context.Context, over string) (*amqp091.Connection, *amqp091.Channel, error) {
	conn, err := amqp091.DialConfig("amqp://guest:guest@"+b.addrs["amqp"], amqp091.Config{
		Dial: func(_, _ string) (net.Conn, error) { return b.dial(ctx, over) },
	})
	if err != nil {
		return nil, nil, err
	}
	ch, err := conn.Channel()
	return conn, ch, err
}

// stompConn is a STOMP client for bodies without a NUL.
type stompConn struct {
	net.Conn
	in *bufio.Reader
}

const stompLogin = "CONNECT\naccept-version:1.2\nhost:/\n\n\x00"

func (b *broker) stomp(ctx context.Context, over string) (*stompConn, error) {
	conn, err := b.dial(ctx, over)
	if err != nil {
		return nil, err
	}
	c := &stompConn{conn, bufio.NewReader(conn)}
	return c, c.call(stompLogin, "CONNECTED")
}

func (c *stompConn) call(frames, answer string) error {
	if _, err := io.WriteString(c, frames); err != nil {
		return err
	}
	_, _, err := c.expect(answer)
	return err
}

func (c *stompConn) expect(command string) (head, body string, err error) {
	frame, err := c.in.ReadString(0)
	if err != nil {
		return "", "", err
	}
	head, body, _ = strings.Cut(strings.TrimLeft(frame[:len(frame)-1], "\n"), "\n\n")
	if !strings.HasPrefix(head, command+"\n") {
		return "", "", fmt.Errorf("got %.400q, want %s", frame, command)
	}
	return head + "\n", body, nil
}

var web = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}, Timeout: patience}

// open makes a request, given as "METHOD /path", that must succeed.
func (b *broker) open(ctx context.Context, request, body string) (io.ReadCloser, error) {
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(ctx, method, "http://guest:guest@"+b.addrs["http"]+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	answer, err := web.Do(req)
	if err != nil {
		return nil, err
	}
	if answer.StatusCode/100 != 2 {
		defer func() { _ = answer.Body.Close() }()
		said, _ := io.ReadAll(answer.Body) // the status is the error
		return nil, fmt.Errorf("%s: %s: %s", request, answer.Status, said)
	}
	return answer.Body, nil
}

func (b *broker) call(ctx context.Context, request, body string) ([]byte, error) {
	answer, err := b.open(ctx, request, body)
	if err != nil {
		return nil, err
	}
	defer func() { _ = answer.Close() }()
	return io.ReadAll(answer)
}

// script makes requests in turn, each given as "METHOD /path BODY".
func (b *broker) script(ctx context.Context, requests ...string) error {
	for _, request := range requests {
		words := append(strings.SplitN(request, " ", 3), "")
		if _, err := b.call(ctx, words[0]+" "+words[1], words[2]); err != nil {
			return err
		}
	}
	return nil
}
