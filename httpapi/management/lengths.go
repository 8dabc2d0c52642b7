package management

import (
	"sync"
	"time"

	"github.com/warrenmq/warren/core"
)

type lengths struct {
	Messages        int           `json:"messages"`
	MessagesDetails lengthDetails `json:"messages_details"`
	Ready           int           `json:"messages_ready"`
	ReadyDetails    lengthDetails `json:"messages_ready_details"`
	Unacked         int           `json:"messages_unacknowledged"`
	UnackedDetails  lengthDetails `json:"messages_unacknowledged_details"`
	Delayed         int           `json:"messages_delayed"`
}

type lengthDetails struct {
	Rate    rate     `json:"rate"`
	Samples []sample `json:"samples,omitempty"`
}

type sample struct {
	Sample    int   `json:"sample"`
	Timestamp int64 `json:"timestamp"`
}

// growth is how fast lengths change.
type growth struct{ all, unacked rate }

// growthOf works it out from what comes to one queue and goes. Purges are not in it.
func growthOf(q *core.Traffic) growth {
	return growth{
		all: rateOf(q, core.Published) -
			rateOf(q, core.Acked, core.DeliveredNoAck, core.GotNoAck, core.Expired, core.Overflowed, core.Rejected, core.OverDeliveryLimit),
		unacked: rateOf(q, core.Delivered, core.Got) - rateOf(q, core.Acked, core.Redelivered, core.Rejected, core.OverDeliveryLimit),
	}
}

// readings are vhosts' lengths when they were last asked for. A vhost's traffic
// does not tell its growth, as one publish may reach any number of queues.
type readings struct {
	mu      sync.Mutex
	byVHost map[string][2]reading // the older first
}

type reading struct {
	at    time.Time
	depth core.Depth
}

const readingStep = 2500 * time.Millisecond

// growth returns the change since an earlier reading; none at the first.
func (r *readings) growth(vhost string, now reading) growth {
	r.mu.Lock()
	defer r.mu.Unlock()
	last, known := r.byVHost[vhost]
	if !known {
		last = [2]reading{now, now}
	} else if now.at.Sub(last[1].at) >= readingStep {
		last = [2]reading{last[1], now}
	}
	r.byVHost[vhost] = last
	seconds := rate(max(now.at.Sub(last[0].at), readingStep).Seconds())
	unacked := rate(now.depth.Unacked-last[0].depth.Unacked) / seconds
	return growth{rate(now.depth.Ready-last[0].depth.Ready)/seconds + unacked, unacked}
}

func (r *readings) forget(vhost string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byVHost, vhost)
}

// totals sums up one vhost or, for "", all.
func (c *call) totals(vhost string) (core.Totals, growth) {
	t := c.broker.Totals(vhost)
	return t, c.readings.growth(vhost, reading{time.Now(), t.Depth})
}

func (c *call) showLengths(d core.Depth, g growth) lengths {
	// No history is kept, so whoever asks for it gets the present.
	show := func(length int, r rate) lengthDetails {
		if c.query.Has("lengths_age") {
			return lengthDetails{r, []sample{{length, time.Now().UnixMilli()}}}
		}
		return lengthDetails{Rate: r}
	}
	all := d.Ready + d.Unacked
	return lengths{all, show(all, g.all), d.Ready, show(d.Ready, g.all-g.unacked), d.Unacked, show(d.Unacked, g.unacked), d.Delayed}
}
