package bench

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync"

	"github.com/warrenmq/warren/amqp/wire"
)

const ceilingName = "ceiling"

// relay is the least that the load can talk to, and so shows the load's own limit. It says yes to
// everything and turns each publish straight into a delivery: no queue, prefetch, routing or disk.
// It relies on the shape of a lane, in which a publisher always feeds the same connections.
type relay struct {
	listener net.Listener
	cancel   context.CancelFunc
	wg       sync.WaitGroup

	mu    sync.Mutex
	bound map[string][]string   // the queues of each exchange
	subs  map[string]subscriber // of each queue
}

type subscriber struct {
	conn *conn
	tag  string
}

func startRelay() (*relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	return serveRelay(listener), nil
}

func serveRelay(listener net.Listener) *relay {
	ctx, cancel := context.WithCancel(context.Background())
	r := &relay{listener: listener, cancel: cancel, bound: map[string][]string{}, subs: map[string]subscriber{}}
	r.wg.Go(func() {
		for {
			sock, err := listener.Accept()
			if err != nil {
				return
			}
			r.wg.Go(func() {
				c := &relayConn{conn: newConn(ctx, sock), relay: r}
				defer c.drop()
				_ = c.serve() // the load sees the closed socket, and reports it
			})
		}
	})
	return r
}

func (r *relay) target() Target {
	return Target{Name: ceilingName, endpoint: endpoint{address: r.listener.Addr().String()}}
}

func (r *relay) stop() {
	_ = r.listener.Close()
	r.cancel()
	r.wg.Wait()
}

// subscribers returns those of a queue, or of all the queues of an exchange.
func (r *relay) subscribers(name string) (subs []subscriber) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, queue := range append([]string{name}, r.bound[name]...) {
		if sub, ok := r.subs[queue]; ok {
			subs = append(subs, sub)
		}
	}
	return subs
}

type relayConn struct {
	*conn
	relay *relay

	routes   map[string][]subscriber
	lastName []byte
	subs     []subscriber // of lastName

	out       []byte // deliveries
	whole     int    // how much of out is whole messages
	confirm   bool
	published uint64
	confirmed uint64
}

func (c *relayConn) serve() error {
	if _, err := io.ReadFull(c.sock, make([]byte, len(wire.ProtocolHeader))); err != nil {
		return err
	}
	c.beforeRead, c.routes = c.flush, map[string][]subscriber{}
	err := c.write(wire.ConnectionStart{VersionMinor: 9, Mechanisms: "PLAIN", Locales: "en_US"}.Append(nil, 0))
	for err == nil {
		var id wire.MethodID
		var args []byte
		switch id, args, err = c.method(); {
		case err != nil, id == wire.BasicAckID, id == wire.ConnectionTuneOkID:
		case id == wire.BasicPublishID:
			err = c.forward(args)
		default:
			err = c.answer(id, args)
		}
	}
	return err
}

func (c *relayConn) answer(id wire.MethodID, args []byte) error {
	request, err := wire.DecodeMethod(id, args)
	if err != nil {
		return err
	}
	reply, on := c.apply(request), uint16(channel)
	if reply == nil {
		return unexpected(id, args)
	}
	if id.Class() == wire.ConnectionOpenID.Class() {
		on = 0
	}
	return errors.Join(c.flush(), c.write(reply.Append(nil, on)))
}

func (c *relayConn) apply(request wire.Method) (reply wire.Method) {
	r := c.relay
	r.mu.Lock()
	defer r.mu.Unlock()
	switch m := request.(type) {
	case *wire.QueueBind:
		if !slices.Contains(r.bound[m.Exchange], m.Queue) {
			r.bound[m.Exchange] = append(r.bound[m.Exchange], m.Queue)
		}
	case *wire.BasicConsume:
		r.subs[m.Queue] = subscriber{c.conn, m.ConsumerTag}
	case *wire.QueueDelete:
		delete(r.subs, m.Queue)
	case *wire.ExchangeDelete:
		delete(r.bound, m.Exchange)
	case *wire.ConfirmSelect:
		c.confirm = true
	}
	return replies[request.ID()]
}

var replies = map[wire.MethodID]wire.Method{
	wire.ConnectionStartOkID: &wire.ConnectionTune{FrameMax: frameMax},
	wire.ConnectionOpenID:    &wire.ConnectionOpenOk{},
	wire.ConnectionCloseID:   &wire.ConnectionCloseOk{},
	wire.ChannelOpenID:       &wire.ChannelOpenOk{},
	wire.ExchangeDeclareID:   &wire.ExchangeDeclareOk{},
	wire.ExchangeDeleteID:    &wire.ExchangeDeleteOk{},
	wire.QueueDeclareID:      &wire.QueueDeclareOk{},
	wire.QueueBindID:         &wire.QueueBindOk{},
	wire.QueueDeleteID:       &wire.QueueDeleteOk{},
	wire.BasicQosID:          &wire.BasicQosOk{},
	wire.BasicConsumeID:      &wire.BasicConsumeOk{},
	wire.ConfirmSelectID:     &wire.ConfirmSelectOk{},
}

func (c *relayConn) forward(args []byte) error {
	route, _, _, err := wire.ParsePublish(args)
	if err != nil {
		return err
	}
	name := route.Exchange()
	if len(name) == 0 {
		name = route.Key()
	}
	if !bytes.Equal(name, c.lastName) {
		if c.subs = c.routes[string(name)]; c.subs == nil {
			c.subs = c.relay.subscribers(string(name))
			c.routes[string(name)] = c.subs
		}
		c.lastName = append(c.lastName[:0], name...)
	}
	var tag string // with no subscriber, the message goes nowhere
	if len(c.subs) > 0 {
		tag = c.subs[0].tag
	}
	if c.published == 1 { // no sooner, as churn publishes only once
		c.readInBatches(c.flush)
	}
	c.out = wire.AppendDeliver(c.out, channel, tag, c.published+1, false, route)
	header, err := c.frame(wire.FrameHeader)
	if err != nil {
		return err
	}
	left, _, err := wire.ParseHeader(header)
	c.out = wire.Frame{Type: wire.FrameHeader, Channel: channel, Payload: header}.Append(c.out)
	for left > 0 && err == nil {
		var body []byte
		body, err = c.frame(wire.FrameBody)
		c.out = wire.Frame{Type: wire.FrameBody, Channel: channel, Payload: body}.Append(c.out)
		left -= min(left, uint64(len(body)))
	}
	c.whole = len(c.out)
	c.published++
	return err
}

func (c *relayConn) flush() error {
	if c.whole > 0 {
		for _, sub := range c.subs {
			if err := sub.conn.write(c.out[:c.whole]); err != nil {
				return err
			}
		}
		c.out, c.whole = append(c.out[:0], c.out[c.whole:]...), 0
	}
	if !c.confirm || c.confirmed == c.published {
		return nil
	}
	c.confirmed = c.published
	return c.write(wire.AppendAck(nil, channel, c.confirmed, true))
}
