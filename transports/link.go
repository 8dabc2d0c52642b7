package transports

import (
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/core"
)

// Protocol is a front end's side of a Link. Its methods run on the goroutine
// that called Link.Run, but for Fail.
type Protocol interface {
	// Handle takes the whole frames at the start of input and returns their size.
	// An error ends Run.
	Handle(input []byte) (used int, err error)
	// Resume says that the parked frames are about to be given to Handle again.
	Resume()
	// Blocked says why frames are now being parked or, with "", that none are any more.
	Blocked(reason string)
	// Fail reports a failed write or a silent client, from any goroutine.
	Fail(err error)
}

// Link joins a byte stream to a core.Output, for a protocol of frames. One
// goroutine reads; others only leave it a flag and interrupt its read, so the
// stream's read deadline must be usable again after it has passed.
type Link struct {
	conn     net.Conn
	protocol Protocol
	reader   *Reader
	writer   *Writer
	out      *core.Output
	heart    *Heart

	// Of the reading goroutine.
	unread  []byte
	parking *parking // nil unless frames are parked
	blocked bool     // the protocol has been told so

	parkedClaim *core.Claim

	listening atomic.Bool
	finishing atomic.Bool
	reason    atomic.Pointer[error] // why Run is to end; set under mu
	pokes     chan struct{}

	batch *Batch // being filled; of the writing goroutine

	mu       sync.Mutex
	direct   []byte // frames that belong to no session
	finished bool   // the last of them has been given
}

// NewLink takes over conn. Whatever the link reads or writes counts as a beat of heart.
func NewLink(conn net.Conn, broker *core.Broker, protocol Protocol, heart *Heart) *Link {
	l := &Link{conn: conn, protocol: protocol, reader: NewReader(conn), heart: heart, pokes: make(chan struct{}, 1)}
	l.writer = NewWriter(conn, (*linkSource)(l), protocol.Fail)
	l.out = broker.NewOutput(l.writer)
	l.reader.claim, l.parkedClaim = l.out.Bound((*linkHolder)(l))
	l.reader.out = l.out
	return l
}

// Output returns the output to open the link's sessions on.
func (l *Link) Output() *core.Output { return l.out }

// Batch returns where a core.Sink is to encode. It is valid only inside the sink's methods.
func (l *Link) Batch() *Batch { return l.batch }

// Unread returns the bytes that have arrived and are not consumed. With Read and
// Consume it serves a handshake before Run and a farewell after it.
func (l *Link) Unread() []byte { return l.unread }

// Read blocks until there are more unread bytes, or it is worth trying again.
func (l *Link) Read() (err error) {
	l.listening.Store(true)
	l.unread, err = l.reader.Fill()
	if l.listening.Store(false); err == nil {
		l.heart.heard.Store(true)
	}
	if err != errNoRoom {
		return err
	}
	if l.reason.Load() != nil {
		return os.ErrDeadlineExceeded // as for a read that is interrupted
	}
	<-l.pokes
	return nil
}

// leastProgress is more bytes than heartbeats take.
const leastProgress = 256

// Consume drops the first n unread bytes.
func (l *Link) Consume(n int) {
	l.reader.Consume(n)
	if l.unread = l.unread[n:]; n >= leastProgress {
		l.out.Received()
	}
}

// Divert is Reader.Divert, for the bytes that follow the input of Protocol.Handle.
func (l *Link) Divert(dst []byte) { l.reader.Divert(dst) }

// Interrupt ends Run, and any wait of its sessions, for the first reason given.
// Any goroutine may call it, and it does not wait.
func (l *Link) Interrupt(reason error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.reason.CompareAndSwap(nil, &reason) {
		l.out.Interrupt()
		l.pokeLocked()
	}
}

// Finish makes Run return nil once all that it has read is handled, parked frames
// too. Any goroutine may call it, and it does not wait.
func (l *Link) Finish() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.finishing.Store(true); l.reason.Load() == nil {
		l.pokeLocked()
	}
}

func (l *Link) pokeLocked() {
	_ = l.conn.SetReadDeadline(time.Unix(1, 0)) // a dead conn fails its read anyway
	(*linkHolder)(l).Room()
}

type linkHolder Link

func (l *linkHolder) Awaited() bool     { return l.listening.Load() && l.heart.parked.Load() == 0 }
func (l *linkHolder) Shed(reason error) { l.protocol.Fail(reason) }

func (l *linkHolder) Room() {
	select {
	case l.pokes <- struct{}{}:
	default:
	}
}

// Run gives the input to the protocol until the link is to end, and returns why.
func (l *Link) Run() error {
	defer l.leaveParking()
	for {
		if reason := l.reason.Load(); reason != nil {
			return *reason
		}
		if err := l.handleUnread(); err != nil {
			return err
		}
		if l.finishing.Load() && l.parking == nil {
			return nil
		}
		// Not reading is what holds a blocked publisher back.
		if l.parkingFull() {
			l.unread = l.reader.shrink()
			<-l.pokes
			continue
		}
		if err := l.Read(); errors.Is(err, os.ErrDeadlineExceeded) {
			_ = l.conn.SetReadDeadline(time.Time{}) // a dead conn fails its next read
		} else if err != nil {
			return err
		}
	}
}

func (l *Link) handleUnread() error {
	defer l.out.Flush()
	if l.parking != nil {
		if err := l.unpark(); err != nil {
			return err
		}
	}
	n, err := l.protocol.Handle(l.unread)
	l.Consume(n)
	return err
}

// Send queues frames that belong to no session. Any goroutine may call it.
func (l *Link) Send(frames []byte) {
	l.mu.Lock()
	if !l.finished {
		l.direct = append(l.direct, frames...)
	}
	l.mu.Unlock()
	l.writer.Wake()
}

// CloseTimeout is how long a link that is ending waits for its client.
const CloseTimeout = 2 * time.Second

// Close ends the link, after Run and after its sessions are closed. If there are
// last frames, it writes what the sessions still have to say and then those, calls
// farewell, if any, to read an answer, and closes so that the client can read it all.
func (l *Link) Close(last []byte, farewell func()) {
	l.Interrupt(net.ErrClosed) // so that none is still to come
	deadline := time.Now().Add(CloseTimeout)
	_ = l.conn.SetDeadline(deadline) // a dead conn fails its next use
	l.out.Flush()
	said := last != nil && l.drain(deadline)
	if said {
		l.mu.Lock()
		l.direct, l.finished = last, true
		l.mu.Unlock()
		said = l.drain(deadline)
	}
	if l.writer.Stop(); said && farewell != nil {
		farewell()
	}
	l.reader.Release()
	l.out.Release()
	if said {
		CloseGently(l.conn, time.Now().Add(CloseTimeout/2))
	} else {
		_ = l.conn.Close()
	}
}

func (l *Link) drain(deadline time.Time) bool {
	l.writer.Flush()
	return l.writer.Drain(deadline) == nil
}

type linkSource Link

func (l *linkSource) Fill(b *Batch) {
	l.mu.Lock()
	b.Buf, l.direct = append(b.Buf, l.direct...), nil
	finished := l.finished
	l.mu.Unlock()
	if finished {
		return
	}
	before, most := b.Len(), BatchBytes
	if l.out.Sending(0); l.out.Frugal() {
		most = before + smallBytes/4
	}
	l.batch = b
	for b.Len() < most && l.out.Pull() {
	}
	l.out.Sending(b.footprint())
	if l.batch = nil; b.Len() > before {
		l.heart.spoke.Store(true)
	}
}
