package stomp

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/stomp/wire"
)

// handshake writes straight to the socket: nothing else has anything to say yet.
func (c *connection) handshake() error {
	f, err := c.firstFrame()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return failf(titleConnect, "no CONNECT came within %s (--login-timeout), or the broker is stopping", c.server.options.LoginTimeout)
	}
	if err != nil {
		return err
	}
	send, expect, err := c.connect(f)
	if err != nil {
		return blame(err, receiptOf(f))
	}
	c.parser.Version, c.parser.PieceBytes = c.sink.version, pieceBytes
	c.sink.session, c.clientID = "session-"+rand.Text()[:12], f.Text("client-id")
	c.session = c.core.NewSession(c.link.Output(), &c.sink)
	c.session.SetNumber(1)
	c.session.EnableConfirms()

	buf := wire.AppendCommand(nil, wire.Connected)
	for _, h := range [][2]string{
		{"server", "warren/" + cmp.Or(c.server.options.Version, "unknown")},
		{"session", c.sink.session},
		{"heart-beat", fmt.Sprintf("%d,%d", send.Milliseconds(), expect.Milliseconds())},
		{"version", c.sink.version.String()},
	} {
		buf = wire.AppendHeader(buf, wire.V10, h[0], h[1])
	}
	if _, err := c.conn.Write(append(wire.AppendEnd(buf), '\n')); err != nil {
		return err
	}
	c.heart.Start(c.link, []byte(wire.Heartbeat), send, expect)
	_ = c.conn.SetDeadline(time.Time{}) // a dead conn fails its next read
	return nil
}

func (c *connection) firstFrame() (*wire.Frame, error) {
	for limit := c.server.options.MaxLoginFrameBytes; ; {
		f, n, err := c.parser.Parse(c.link.Unread())
		c.link.Consume(n)
		switch {
		case errors.Is(err, wire.ErrCommand):
			return nil, failf(titleCommand, "this port speaks STOMP, whose first frame is CONNECT or STOMP: %v", err)
		case err != nil:
			return nil, blame(err, receiptOf(f))
		case f == nil && len(c.link.Unread()) > limit || f != nil && n > limit:
			return nil, failf(titleTooLarge, "a frame before login can have at most %d bytes (--max-login-frame-size)", limit)
		case f != nil:
			return f, nil
		}
		if err := c.link.Read(); err != nil {
			return nil, err
		}
	}
}

// connect logs in, and returns how often the broker sends and expects heart-beats.
func (c *connection) connect(f *wire.Frame) (send, expect time.Duration, err error) {
	if f.Command != wire.Connect && f.Command != wire.Stomp {
		return 0, 0, failf(titleCommand, "the first frame must be CONNECT or STOMP, not %s", f.Command)
	}
	if c.sink.version, err = sharedVersion(cmp.Or(f.Text("accept-version"), "1.0")); err != nil {
		return 0, 0, err
	}
	if expect, send, err = parseHeartbeat(cmp.Or(f.Text("heart-beat"), "0,0")); err != nil {
		return 0, 0, err
	}
	identity, err := c.logIn(f)
	if err == nil {
		c.core, err = c.enter(identity, f.Text("host"))
	}
	if err == nil {
		err = c.core.Announce(core.Client{
			Protocol: "STOMP " + c.sink.version.String(), Transport: c.peer.Transport, Mechanism: "PLAIN",
			Remote: c.peer.Remote, Local: c.peer.Local, Heartbeat: expect, ChannelMax: 1,
		}, c.evict)
	}
	if err != nil {
		return 0, 0, failf(titleConnect, "Access refused: %v", err)
	}
	return send, expect, nil
}

func sharedVersion(accepted string) (wire.Version, error) {
	list := strings.Split(strings.ReplaceAll(accepted, " ", ""), ",")
	for _, v := range []wire.Version{wire.V12, wire.V11, wire.V10} {
		if slices.Contains(list, v.String()) {
			return v, nil
		}
	}
	return wire.V10, failf(titleVersion, "the supported versions are 1.0, 1.1 and 1.2, not %.40q", accepted)
}

// parseHeartbeat returns how often the client sends and expects heart-beats.
func parseHeartbeat(text string) (sends, expects time.Duration, err error) {
	first, second, _ := strings.Cut(text, ",")
	var times [2]time.Duration
	for i, part := range []string{first, second} {
		ms, err := strconv.ParseUint(strings.TrimSpace(part), 10, 32)
		if err != nil {
			return 0, 0, failf(titleHeader, "heart-beat must be two numbers of milliseconds, such as 10000,10000, not %.40q", text)
		}
		if ms > 0 {
			times[i] = max(time.Duration(ms)*time.Millisecond, time.Second)
		}
	}
	return times[0], times[1], nil
}

func (c *connection) logIn(f *wire.Frame) (core.Identity, error) {
	credentials := core.Credentials{User: f.Text("login"), Password: f.Text("passcode"), From: c.peer.GuestFrom()}
	switch {
	case core.IsToken(credentials.Password):
		credentials = core.Credentials{Token: credentials.Password, From: credentials.From}
	case credentials.User == "":
		if identity, ok := c.peer.CertifiedUser(c.server.broker); ok {
			return identity, nil
		}
		credentials.User, credentials.Password = "guest", "guest"
	}
	return c.server.broker.Login(credentials)
}

// enter takes host as the vhost. Many clients send the address that they dialled instead.
func (c *connection) enter(identity core.Identity, host string) (*core.Connection, error) {
	broker := c.server.broker
	if host == "" || c.server.isAddress(host) && !broker.HasVHost(host) {
		host = cmp.Or(identity.VHost, core.DefaultVHost)
	}
	return broker.Connect(identity, host)
}

func (s *Server) isAddress(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	_, err := netip.ParseAddr(strings.Trim(host, "[]"))
	short, _, _ := strings.Cut(s.hostname, ".")
	return err == nil || strings.EqualFold(host, "localhost") || strings.EqualFold(host, s.hostname) || strings.EqualFold(host, short)
}
