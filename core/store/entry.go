package store

import (
	"encoding/binary"

	"github.com/warrenmq/warren/core/store/journal"
)

// ID names a vhost, user, exchange, queue or binding. None is ever reused.
type ID uint64

// Seq is a message's position in its queue, from 1.
type Seq uint64

// Key is the digest of a deduplication key.
type Key [16]byte

// Entry is all that a queue needs to know of a message without reading it.
// Times are Unix milliseconds.
type Entry struct {
	Seq         Seq
	Body        journal.BodyID
	Time        int64   // when it entered the queue, which is when its TTL starts
	Due         int64   // hidden until then; 0 for at once, below that for a dead letter
	Traits      *Traits // nil for most messages; shared, so never modified
	Size        uint32  // of the body alone
	Priority    uint8
	Redelivered bool
}

// Traits are the parts of an Entry that few messages use.
type Traits struct {
	Lifetime   int64  // the message's own TTL plus one, so that 0 means none
	Group      uint64 // digest of its ordering key; 0 for none
	Pending    Key    // held until delivery; zero for none
	Job        ID     // the job that it is; 0 for none
	Attempts   uint32 // earlier deliveries
	DeadLetter bool   // its x-death header is the broker's own
}

// Trait returns the entry's traits, all zero if it has none.
func (e *Entry) Trait() Traits {
	if e.Traits == nil {
		return Traits{}
	}
	return *e.Traits
}

// Flags of an encoded entry.
const (
	seqSkips = 1 << iota
	bodyStepChanges
	timeChanges
	sizeChanges
	priorityChanges
	dueChanges
	traitsChange
	isRedelivered
)

// Flags of encoded traits.
const (
	hasLifetime = 1 << iota
	hasGroup
	hasPending
	hasAttempts
	isDeadLetter
	hasJob
	knownTraits = 1<<iota - 1
)

// coder is the state that an encoder and its decoder share: the last entry.
type coder struct {
	last     Entry
	bodyStep int64
}

func (c *coder) encode(buf []byte, e *Entry) []byte {
	at, flags := len(buf), byte(0)
	buf = append(buf, 0)
	if e.Seq != c.last.Seq+1 {
		flags |= seqSkips
		buf = binary.AppendVarint(buf, int64(e.Seq-c.last.Seq))
	}
	if step := int64(e.Body - c.last.Body); step != c.bodyStep {
		flags |= bodyStepChanges
		buf = binary.AppendVarint(buf, step)
		c.bodyStep = step
	}
	if e.Time != c.last.Time {
		flags |= timeChanges
		buf = binary.AppendVarint(buf, e.Time-c.last.Time)
	}
	if e.Size != c.last.Size {
		flags |= sizeChanges
		buf = binary.AppendUvarint(buf, uint64(e.Size))
	}
	if e.Priority != c.last.Priority {
		flags |= priorityChanges
		buf = append(buf, e.Priority)
	}
	if e.Due != c.last.Due {
		flags |= dueChanges
		buf = binary.AppendVarint(buf, e.Due-c.last.Due)
	}
	if e.Traits != c.last.Traits && e.Trait() != c.last.Trait() {
		flags |= traitsChange
		buf = appendTraits(buf, e.Trait())
	}
	if e.Redelivered {
		flags |= isRedelivered
	}
	buf[at] = flags
	c.last = *e
	return buf
}

// decode reads the next entry into c.last.
func (c *coder) decode(in *input) {
	e, flags := &c.last, in.byte()
	if flags&seqSkips != 0 {
		e.Seq += Seq(in.varint())
	} else {
		e.Seq++
	}
	if flags&bodyStepChanges != 0 {
		c.bodyStep = in.varint()
	}
	e.Body += journal.BodyID(c.bodyStep)
	if flags&timeChanges != 0 {
		e.Time += in.varint()
	}
	if flags&sizeChanges != 0 {
		e.Size = uint32(in.uvarint())
	}
	if flags&priorityChanges != 0 {
		e.Priority = in.byte()
	}
	if flags&dueChanges != 0 {
		e.Due += in.varint()
	}
	if flags&traitsChange != 0 {
		e.Traits = readTraits(in)
	}
	e.Redelivered = flags&isRedelivered != 0
}

func appendTraits(buf []byte, t Traits) []byte {
	at, flags := len(buf), byte(0)
	buf = append(buf, 0)
	if t.Lifetime != 0 {
		flags |= hasLifetime
		buf = binary.AppendVarint(buf, t.Lifetime)
	}
	if t.Group != 0 {
		flags |= hasGroup
		buf = binary.LittleEndian.AppendUint64(buf, t.Group)
	}
	if t.Pending != (Key{}) {
		flags |= hasPending
		buf = append(buf, t.Pending[:]...)
	}
	if t.Attempts != 0 {
		flags |= hasAttempts
		buf = binary.AppendUvarint(buf, uint64(t.Attempts))
	}
	if t.DeadLetter {
		flags |= isDeadLetter
	}
	if t.Job != 0 {
		flags |= hasJob
		buf = binary.AppendUvarint(buf, uint64(t.Job))
	}
	buf[at] = flags
	return buf
}

func readTraits(in *input) *Traits {
	flags := in.byte()
	if flags == 0 {
		return nil
	}
	if flags&^knownTraits != 0 {
		in.fail()
	}
	t := &Traits{DeadLetter: flags&isDeadLetter != 0}
	if flags&hasLifetime != 0 {
		t.Lifetime = in.varint()
	}
	if flags&hasGroup != 0 {
		t.Group = in.uint64()
	}
	if flags&hasPending != 0 {
		t.Pending = in.key()
	}
	if flags&hasAttempts != 0 {
		t.Attempts = uint32(in.uvarint())
	}
	if flags&hasJob != 0 {
		t.Job = ID(in.uvarint())
	}
	return t
}
