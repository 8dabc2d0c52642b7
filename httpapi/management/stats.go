package management

import (
	"math"
	"strconv"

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

// orNull is for the texts that RabbitMQ gives as null when there is none.
func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
