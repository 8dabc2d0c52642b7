package store

import (
	"encoding/binary"
	"math"
)

type recordType uint8

const (
	defineRecord recordType = iota + 1
	dropRecord
	enqueueRecord
	removeRecord
	deliveredRecord
	attemptRecord
	rememberRecord
	forgetRecord
	counterRecord
)

// AllSeqs as a delivered mark says that any message may have been delivered.
const AllSeqs = Seq(math.MaxUint64)

// Ref names an object and its vhost, which is 0 for what belongs to none.
type Ref struct{ VHost, ID ID }

// Kind says what a Definition's data describes. The values are the core's.
type Kind uint8

// Definition is a durable object other than a message.
type Definition struct {
	Ref
	Kind  Kind
	Needs [2]ID // it goes when one of these older objects does; 0 for none
	Data  []byte
}

// Records builds a series of records. Neighbouring enqueues or removals of one
// queue share a record. The zero value is empty.
type Records struct {
	buf []byte

	// The record that can still grow.
	open    recordType
	queue   ID
	countAt int
	count   uint32
	coder   coder
	// Its last range, not yet encoded, and the end of the one before.
	first, last, previous Seq
}

// Empty reports whether nothing has been recorded.
func (r *Records) Empty() bool { return len(r.buf) == 0 }

// Bytes returns the records so far.
func (r *Records) Bytes() []byte {
	r.finish()
	return r.buf
}

// Reset empties r and keeps its buffer.
func (r *Records) Reset() { r.buf, r.open = r.buf[:0], 0 }

func (r *Records) finish() {
	if r.open == removeRecord {
		r.appendRange()
	}
	if r.open != 0 {
		binary.LittleEndian.PutUint32(r.buf[r.countAt:], r.count)
		r.open = 0
	}
}

func (r *Records) start(t recordType, ref Ref) {
	r.finish()
	r.buf = append(r.buf, byte(t))
	r.uvarint(uint64(ref.VHost))
	r.uvarint(uint64(ref.ID))
}

func (r *Records) startList(t recordType, queue Ref) {
	r.start(t, queue)
	r.open, r.queue, r.countAt, r.count = t, queue.ID, len(r.buf), 0
	r.buf = append(r.buf, 0, 0, 0, 0)
}

func (r *Records) uvarint(v uint64) { r.buf = binary.AppendUvarint(r.buf, v) }
func (r *Records) varint(v int64)   { r.buf = binary.AppendVarint(r.buf, v) }

// Define creates an object, or replaces the one with the same id.
func (r *Records) Define(d Definition) {
	r.start(defineRecord, d.Ref)
	r.buf = append(r.buf, byte(d.Kind))
	r.uvarint(uint64(d.Needs[0]))
	r.uvarint(uint64(d.Needs[1]))
	r.uvarint(uint64(len(d.Data)))
	r.buf = append(r.buf, d.Data...)
}

// Drop deletes an object with its messages and whatever needs it. A vhost, which
// is its own VHost, takes all that is in it.
func (r *Records) Drop(ref Ref) { r.start(dropRecord, ref) }

// Enqueue adds e to a queue. Sequences must rise.
func (r *Records) Enqueue(queue Ref, e *Entry) {
	if r.open != enqueueRecord || r.queue != queue.ID {
		r.startList(enqueueRecord, queue)
		r.coder = coder{}
	}
	r.buf = r.coder.encode(r.buf, e)
	r.count++
}

func (r *Records) enqueueBlock(queue Ref, b *block) {
	r.startList(enqueueRecord, queue)
	r.buf, r.count = append(r.buf, b.data...), uint32(b.count)
	r.finish()
}

// Remove takes one message out of a queue.
func (r *Records) Remove(queue Ref, seq Seq) {
	switch {
	case r.open != removeRecord || r.queue != queue.ID:
		r.startList(removeRecord, queue)
		r.first, r.previous = seq, 0
	case seq != r.last+1:
		r.appendRange()
		r.first = seq
	}
	r.last = seq
}

func (r *Records) appendRange() {
	r.varint(int64(r.first - r.previous))
	r.uvarint(uint64(r.last - r.first))
	r.previous = r.last
	r.count++
}

// Delivered says that a queue's messages up to seq, and no others, may have
// been delivered.
func (r *Records) Delivered(queue Ref, seq Seq) {
	r.start(deliveredRecord, queue)
	r.uvarint(uint64(seq))
}

// Attempt says how often a message has been delivered, and when it is next due.
func (r *Records) Attempt(queue Ref, seq Seq, count uint32, due int64) {
	r.start(attemptRecord, queue)
	r.uvarint(uint64(seq))
	r.uvarint(uint64(count))
	r.varint(due)
}

// Remember adds to a queue's dedup keys.
func (r *Records) Remember(queue Ref, s Sighting) {
	r.start(rememberRecord, queue)
	r.buf = append(r.buf, s.Key[:]...)
	r.varint(s.Time)
}

// Forget drops a queue's oldest dedup keys, as far as those seen at time.
func (r *Records) Forget(queue Ref, time int64) {
	r.start(forgetRecord, queue)
	r.varint(time)
}

// Counter says that ref's id is spent and, for a queue, its sequences up to seq.
func (r *Records) Counter(ref Ref, seq Seq) {
	r.start(counterRecord, ref)
	r.uvarint(uint64(seq))
}
