package store

import "fmt"

// record is a decoded record, but for the list that may follow it.
type record struct {
	Ref
	kind       recordType
	definition Definition
	unread     uint32 // items of the list
	seq        Seq
	attempts   uint32
	time       int64
	key        Key
}

// scan decodes each record for visit, which may read its list from in.
func scan(records []byte, visit func(r *record, in *input)) error {
	var r record
	for in := (&input{data: records}); in.more(); {
		start := in.at
		if !r.decode(in) {
			return fmt.Errorf("record of unknown type %d at byte %d of its batch: it was written by a newer warren", r.kind, start)
		}
		if !in.bad {
			visit(&r, in)
		}
		if r.kind == removeRecord {
			r.ranges(in, func(_, _ Seq) {})
		}
		if in.bad {
			return fmt.Errorf("malformed record of type %d at byte %d of its batch", r.kind, start)
		}
	}
	return nil
}

func (r *record) decode(in *input) (known bool) {
	r.kind = recordType(in.byte())
	r.Ref = Ref{ID(in.uvarint()), ID(in.uvarint())}
	switch r.kind {
	case defineRecord:
		r.definition = Definition{r.Ref, Kind(in.byte()), [2]ID{ID(in.uvarint()), ID(in.uvarint())}, in.bytes(in.uvarint())}
	case dropRecord:
	case enqueueRecord, removeRecord:
		r.unread = in.uint32()
	case deliveredRecord, counterRecord:
		r.seq = Seq(in.uvarint())
	case attemptRecord:
		r.seq, r.attempts, r.time = Seq(in.uvarint()), uint32(in.uvarint()), in.varint()
	case rememberRecord:
		r.key, r.time = in.key(), in.varint()
	case forgetRecord:
		r.time = in.varint()
	default:
		return false
	}
	return true
}

func (r *record) entries(in *input, visit func(*Entry)) {
	var c coder
	for ; r.unread > 0; r.unread-- {
		if c.decode(in); in.bad {
			return
		}
		visit(&c.last)
	}
}

func (r *record) ranges(in *input, visit func(first, last Seq)) {
	var last Seq
	for ; r.unread > 0; r.unread-- {
		first := last + Seq(in.varint())
		last = first + Seq(in.uvarint())
		if in.bad || last < first {
			in.fail()
			return
		}
		visit(first, last)
	}
}
