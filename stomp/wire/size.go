package wire

import "sync"

var sizers sync.Pool

// FirstSize returns the size of the first frame in data, with the line ends before
// and after it. If there is no whole frame it returns the size of data.
func FirstSize(data []byte) int {
	p, ok := sizers.Get().(*Parser)
	if !ok {
		p = new(Parser)
	}
	f, n, err := p.Parse(data)
	p.Reset()
	p.release()
	sizers.Put(p)
	if f == nil || err != nil {
		return len(data)
	}
	for n < len(data) && data[n] == '\n' {
		n++
	}
	return n
}
