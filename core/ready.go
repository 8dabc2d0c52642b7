package core

// ready holds the messages that can be delivered now, by rank of priority.
type ready struct {
	levels   []level
	top      int // no level above this one has a message
	count    int
	bytes    int64
	returned int // how many are in the levels' heaps
	// shared gives the lowest level one turn in three, as quorum queues do.
	shared bool
	streak int // messages taken from above while the lowest level waited
}

// level is one priority. Its order is by the time a message entered the queue,
// which for a scheduled one is when it came due, and then by sequence. Most
// arrive in that order; those that come back or have waited are merged in.
type level struct {
	returned itemHeap
	fresh    lane
}

func (l *level) empty() bool { return l.returned.len() == 0 && l.fresh.len() == 0 }

func (l *level) returnedFirst() bool {
	return l.returned.len() > 0 && (l.fresh.len() == 0 || earlier(l.returned.front(), l.fresh.front()))
}

func (l *level) front() *item {
	if l.returnedFirst() {
		return l.returned.front()
	}
	return l.fresh.front()
}

// admit counts an item and returns the level to put it in.
func (r *ready) admit(rank int, it *item) *level {
	for len(r.levels) <= rank {
		r.levels = append(r.levels, level{})
	}
	r.top = max(r.top, rank)
	r.count++
	r.bytes += int64(it.Size)
	return &r.levels[rank]
}

// next returns the level whose turn it is. There must be a message.
func (r *ready) next() *level {
	for r.top > 0 && r.levels[r.top].empty() {
		r.top--
	}
	if r.streak >= 2 && !r.levels[0].empty() {
		return &r.levels[0]
	}
	return &r.levels[r.top]
}

// take removes the front of one level.
func (r *ready) take(l *level) (it item) {
	it = *l.front()
	r.drop(l)
	return it
}

func (r *ready) drop(l *level) {
	r.count--
	if l.returnedFirst() {
		r.bytes -= int64(l.returned.pop().Size)
		r.returned--
	} else {
		r.bytes -= int64(l.fresh.front().Size)
		l.fresh.hot.drop()
	}
	if r.shared {
		if r.streak++; l == &r.levels[0] || r.levels[0].empty() {
			r.streak = 0
		}
	}
}
