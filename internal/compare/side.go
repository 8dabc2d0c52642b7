package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core/message"
)

// placeholder starts every name in a script. Each side puts a random prefix of the
// same length in its place, so runs can share a broker and touch nothing else.
const placeholder = "compare-________-"

const sentinel = placeholder + "sentinel"

// side is one broker during one run.
type side struct {
	clients []*client
	probe   *client // counts messages and cleans up

	hasSentinel bool
	counts      []*wire.QueueDeclareOk // of the queues that exist and are not exclusive
	gone        []string
}

func openSide(url string) (*side, error) {
	uri, err := amqp091.ParseURI(url)
	if err != nil {
		return nil, err
	}
	if uri.Scheme != "amqp" {
		return nil, fmt.Errorf("got scheme %q, want amqp", uri.Scheme)
	}
	prefix := "compare-" + rand.Text()[:8] + "-"
	var all []*client
	for range clientCount + 1 {
		c, err := dial(uri, prefix)
		if all = append(all, c); err != nil {
			for _, c := range all {
				c.drop()
			}
			return nil, err
		}
	}
	return &side{probe: all[0], clients: all[1:]}, nil
}

// close deletes all that a script can have made.
func (s *side) close() error {
	var errs []error
	for _, c := range s.clients {
		errs = append(errs, c.close())
	}
	// A step that failed may have left the probe in the middle of a call.
	if err := s.probe.connect(); err != nil {
		return err
	}
	for _, name := range append(slices.Clone(queueNames), sentinel) {
		_, err := s.probe.call(&wire.QueueDelete{Queue: name})
		errs = append(errs, err)
	}
	for _, name := range exchangeNames {
		_, err := s.probe.call(&wire.ExchangeDelete{Exchange: name})
		errs = append(errs, err)
	}
	return errors.Join(append(errs, s.probe.close())...)
}

// do sends a step and waits for its answer, if it has one.
func (s *side) do(st step, confirming bool) (err error) {
	for _, c := range s.clients {
		c.heard = nil
	}
	c := s.clients[st.client]
	switch st.method.(type) {
	case *wire.BasicPublish:
		if err = c.send(st.packet); err == nil && confirming {
			_, err = c.await(isConfirm)
		}
	case *wire.BasicAck, *wire.BasicNack, *wire.BasicReject:
		err = c.send(st.packet)
	default:
		_, err = c.call(st.method)
	}
	return err
}

// settle waits until a step has had all its effects. In RabbitMQ each channel and
// queue is a process, so it makes round trips through all of them until nothing changes.
func (s *side) settle(m *model, pause time.Duration) error {
	var last []string
	for round := 0; ; round++ {
		time.Sleep(pause)
		for _, c := range s.clients {
			if err := c.sync(); err != nil {
				return err
			}
		}
		if m.has("quorum") {
			if err := s.flushRaftLog(); err != nil {
				return err
			}
		}
		if err := s.count(m); err != nil {
			return err
		}
		seen := s.observe(m)
		if round > 0 && slices.Equal(seen, last) {
			return nil
		}
		last = seen
	}
}

// flushRaftLog waits for what RabbitMQ's quorum queues are writing. They share one
// log, so a confirm from a queue of our own comes after all of that.
func (s *side) flushRaftLog() error {
	if !s.hasSentinel {
		s.hasSentinel = true
		args := message.Table(nil).Append("x-queue-type", message.String("quorum"))
		if _, err := s.probe.call(&wire.QueueDeclare{Queue: sentinel, Durable: true, Arguments: args}); err != nil {
			return err
		}
	}
	if _, err := s.probe.call(&wire.ConfirmSelect{}); err != nil {
		return err
	}
	if err := s.probe.send(packet{method: &wire.BasicPublish{RoutingKey: sentinel}}); err != nil {
		return err
	}
	_, err := s.probe.await(isConfirm)
	return err
}

func (s *side) count(m *model) error {
	s.counts, s.gone, s.probe.heard = nil, nil, nil
	for _, name := range queueNames {
		if m.queues[name] == nil {
			continue
		}
		reply, err := s.probe.call(&wire.QueueDeclare{Queue: name, Passive: true})
		if err != nil {
			return err
		}
		switch reply := reply.(type) {
		case *wire.QueueDeclareOk:
			s.counts = append(s.counts, reply)
		case *wire.ChannelClose:
			if reply.ReplyCode == wire.NotFound {
				s.gone = append(s.gone, name)
			}
		}
	}
	return nil
}

// observe lists all that the current step has led to.
func (s *side) observe(m *model) (lines []string) {
	for i, c := range s.clients {
		heard := slices.Clone(c.heard)
		slices.SortStableFunc(heard, byLane)
		for _, p := range heard {
			lines = append(lines, fmt.Sprintf("client %d gets %s", i, m.blur(p)))
		}
	}
	for _, count := range s.counts {
		lines = append(lines, "count: "+m.blur(packet{method: count}).String())
	}
	for _, name := range s.gone {
		lines = append(lines, "gone: "+short(name))
	}
	return lines
}

// lane is a kind of packet. Order within a lane is compared; between lanes it is a race.
type lane int

const (
	replies lane = iota
	confirms
	deliveries
)

func laneOf(id wire.MethodID) lane {
	switch id {
	case wire.BasicReturnID, wire.BasicAckID, wire.BasicNackID:
		return confirms
	case wire.BasicDeliverID, wire.BasicCancelID:
		return deliveries
	}
	return replies
}

// byLane also puts cancels last and in order of tag, since they come in any order.
func byLane(a, b packet) int {
	cancelled := func(p packet) string {
		if m, ok := p.method.(*wire.BasicCancel); ok {
			return m.ConsumerTag
		}
		return ""
	}
	return cmp.Or(cmp.Compare(laneOf(a.method.ID()), laneOf(b.method.ID())), cmp.Compare(cancelled(a), cancelled(b)))
}
