package journal

// batch is the atomic unit of the log.
type batch struct {
	frame
	items  []byte // headers, each followed by its payload unless that is in refs
	refs   []reference
	shared bool     // items is an entry's data, which others may be reading
	end    position // once it is written
}

// reference is a payload that is too large to be worth copying.
type reference struct {
	header int // its offset in items
	data   []byte
}

// referenceBytes is the size from which a write of its own is cheaper than a copy.
const referenceBytes = 64 << 10

func (b *batch) add(tag uint64, data []byte, rest int) {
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
func (b *batch) finish() {
	for _, r := range b.refs {
		setSum(b.items[r.header:], checksum(r.data))
	}
}

// headers yields each item's header, in order.
func (b *batch) headers(yield func([]byte) bool) {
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
func (b *batch) pieces(yield func([]byte) bool) {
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

func (b *batch) reset() {
	clear(b.refs)
	*b = batch{frame: frame{records: b.records[:0]}, items: b.items[:0], refs: b.refs[:0]}
}
