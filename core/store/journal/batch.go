package journal

import (
	"context"
	"errors"
	"slices"
)

// Committer makes batches durable. The local one writes and syncs them; a
// replicated one would return once a majority has.
type Committer interface {
	// Commit returns nil once all the batches, which have consecutive indexes, are
	// committed. An error fails the log. The local Commit must have been given
	// these same batches by then, and they must not be retained. Once ctx is done
	// the log is closing: Commit should still commit, but not wait for long.
	Commit(ctx context.Context, batches []*Batch) error
	// Cut durably drops the batches after an index, none of which the log may
	// have seen committed.
	Cut(after Mark) error
}

// Batch is the atomic unit of the log. Its binary form holds nothing local, so
// another node's Committer can take it.
type Batch struct {
	Index Mark
	// Term and Type are stored for a Committer's own use. The log leaves them zero.
	Term uint64
	Type uint8

	records   []byte
	items     []byte // headers, each followed by its payload unless that is in refs
	refs      []reference
	itemBytes int64  // of items and refs
	nextBody  BodyID // the first id that neither this batch nor an earlier one uses
	settled   BodyID // bodies from here on still await their records
	end       position
}

// reference is a payload that is too large to be worth copying.
type reference struct {
	header int // its offset in items
	data   []byte
}

// referenceBytes is the size from which a write of its own is cheaper than a copy.
const referenceBytes = 64 << 10

func (b *Batch) size() int64 { return int64(len(b.records)) + b.itemBytes }

func (b *Batch) progress() progress { return progress{b.Index, b.Term, b.nextBody} }

func (b *Batch) add(tag uint64, data []byte, rest int) {
	it := item{tag: tag, size: uint32(len(data)), rest: uint32(rest)}
	b.itemBytes += itemHeaderBytes + int64(len(data))
	if len(data) >= referenceBytes {
		b.refs = append(b.refs, reference{len(b.items), data})
		b.items = appendItem(b.items, it)
		return
	}
	it.sum = checksum(data)
	b.items = append(appendItem(b.items, it), data...)
}

// finish computes the checksums that were too slow to do under the log's lock.
func (b *Batch) finish() {
	for _, r := range b.refs {
		setSum(b.items[r.header:], checksum(r.data))
	}
}

// headers yields each item's header, in order.
func (b *Batch) headers(yield func([]byte) bool) {
	for at, refs := 0, b.refs; at < len(b.items); {
		header := b.items[at : at+itemHeaderBytes]
		if len(refs) > 0 && refs[0].header == at {
			refs = refs[1:]
		} else {
			at += int(decodeItem(header, 0).size)
		}
		at += itemHeaderBytes
		if !yield(header) {
			return
		}
	}
}

// pieces yields the slices that make up the items, in order.
func (b *Batch) pieces(yield func([]byte) bool) {
	from := 0
	for _, r := range b.refs {
		to := r.header + itemHeaderBytes
		if !yield(b.items[from:to]) || !yield(r.data) {
			return
		}
		from = to
	}
	yield(b.items[from:])
}

func (b *Batch) reset() {
	clear(b.refs)
	*b = Batch{records: b.records[:0], items: b.items[:0], refs: b.refs[:0]}
}

const wireHeaderBytes = 5*8 + 1 + 4

var errBadBatch = errors.New("malformed batch")

// AppendBinary appends the batch's binary form. It must not overlap the local
// Commit of the same batch.
func (b *Batch) AppendBinary(p []byte) ([]byte, error) {
	start := len(p)
	p = le.AppendUint32(p, 0)
	for _, v := range [...]uint64{uint64(b.Index), b.Term, uint64(b.nextBody), uint64(b.settled), uint64(len(b.records))} {
		p = le.AppendUint64(p, v)
	}
	p = append(append(p, b.Type), b.records...)
	le.PutUint32(p[start:], checksum(p[start+4:]))
	for piece := range b.pieces {
		p = append(p, piece...)
	}
	return p, nil
}

// UnmarshalBinary sets b to a copy of the batch in p, after verifying all of it.
func (b *Batch) UnmarshalBinary(p []byte) error {
	if len(p) < wireHeaderBytes || le.Uint64(p[36:]) > uint64(len(p)-wireHeaderBytes) {
		return errBadBatch
	}
	split := wireHeaderBytes + int(le.Uint64(p[36:]))
	if checksum(p[4:split]) != le.Uint32(p) {
		return errBadBatch
	}
	nextBody := BodyID(le.Uint64(p[20:]))
	for rest := p[split:]; len(rest) > 0; {
		if len(rest) < itemHeaderBytes {
			return errBadBatch
		}
		it := decodeItem(rest, 0)
		if it.id() == 0 || it.id() >= nextBody || it.end() > int64(len(rest)) || checksum(rest[itemHeaderBytes:it.end()]) != it.sum {
			return errBadBatch
		}
		rest = rest[it.end():]
	}
	*b = Batch{
		Index: Mark(le.Uint64(p[4:])), Term: le.Uint64(p[12:]), Type: p[44],
		nextBody: nextBody, settled: BodyID(le.Uint64(p[28:])),
		records: slices.Clone(p[wireHeaderBytes:split]),
		items:   slices.Clone(p[split:]), itemBytes: int64(len(p) - split),
	}
	return nil
}
