package transports

import (
	"bufio"
	"net"
	"sync"
)

// BatchBytes is the size at which a Source should stop filling a Batch.
const BatchBytes = 64 << 10

const (
	batchCapacity    = BatchBytes + 32<<10 // the last message may overshoot
	maxBatchCapacity = 512 << 10           // a buffer that grew past this is not kept
	minShareBytes    = 2 << 10             // less is cheaper to copy than to gather
)

// Batch is output for one write: bytes appended to Buf, and shared bytes between them.
type Batch struct {
	// Buf is where to append encoded bytes. Never cut it back past a call to Share.
	Buf []byte

	shares      []share
	sharedBytes int

	pieces net.Buffers // the storage behind unsent
	unsent net.Buffers
}

// share is data that belongs before Buf[at:].
type share struct {
	at   int
	data []byte
}

// Share queues data after what Buf holds now, by reference if it is large. The
// data must never change.
func (b *Batch) Share(data []byte) {
	if len(data) < minShareBytes {
		b.Buf = append(b.Buf, data...)
		return
	}
	b.shares = append(b.shares, share{at: len(b.Buf), data: data})
	b.sharedBytes += len(data)
}

// Len returns the number of bytes queued, shared ones included.
func (b *Batch) Len() int { return len(b.Buf) + b.sharedBytes }

// footprint is the memory that the batch holds while it waits for the socket.
func (b *Batch) footprint() int {
	if b.Len() <= smallBytes {
		return b.Len() // see send
	}
	return cap(b.Buf) + b.sharedBytes
}

var batches, coalescers sync.Pool

func borrowBatch() *Batch {
	b := borrow[Batch](&batches)
	if b.Buf == nil {
		b.Buf = make([]byte, 0, batchCapacity)
	}
	return b
}

func returnBatch(b *Batch) {
	b.reset()
	if cap(b.Buf) > maxBatchCapacity {
		b.Buf = nil
	}
	batches.Put(b)
}

// reset also drops the references to shared data, which would pin message bodies.
func (b *Batch) reset() {
	clear(b.shares)
	clear(b.pieces)
	*b = Batch{Buf: b.Buf[:0], shares: b.shares[:0], pieces: b.pieces[:0]}
}

// seal lays the filled batch out in unsent.
func (b *Batch) seal() {
	from := 0
	for _, s := range b.shares {
		if s.at > from {
			b.pieces = append(b.pieces, b.Buf[from:s.at])
		}
		b.pieces, from = append(b.pieces, s.data), s.at
	}
	if len(b.Buf) > from {
		b.pieces = append(b.pieces, b.Buf[from:])
	}
	b.unsent = b.pieces
}

// advance drops n written bytes from unsent.
func (b *Batch) advance(n int) {
	for len(b.unsent) > 0 && n >= len(b.unsent[0]) {
		n -= len(b.unsent[0])
		b.unsent = b.unsent[1:]
	}
	if n > 0 {
		b.unsent[0] = b.unsent[0][n:]
	}
}

// send writes all that is unsent, blocking if it must, and gives the batch back. A small
// one goes back first, so that a client that has stopped reading holds little.
func (b *Batch) send(conn net.Conn) error {
	if b.Len() > smallBytes || len(b.unsent) == 0 {
		defer returnBatch(b)
		return b.write(conn)
	}
	small := borrowBuffer(smallBytes)
	defer returnBuffer(small)
	n, _ := b.unsent.Read(small) // it all fits
	returnBatch(b)
	_, err := conn.Write(small[:n])
	return err
}

func (b *Batch) write(conn net.Conn) error {
	switch len(b.unsent) {
	case 0:
		return nil
	case 1:
		_, err := conn.Write(b.unsent[0])
		return err
	}
	if tcp := plainTCP(conn); tcp != nil {
		_, err := b.unsent.WriteTo(tcp)
		return err
	}
	// Without writev, each frame header would be a TLS record and a system call of its own.
	w, ok := coalescers.Get().(*bufio.Writer)
	if !ok {
		w = bufio.NewWriterSize(nil, BatchBytes)
	}
	w.Reset(conn)
	_, _ = b.unsent.WriteTo(w) // Flush repeats the error
	err := w.Flush()
	w.Reset(nil)
	coalescers.Put(w)
	return err
}
