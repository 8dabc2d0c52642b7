//go:build linux

package main

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
)

// ledger numbers one publisher's messages, and records what became of each.
type ledger struct {
	mu    sync.Mutex
	fates []fate
	tally tally
}

type fate struct{ confirmed, received bool }

type tally struct {
	confirmed, repeated int
	owed                int // confirmed, and not yet received
}

func (t tally) String() string {
	return fmt.Sprintf("%d confirmed, %d waiting, %d delivered again", t.confirmed, t.owed, t.repeated)
}

func tallyOf(lines []*line) (sum tally) {
	for _, l := range lines {
		t := l.count()
		sum = tally{sum.confirmed + t.confirmed, sum.repeated + t.repeated, sum.owed + t.owed}
	}
	return sum
}

// bodyOf depends on its number throughout. A few are larger than a batch of the log.
func bodyOf(n int) string {
	repeats := 1 + n%150
	if n%4999 == 2500 {
		repeats = 150_000
	}
	return strings.Repeat(strconv.Itoa(n)+" ", repeats)
}

// take returns the first of count fresh numbers.
func (l *ledger) take(count int) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fates = append(l.fates, make([]fate, count)...)
	return len(l.fates) - count
}

func (l *ledger) confirm(first, count int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for n := first; n < first+count; n++ {
		if l.fates[n].confirmed = true; !l.fates[n].received {
			l.tally.owed++
		}
	}
	l.tally.confirmed += count
}

func (l *ledger) receive(body string) error {
	number, _, _ := strings.Cut(body, " ")
	n, err := strconv.Atoi(number)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil || n < 0 || n >= len(l.fates) || body != bodyOf(n) {
		return fmt.Errorf("received %.40q, of %d bytes, which was never published", body, len(body))
	}
	switch f := l.fates[n]; {
	case f.received:
		l.tally.repeated++
	case f.confirmed:
		l.tally.owed--
	}
	l.fates[n].received = true
	return nil
}

func (l *ledger) count() tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tally
}
