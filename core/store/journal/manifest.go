package journal

import (
	"errors"
	"fmt"
	"strings"
)

// manifest is what a snapshot's stream starts with. It holds no names.
type manifest struct {
	progress
	recordBytes int64
	files       []shipped // in order of id; the log goes on in the last
}

// shipped is a file in a snapshot, of which the used bytes are sent.
type shipped struct {
	row
	salt   uint64
	packed bool
}

func (m *manifest) streamBytes() int64 {
	n := int64(streamHeadBytes) + m.recordBytes + 3*sumBytes
	for _, f := range m.files {
		n += shippedBytes + f.used + sumBytes
	}
	return n
}

func (m *manifest) write(out *streamWriter) {
	out.section(appendWords([]byte(streamMagic), formatVersion,
		uint64(m.index), m.term, uint64(m.nextBody), uint64(m.settled), uint64(m.recordBytes), uint64(len(m.files))))
	var rows []byte
	for _, f := range m.files {
		rows = appendWords(rows, wordOf(f.packed), f.salt, uint64(f.first), uint64(f.end), uint64(f.used), uint64(f.largest))
	}
	out.section(rows)
}

func readManifest(in *streamReader) (*manifest, error) {
	head := make([]byte, streamHeadBytes)
	err := in.fill(head[:len(streamMagic)])
	if !strings.HasPrefix(streamMagic, string(head[:in.n])) || in.n == 0 && errors.Is(err, errTruncated) {
		return nil, errForeign
	}
	if err == nil {
		err = in.fill(head[len(streamMagic):])
	}
	if err == nil {
		err = in.endSection()
	}
	if err != nil {
		return nil, err
	}
	w := words(head[len(streamMagic):])
	if version := w.next(); version != formatVersion {
		return nil, fmt.Errorf("the snapshot has format version %d, but this warren reads only version %d: run a newer warren", version, formatVersion)
	}
	m := &manifest{progress: progress{Mark(w.next()), w.next(), BodyID(w.next()), BodyID(w.next())}, recordBytes: int64(w.next())}
	for range w.next() {
		if err := in.fill(head[:shippedBytes]); err != nil {
			return nil, err
		}
		w := words(head)
		m.files = append(m.files, shipped{packed: w.next() != 0, salt: w.next(), row: row{
			needed: true, first: BodyID(w.next()), end: BodyID(w.next()), used: int64(w.next()), largest: int64(w.next()),
		}})
	}
	if err := in.endSection(); err != nil {
		return nil, err
	}
	if !m.consistent() {
		return nil, fmt.Errorf("%w: its list of files makes no sense", errMangled)
	}
	in.total = m.streamBytes()
	return m, nil
}

func (m *manifest) consistent() bool {
	next, room := BodyID(1), maxStreamBytes-m.recordBytes
	for _, f := range m.files {
		if f.first < next || f.end < f.first || f.used < 0 || f.used > room || f.largest < 0 {
			return false
		}
		next, room = f.end, room-f.used
	}
	return len(m.files) > 0 && !m.files[len(m.files)-1].packed && m.recordBytes >= 0 && m.index < continuedBit &&
		next == m.nextBody && next < continuedBit && m.settled >= 1 && m.settled <= next
}
