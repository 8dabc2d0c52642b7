package journal

// stageBytes is how much an output gathers before it writes.
const stageBytes = 64 << 10

// output writes a file in order. It gathers small pieces into one write, and
// passes large ones on uncopied. The first error sticks.
type output struct {
	writeAt func(p []byte, off int64) error
	off     int64 // of the next piece
	staged  []byte
	err     error
}

func (o *output) add(p []byte) {
	if len(o.staged)+len(p) > stageBytes {
		_ = o.flush() // kept in o.err
	}
	if len(p) < stageBytes {
		o.staged = append(o.staged, p...)
	} else if o.err == nil {
		o.err = o.writeAt(p, o.off)
	}
	o.off += int64(len(p))
}

func (o *output) flush() error {
	if len(o.staged) > 0 && o.err == nil {
		o.err = o.writeAt(o.staged, o.off-int64(len(o.staged)))
	}
	o.staged = o.staged[:0]
	return o.err
}
