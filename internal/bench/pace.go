package bench

import "time"

// pace is a schedule of sends, on which message n is due n+1 intervals after the start. Timing
// from the schedule charges a stall to every message it delays, not just to the first.
type pace struct {
	start    time.Time
	interval time.Duration
	ticker
}

func startPace(rate int) (*pace, error) {
	p := &pace{interval: time.Second / time.Duration(rate)}
	return p, p.startTicker()
}

// await returns how many messages are due, once that is more than sent.
func (p *pace) await(sent int64) (due int64, err error) {
	for err == nil {
		if due = int64(time.Since(p.start) / p.interval); due > sent {
			break
		}
		err = p.sleep()
	}
	return due, err
}

// lateness returns how long ago message n was due.
func (p *pace) lateness(n int64) time.Duration {
	return time.Since(p.start) - time.Duration(n+1)*p.interval
}
