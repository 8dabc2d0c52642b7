package journal

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
)

// Point names an entry of a replicated log.
type Point struct {
	Index Mark
	Term  uint64
}

// Entry is one Raft entry. With Type 0, Data is what a Leader proposed, or
// empty. Any other Type is opaque: it is stored and read back, never applied.
type Entry struct {
	Point
	Type uint8
	Data []byte
}

const (
	entryHeadBytes = 4 + 8 + 4 + 1
	// maxEntryBytes keeps a frame's sizes within their fields.
	maxEntryBytes = 1<<32 - 1 - frameFixedBytes
)

var errBadEntry = errors.New("the entry is malformed, damaged or out of order")

// appendEntryHead appends what comes before the records in a batch's entry, with
// room for the sum.
func (f *frame) appendEntryHead(p []byte) []byte {
	p = le.AppendUint64(le.AppendUint32(p, 0), uint64(f.nextBody))
	return append(le.AppendUint32(p, uint32(len(f.records))), f.batchType)
}

// entrySum is the checksum of all of a well-formed entry but its bodies, which
// have their own.
func entrySum(data []byte) uint32 {
	at := entryHeadBytes + int(le.Uint32(data[12:]))
	sum := checksum(data[4:at])
	for at < len(data) {
		sum = crc32.Update(sum, castagnoli, data[at:at+itemHeaderBytes])
		at += int(decodeItem(data[at:], 0).end())
	}
	return sum
}

func withEntrySum(data []byte) []byte {
	le.PutUint32(data, entrySum(data))
	return data
}

// encode returns the batch as an entry's data, which holds nothing local.
func (b *batch) encode() []byte {
	parts := [][]byte{b.appendEntryHead(nil), b.records}
	for piece := range b.pieces {
		parts = append(parts, piece)
	}
	return withEntrySum(bytes.Join(parts, nil))
}

// decode makes b the entry that follows prev, sharing its data.
func (b *batch) decode(e Entry, prev progress) error {
	*b = batch{shared: true}
	b.progress = progress{index: e.Index, term: e.Term, nextBody: prev.nextBody}
	switch {
	case e.Index != prev.index+1 || e.Term < prev.term:
		return fmt.Errorf("entry %d of term %d cannot follow entry %d of term %d", e.Index, e.Term, prev.index, prev.term)
	case uint64(len(e.Data)) > maxEntryBytes:
		return fmt.Errorf("entry %d is larger than 4 GiB", e.Index)
	case e.Type != 0 || len(e.Data) == 0:
		b.batchType, b.records = e.Type, e.Data
	case !b.split(e.Data) || !b.continuesFrom(prev.nextBody) || entrySum(e.Data) != le.Uint32(e.Data):
		return fmt.Errorf("entry %d: %w", e.Index, errBadEntry)
	}
	b.follow(prev)
	return nil
}

func (b *batch) split(p []byte) bool {
	if len(p) <= entryHeadBytes || uint64(le.Uint32(p[12:])) > uint64(len(p)-entryHeadBytes) {
		return false
	}
	end := entryHeadBytes + int(le.Uint32(p[12:]))
	b.nextBody, b.batchType = BodyID(le.Uint64(p[4:])), p[16]
	b.records, b.items, b.itemBytes = p[entryHeadBytes:end], p[end:], int64(len(p)-end)
	return !b.opaque()
}

// continuesFrom reports whether the items are whole, and have the ids from next on.
func (b *batch) continuesFrom(next BodyID) bool {
	for rest := b.items; len(rest) > 0; {
		if len(rest) < itemHeaderBytes {
			return false
		}
		it := decodeItem(rest, 0)
		if it.opensBody() {
			next++
		}
		if it.id() != next-1 || it.end() > int64(len(rest)) || le.Uint32(rest[20:]) != 0 ||
			checksum(rest[itemHeaderBytes:it.end()]) != it.sum {
			return false
		}
		rest = rest[it.end():]
	}
	return next == b.nextBody
}

// unstamp verifies items that were read from off in a file, and takes out what
// tied them to it.
func unstamp(items []byte, salt uint64, off int64) bool {
	for len(items) > 0 {
		if len(items) < itemHeaderBytes || !isStamped(items, salt, off) {
			return false
		}
		it := decodeItem(items, 0)
		if it.end() > int64(len(items)) || checksum(items[itemHeaderBytes:it.end()]) != it.sum {
			return false
		}
		le.PutUint32(items[20:], 0)
		items, off = items[it.end():], off+it.end()
	}
	return true
}
