package stomp_test

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/core"
	bt "github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/internal/crashfs"
	"github.com/warrenmq/warren/stomp"
	"github.com/warrenmq/warren/stomp/wire"
	"github.com/warrenmq/warren/transports"
)

func TestMain(m *testing.M) { bt.RunWithoutLeaks(m) }

// broker listens on real sockets.
type broker struct {
	*bt.Broker
	t testing.TB
}

func start(t *testing.T) broker { return startWith(t, warren.Config{}) }

func startWith(t *testing.T, config warren.Config) broker {
	t.Parallel()
	config.STOMP, config.HTTP = "0", "0"
	return broker{bt.Start(t, config), t}
}

func (b broker) socket(protocol string) net.Conn {
	conn, err := net.Dial("tcp", b.Addr(protocol))
	bt.Check(b.t, err)
	return conn
}

func (b broker) dial() *client { return newClient(b.t, b.socket("stomp")) }

func (b broker) connect(headers ...string) *client { return b.dial().login(headers...) }

// piped is a broker with no socket and no file, which can run on a fake clock.
type piped struct {
	*core.Broker
	server *stomp.Server
	t      testing.TB
}

func startPiped(t testing.TB, options core.Options) piped {
	options.Logger = slog.New(slog.DiscardHandler)
	options.Log.Dir, options.Log.SegmentBytes = "data", 64<<10
	if options.Log.FS == nil {
		options.Log.FS = crashfs.New()
	}
	b, err := core.Open(options)
	bt.Check(t, err)
	server := stomp.NewServer(b, stomp.Options{Logger: options.Logger})
	t.Cleanup(func() {
		server.Close("shutdown")
		bt.Check(t, b.Close())
	})
	return piped{b, server, t}
}

var loopback = netip.MustParseAddr("127.0.0.1")

func (p piped) dial() *client {
	near, far := net.Pipe()
	go p.server.Serve(far, transports.Peer{Remote: netip.AddrPortFrom(loopback, 1), Transport: "tcp"})
	return newClient(p.t, near)
}

func (p piped) connect(headers ...string) *client { return p.dial().login(headers...) }

type frame struct {
	Command wire.Command
	Headers map[string]string
	Body    string
}

// client sends headers exactly as they are given, and reads only when asked.
type client struct {
	net.Conn
	t         testing.TB
	reader    *transports.Reader
	unread    []byte
	parser    wire.Parser
	connected frame
}

func newClient(t testing.TB, conn net.Conn) *client {
	t.Cleanup(func() { _ = conn.Close() })
	return &client{Conn: conn, t: t, reader: transports.NewReader(conn)}
}

func text(command, body string, headers ...string) string {
	return strings.Join(append([]string{command}, headers...), "\n") + "\n\n" + body + "\x00"
}

func (c *client) write(frames ...string) {
	c.t.Helper()
	_, err := io.WriteString(c, strings.Join(frames, ""))
	bt.Check(c.t, err)
}

func (c *client) login(headers ...string) *client {
	c.t.Helper()
	c.write(text("CONNECT", "", append(headers, "accept-version:1.2")...))
	c.connected = c.expect(wire.Connected)
	c.parser.Version = map[string]wire.Version{"1.1": wire.V11, "1.2": wire.V12}[c.connected.Headers["version"]]
	return c
}

func (c *client) read() (frame, error) {
	_ = c.SetReadDeadline(time.Now().Add(bt.Patience))
	for {
		f, n, err := c.parser.Parse(c.unread)
		c.reader.Consume(n)
		if c.unread = c.unread[n:]; err != nil {
			return frame{}, err
		}
		if f != nil {
			got := frame{f.Command, map[string]string{}, string(f.Body)}
			for _, h := range f.Headers {
				if _, twice := got.Headers[string(h.Name)]; twice {
					return got, errors.New("a repeated header: " + string(h.Name))
				}
				got.Headers[string(h.Name)] = string(h.Value)
			}
			return got, nil
		}
		if c.unread, err = c.reader.Fill(); err != nil {
			return frame{}, err
		}
	}
}

// expect reads a frame that must have this command and these headers, among others.
func (c *client) expect(command wire.Command, headers ...string) frame {
	c.t.Helper()
	f, err := c.read()
	if err != nil || f.Command != command {
		c.t.Fatalf("got %.300q, %v; want %s %q", f, err, command, headers)
	}
	for _, h := range headers {
		name, want, _ := strings.Cut(h, ":")
		bt.Equal(c.t, string(command)+" "+name, f.Headers[name], want)
	}
	return f
}

// call sends a frame without a body, and waits for its receipt.
func (c *client) call(command string, headers ...string) {
	c.t.Helper()
	c.write(text(command, "", append(headers, "receipt:r")...))
	c.expect(wire.Receipt, "receipt-id:r")
}

func (c *client) send(destination, body string, headers ...string) {
	c.t.Helper()
	c.write(text("SEND", body, append(headers, "destination:"+destination, "receipt:r")...))
	c.expect(wire.Receipt, "receipt-id:r")
}

func (c *client) subscribe(destination string, headers ...string) *client {
	c.t.Helper()
	c.call("SUBSCRIBE", append(headers, "id:s", "destination:"+destination)...)
	return c
}

func (c *client) gets(body string, headers ...string) frame {
	c.t.Helper()
	f := c.expect(wire.Message, headers...)
	if f.Body != body {
		c.t.Fatalf("got the body %.40q of %d bytes, want %.40q of %d", f.Body, len(f.Body), body, len(body))
	}
	return f
}

// idle makes two round trips, before whose end nothing else may arrive.
func (c *client) idle() {
	c.t.Helper()
	c.call("BEGIN", "transaction:idle")
	c.call("ABORT", "transaction:idle")
}

func (c *client) answer(command string, f frame, headers ...string) {
	c.t.Helper()
	c.write(text(command, "", append(headers, "id:"+f.Headers["ack"])...))
}

func (c *client) disconnect() {
	c.t.Helper()
	c.call("DISCONNECT")
	c.ends()
}

// fails expects an ERROR and then the end of the stream.
func (c *client) fails(title, cause string, headers ...string) {
	c.t.Helper()
	if f := c.expect(wire.Error, append(headers, "message:"+title)...); !strings.Contains(f.Body, cause) {
		c.t.Fatalf("the ERROR says %q, want %q in it", f.Body, cause)
	}
	c.ends()
}

func (c *client) ends() {
	c.t.Helper()
	if f, err := c.read(); !errors.Is(err, io.EOF) {
		c.t.Fatalf("got %q, %v; want the end of the stream", f, err)
	}
	_ = c.Close()
}
