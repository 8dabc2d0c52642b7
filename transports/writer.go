package transports

import (
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// ErrStopped is what Drain returns after Stop.
var ErrStopped = errors.New("the writer was stopped")

// Source is the output waiting for one connection.
type Source interface {
	// Fill appends pending output until b.Len() is about BatchBytes or nothing
	// is left. An empty batch means that nothing is left. Calls never overlap,
	// and each comes after the previous batch was written. Fill may call Wake
	// and Flush on any Writer, but not Drain or Stop on its own.
	Fill(b *Batch)
}

// Writer pulls batches from a Source and writes them. Whatever becomes pending
// during one write makes the next batch. Its goroutine and buffer exist only
// while there is output. All methods are safe for concurrent use.
type Writer struct {
	conn    net.Conn
	src     Source
	onError func(error)
	raw     syscall.RawConn // nil unless the socket can be written directly

	// Methods bound once, so that Wake and Flush do not allocate.
	loop     func()
	writable func(fd uintptr) bool

	woken  atomic.Bool // output may have become pending since the last Fill began
	halted atomic.Bool // err is set
	batch  *Batch      // belongs to whoever set busy

	mu   sync.Mutex
	busy bool          // the goroutine, or a caller of Flush, is filling and writing
	idle chan struct{} // made by the first to wait, closed when busy ends
	err  error         // why nothing more will be written
}

// NewWriter takes over all writing to conn, and its write deadline.
//
// If a write fails the Writer stops and calls onError, which may be nil, once and
// on its own goroutine. The Writer is idle by then, so onError may call Stop, and
// Stop does not wait for it. A write aborted by Stop or Drain is not reported.
func NewWriter(conn net.Conn, src Source, onError func(error)) *Writer {
	w := &Writer{conn: conn, src: src, onError: onError, raw: rawSocket(conn)}
	w.loop = w.writeLoop
	if w.raw != nil {
		w.writable = w.tryWrite
	}
	return w
}

// Wake says that the Source has output. It never blocks.
func (w *Writer) Wake() {
	if w.claim() {
		go w.loop()
	}
}

// Flush is Wake with less latency, for a lone message or reply: if the Writer is
// idle and the connection plain TCP, the caller fills one batch and writes what
// the socket takes without blocking. The rest is left to the goroutine.
//
// The caller must hold no lock that the Source's Fill takes.
func (w *Writer) Flush() {
	if w.raw == nil {
		w.Wake()
		return
	}
	if !w.claim() {
		return
	}
	if w.fill() {
		_ = w.raw.Write(w.writable) // the goroutine's write meets any error again
		// Only an empty batch proves the Source empty, and asking here is far
		// cheaper than starting a goroutine to ask.
		if len(w.batch.unsent) > 0 || w.batch.Len() >= BatchBytes || w.fill() {
			go w.loop()
			return
		}
	}
	if !w.retire() {
		go w.loop()
	}
}

// Drain waits until all the Source's output is written, or a write fails. At the
// deadline it stops the Writer and returns os.ErrDeadlineExceeded.
func (w *Writer) Drain(deadline time.Time) error {
	w.woken.Store(true)
	if w.begin() {
		go w.loop()
	}
	if idle := w.whenIdle(); idle != nil {
		timer := time.NewTimer(time.Until(deadline))
		defer timer.Stop()
		select {
		case <-idle:
		case <-timer.C:
			w.abort(os.ErrDeadlineExceeded)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}

// Stop aborts a blocked write and waits until the Writer is idle. Fill is never
// called after it returns. It leaves the connection open.
func (w *Writer) Stop() { w.abort(ErrStopped) }

func (w *Writer) abort(cause error) {
	w.halt(cause)
	if idle := w.whenIdle(); idle != nil {
		// These fail only on a closed connection, where no write blocks.
		_ = w.conn.SetWriteDeadline(time.Unix(1, 0))
		<-idle
		_ = w.conn.SetWriteDeadline(time.Time{})
	}
}

// claim records a wake-up, and reports whether the caller must act on it. If
// woken is already set, a Fill that starts later is certain.
func (w *Writer) claim() bool {
	return !w.woken.Load() && !w.woken.Swap(true) && w.begin()
}

func (w *Writer) begin() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.busy || w.err != nil {
		return false
	}
	w.busy = true
	return true
}

// retire ends the busy spell, unless a wake-up came after the last Fill began.
func (w *Writer) retire() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.woken.Load() && w.err == nil {
		return false
	}
	if w.batch != nil {
		returnBatch(w.batch)
	}
	if w.idle != nil {
		close(w.idle)
	}
	w.busy, w.batch, w.idle = false, nil, nil
	return true
}

// whenIdle returns nil if the Writer is idle now.
func (w *Writer) whenIdle() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.busy && w.idle == nil {
		w.idle = make(chan struct{})
	}
	return w.idle
}

// halt reports whether cause is the first reason to stop.
func (w *Writer) halt(cause error) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err != nil {
		return false
	}
	w.err = cause
	w.halted.Store(true)
	return true
}

// growStack takes a new goroutine's stack to 8 KiB in one step, while there is
// next to nothing on it to move. Growing twice in the middle of Fill costs more.
//
//go:noinline
func growStack(i int) byte {
	var frame [4 << 10]byte
	return frame[i]
}

func (w *Writer) writeLoop() {
	growStack(0)
	for {
		if batch := w.batch; batch != nil { // on the first pass, what Flush left
			w.batch = nil
			if err := batch.send(w.conn); err != nil {
				w.fail(err)
				return
			}
		}
		if !w.fill() && w.retire() {
			return
		}
	}
}

func (w *Writer) fail(err error) {
	first := w.halt(err)
	w.retire()
	if first && w.onError != nil {
		w.onError(err)
	}
}

// fill replaces the batch with the next, and reports whether that holds anything.
func (w *Writer) fill() bool {
	if w.batch == nil {
		w.batch = borrowBatch()
	} else {
		w.batch.reset()
	}
	if w.halted.Load() {
		return false
	}
	w.woken.Store(false)
	w.src.Fill(w.batch)
	w.batch.seal()
	return w.batch.Len() > 0
}

func (w *Writer) tryWrite(fd uintptr) bool {
	w.batch.advance(writeNow(fd, w.batch.unsent))
	return true // never wait for the socket
}
