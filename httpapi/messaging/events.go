package messaging

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/httpapi/api"
)

type eventParams struct {
	Heartbeat   api.Duration `json:"heartbeat" default:"45s" minimum:"1s" maximum:"1d" doc:"Send a comment after this much silence, so that proxies keep the stream open."`
	LastEventID string       `json:"last_event_id" doc:"Stands in for the Last-Event-ID header."`
}

func (c *call) lastEventID(p *eventParams) string {
	return cmp.Or(c.R.Header.Get("Last-Event-ID"), p.LastEventID)
}

// eventStream is a response of server-sent events. It holds a buffer only while
// it has something to send.
type eventStream struct {
	call      *call
	pending   *buffer
	interval  time.Duration
	heartbeat *time.Timer
}

func (c *call) openEvents(p *eventParams) *eventStream {
	h := c.W.Header()
	h.Set("Content-Type", "text/event-stream")
	h["Cache-Control"] = noStore
	h.Set("X-Accel-Buffering", "no") // or nginx holds events back
	c.W.WriteHeader(http.StatusOK)
	interval := time.Duration(p.Heartbeat)
	// With a buffer, the first flush sends the headers even if there is no event.
	return &eventStream{call: c, pending: newBuffer(), interval: interval, heartbeat: time.NewTimer(interval)}
}

func (s *eventStream) add(lines ...string) {
	if s.pending == nil {
		s.pending = newBuffer()
	}
	for _, part := range lines {
		s.pending.data = append(s.pending.data, part...)
	}
}

// addEvent takes a name and an id, either of which may be empty, that the broker
// chose. All that a client wrote is within the data, which is one line of JSON.
func addEvent[T any](s *eventStream, name, id string, data *T) {
	if name != "" {
		s.add("event: ", name, "\n")
	}
	if id != "" {
		s.add("id: ", id, "\n")
	}
	s.add("data: ")
	s.pending.data = append(appendJSON(s.pending.data, data), "\n\n"...)
}

func (s *eventStream) flush() error {
	if s.pending == nil {
		return nil
	}
	err := s.call.Send(s.pending.data)
	s.pending.free()
	s.pending = nil
	s.heartbeat.Reset(s.interval)
	return err
}

// wait returns when there may be something to send, and reports whether the stream goes on.
func (s *eventStream) wait(changed <-chan struct{}) bool {
	if err := s.call.Err; err != nil {
		s.fail(err)
		return false
	}
	if s.call.Aborted() {
		return false
	}
	quiet, err := s.call.wait(s.heartbeat.C, changed)
	if quiet {
		s.add(":\n\n")
	}
	return err == nil
}

// fail tells the client why its stream ends.
func (s *eventStream) fail(err error) {
	addEvent(s, "problem", "", s.call.server.explain(err))
	_ = s.flush() // it ends either way
}

type queueEventParams struct {
	Prefetch int `json:"prefetch" default:"10" minimum:"1" maximum:"1000" doc:"The most messages that are unsettled at once."`
	consumeParams
	eventParams
}

func queueEvents(c *call, p *queueEventParams, _ *none) (*api.Message, error) {
	alone := c.readsAlone(&p.consumeParams)
	if last, err := strconv.ParseUint(c.lastEventID(&p.eventParams), 10, 62); alone && err == nil {
		p.Offset = strconv.FormatUint(last+1, 10)
	}
	spec := p.spec(c.name)
	if alone {
		spec.NoAck, spec.Lease = true, 0
	}
	c.Session.SetPrefetch(p.Prefetch, false)
	if err := c.Session.Consume(spec); err != nil {
		return nil, err
	}
	for stream := c.openEvents(&p.eventParams); ; {
		c.Pull()
		taken := c.Take()
		for _, d := range taken {
			shown, id := presentDelivery(d), ""
			header, _ := message.Table(shown.Headers).Get(offsetArg)
			if offset, ok := header.Int(); ok && alone {
				id = strconv.FormatInt(offset, 10)
			}
			addEvent(stream, "", id, &shown)
		}
		if c.R.Context().Err() != nil || stream.flush() != nil {
			c.Stop()
			c.Release(c.name, taken)
			return nil, nil
		}
		if !stream.wait(nil) {
			return nil, nil
		}
	}
}
