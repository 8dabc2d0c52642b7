package journal

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"
)

const (
	itemHeaderBytes = 24
	continuedBit    = 1 << 62
	frameTag        = 0xd1_6e_65_72_72_61_77_f7

	frameFixedBytes = 34
	sealBytes       = itemHeaderBytes + frameFixedBytes
	linkBytes       = sealBytes + 8
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func checksum(p []byte) uint32 { return crc32.Checksum(p, castagnoli) }

// item is the header of a body, chunk or frame.
type item struct {
	tag             uint64
	size, rest, sum uint32
	off             int64 // of the header in its file
}

func (it item) isFrame() bool   { return it.tag == frameTag }
func (it item) continues() bool { return it.tag>>62 == 1 }
func (it item) opensBody() bool { return it.tag < continuedBit }
func (it item) id() BodyID      { return BodyID(it.tag &^ continuedBit) }
func (it item) payload() int64  { return it.off + itemHeaderBytes }
func (it item) end() int64      { return it.payload() + int64(it.size) }

// bodyBytes is about how much of its file the body that it opens takes up.
func (it item) bodyBytes() int64 { return itemHeaderBytes + int64(it.size) + int64(it.rest) }

// appendItem appends a header that has yet to be stamped.
func appendItem(b []byte, it item) []byte {
	b = le.AppendUint64(b, it.tag)
	b = le.AppendUint64(b, uint64(it.size)|uint64(it.rest)<<32)
	return le.AppendUint64(b, uint64(it.sum))
}

func decodeItem(header []byte, off int64) item {
	return item{tag: le.Uint64(header), size: le.Uint32(header[8:]), rest: le.Uint32(header[12:]), sum: le.Uint32(header[16:]), off: off}
}

func setSum(header []byte, sum uint32) { le.PutUint32(header[16:], sum) }

// stamp ties a header to one place in one use of a file.
func stamp(header []byte, salt uint64, off int64) {
	le.PutUint32(header[20:], headerCheck(header, salt, off))
}

func isStamped(header []byte, salt uint64, off int64) bool {
	return le.Uint64(header) != 0 && le.Uint32(header[20:]) == headerCheck(header, salt, off)
}

func headerCheck(header []byte, salt uint64, off int64) uint32 {
	h := mix(salt ^ uint64(off))
	h = mix(h ^ le.Uint64(header))
	h = mix(h ^ le.Uint64(header[8:]))
	h = mix(h ^ uint64(le.Uint32(header[16:])))
	return uint32(h ^ h>>32)
}

func mix(x uint64) uint64 {
	hi, lo := bits.Mul64(x, 0x9e3779b97f4a7c15)
	return hi ^ lo
}
