package quicamqp

import (
	"fmt"
	"math"
	"time"

	"github.com/warrenmq/warren/amqp/wire"
)

// DefaultPatience rides out a blackout of 30 s, wherever it falls between heartbeats.
const DefaultPatience = time.Minute

// stretchHeartbeat asks the server for a heartbeat that outlasts a blackout, in
// place of the client's own, which this end then keeps on the server's behalf.
func (m *merged) stretchHeartbeat(frame []byte, patience time.Duration) []byte {
	var tune wire.ConnectionTuneOk
	if methodOf(frame) != wire.ConnectionTuneOkID || len(frame) <= methodStart || tune.Decode(frame[methodStart:len(frame)-1]) != nil {
		return frame
	}
	own := time.Duration(tune.Heartbeat) * time.Second
	if own == 0 || own >= patience || m.beating.Swap(true) {
		return frame
	}
	// Brokers give up after two heartbeats or more.
	tune.Heartbeat = max(tune.Heartbeat, uint16(min(patience/2/time.Second, math.MaxUint16)))
	m.heard.Store(false)
	go m.keepHeartbeat(own, 2*time.Duration(tune.Heartbeat)*time.Second)
	return tune.Append(nil, 0)
}

// keepHeartbeat beats for the client until it, or the server, has been silent too long.
func (m *merged) keepHeartbeat(own, patience time.Duration) {
	period := own / 2
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	var client, server time.Duration // how long each has been silent
	for open := false; ; {
		select {
		case <-m.done:
			return
		case <-ticker.C:
		}
		// Some clients neither send a heartbeat nor take one before connection.open-ok.
		if server += period; m.heard.Swap(false) {
			server, open = 0, true
		}
		// Neither is to blame for the time in which its bytes are not taken.
		if client += period; m.spoke.Swap(false) || len(m.writing) > 0 || !open {
			client = 0
		}
		if open && !m.beat() {
			server = 0
		}
		switch {
		case server >= patience:
			m.end(m.session.failed(&failure{codeTimeout, fmt.Sprintf("nothing came from the server for %s", server)}))
		case client >= own*5/2:
			m.end(fmt.Errorf("missed heartbeats from the client for %s", client))
			m.session.close()
		}
	}
}

// beat gives the client a heartbeat, unless it has yet to read earlier frames.
func (m *merged) beat() bool {
	select {
	case m.feeding <- struct{}{}:
		go m.give([]byte(wire.Heartbeat))
		return true
	default:
		return false
	}
}

// watched is a connection that finds a silent server by itself, once it keeps the
// heartbeat. amqp091 renews its read deadline on the goroutine that writes heartbeats,
// so that would pass whenever a publish is held up, however much arrives.
type watched struct{ *merged }

func (w watched) SetReadDeadline(t time.Time) error {
	if w.beating.Load() {
		return nil
	}
	return w.merged.SetReadDeadline(t)
}
