package journal

import "hash/crc32"

type frameKind uint8

const (
	kindBatch frameKind = iota + 1
	kindLink
	kindSeal
)

// typeClosed is the type of a batch with bodies, none of which awaits its records.
const typeClosed = 1

// progress is how far the log has come, as of some batch.
type progress struct {
	index    Mark
	term     uint64
	nextBody BodyID // the first id that neither this batch nor an earlier one uses
	settled  BodyID // no body before this one awaits its records; see follow
}

func (p progress) point() Point { return Point{p.index, p.term} }

// unsettled reports whether the log may be in the middle of a group, or of a body.
func (p progress) unsettled() bool { return p.settled < p.nextBody }

// frame is the local head of a batch, or a link or seal.
type frame struct {
	progress
	synced    Mark
	kind      frameKind
	batchType uint8 // with bodies, typeClosed or 0; without, the entry's Type
	itemBytes int64
	records   []byte
}

func (f *frame) contentBytes() int64 { return int64(len(f.records)) + f.itemBytes }
func (f *frame) size() int64         { return sealBytes + f.contentBytes() }
func (f *frame) opaque() bool        { return f.batchType != 0 && f.itemBytes == 0 }

// inert reports whether the batch is Raft's own, and so may fall within a group.
func (f *frame) inert() bool { return f.opaque() || f.contentBytes() == 0 }

func (f *frame) machineRecords() []byte {
	if f.opaque() {
		return nil
	}
	return f.records
}

// entryBytes is the length of the batch's data as an Entry.
func (f *frame) entryBytes() int {
	if f.inert() {
		return len(f.records)
	}
	return entryHeadBytes + int(f.contentBytes())
}

// follow works out settled, which no frame stores, from the batch before. Records
// end the group that was open. So does a new term, which leaves its bodies orphans.
func (f *frame) follow(prev progress) {
	switch {
	case !f.inert() && (f.itemBytes == 0 || f.batchType == typeClosed):
		f.settled = f.nextBody
	case len(f.machineRecords()) > 0 || f.term != prev.term:
		f.settled = prev.nextBody
	default:
		f.settled = prev.settled
	}
}

// appendHead appends all of the frame that comes before its records.
func (f *frame) appendHead(b []byte, salt uint64, off int64) []byte {
	start := len(b)
	b = appendItem(b, item{tag: frameTag, size: uint32(frameFixedBytes + len(f.records)), rest: uint32(f.itemBytes)})
	for _, v := range [...]uint64{uint64(f.index), f.term, uint64(f.synced), uint64(f.nextBody)} {
		b = le.AppendUint64(b, v)
	}
	b = append(b, byte(f.kind), f.batchType)
	setSum(b[start:], crc32.Update(checksum(b[start+itemHeaderBytes:]), castagnoli, f.records))
	stamp(b[start:], salt, off)
	return b
}

func decodeFrame(it item, payload []byte) (frame, bool) {
	if len(payload) < frameFixedBytes || checksum(payload) != it.sum {
		return frame{}, false
	}
	f := frame{
		progress: progress{index: Mark(le.Uint64(payload)), term: le.Uint64(payload[8:]), nextBody: BodyID(le.Uint64(payload[24:]))},
		synced:   Mark(le.Uint64(payload[16:])),
		kind:     frameKind(payload[32]), batchType: payload[33],
		itemBytes: int64(it.rest), records: payload[frameFixedBytes:],
	}
	return f, f.kind == kindBatch || f.kind == kindSeal || f.kind == kindLink && len(f.records) == 8
}
