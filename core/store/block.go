package store

import (
	"iter"
	"slices"
)

const blockEntries = 256

// block is a short run of encoded entries that can be decoded on its own.
type block struct {
	data      []byte
	low, high Seq // bounds of the sequences in it
	count     int
}

func (b *block) add(tail *coder, e *Entry) {
	if b.count == 0 {
		*tail = coder{}
		b.low, b.high = e.Seq, e.Seq
	}
	b.data = tail.encode(b.data, e)
	b.low, b.high = min(b.low, e.Seq), max(b.high, e.Seq)
	if b.count++; b.count == blockEntries {
		b.data = slices.Clone(b.data) // sheds the spare capacity
	}
}

// all yields each entry with its index. The entry is overwritten by the next.
func (b *block) all() iter.Seq2[int, *Entry] {
	return func(yield func(int, *Entry) bool) {
		var c coder
		in := input{data: b.data}
		for i := range b.count {
			if c.decode(&in); !yield(i, &c.last) {
				return
			}
		}
	}
}
