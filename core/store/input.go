package store

import "encoding/binary"

// input reads fields from a buffer. After a short or malformed field it is bad
// and yields zeros, so callers check once per record.
type input struct {
	data []byte
	at   int
	bad  bool
}

func (in *input) more() bool { return in.at < len(in.data) }

func (in *input) fail() { in.at, in.bad = len(in.data), true }

func (in *input) byte() byte {
	if !in.more() {
		in.bad = true
		return 0
	}
	in.at++
	return in.data[in.at-1]
}

func (in *input) bytes(n uint64) []byte {
	if n > uint64(len(in.data)-in.at) {
		in.fail()
		return nil
	}
	in.at += int(n)
	return in.data[in.at-int(n) : in.at]
}

func (in *input) uvarint() uint64 {
	v, n := binary.Uvarint(in.data[in.at:])
	if n <= 0 {
		in.fail()
		return 0
	}
	in.at += n
	return v
}

func (in *input) varint() int64 {
	zigzag := in.uvarint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

func (in *input) uint32() uint32 {
	var b [4]byte
	copy(b[:], in.bytes(4))
	return binary.LittleEndian.Uint32(b[:])
}

func (in *input) uint64() uint64 {
	var b [8]byte
	copy(b[:], in.bytes(8))
	return binary.LittleEndian.Uint64(b[:])
}

func (in *input) key() (k Key) {
	copy(k[:], in.bytes(uint64(len(k))))
	return k
}
