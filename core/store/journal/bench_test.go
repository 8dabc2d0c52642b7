package journal

import (
	"fmt"
	"testing"
)

// fifo is a Machine that keeps the last bodies: a record is the range of live ids.
type fifo struct{ live [16]byte }

func (f *fifo) Apply(records []byte) error {
	copy(f.live[:], records[len(records)-len(f.live):])
	return nil
}

func (f *fifo) Checkpoint() []byte { return append([]byte(nil), f.live[:]...) }

func (*fifo) Bodies(checkpoint []byte, live func(BodyID)) error {
	for id := max(1, le.Uint64(checkpoint)); id <= le.Uint64(checkpoint[8:]); id++ {
		live(BodyID(id))
	}
	return nil
}

// push appends a body, and lets go of all but the last keep.
func push(l *Log, body []byte, keep uint64) Mark {
	w := l.Begin()
	id := uint64(w.Body(body))
	w.Records = appendWords(w.Records, id+1-min(id, keep), id)
	return w.End()
}

// pump pushes n bodies, with at most window of them unconfirmed.
func pump(tb testing.TB, l *Log, n, size, window int, keep uint64) {
	body, marks := make([]byte, size), make([]Mark, window)
	for i := range n {
		if err := l.Wait(marks[i%window]); err != nil {
			tb.Fatal(err)
		}
		marks[i%window] = push(l, body, keep)
	}
	must(tb, l.Wait(l.Begin().End()))
}

func openFIFO(tb testing.TB, opts Options) *Log {
	tb.Helper()
	l, err := Open(opts, new(fifo))
	must(tb, err)
	tb.Cleanup(func() { _ = l.Close() })
	return l
}

const keepAll = 1 << 62

func BenchmarkAppend(b *testing.B) {
	for _, c := range []struct {
		name         string
		size, window int
		keep         uint64
	}{
		{"1KiB/one at a time", 1024, 1, 1},
		{"1KiB/500 unconfirmed", 1024, 500, 500},
		{"256B/backlog", 256, 2000, keepAll},
		{"1MiB/8 unconfirmed", 1 << 20, 8, 8},
	} {
		b.Run(c.name, func(b *testing.B) {
			l := openFIFO(b, Options{Dir: b.TempDir()})
			b.SetBytes(int64(c.size))
			b.ReportAllocs()
			b.ResetTimer()
			pump(b, l, b.N, c.size, c.window, c.keep)
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "bodies/s")
			b.StopTimer()
		})
	}
}

func BenchmarkRead(b *testing.B) {
	const bodies = 500_000
	l := openFIFO(b, Options{Dir: b.TempDir()})
	pump(b, l, bodies, 256, 4000, keepAll)
	for _, stride := range []int{1, 100} {
		b.Run(fmt.Sprint("256B/one in ", stride), func(b *testing.B) {
			r := l.NewReader()
			for i := 0; b.Loop(); i += stride {
				if _, err := r.Read(BodyID(1 + i%bodies)); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "bodies/s")
		})
	}
}

func BenchmarkReplicate(b *testing.B) {
	for _, followers := range []int{0, 1} {
		b.Run(fmt.Sprintf("1KiB/4000 unconfirmed/%d followers", followers), func(b *testing.B) {
			nodes := make([]*Replica, 1+followers)
			for i := range nodes {
				r, err := OpenReplica(Options{Dir: b.TempDir()}, func() Machine { return new(fifo) })
				must(b, err)
				b.Cleanup(func() { _ = r.Close() })
				nodes[i] = r
			}
			l := lead(b, nodes[0], 1, nodes[1:]...)
			b.SetBytes(1024)
			b.ReportAllocs()
			b.ResetTimer()
			pump(b, l.Log, b.N, 1024, 4000, 4000)
			b.StopTimer()
		})
	}
}
