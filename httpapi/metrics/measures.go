package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/warrenmq/warren/core"
)

// figures are those of one queue, exchange or channel, or their sums.
type figures struct {
	core.Depth
	events [len(core.Traffic{}.Count)]uint64
}

// measure is a metric that is read from figures.
type measure struct {
	name, help string
	kind       prometheus.ValueType
	value      func(*figures) float64
}

func level[N int | int64](name, help string, value func(*figures) N) measure {
	return measure{name, help, prometheus.GaugeValue, func(f *figures) float64 { return float64(value(f)) }}
}

func count(name, help string, events ...core.Event) measure {
	return measure{name, help, prometheus.CounterValue, func(f *figures) (sum float64) {
		for _, event := range events {
			sum += float64(f.events[event])
		}
		return sum
	}}
}

// What RabbitMQ counts under several names.
const (
	helpPublished      = "Messages that publishers sent."
	helpConfirmed      = "Publishes that were confirmed."
	helpDropped        = "Messages that reached no queue and were dropped."
	helpReturned       = "Mandatory messages that reached no queue and were sent back."
	helpDelivered      = "Deliveries to consumers that ack."
	helpDeliveredNoAck = "Deliveries to consumers that do not ack."
	helpGot            = "Messages fetched with a get, to be acked."
	helpGotNoAck       = "Messages fetched with a get, with no ack."
	helpGotEmpty       = "Gets that found no message."
	helpRedelivered    = "Deliveries of a message that was delivered before."
	helpAcked          = "Messages that were acked."
	helpUnacked        = "Messages delivered and not yet settled."
	helpConsumers      = "Consumers now subscribed."
)

func unacked(f *figures) int   { return f.Unacked }
func consumers(f *figures) int { return f.Consumers }

var globalMeasures = []measure{
	level("rabbitmq_consumers", helpConsumers, consumers),
	level("rabbitmq_global_consumers", helpConsumers, consumers),
	count("rabbitmq_global_messages_received_total", helpPublished, core.Published),
	count("rabbitmq_global_messages_routed_total", "Messages that reached a queue.", core.Routed),
	count("rabbitmq_global_messages_confirmed_total", helpConfirmed, core.Confirmed),
	count("rabbitmq_global_messages_unroutable_dropped_total", helpDropped, core.Dropped),
	count("rabbitmq_global_messages_unroutable_returned_total", helpReturned, core.Returned),
	count("rabbitmq_global_messages_delivered_total", "Deliveries of every kind.", core.Delivered, core.DeliveredNoAck, core.Got, core.GotNoAck),
	count("rabbitmq_global_messages_delivered_consume_manual_ack_total", helpDelivered, core.Delivered),
	count("rabbitmq_global_messages_delivered_consume_auto_ack_total", helpDeliveredNoAck, core.DeliveredNoAck),
	count("rabbitmq_global_messages_delivered_get_manual_ack_total", helpGot, core.Got),
	count("rabbitmq_global_messages_delivered_get_auto_ack_total", helpGotNoAck, core.GotNoAck),
	count("rabbitmq_global_messages_get_empty_total", helpGotEmpty, core.GotEmpty),
	count("rabbitmq_global_messages_redelivered_total", helpRedelivered, core.Redelivered),
	count("rabbitmq_global_messages_acknowledged_total", helpAcked, core.Acked),
	count("rabbitmq_global_messages_dead_lettered_expired_total", "Messages that expired, dead-lettered or dropped.", core.Expired),
	count("rabbitmq_global_messages_dead_lettered_maxlen_total", "Messages over a length limit, dead-lettered or dropped.", core.Overflowed),
	count("rabbitmq_global_messages_dead_lettered_rejected_total", "Messages that were rejected, dead-lettered or dropped.", core.Rejected),
	count("rabbitmq_global_messages_dead_lettered_delivery_limit_total", "Messages over a delivery limit, dead-lettered or dropped.", core.OverDeliveryLimit),
}

