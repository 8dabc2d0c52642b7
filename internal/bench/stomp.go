package bench

import (
	"fmt"

	"github.com/warrenmq/warren/stomp/wire"
)

// overSTOMP is STOMP 1.2 on one queue, with no receipts and no acks.
type overSTOMP struct{}

// stompReader reads one connection's frames.
type stompReader struct {
	*conn
	parser wire.Parser
}

func readSTOMP(c *conn) *stompReader { return &stompReader{c, wire.Parser{Version: wire.V12}} }

const goodbyeReceipt = "goodbye"

// next returns a frame that is valid until the call after.
func (r *stompReader) next(want wire.Command) (*wire.Frame, error) {
	for {
		f, n, err := r.parser.Parse(r.unread)
		r.unread = r.unread[n:]
		switch {
		case err != nil:
			return nil, err
		case f == nil:
			if err := r.fill(len(r.unread)); err != nil {
				return nil, err
			}
		case f.Command == wire.Receipt && f.Text("receipt-id") == goodbyeReceipt:
			return nil, errClosed
		case f.Command == want:
			return f, nil
		default:
			return nil, fmt.Errorf("the broker sent %s where %s was due: %q %.200q", f.Command, want, f.Text("message"), f.Body)
		}
	}
}

// stompHead starts a frame, with headers given as name and value in turn.
func stompHead(command wire.Command, version wire.Version, headers ...string) []byte {
	buf := wire.AppendCommand(nil, command)
	for i := 0; i < len(headers); i += 2 {
		buf = wire.AppendHeader(buf, version, headers[i], headers[i+1])
	}
	return buf
}

func callSTOMP(c *conn, head []byte, reply wire.Command) error {
	if err := c.write(wire.AppendEnd(head)); err != nil {
		return err
	}
	_, err := readSTOMP(c).next(reply)
	return err
}

func (t *trial) dialSTOMP() (*conn, error) {
	e := t.target.others[t.scheme]
	c, err := e.connect(t.ctx, t.opts, &t.reads)
	if err != nil {
		return nil, err
	}
	if t.scheme == schemeWebSocket {
		if err := upgrade(c, e); err != nil {
			return nil, fmt.Errorf("open a WebSocket to %s: %w", e.address, err)
		}
	}
	c.goodbye = wire.AppendEnd(stompHead(wire.Disconnect, wire.V12, "receipt", goodbyeReceipt))
	login := stompHead(wire.Connect, wire.V10, "accept-version", "1.2", "host", e.vhost, "login", e.user, "passcode", e.password)
	if err := callSTOMP(c, login, wire.Connected); err != nil {
		return nil, fmt.Errorf("log in to %s: %w", e.address, err)
	}
	return c, nil
}

func (l lane) destination() string { return "/amq/queue/" + l.queues[0] }

func (overSTOMP) openPublisher(p *publisher) (err error) {
	p.heads = []head{{bytes: wire.AppendLength(stompHead(wire.Send, wire.V12, "destination", p.destination()), p.bodies.size)}}
	p.conn, err = p.t.dialSTOMP()
	return err
}

func (overSTOMP) appendMessages(buf []byte, p *publisher, first, end int64) []byte {
	for n := first; n < end; n++ {
		buf = append(p.bodies.append(append(buf, p.heads[0].bytes...), n), 0)
	}
	return buf
}

// readConfirms has only the goodbye's receipt, or an error, to wait for.
func (overSTOMP) readConfirms(p *publisher) error {
	f, err := readSTOMP(p.conn).next(wire.Receipt)
	if err != nil {
		return err
	}
	return fmt.Errorf("the receipt %q was not asked for", f.Text("receipt-id"))
}

func (overSTOMP) openConsumer(c *consumer) (err error) {
	c.conn, err = c.t.dialSTOMP()
	return err
}

func (overSTOMP) subscribe(c *consumer) error {
	return callSTOMP(c.conn, stompHead(wire.Subscribe, wire.V12, "id", "a", "destination", c.destination(), "receipt", "subscribed"), wire.Receipt)
}

func (overSTOMP) readDeliveries(c *consumer) error {
	for r := readSTOMP(c.conn); ; {
		f, err := r.next(wire.Message)
		if err != nil {
			return err
		}
		n, err := c.bodies.check(f.Body)
		if err != nil {
			return err
		}
		if err := c.accept(0, n); err != nil {
			return err
		}
	}
}
