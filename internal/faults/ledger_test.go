//go:build linux

package faults

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"testing"
)

// id names a message. Each is published once, whatever becomes of it.
type id struct{ publisher, number int }

// body depends on its id throughout. A few are larger than a batch of the log.
func (m id) body() []byte {
	repeats := 1 + m.number%40
	if m.number%997 == 500 {
		repeats = 70_000
	}
	return bytes.Repeat(fmt.Appendf(nil, "%d %08d ", m.publisher, m.number), repeats)
}

// ledger records what publishers were told and what consumers got, and judges it.
type ledger struct {
	mu       sync.Mutex
	sent     map[int][]publication // by publisher, and then by number
	received map[string][]receipt  // by queue
	invented []string
}

type publication struct {
	connection int
	confirmed  bool
}

type receipt struct {
	id
	redelivered bool
}

func newLedger() *ledger {
	return &ledger{sent: map[int][]publication{}, received: map[string][]receipt{}}
}

// next is called before the message is published.
func (l *ledger) next(publisher, connection int) id {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sent[publisher] = append(l.sent[publisher], publication{connection: connection})
	return id{publisher, len(l.sent[publisher]) - 1}
}

func (l *ledger) confirm(m id) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sent[m.publisher][m.number].confirmed = true
}

// count returns how many messages a publisher has sent, and how many from a number on are confirmed.
func (l *ledger) count(publisher, from int) (sent, confirmed int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range l.sent[publisher][from:] {
		if p.confirmed {
			confirmed++
		}
	}
	return len(l.sent[publisher]), confirmed
}

func (l *ledger) receive(queue string, body []byte, redelivered bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var m id
	_, err := fmt.Sscanf(string(body[:min(len(body), 20)]), "%d %d", &m.publisher, &m.number)
	if err != nil || m.number < 0 || m.number >= len(l.sent[m.publisher]) || !bytes.Equal(body, m.body()) {
		l.invented = append(l.invented, fmt.Sprintf("invented: %s gave %.40q, of %d bytes", queue, body, len(body)))
		return
	}
	l.received[queue] = append(l.received[queue], receipt{m, redelivered})
}

// judge lists what is wrong with a queue that has been drained. If it had no consumer
// before that, then all its deliveries are first ones, whatever they are marked.
func (l *ledger) judge(queue string, untouched bool) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	wrongs := append([]string(nil), l.invented...)
	type stream struct{ publisher, connection int }
	seen := map[id]bool{}
	ofPublisher, ofStream := map[int]int{}, map[stream]int{} // the highest numbers so far
	for _, r := range l.received[queue] {
		p := l.sent[r.publisher][r.number]
		s := stream{r.publisher, p.connection}
		switch {
		case r.redelivered && !untouched:
		case seen[r.id]:
			wrongs = append(wrongs, fmt.Sprintf("repeated: %v came again as a first delivery", r.id))
		// One that was never confirmed may still have been on its way when its publisher reconnected.
		case r.number < ofStream[s] || p.confirmed && r.number < ofPublisher[r.publisher]:
			wrongs = append(wrongs, fmt.Sprintf("out of order: %v came after %d", r.id, ofPublisher[r.publisher]))
		}
		seen[r.id] = true
		ofPublisher[r.publisher], ofStream[s] = max(ofPublisher[r.publisher], r.number), max(ofStream[s], r.number)
	}
	for publisher, all := range l.sent {
		for number, p := range all {
			if m := (id{publisher, number}); p.confirmed && !seen[m] {
				wrongs = append(wrongs, fmt.Sprintf("lost: %v was confirmed", m))
			}
		}
	}
	return wrongs
}

func TestLedgerFindsEachWrong(t *testing.T) {
	// Messages 0 to 3 go on one connection and 4 on the next; 2 and 3 are not confirmed.
	for _, c := range []struct {
		deliveries string // a star marks a redelivery
		untouched  bool
		want       string
	}{
		{"0 1 2 3 4", true, ""},
		{"0 1 4", true, ""},
		{"0 1 4 2 3", true, ""},
		{"0 1 0* 1* 4", false, ""},
		{"0 4", false, "lost"},
		{"0 1 4 5", false, "invented"},
		{"0 1 4 damaged", false, "invented"},
		{"0 1 1 4", false, "repeated"},
		{"0 1 1* 4", true, "repeated"},
		{"0 4 1", false, "out of order"},
		{"0 1 3 2 4", false, "out of order"},
		{"1* 0* 4*", true, "out of order"},
	} {
		l := newLedger()
		for number := range 5 {
			if m := l.next(7, number/4); number != 2 && number != 3 {
				l.confirm(m)
			}
		}
		for word := range strings.FieldsSeq(c.deliveries) {
			body := id{7, int(word[0] - '0')}.body()
			if word == "damaged" {
				body = append(id{7, 2}.body(), 0)
			}
			l.receive("q", body, strings.HasSuffix(word, "*"))
		}
		if got, _, _ := strings.Cut(strings.Join(l.judge("q", c.untouched), ""), ":"); got != c.want {
			t.Errorf("%s: found %q, want %q", c.deliveries, got, c.want)
		}
	}
}
