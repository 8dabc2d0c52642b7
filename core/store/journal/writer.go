package journal

import (
	"math"
	"slices"
	"time"
)

// lazyDelay leaves half of the promised 100 ms for the sync itself.
const lazyDelay = 50 * time.Millisecond

// Writer appends one group: records and bodies that are atomic across a crash.
// It is valid from Begin until End or EndLazy.
type Writer struct {
	// Records is where the caller appends its encoded records. It may already
	// hold those of earlier groups, which must stay as they are. Body leaves it alone.
	Records []byte

	log       *Log
	start     int    // where this group's records begin
	sent      int    // how much of Records has left in batches that Body cut
	firstBody BodyID // this group's
	added     int64  // bytes of this group's items
}

// Begin starts a group. It takes the log's mutex, and never waits for I/O.
func (l *Log) Begin() *Writer {
	l.mu.Lock()
	w := &l.writer
	w.start, w.sent, w.firstBody, w.added = len(w.Records), 0, l.nextBody, 0
	return w
}

// Body appends a body of less than 4 GiB. data must never change afterwards.
func (w *Writer) Body(data []byte) BodyID {
	if uint64(len(data)) > math.MaxUint32 {
		panic("journal: a body must be smaller than 4 GiB")
	}
	l := w.log
	id := l.nextBody
	if l.droppingLocked() {
		l.nextBody++
		return id
	}
	limit := int(l.opts.BatchBytes)
	if held := l.open.itemBytes + int64(w.start-w.sent); held > 0 && held+itemHeaderBytes+int64(len(data)) > int64(limit) {
		w.cutAhead()
	}
	l.nextBody++
	for tag := uint64(id); ; tag |= continuedBit {
		n := min(len(data), limit)
		l.open.add(tag, data[:n], len(data)-n)
		w.added += itemHeaderBytes + int64(n)
		if data = data[n:]; len(data) == 0 {
			return id
		}
		w.cutAhead()
	}
}

// cutAhead ends the open batch in the middle of a group. Earlier groups' records
// go with it, since they were given its mark.
func (w *Writer) cutAhead() {
	l := w.log
	b := l.open
	b.records = append(b.records, w.Records[w.sent:w.start]...)
	w.sent = w.start
	l.cutLocked(w.firstBody == l.nextBody)
	l.open.items = slices.Grow(l.open.items, len(b.items))
}

// End ends the group and asks for a commit now. The mark covers this group and
// all before it, even if this one is empty.
func (w *Writer) End() Mark { return w.end(true) }

// EndLazy is End for a group that can wait up to 100 ms for a sync to share.
// Wait and Notify hurry it.
func (w *Writer) EndLazy() Mark { return w.end(false) }

func (w *Writer) end(now bool) Mark {
	l := w.log
	defer l.mu.Unlock()
	if l.droppingLocked() {
		w.Records = w.Records[:w.start]
		return math.MaxUint64
	}
	l.space.accepted(w.added + int64(len(w.Records)-w.start))
	if w.sent > 0 {
		w.Records = w.Records[:copy(w.Records, w.Records[w.sent:])]
	}
	mark := l.nextIndex
	switch size := l.open.itemBytes + int64(len(w.Records)); {
	case size == 0:
		return mark - 1
	case size >= l.opts.BatchBytes:
		l.cutOpenLocked()
	}
	if now || len(l.ready) > 0 {
		l.hurryLocked()
	} else if !l.urgent && !l.lazyArmed {
		l.lazyArmed = true
		l.lazy.Reset(lazyDelay)
	}
	return mark
}

// droppingLocked reports whether appends go nowhere.
func (l *Log) droppingLocked() bool { return l.err != nil || l.closing }

// cutOpenLocked ends the open batch between groups, unless it is empty.
func (l *Log) cutOpenLocked() {
	if l.open.itemBytes > 0 || len(l.writer.Records) > 0 {
		l.open.records, l.writer.Records = l.writer.Records, l.open.records
		l.cutLocked(true)
	}
}

// cutWantedLocked ends the open batch for those who are waiting for it.
func (l *Log) cutWantedLocked() {
	l.cutOpenLocked()
	if l.lazyArmed {
		l.lazy.Stop()
	}
	l.urgent, l.lazyArmed = false, false
}

// cutLocked ends the open batch. It is closed if no body awaits its records.
func (l *Log) cutLocked(closed bool) {
	l.open.index, l.open.nextBody = l.nextIndex, l.nextBody
	if closed && l.open.itemBytes > 0 {
		l.open.batchType = typeClosed
	}
	l.nextIndex++
	l.ready = append(l.ready, l.open)
	l.work.Signal()
	if n := len(l.free) - 1; n >= 0 {
		l.open, l.free[n] = l.free[n], nil
		l.free = l.free[:n]
	} else {
		l.open = new(batch)
	}
}

// recycleLocked keeps the buffers of a batch that is done with.
func (l *Log) recycleLocked(b *batch) {
	if len(l.free) < groupBatches && int64(cap(b.records)) <= 2*max(l.opts.BatchBytes, stageBytes) {
		b.reset()
		l.free = append(l.free, b)
	}
}

// dropBuffers gives the memory of a past burst to the garbage collector.
func (l *Log) dropBuffers() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.free = nil
	if l.open.itemBytes == 0 && len(l.writer.Records) == 0 {
		*l.open, l.writer.Records = batch{}, nil
	}
}
