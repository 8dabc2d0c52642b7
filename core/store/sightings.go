package store

import (
	"encoding/binary"
	"iter"
)

// Sighting is a dedup key and when it was published.
type Sighting struct {
	Key  Key
	Time int64
}

const sightingBlockBytes = 8 << 10

// Sightings is a compressed list of sightings, oldest first. Each is its key and
// the time since the one before. The zero value is empty.
type Sightings struct {
	blocks            [][]byte
	forgotten, latest int64 // the times of the last one dropped and the last one added
	count             int
}

func (l *Sightings) add(s Sighting) {
	last := len(l.blocks) - 1
	switch {
	case last < 0:
		l.blocks, last = [][]byte{nil}, 0
	case len(l.blocks[last]) > sightingBlockBytes-len(s.Key)-binary.MaxVarintLen64:
		l.blocks, last = append(l.blocks, make([]byte, 0, sightingBlockBytes)), last+1
	}
	l.blocks[last] = binary.AppendVarint(append(l.blocks[last], s.Key[:]...), s.Time-l.latest)
	l.latest = s.Time
	l.count++
}

func (in *input) sighting(previous int64) Sighting { return Sighting{in.key(), previous + in.varint()} }

// forget drops sightings from the front until one is later than time.
func (l *Sightings) forget(time int64) {
	for ; l.count > 0; l.count-- {
		in := input{data: l.blocks[0]}
		s := in.sighting(l.forgotten)
		if s.Time > time {
			return
		}
		if l.forgotten, l.blocks[0] = s.Time, in.data[in.at:]; !in.more() {
			l.blocks[0] = nil
			l.blocks = l.blocks[1:]
		}
	}
	*l = Sightings{}
}

// All yields the sightings, oldest first.
func (l *Sightings) All() iter.Seq[Sighting] {
	return func(yield func(Sighting) bool) {
		s := Sighting{Time: l.forgotten}
		for _, block := range l.blocks {
			for in := (input{data: block}); in.more(); {
				if s = in.sighting(s.Time); !yield(s) {
					return
				}
			}
		}
	}
}
