package core

import (
	"cmp"
	"errors"
	"slices"

	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store"
)

// State is where in its queue a message is.
type State string

// The states that Browse reports.
const (
	StateReady   State = "ready"
	StateUnacked State = "unacked"
	StateDelayed State = "delayed"
)

// Sighted is a message that Browse found.
type Sighted struct {
	Cursor      uint64 // pass the last one to Browse for the next page
	State       State
	Redelivered bool
	Message     message.Message
	Followed    bool // by others, on this page or the next
}

// The most that one page holds. It has at least one message if there is any.
const (
	maxPage      = 1000
	maxPageBytes = 16 << 20
)

// Browse returns, in the order they were published, the first messages after a
// cursor, which is 0 at the start. It changes nothing. The list ends with an empty page.
func (s *Session) Browse(queueName string, after uint64, limit int) ([]Sighted, error) {
	s.sync()
	q, err := s.conn.useQueue(auth.Read, queueName)
	if err != nil {
		return nil, err
	}
	for {
		p := page{after: store.Seq(after), limit: max(1, min(limit, maxPage)) + 1} // one more, to see whether there is
		found, err := s.browse(q, &p)
		if len(found) > 0 || len(p.rows) == 0 || err != nil {
			return found, err
		}
		after = uint64(p.rows[len(p.rows)-1].Seq) // all of them went meanwhile
	}
}

func (s *Session) browse(q *queue, p *page) (found []Sighted, err error) {
	w := s.enter()
	q.lockSettled(w)
	p.now = w.now()
	q.show(p)
	mark, busy := q.markFor(q.lastSeq), q.out > 0
	w.unlock(q)
	if busy {
		q.showUnacked(p)
	}
	p.trim()
	s.out.Flush()
	if err := s.out.await(mark); err != nil {
		return nil, err
	}
	w, bytes := s.enter(), 0
	for i := 0; i < len(p.rows) && len(found) < p.limit-1 && bytes < maxPageBytes; i++ {
		r := &p.rows[i]
		// Nothing pins these messages, so one may have been acked and cleaned up.
		m, err := w.read(&r.item)
		if errors.Is(err, errLost) {
			continue
		} else if err != nil {
			return nil, errUnreadable
		}
		bytes += len(m)
		found = append(found, Sighted{uint64(r.Seq), r.state, r.Redelivered, q.decorate(&r.item, m), i+1 < len(p.rows) || i+1 == p.limit})
	}
	return found, nil
}

// page keeps the lowest sequences after a cursor of all that it is shown.
type page struct {
	after   store.Seq
	limit   int
	now     int64
	rows    []row
	highest store.Seq // once the page is full, nothing above this is wanted
}

type row struct {
	item
	state State
}

func (p *page) wants(low, high store.Seq) bool {
	return high > p.after && (p.highest == 0 || low < p.highest)
}

func (p *page) add(it *item, state State) {
	if !p.wants(it.Seq, it.Seq) {
		return
	}
	if it.Due > p.now {
		state = StateDelayed
	}
	if p.rows = append(p.rows, row{*it, state}); len(p.rows) >= 2*p.limit {
		p.trim()
	}
}

func (p *page) trim() {
	slices.SortStableFunc(p.rows, func(a, b row) int { return cmp.Compare(a.Seq, b.Seq) })
	// A message that was delivered while the page was made is seen twice.
	p.rows = slices.CompactFunc(p.rows, func(a, b row) bool { return a.Seq == b.Seq })
	if len(p.rows) >= p.limit {
		p.rows = p.rows[:p.limit]
		p.highest = p.rows[p.limit-1].Seq
	}
}

func (p *page) addHeap(h *itemHeap) {
	for i := range h.len() {
		p.add(h.items.at(i), StateReady)
	}
}

func (p *page) addLane(l *lane) {
	for i := range l.hot.len() {
		p.add(l.hot.at(i), StateReady)
	}
	if l.cold != nil {
		l.cold.Visit(p.wants, func(e *store.Entry) { p.add(&item{Entry: *e}, StateReady) })
	}
}

// show needs q.mu.
func (q *queue) show(p *page) {
	if q.stream != nil {
		for e := range q.stream.entries.From(p.after + 1) {
			if p.add(&item{Entry: *e}, StateReady); p.highest != 0 {
				break
			}
		}
	}
	for i := range q.ready.levels {
		p.addHeap(&q.ready.levels[i].returned)
		p.addLane(&q.ready.levels[i].fresh)
	}
	p.addHeap(&q.schedule)
	for _, g := range q.groups.byKey {
		if g.waiting != nil {
			p.addLane(&g.waiting.lane)
		}
	}
	for _, c := range q.consumers {
		for i := 0; c.assigned != nil && i < len(*c.assigned); i++ {
			p.add(&(*c.assigned)[i], StateUnacked)
		}
	}
	for _, l := range q.leases.list {
		p.add(&l.item, StateUnacked)
	}
	// Dead letters that cannot move yet are still this queue's.
	for _, corpses := range []*deque[corpse]{&q.dying.waiting, &q.dying.stuck} {
		for i := range corpses.len() {
			p.add(&corpses.at(i).item, StateDelayed)
		}
	}
}

// showUnacked searches the sessions, so that queues need not track their deliveries.
func (q *queue) showUnacked(p *page) {
	for _, s := range q.vhost.allSessions() {
		s.mu.Lock()
		for i := range s.unacked.len() {
			if u := s.unacked.at(i); u.consumer != nil && u.consumer.queue == q {
				p.add(&u.item, StateUnacked)
			}
		}
		s.mu.Unlock()
	}
}
