package cluster_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"sync"
)

type violation string

const (
	lost      violation = "a confirmed message was lost"
	invented  violation = "a message was invented"
	reordered violation = "a publisher's order was broken"
	minority  violation = "a minority confirmed"
)

// publishers is how many there are. Each numbers its messages from 1, whichever node leads.
const publishers = 3

type messageID struct{ publisher, number uint32 }

// body has a size and contents that follow from the id. A few are larger than a batch.
func (id messageID) body() []byte {
	head := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, id.publisher), id.number)
	if id.number%199 == 0 {
		return bytes.Repeat(head, 3000)
	}
	return bytes.Repeat(head, 1+int(id.number*7%64))
}

// ledger is the checker: it hears all that clients send and are told.
type ledger struct {
	mu        sync.Mutex
	sent      [publishers]uint32
	newest    [publishers]uint32 // of the first deliveries
	delivered map[messageID]bool
	owed      map[messageID]bool // confirmed, and not yet delivered
	confirms  int
	// cutOff has the hosts that are in a minority, and what was sent to each since.
	cutOff map[string]map[messageID]bool
	found  map[violation]string // the first of each kind
}

func newLedger() *ledger {
	return &ledger{
		delivered: map[messageID]bool{}, owed: map[messageID]bool{},
		cutOff: map[string]map[messageID]bool{}, found: map[violation]string{},
	}
}

func (l *ledger) noteLocked(v violation, format string, args ...any) {
	if l.found[v] == "" {
		l.found[v] = fmt.Sprintf(format, args...)
	}
}

func (l *ledger) setMinority(hosts ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.cutOff)
	for _, h := range hosts {
		l.cutOff[h] = map[messageID]bool{}
	}
}

func (l *ledger) send(host string, publisher uint32) messageID {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sent[publisher]++
	id := messageID{publisher, l.sent[publisher]}
	if since := l.cutOff[host]; since != nil {
		since[id] = true
	}
	return id
}

func (l *ledger) confirm(host string, id messageID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.confirms++; !l.delivered[id] {
		l.owed[id] = true
	}
	if l.cutOff[host][id] {
		l.noteLocked(minority, "%v by node %s", id, host)
	}
}

func (l *ledger) deliver(body []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var id messageID
	if len(body) >= 8 {
		id = messageID{binary.BigEndian.Uint32(body), binary.BigEndian.Uint32(body[4:])}
	}
	switch {
	case id.publisher >= publishers || id.number == 0 || id.number > l.sent[id.publisher] || !bytes.Equal(body, id.body()):
		l.noteLocked(invented, "%.16x", body)
	case l.delivered[id]:
	default:
		if id.number < l.newest[id.publisher] {
			l.noteLocked(reordered, "%v came after %d", id, l.newest[id.publisher])
		}
		l.newest[id.publisher], l.delivered[id] = id.number, true
		delete(l.owed, id)
	}
}

func (l *ledger) counts() (confirms, deliveries, owed int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.confirms, len(l.delivered), len(l.owed)
}

// verdict is for when the queues have been drained.
func (l *ledger) verdict() map[violation]string {
	l.mu.Lock()
	defer l.mu.Unlock()
	for id := range l.owed {
		l.noteLocked(lost, "%v and %d more", id, len(l.owed)-1)
	}
	return l.found
}
