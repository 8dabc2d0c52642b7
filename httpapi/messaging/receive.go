package messaging

import (
	"cmp"
	"net/http"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/httpapi/api"
	"github.com/warrenmq/warren/httpapi/internal/front"
)

const offsetArg = "x-stream-offset"

type consumeParams struct {
	Lease  api.Duration `json:"lease" default:"30s" minimum:"1ms" maximum:"12h" doc:"How long a message may stay unsettled before it goes back to its queue."`
	Group  string       `json:"group" doc:"On a stream: share it with this consumer group, whose position the broker keeps."`
	Offset string       `json:"offset" doc:"On a stream: where to start. first, last, next (the default), an offset, or a time."`
}

type waitParams struct {
	Wait api.Duration `json:"wait" default:"0s" minimum:"0s" maximum:"60s" doc:"How long to wait."`
}

type receiveParams struct {
	Max int `json:"max" default:"1" minimum:"1" maximum:"1000" doc:"The most messages to take."`
	waitParams
	consumeParams
}

func (p *consumeParams) spec(queue string) core.ConsumerSpec {
	spec := core.ConsumerSpec{Queue: queue, Lease: time.Duration(p.Lease)}
	if p.Group != "" {
		spec.Args = spec.Args.Append("x-stream-group", message.String(p.Group))
	}
	if at, err := parseTime(p.Offset); err == nil {
		spec.Args = spec.Args.Append(offsetArg, message.Time(uint64(max(time.Time(at).Unix(), 0))))
	} else if p.Offset != "" {
		spec.Args = spec.Args.Append(offsetArg, message.String(p.Offset))
	}
	return spec
}

// readsAlone reports whether the call reads a stream outside any group, and so
// has nothing to settle.
func (c *call) readsAlone(p *consumeParams) bool {
	args, _ := c.Session.QueueArgs(c.name) // Consume says what is wrong
	kind, _ := args.Get("x-queue-type")
	return p.Group == "" && kind.Equal(message.String("stream"))
}

func receive(c *call, p *receiveParams, req *api.ReceiveRequest) (*api.Received, error) {
	var received api.Received
	if len(req.Ack) > 0 {
		settled, err := settle(c, nil, &api.SettleRequest{Ack: req.Ack})
		if err != nil {
			return nil, err
		}
		received.Unknown = settled.Unknown
	}
	spec, alone := p.spec(c.name), c.readsAlone(&p.consumeParams)
	spec.Poll = true
	c.Session.SetPrefetch(p.Max, false)
	if err := c.Session.Consume(spec); err != nil {
		return nil, err
	}
	err := c.awaitDeliveries(time.Duration(p.Wait))
	c.Stop()
	taken := c.Take()
	if len(taken) == 0 && err != nil {
		return nil, err
	}
	received.Messages = make([]api.Message, len(taken))
	for i, d := range taken {
		if alone {
			d.Lease = nil
		}
		received.Messages[i] = presentDelivery(d)
	}
	if c.R.Context().Err() != nil {
		c.Release(c.name, taken)
		return nil, front.ErrHungUp
	}
	if answer(c, http.StatusOK, &received) != nil {
		c.Release(c.name, taken)
	}
	return nil, nil
}

// awaitDeliveries returns once the poll has its one batch, or the consumer has started and the time is up.
func (c *call) awaitDeliveries(wait time.Duration) (err error) {
	var timer <-chan time.Time
	for over := wait == 0; err == nil; {
		if c.Pull(); len(c.Deliveries) > 0 || c.Err != nil || c.Started && over {
			break
		}
		if timer == nil && !over {
			timer = time.After(wait)
		}
		var timeUp bool
		timeUp, err = c.wait(timer, nil)
		over = over || timeUp
	}
	return cmp.Or(err, c.Err)
}
