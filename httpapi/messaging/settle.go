package messaging

import (
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/httpapi/api"
)

const longestLease = api.Duration(12 * time.Hour)

func settle(c *call, _ *none, req *api.SettleRequest) (*api.Settled, error) {
	count := len(req.Ack) + len(req.Reject) + len(req.Retry) + len(req.Release) + len(req.Extend)
	names, changes := make([]string, 0, count), make([]core.LeaseChange, 0, count)
	add := func(action core.LeaseAction, d api.Duration, leases ...string) {
		for _, lease := range leases {
			names = append(names, lease)
			changes = append(changes, core.LeaseChange{Lease: core.ParseLease(lease), Action: action, Time: time.Duration(d)})
		}
	}
	add(core.LeaseAck, 0, req.Ack...)
	add(core.LeaseReject, 0, req.Reject...)
	add(core.LeaseRelease, 0, req.Release...)
	for _, r := range req.Retry {
		if r.Delay == nil {
			add(core.LeaseRetry, 0, r.Lease)
		} else {
			add(core.LeaseRetryAfter, *r.Delay, r.Lease)
		}
	}
	for i, e := range req.Extend {
		if e.For <= 0 || e.For > longestLease {
			return nil, badRequest(`extend[%d] needs "for", from 1ms to %s; nothing was settled`, i, longestLease)
		}
		add(core.LeaseExtend, e.For, e.Lease)
	}
	if err := c.Session.SettleLeases(c.name, changes); err != nil {
		return nil, err
	}
	settled := &api.Settled{Unknown: []string{}}
	for i, change := range changes {
		if change.Unknown {
			settled.Unknown = append(settled.Unknown, names[i])
		} else if change.Discarded {
			settled.Discarded = append(settled.Discarded, names[i])
		}
	}
	return settled, nil
}
