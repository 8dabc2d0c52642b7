package core

import "sort"

// unacked is a delivery that awaits its outcome.
type unacked struct {
	item
	tag      uint64
	consumer *Consumer // nil once settled
	deadline int64     // for the ack; 0 for none
	claimed  bool      // by a transaction
}

// unackedList holds a session's deliveries in order of tag. Those settled out
// of order stay as holes for a while.
type unackedList struct {
	deque[unacked]
	holes int
	// This many at the front are holes or claimed. Skipping them keeps a transaction
	// of cumulative acks from taking quadratic time.
	passed int
}

func (l *unackedList) find(tag uint64) (int, bool) {
	if l.len() == 0 || tag < l.front().tag {
		return 0, false
	}
	// Tags usually have no gaps.
	i := int(min(tag-l.front().tag, uint64(l.len()-1)))
	if l.at(i).tag != tag {
		i = sort.Search(i, func(i int) bool { return l.at(i).tag >= tag })
	}
	return i, l.at(i).tag == tag && l.at(i).consumer != nil
}

// reach says which earlier deliveries a tag also stands for.
type reach uint8

const (
	noOther reach = iota
	sameConsumer
	allEarlier
)

func reachOf(multiple bool) reach {
	if multiple {
		return allEarlier
	}
	return noOther
}

// each visits the unclaimed deliveries that a tag stands for. Visit may remove them.
func (l *unackedList) each(tag uint64, reach reach, visit func(*unacked)) error {
	first, last := l.passed, l.len()-1
	var only *Consumer
	if tag != 0 || reach != allEarlier {
		var found bool
		if last, found = l.find(tag); !found || l.at(last).claimed {
			return refuse(ErrPrecondition, "unknown delivery tag %d", tag)
		}
	}
	switch reach {
	case noOther:
		first = last
	case sameConsumer:
		only = l.at(last).consumer
		first = sort.Search(last, func(i int) bool { return l.at(i).tag > only.through })
		only.through = tag
	}
	for i := first; i <= last; i++ {
		if u := l.at(i); u.consumer != nil && !u.claimed && (only == nil || u.consumer == only) {
			visit(u)
		}
	}
	if reach != noOther {
		for l.passed < l.len() && (l.at(l.passed).consumer == nil || l.at(l.passed).claimed) {
			l.passed++
		}
	}
	l.tidy()
	return nil
}

// unclaim undoes a transaction's claim.
func (l *unackedList) unclaim(u *unacked) { u.claimed, u.consumer.through, l.passed = false, 0, 0 }

// remove leaves a hole; tidy must follow.
func (l *unackedList) remove(u *unacked) {
	u.consumer, u.msg = nil, nil
	l.holes++
}

func (l *unackedList) tidy() {
	for l.len() > 0 && l.front().consumer == nil {
		l.drop()
		l.holes, l.passed = l.holes-1, max(l.passed-1, 0)
	}
	if l.holes > 64 && l.holes > l.len()/2 {
		l.filter(func(u *unacked) bool { return u.consumer != nil })
		l.holes, l.passed = 0, 0
	}
}
