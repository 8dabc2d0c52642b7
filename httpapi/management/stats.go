package management

import (
	"math"
	"strconv"
	"time"

	"github.com/warrenmq/warren/core"
)

// rate is per second. It is always written with a fraction, as RabbitMQ's are.
type rate float64

func (r rate) MarshalJSON() ([]byte, error) {
	rounded := math.Round(float64(r)*10) / 10
	if rounded == 0 || math.IsNaN(rounded) || math.IsInf(rounded, 0) {
		return noRate, nil
	}
	return strconv.AppendFloat(nil, rounded, 'f', 1, 64), nil
}

var noRate = []byte("0.0")

type details struct {
	Rate rate `json:"rate"`
}

// traffic holds the figures that queues, channels and vhosts all have.
type traffic struct {
	Publish             uint64  `json:"publish"`
	PublishDetails      details `json:"publish_details"`
	Deliver             uint64  `json:"deliver"`
	DeliverDetails      details `json:"deliver_details"`
	DeliverNoAck        uint64  `json:"deliver_no_ack"`
	DeliverNoAckDetails details `json:"deliver_no_ack_details"`
	Get                 uint64  `json:"get"`
	GetDetails          details `json:"get_details"`
	GetNoAck            uint64  `json:"get_no_ack"`
	GetNoAckDetails     details `json:"get_no_ack_details"`
	GetEmpty            uint64  `json:"get_empty"`
	GetEmptyDetails     details `json:"get_empty_details"`
	DeliverGet          uint64  `json:"deliver_get"`
	DeliverGetDetails   details `json:"deliver_get_details"`
	Redeliver           uint64  `json:"redeliver"`
	RedeliverDetails    details `json:"redeliver_details"`
	Ack                 uint64  `json:"ack"`
	AckDetails          details `json:"ack_details"`
}

// handedOut are the ways in which a message goes to a consumer.
var handedOut = []core.Event{core.Delivered, core.DeliveredNoAck, core.Got, core.GotNoAck}

func sum(t *core.Traffic, events ...core.Event) (count uint64, d details) {
	for _, e := range events {
		count, d.Rate = count+t.Count[e], d.Rate+rate(t.Rate[e])
	}
	return count, d
}

func rateOf(t *core.Traffic, events ...core.Event) rate {
	_, d := sum(t, events...)
	return d.Rate
}

func showTraffic(t *core.Traffic) (s traffic) {
	s.Publish, s.PublishDetails = sum(t, core.Published)
	s.Deliver, s.DeliverDetails = sum(t, core.Delivered)
	s.DeliverNoAck, s.DeliverNoAckDetails = sum(t, core.DeliveredNoAck)
	s.Get, s.GetDetails = sum(t, core.Got)
	s.GetNoAck, s.GetNoAckDetails = sum(t, core.GotNoAck)
	s.GetEmpty, s.GetEmptyDetails = sum(t, core.GotEmpty)
	s.DeliverGet, s.DeliverGetDetails = sum(t, handedOut...)
	s.Redeliver, s.RedeliverDetails = sum(t, core.Redelivered)
	s.Ack, s.AckDetails = sum(t, core.Acked)
	return s
}

type unroutable struct {
	Drop          uint64  `json:"drop_unroutable"`
	DropDetails   details `json:"drop_unroutable_details"`
	Return        uint64  `json:"return_unroutable"`
	ReturnDetails details `json:"return_unroutable_details"`
}

func showUnroutable(t *core.Traffic) (s unroutable) {
	s.Drop, s.DropDetails = sum(t, core.Dropped)
	s.Return, s.ReturnDetails = sum(t, core.Returned)
	return s
}

// messageStats adds what only publishers have.
type messageStats struct {
	traffic
	unroutable
	Confirm        uint64  `json:"confirm"`
	ConfirmDetails details `json:"confirm_details"`
}

func showStats(t *core.Traffic) messageStats {
	s := messageStats{traffic: showTraffic(t), unroutable: showUnroutable(t)}
	s.Confirm, s.ConfirmDetails = sum(t, core.Confirmed)
	return s
}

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

// growth is how fast lengths change, by what comes and goes. Purges are not in it.
type growth struct{ all, unacked rate }

func (g *growth) add(q *core.Traffic) {
	g.all += rateOf(q, core.Published) -
		rateOf(q, core.Acked, core.DeliveredNoAck, core.GotNoAck, core.Expired, core.Overflowed, core.Rejected, core.OverDeliveryLimit)
	g.unacked += rateOf(q, core.Delivered, core.Got) - rateOf(q, core.Acked, core.Redelivered, core.Rejected, core.OverDeliveryLimit)
}

func (c *call) growthIn(vhost string) (g growth) {
	for _, q := range c.broker.Queues(vhost) {
		t := q.Traffic()
		g.add(&t)
	}
	return g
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

// orNull is for the texts that RabbitMQ gives as null when there is none.
func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
