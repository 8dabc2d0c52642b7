package core

import (
	"maps"
	"slices"
	"time"
)

// Totals sum up a vhost, or the broker.
type Totals struct {
	Queues, Exchanges, Connections, Channels int
	Depth
	Unattended int // queues that have ready messages and no consumer

	// Since the broker started.
	Traffic                                      Traffic
	Opened, Closed                               uint64 // connections
	ChannelsOpened, ChannelsClosed               uint64
	QueuesDeclared, QueuesCreated, QueuesDeleted uint64
}

// Totals visits each queue of one vhost or, for "", of all.
func (b *Broker) Totals(vhost string) (t Totals) {
	vhosts := b.vhostsNamed(vhost)
	if vhost == "" {
		// Together, so that a vhost that is being deleted counts once.
		b.mu.RLock()
		t, vhosts = b.departed, slices.AppendSeq(vhosts[:0], maps.Values(b.vhosts))
		b.mu.RUnlock()
	}
	for _, v := range vhosts {
		v.mu.RLock()
		history, queues := v.historyLocked(time.Now().UnixMilli()), v.namedQueuesLocked()
		t.Exchanges += len(v.exchanges)
		for _, x := range v.exchanges {
			if x.delayed != nil {
				t.Delayed += Queue{x.delayed}.Depth().Delayed
			}
		}
		v.mu.RUnlock()
		t.addHistory(&history)
		t.Queues += len(queues)
		for _, q := range queues {
			d := q.Depth()
			t.Depth = Depth{t.Ready + d.Ready, t.Unacked + d.Unacked, t.Delayed + d.Delayed, t.Consumers + d.Consumers, t.ReadyBytes + d.ReadyBytes}
			if d.Ready > 0 && d.Consumers == 0 && q.q.stream == nil {
				t.Unattended++
			}
		}
	}
	t.Connections, t.Channels = int(t.Opened-t.Closed), int(t.ChannelsOpened-t.ChannelsClosed)
	return t
}

// historyLocked needs vhost.mu. It returns the figures that only grow.
func (v *vhost) historyLocked(now int64) Totals {
	v.sessionsMu.Lock()
	defer v.sessionsMu.Unlock()
	return Totals{
		Traffic: v.meter.traffic(now), Opened: v.opened, Closed: v.opened - uint64(len(v.connections)),
		ChannelsOpened: v.channelsOpened, ChannelsClosed: v.channelsClosed,
		QueuesDeclared: v.declared, QueuesCreated: v.created, QueuesDeleted: v.deleted,
	}
}

func (t *Totals) addHistory(other *Totals) {
	t.Traffic.Add(&other.Traffic)
	t.Opened, t.Closed = t.Opened+other.Opened, t.Closed+other.Closed
	t.ChannelsOpened, t.ChannelsClosed = t.ChannelsOpened+other.ChannelsOpened, t.ChannelsClosed+other.ChannelsClosed
	t.QueuesDeclared += other.QueuesDeclared
	t.QueuesCreated, t.QueuesDeleted = t.QueuesCreated+other.QueuesCreated, t.QueuesDeleted+other.QueuesDeleted
}
