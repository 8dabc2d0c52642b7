package bench

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
)

// idle measures how much a broker's resident memory grows with open connections. They are opened
// in two halves, as a check: a runtime that holds free memory absorbs the first half unseen.
func (t *trial) idle() error {
	conns := make([]*conn, t.connections)
	var resident [3]int64
	settled := true
	for i, batch := range [][]*conn{nil, conns[:len(conns)/2], conns[len(conns)/2:]} {
		err := t.each(len(batch), func(i int) (err error) {
			batch[i], err = t.dial()
			return err
		})
		if err != nil {
			return err
		}
		if t.target.process != nil {
			var still bool
			if resident[i], still, err = t.settledMemory(); err != nil {
				return err
			}
			settled = settled && still
		}
	}
	if t.target.process != nil {
		if doubt := doubtGrowth(resident, len(conns), settled); doubt != "" {
			t.note("no idle figure, since %s (resident memory went %s, %s, %s); restart the broker and run idle alone",
				doubt, size(resident[0]), size(resident[1]), size(resident[2]))
		} else {
			t.record(metric{"memory", "kB/conn", true}, float64(resident[2]-resident[0])/1000/float64(len(conns)))
		}
	}
	return t.each(len(conns), func(i int) error { return conns[i].close() })
}

// doubtGrowth says why the memory before, between and after the halves gives no honest figure.
func doubtGrowth(resident [3]int64, connections int, settled bool) string {
	const leastPerConnection, leastInAll = 500, 1 << 20
	first, second := resident[1]-resident[0], resident[2]-resident[1]
	switch {
	case !settled:
		return "memory kept changing by itself"
	case first+second < max(leastInAll, leastPerConnection*int64(connections)):
		return "memory grew too little to tell from noise or reuse"
	case first < second/2:
		return "the first half of the connections seems to have reused free memory"
	case second < first/8:
		return "the second half of the connections seems to have reused free memory"
	}
	return ""
}

// settledMemory returns the broker's resident memory, once it has held within 1% for a while.
func (t *trial) settledMemory() (bytes int64, settled bool, err error) {
	const attempts = 10
	for range attempts {
		before := bytes
		status, err := t.target.process.NewStatus()
		if err != nil {
			return 0, false, err
		}
		bytes = int64(status.VmRSS)
		if max(bytes-before, before-bytes) <= bytes/100 {
			return bytes, true, nil
		}
		if err := t.pause(t.opts.Settle); err != nil {
			return 0, false, err
		}
	}
	return bytes, false, nil
}

// pause waits without the silence counting against the broker.
func (t *trial) pause(d time.Duration) error {
	for ; d > 0; d -= time.Second {
		t.reads.Add(1)
		select {
		case <-time.After(min(d, time.Second)):
		case <-t.ctx.Done():
			return context.Cause(t.ctx)
		}
	}
	return nil
}

// recordAnonymousMemory records what the broker holds, leaving out files that it has mapped.
func (t *trial) recordAnonymousMemory() error {
	if t.target.process == nil {
		return nil
	}
	if _, _, err := t.settledMemory(); err != nil {
		return err
	}
	status, err := t.target.process.NewStatus()
	if err != nil {
		return fmt.Errorf("read the broker's memory: %w", err)
	}
	t.record(metric{"anonymous memory", "MiB", true}, float64(status.RssAnon)/(1<<20))
	return nil
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
