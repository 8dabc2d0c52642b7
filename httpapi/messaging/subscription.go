package messaging

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/httpapi/api"
	"github.com/warrenmq/warren/httpapi/internal/front"
)

const (
	// What waits for a reader that is slow or away. Past this the oldest is dropped.
	maxBacklog      = 10_000
	maxBacklogBytes = 16 << 20

	maxKeys = 64
)

// subscription is a private queue on an exchange, and the events lately made from
// it. Their ids are its own and their number. One request at a time reads it.
type subscription struct {
	*front.Link
	replay
	id, queue string
	owner     [sha256.Size]byte

	taken, missed uint64 // of the queue's messages

	// Guarded by subscriptions.mu.
	reader *call
	left   chan struct{} // closed when the reader has gone
	expiry *time.Timer
}

type exchangeEventParams struct {
	Keys []string `json:"key" doc:"A binding key, which can be repeated. The default, #, matches everything on a topic exchange."`
	eventParams
}

func exchangeEvents(c *call, p *exchangeEventParams, _ *none) (*api.Message, error) {
	if len(p.Keys) == 0 {
		p.Keys = []string{"#"}
	} else if len(p.Keys) > maxKeys {
		return nil, badRequest(`parameter "key" is given %d times: use at most %d, or a pattern`, len(p.Keys), maxKeys)
	}
	// Only the same request, by the same caller, resumes a subscription.
	owner := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q", c.token, c.R.Header.Get("Authorization"), c.vhost, c.name, p.Keys))
	lastID := c.lastEventID(&p.eventParams)
	id, number, _ := strings.Cut(lastID, ".")
	seen, _ := strconv.ParseUint(number, 10, 64)

	all := &c.server.subscriptions
	sub := all.resume(c, id, owner)
	if sub != nil {
		c.Close()
	} else {
		var err error
		if sub, err = c.subscribe(p.Keys, owner); err != nil {
			return nil, err
		}
		if seen = 0; lastID != "" {
			sub.record(nil)
		}
		all.add(c, sub)
	}
	c.Link = sub.Link
	defer func() {
		c.Link = nil
		all.leave(sub)
	}()
	sub.push(c.openEvents(&p.eventParams), seen)
	return nil, nil
}

func (c *call) subscribe(keys []string, owner [sha256.Size]byte) (*subscription, error) {
	args := message.Table(nil).Append("x-max-length", message.Int64(maxBacklog)).Append("x-max-length-bytes", message.Int64(maxBacklogBytes))
	queue, err := c.Session.DeclareSubscription(core.SubscriptionSpec{Exchange: c.name, Key: keys[0], MoreKeys: keys[1:], Args: args})
	if err != nil {
		return nil, err
	}
	c.Disown() // an abort is for this request alone
	if err := c.Session.Consume(core.ConsumerSpec{Queue: queue, NoAck: true}); err != nil {
		return nil, err
	}
	return &subscription{Link: c.Link, replay: c.server.replays.newReplay(), id: rand.Text(), queue: queue, owner: owner}, nil
}

// push sends the events after the one that the reader has seen, until either side ends.
func (s *subscription) push(stream *eventStream, seen uint64) {
	if seen < s.forgotten || seen > s.last() {
		seen = s.forgotten
		s.addGap(stream, seen)
	} else if seen == s.last() {
		stream.add("id: ", s.eventID(seen), "\n\n") // so that a reader can resume before its first message
	}
	for {
		s.collect()
		for ; seen < s.last(); seen++ {
			if m := s.recent[seen-s.forgotten].message; m == nil {
				s.addGap(stream, seen+1)
			} else {
				addEvent(stream, "", s.eventID(seen+1), new(present(m)))
			}
		}
		if s.forget(); stream.flush() != nil || !stream.wait(nil) {
			return
		}
	}
}

func (s *subscription) eventID(number uint64) string {
	return s.id + "." + strconv.FormatUint(number, 10)
}

func (s *subscription) addGap(stream *eventStream, number uint64) {
	addEvent(stream, "gap", s.eventID(number), &api.Gap{Reason: "messages may have been missed: the reader was away too long, or too slow"})
}

// collect makes events of what the queue has, after a gap if it has dropped any.
func (s *subscription) collect() {
	s.Pull()
	batch := s.Take()
	s.taken += uint64(len(batch))
	if gone := s.Session.Departed(s.queue); gone > s.taken+s.missed {
		s.missed = gone - s.taken
		s.record(nil)
	}
	s.Out.Flush()
	for _, d := range batch {
		s.record(d.Message)
	}
}
