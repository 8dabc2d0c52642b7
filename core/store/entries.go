package store

import (
	"iter"
	"slices"
	"sort"
)

// Entries is a compressed list of entries in order of sequence, from which any
// can be removed. The zero value is empty.
type Entries struct {
	pages []*page
	tail  *coder // nil once the last page takes no more
	empty int    // pages that have nothing left
	count int
}

// page is a block and what has happened to its entries since.
type page struct {
	block
	live     int
	latest   int64 // highest Time in it
	removed  [blockEntries / 64]uint64
	attempts map[Seq]attempt
}

type attempt struct {
	count uint32
	due   int64
}

// Len returns the number of entries.
func (l *Entries) Len() int { return l.count }

// Append adds e, whose sequence must be above all before it.
func (l *Entries) Append(e *Entry) {
	if l.tail == nil {
		l.tail = new(coder)
		l.pages = append(l.pages, new(page))
	}
	p := l.pages[len(l.pages)-1]
	p.add(l.tail, e)
	p.latest = max(p.latest, e.Time)
	p.live++
	l.count++
	if p.count == blockEntries {
		l.tail = nil
	}
}

// find returns the index of the first page that may hold seq or a later one.
func (l *Entries) find(seq Seq) int {
	if len(l.pages) == 0 || l.pages[0].high >= seq {
		return 0
	}
	return sort.Search(len(l.pages), func(i int) bool { return l.pages[i].high >= seq })
}

// Remove takes out whichever of the sequences first to last are there.
func (l *Entries) Remove(first, last Seq) {
	for _, p := range l.pages[l.find(first):] {
		if p.low > last {
			break
		}
		if p.live == 0 {
			continue
		}
		before := p.live
		p.remove(first, last)
		l.count -= before - p.live
		if p.live == 0 {
			p.data, p.attempts = nil, nil
			l.empty++
			if p == l.pages[len(l.pages)-1] {
				l.tail = nil
			}
		}
	}
	for len(l.pages) > 0 && l.pages[0].live == 0 {
		l.pages[0] = nil
		l.pages = l.pages[1:]
		l.empty--
	}
	if l.empty > len(l.pages)/2 {
		l.pages = slices.DeleteFunc(l.pages, func(p *page) bool { return p.live == 0 })
		l.empty = 0
	}
}

func (p *page) remove(first, last Seq) {
	switch {
	case first <= p.low && last >= p.high:
		p.live = 0
	case p.high-p.low == Seq(p.count-1):
		for i := max(first, p.low) - p.low; i <= min(last, p.high)-p.low; i++ {
			p.removeAt(int(i))
		}
	default:
		for i, e := range p.all() {
			if e.Seq > last {
				break
			}
			if e.Seq >= first {
				p.removeAt(i)
			}
		}
	}
}

func (p *page) isRemoved(i int) bool { return p.removed[i/64]&(1<<(i%64)) != 0 }

func (p *page) removeAt(i int) {
	if !p.isRemoved(i) {
		p.removed[i/64] |= 1 << (i % 64)
		p.live--
	}
}

func (l *Entries) setAttempt(seq Seq, a attempt) {
	i := l.find(seq)
	if i == len(l.pages) || l.pages[i].low > seq {
		return
	}
	p := l.pages[i]
	if p.attempts == nil {
		p.attempts = make(map[Seq]attempt)
	}
	p.attempts[seq] = a
}

// From yields the entries from seq on. Each is overwritten by the next.
func (l *Entries) From(seq Seq) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		for _, p := range l.pages[l.find(seq):] {
			if !p.each(seq, yield) {
				return
			}
		}
	}
}

func (p *page) each(from Seq, yield func(*Entry) bool) bool {
	if p.live == 0 {
		return true
	}
	for i, e := range p.all() {
		if e.Seq < from || p.isRemoved(i) {
			continue
		}
		if len(p.attempts) > 0 {
			e = p.withAttempt(e)
		}
		if !yield(e) {
			return false
		}
	}
	return true
}

func (p *page) withAttempt(e *Entry) *Entry {
	a, ok := p.attempts[e.Seq]
	if !ok {
		return e
	}
	changed, traits := *e, e.Trait()
	traits.Attempts, traits.Pending = a.count, Key{}
	changed.Traits, changed.Due, changed.Redelivered = &traits, a.due, true
	return &changed
}

// Since returns the first sequence that entered at or after the given time.
func (l *Entries) Since(time int64) (Seq, bool) {
	for _, p := range l.pages {
		if p.latest < time {
			continue
		}
		for e := range l.From(p.low) {
			if e.Time >= time {
				return e.Seq, true
			}
		}
		break
	}
	return 0, false
}

// compact rewrites the pages that have holes or changes, so that each page's
// bytes say all there is to say of it.
func (l *Entries) compact() {
	var out Entries
	for _, p := range l.pages {
		if p.live == blockEntries && p.attempts == nil {
			out.pages, out.tail = append(out.pages, p), nil
			out.count += p.live
			continue
		}
		p.each(0, func(e *Entry) bool {
			out.Append(e)
			return true
		})
	}
	*l = out
}
