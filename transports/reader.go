package transports

import (
	"errors"
	"net"
	"syscall"

	"github.com/warrenmq/warren/core"
)

// readBytes is the least room offered to a read on a busy connection.
const readBytes = 64 << 10

// glimpseBytes is how far a read goes past diverted bytes: enough to see whether to divert the next too.
const glimpseBytes = 1 << 10

// errNoRoom says that a frame has outgrown the small buffer, and must wait for a larger one.
var errNoRoom = errors.New("no room for a read buffer")

// Reader reads a connection in large pieces for a parser that works in place.
// It is for one goroutine. Read deadlines and Close on the connection interrupt it.
type Reader struct {
	conn     net.Conn
	raw      syscall.RawConn       // nil unless the socket can be read directly
	readable func(fd uintptr) bool // r.tryRead, bound once so that Fill does not allocate

	buf        []byte // borrowed, or nil
	start, end int    // buf[start:end] is unconsumed
	diverted   []byte // takes the next bytes, ahead of buf
	err        error  // from the last read, not yet reported

	// Of a link's reader, whose buffer is counted.
	out   *core.Output
	claim *core.Claim
	busy  bool // a recent read would not have left much of a small buffer
}

// NewReader takes over all reading from conn.
func NewReader(conn net.Conn) *Reader {
	r := &Reader{conn: conn, raw: rawSocket(conn)}
	if r.raw != nil {
		r.readable = r.tryRead
	}
	return r
}

// Fill blocks until more bytes arrive, and returns all that are unconsumed. They
// are valid until the next Fill or Release. With an error there are no new bytes,
// and none are lost: after a timeout Fill can be called again.
//
// The buffer grows to hold whatever is left unconsumed; the caller sets the limit.
func (r *Reader) Fill() ([]byte, error) {
	before, room := r.end-r.start, len(r.diverted)
	for r.end-r.start == before && len(r.diverted) == room {
		if err := r.err; err != nil {
			r.err = nil
			return r.buf[r.start:r.end:r.end], err
		}
		if r.raw == nil || hasEarlyBytes(r.conn) {
			r.readBlocking()
		} else if err := r.raw.Read(r.readable); err != nil {
			r.err = err
		}
	}
	return r.buf[r.start:r.end:r.end], nil
}

// Consume drops the first n unconsumed bytes. What Fill returned stays valid.
func (r *Reader) Consume(n int) {
	if n < 0 || n > r.end-r.start {
		panic("transports: Consume beyond the bytes that were read")
	}
	r.start += n
}

// Divert has the next len(dst) bytes read into dst, which saves copying them there.
// Fill returns as they arrive but leaves them out, so dst is full once it returns a new byte.
func (r *Reader) Divert(dst []byte) { r.diverted = dst }

// advance counts n bytes that were read.
func (r *Reader) advance(n int) {
	if n < len(r.diverted) {
		r.diverted = r.diverted[n:]
	} else {
		r.end, r.diverted = r.end+n-len(r.diverted), nil
	}
}

// Release gives the buffer back, and drops any unconsumed bytes with it.
func (r *Reader) Release() {
	returnBuffer(r.buf)
	r.buf, r.start, r.end = nil, 0, 0
	r.claim.Set(0)
}

// shrink gives back what memory it can for a wait, and returns the unconsumed bytes.
func (r *Reader) shrink() []byte {
	switch left := r.end - r.start; {
	case left == 0:
		r.Release()
	case left < smallBytes && len(r.buf) > smallBytes:
		r.moveTo(smallBytes)
	case left <= frameBytes && len(r.buf) > frameBytes && r.claim.Cramped():
		r.moveTo(frameBytes)
	}
	return r.buf[r.start:r.end:r.end]
}

func hasEarlyBytes(conn net.Conn) bool {
	c, ok := conn.(*tcpConn)
	return ok && len(c.early) > 0
}

// tryRead reports false if the socket has nothing, having given back what
// memory it can for the wait.
func (r *Reader) tryRead(fd uintptr) bool {
	if r.err = r.makeRoom(); r.err != nil {
		return true
	}
	var n int
	if free := r.buf[r.end:]; len(r.diverted) > 0 {
		n, r.err = readNow(fd, r.diverted, free[:min(len(free), glimpseBytes)])
	} else {
		n, r.err = readNow(fd, free, nil)
	}
	if r.advance(n); n > 0 || r.err != nil {
		r.busy = n >= smallBytes/2 || r.end == len(r.buf)
		return true
	}
	r.shrink()
	return false
}

// readBlocking has to hold a buffer while it waits. Between frames the wait may
// be long, so it takes a large one only for a frame that has outgrown the small.
func (r *Reader) readBlocking() {
	switch {
	case r.start == r.end && len(r.buf) != smallBytes:
		r.moveTo(smallBytes)
	case r.start == r.end:
		r.start, r.end = 0, 0
	case len(r.buf) != smallBytes || r.end == smallBytes:
		r.busy = true
		if r.err = r.makeRoom(); r.err != nil {
			return
		}
	}
	into := r.diverted
	if len(into) == 0 {
		into = r.buf[r.end:]
	}
	var n int
	n, r.err = r.conn.Read(into)
	r.advance(n)
}

// makeRoom leaves at least readBytes free after the unconsumed bytes. A counted reader
// keeps to a small buffer while that is enough, or as long as it can if memory is short.
func (r *Reader) makeRoom() error {
	left, cramped := r.end-r.start, r.claim.Cramped()
	if left == 0 {
		r.start, r.end = 0, 0
	}
	switch {
	case left < smallBytes && (cramped || r.claim != nil && !r.busy):
		r.fit(smallBytes)
	case cramped && len(r.buf) == smallBytes && !r.out.ClaimInput(frameBytes):
		return errNoRoom
	case cramped && left < frameBytes:
		r.fit(frameBytes)
	case len(r.buf) > largeBytes && left <= largeBytes/4: // a huge frame has passed
		r.moveTo(left + readBytes)
	case len(r.buf)-r.end >= readBytes:
	case left+readBytes <= len(r.buf) && left <= len(r.buf)/2:
		r.start, r.end = 0, copy(r.buf, r.buf[r.start:r.end])
	default: // doubling keeps the copying of a huge frame linear
		r.moveTo(max(left+readBytes, 2*left))
	}
	return nil
}

// fit puts the unconsumed bytes at the start of a buffer of this size.
func (r *Reader) fit(size int) {
	if len(r.buf) != size {
		r.moveTo(size)
	} else if r.start > 0 {
		r.start, r.end = 0, copy(r.buf, r.buf[r.start:r.end])
	}
}

func (r *Reader) moveTo(size int) {
	buf := borrowBuffer(size)
	n := copy(buf, r.buf[r.start:r.end])
	returnBuffer(r.buf)
	r.buf, r.start, r.end = buf, 0, n
	r.claim.Set(int64(len(buf)))
}
