package transports

import (
	"sync"

	"github.com/warrenmq/warren/core"
)

// The sizes of pooled read buffers.
const (
	smallBytes    = core.SmallBytes // to wait with
	frameBytes    = 136 << 10       // any one frame, while memory is short
	standardBytes = 96 << 10        // a full read after the remains of an ordinary frame
	largeBytes    = 512 << 10       // several frames of 128 KiB, so that remains are seldom moved
)

var smallBuffers, standardBuffers, frameBuffers, largeBuffers sync.Pool

// borrowBuffer returns a buffer of at least n bytes.
func borrowBuffer(n int) []byte {
	switch {
	case n <= smallBytes:
		return borrow[[smallBytes]byte](&smallBuffers)[:]
	case n <= standardBytes:
		return borrow[[standardBytes]byte](&standardBuffers)[:]
	case n == frameBytes:
		return borrow[[frameBytes]byte](&frameBuffers)[:]
	case n <= largeBytes:
		return borrow[[largeBytes]byte](&largeBuffers)[:]
	}
	return make([]byte, n)
}

func returnBuffer(b []byte) {
	switch len(b) {
	case smallBytes:
		smallBuffers.Put((*[smallBytes]byte)(b))
	case standardBytes:
		standardBuffers.Put((*[standardBytes]byte)(b))
	case frameBytes:
		frameBuffers.Put((*[frameBytes]byte)(b))
	case largeBytes:
		largeBuffers.Put((*[largeBytes]byte)(b))
	}
}

func borrow[T any](pool *sync.Pool) *T {
	if p, ok := pool.Get().(*T); ok {
		return p
	}
	return new(T)
}
