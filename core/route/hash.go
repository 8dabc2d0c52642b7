package route

import (
	"hash/fnv"
	"math"

	"github.com/warrenmq/warren/core/message"
)

// Consistent hashing places messages by these functions, so a change to any of
// them moves keys between queues on upgrade.

func hashBytes(b []byte) uint64 {
	h := fnv.New64a()
	h.Write(b)
	return mix(h.Sum64())
}

// mix is SplitMix64's finaliser: each bit of x changes about half of the result.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// hashValue gives equal values equal hashes. Only tables and arrays allocate.
func hashValue(v message.Value) uint64 {
	if text, ok := v.Text(); ok {
		return hashBytes(text)
	}
	if n, ok := v.Int(); ok {
		return mix(uint64(n))
	}
	if f, ok := v.Float(); ok && f != 0 { // both zeros hash as 0, below
		return mix(math.Float64bits(f))
	}
	if seconds, ok := v.Time(); ok {
		return mix(seconds)
	}
	if v.Kind == message.KindTable || v.Kind == message.KindArray {
		return hashBytes([]byte(message.Table(nil).Append("", v).Canonical()))
	}
	if b, _ := v.Bool(); b {
		return mix(1)
	}
	return 0
}
