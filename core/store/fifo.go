package store

// FIFO is a compressed first-in, first-out list of entries in any order of
// sequence. The zero value is empty.
type FIFO struct {
	blocks     []block
	head, tail coder
	offset     int // of the next entry in blocks[0]
	popped     int // entries taken from blocks[0]
	count      int
}

// Len returns the number of entries.
func (f *FIFO) Len() int { return f.count }

// Push adds e at the back.
func (f *FIFO) Push(e *Entry) {
	if n := len(f.blocks); n == 0 || f.blocks[n-1].count == blockEntries {
		f.blocks = append(f.blocks, block{})
	}
	f.blocks[len(f.blocks)-1].add(&f.tail, e)
	f.count++
}

// Pop removes the front entry, which must exist. The result is overwritten by
// the next call.
func (f *FIFO) Pop() *Entry {
	if f.popped == blockEntries {
		f.blocks[0] = block{}
		f.blocks, f.head, f.offset, f.popped = f.blocks[1:], coder{}, 0, 0
	}
	in := input{data: f.blocks[0].data, at: f.offset}
	f.head.decode(&in)
	f.offset = in.at
	f.popped++
	f.count--
	return &f.head.last
}

// Visit shows the entries to visit, skipping runs whose bounds wanted refuses.
func (f *FIFO) Visit(wanted func(low, high Seq) bool, visit func(*Entry)) {
	for n := range f.blocks {
		b := &f.blocks[n]
		if !wanted(b.low, b.high) {
			continue
		}
		for i, e := range b.all() {
			if n > 0 || i >= f.popped {
				visit(e)
			}
		}
	}
}