var queueMeasures = []measure{
	level("rabbitmq_queue_messages", "Messages that are ready or unacked.", func(f *figures) int { return f.Ready + f.Unacked }),
	level("rabbitmq_queue_messages_ready", "Messages that can be delivered now.", func(f *figures) int { return f.Ready }),
	level("rabbitmq_queue_messages_ready_bytes", "The size of the ready messages' bodies.", func(f *figures) int64 { return f.ReadyBytes }),
	level("rabbitmq_queue_messages_unacked", helpUnacked, unacked),
	level("rabbitmq_queue_consumers", helpConsumers, consumers),
	level("warren_queue_messages_delayed", "Messages that wait for their time, or for a retry.", func(f *figures) int { return f.Delayed }),
	count("rabbitmq_queue_messages_delivered_ack_total", helpDelivered, core.Delivered),
	count("rabbitmq_queue_messages_delivered_total", helpDeliveredNoAck, core.DeliveredNoAck),
	count("rabbitmq_queue_get_ack_total", helpGot, core.Got),
	count("rabbitmq_queue_get_total", helpGotNoAck, core.GotNoAck),
	count("rabbitmq_queue_get_empty_total", helpGotEmpty, core.GotEmpty),
	count("rabbitmq_queue_messages_redelivered_total", helpRedelivered, core.Redelivered),
	count("rabbitmq_queue_messages_acked_total", helpAcked, core.Acked),
	count("warren_queue_messages_dead_total", "Messages that expired, overflowed, were rejected or ran out of deliveries.",
		core.Expired, core.Overflowed, core.Rejected, core.OverDeliveryLimit),
}

// arrivals has no sum, as the broker's totals count a message once however many queues it reaches.
var arrivals = count("rabbitmq_queue_messages_published_total", "Messages that reached the queue.", core.Published)

var exchangeMeasures = []measure{
	count("rabbitmq_exchange_messages_published_total", helpPublished, core.Published),
	count("rabbitmq_exchange_messages_unroutable_dropped_total", helpDropped, core.Dropped),
	count("rabbitmq_exchange_messages_unroutable_returned_total", helpReturned, core.Returned),
}

var channelMeasures = []measure{
	level("rabbitmq_channel_consumers", helpConsumers, consumers),
	level("rabbitmq_channel_messages_unacked", helpUnacked, unacked),
	count("rabbitmq_channel_messages_published_total", helpPublished, core.Published),
	count("rabbitmq_channel_messages_confirmed_total", helpConfirmed, core.Confirmed),
	count("rabbitmq_channel_messages_unroutable_dropped_total", helpDropped, core.Dropped),
	count("rabbitmq_channel_messages_unroutable_returned_total", helpReturned, core.Returned),
	count("rabbitmq_channel_messages_delivered_ack_total", helpDelivered, core.Delivered),
	count("rabbitmq_channel_messages_delivered_total", helpDeliveredNoAck, core.DeliveredNoAck),
	count("rabbitmq_channel_get_ack_total", helpGot, core.Got),
	count("rabbitmq_channel_get_total", helpGotNoAck, core.GotNoAck),
	count("rabbitmq_channel_get_empty_total", helpGotEmpty, core.GotEmpty),
	count("rabbitmq_channel_messages_redelivered_total", helpRedelivered, core.Redelivered),
	count("rabbitmq_channel_messages_acked_total", helpAcked, core.Acked),
}

func collectTotals(out sink, t *core.Totals) {
	out.gauge("rabbitmq_connections", "Open AMQP and STOMP connections.", float64(t.Connections))
	out.gauge("rabbitmq_channels", "Open channels.", float64(t.Channels))
	out.gauge("rabbitmq_queues", "Queues in all vhosts.", float64(t.Queues))
	out.gauge("warren_exchanges", "Exchanges in all vhosts.", float64(t.Exchanges))
	out.gauge("warren_queues_unattended", "Queues with ready messages and no consumer.", float64(t.Unattended))
	out.counter("rabbitmq_connections_opened_total", "Connections that were opened.", float64(t.Opened))
	out.counter("rabbitmq_connections_closed_total", "Connections that have ended.", float64(t.Closed))
	out.counter("rabbitmq_channels_opened_total", "Channels that were opened.", float64(t.ChannelsOpened))
	out.counter("rabbitmq_channels_closed_total", "Channels that have ended.", float64(t.ChannelsClosed))
	out.counter("rabbitmq_queues_declared_total", "Declarations of a queue, new or not.", float64(t.QueuesDeclared))
	out.counter("rabbitmq_queues_created_total", "Queues that were created.", float64(t.QueuesCreated))
	out.counter("rabbitmq_queues_deleted_total", "Queues that were deleted.", float64(t.QueuesDeleted))
}
