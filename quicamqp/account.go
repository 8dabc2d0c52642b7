package quicamqp

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/quic-go/quic-go"
)

// What things cost in quic-go and its HTTP/3 server, about.
const (
	// A frame of pooledFrameBytes or more keeps a buffer of a whole packet until it is read.
	pooledFrameBytes = 128
	pooledFrameCost  = 1536
	frameCost        = 128 // its place in the stream's queue

	// These count however idle they are, and so towards the shares of transports.ConnLimit.
	connectionCost = 96 << 10
	channelCost    = 16 << 10

	http3ConnectionCost = 64 << 10
	http3RequestCost    = 32 << 10 // its goroutine and buffers
)

const (
	// idleBufferBytes is what an idle stream's reader waits with. That much is not counted.
	idleBufferBytes = 4 << 10
	// spanBytes is how finely a backlog follows its reader.
	spanBytes = 16 << 10
)

// account is the memory that one connection holds.
type account struct {
	memory  *Memory
	peer    string
	window  int64       // no stream's is larger
	known   atomic.Bool // the client has logged in
	evicted context.Context
	evict   context.CancelFunc

	mu      sync.Mutex
	held    atomic.Int64 // written under mu
	closed  bool
	streams map[quic.StreamID]*backlog
	// Of the bidirectional streams.
	opened, allowed int64                      // ever
	requestCost     int64                      // of each; 0 but for HTTP/3
	answered        map[quic.StreamID]struct{} // this end has sent all
}

// backlog is what waits in a stream.
type backlog struct {
	read  int64
	spans []span // in the stream's order
	cost  int64  // their sum
}

type span struct{ end, cost int64 }

type accountKey struct{}

// accountOf returns nil for a client's connection.
func accountOf(ctx context.Context) *account {
	a, _ := ctx.Value(accountKey{}).(*account)
	return a
}

// onEviction calls end if the connection has to go.
func (a *account) onEviction(end func(*failure)) (stop func() bool) {
	return context.AfterFunc(a.evicted, func() { end(a.memory.exhausted()) })
}

func (a *account) close() {
	a.memory.mu.Lock()
	a.memory.closeLocked(a)
	a.memory.mu.Unlock()
	a.memory.changed()
}

func (a *account) update(change func()) {
	a.mu.Lock()
	if !a.closed {
		change()
	}
	a.mu.Unlock()
	a.memory.changed()
}

func (a *account) addLocked(bytes int64) {
	a.held.Add(bytes)
	a.memory.used.Add(bytes)
}

func (a *account) add(bytes int64) {
	if a != nil && bytes != 0 {
		a.update(func() { a.addLocked(bytes) })
	}
}

func (a *account) read(id quic.StreamID, bytes int) {
	a.update(func() {
		if b := a.backlogLocked(id); b != nil { // the trace hears of a frame after the reader can
			a.advanceLocked(b, b.read+int64(bytes))
		}
	})
}

func (a *account) advanceLocked(b *backlog, read int64) {
	b.read = max(b.read, read)
	for len(b.spans) > 0 && b.spans[0].end <= b.read {
		a.addLocked(-b.spans[0].cost)
		b.cost -= b.spans[0].cost
		b.spans = slices.Delete(b.spans, 0, 1)
	}
}

// backlogLocked returns nil for a stream that is over, or not allowed.
func (a *account) backlogLocked(id quic.StreamID) *backlog {
	if bidirectional := id%4 == 0; bidirectional {
		for ; a.opened <= int64(id/4) && a.opened < a.allowed; a.opened++ { // a stream opens all before it
			a.streams[quic.StreamID(4*a.opened)] = new(backlog)
			a.addLocked(a.requestCost)
		}
	} else if a.streams[id] == nil {
		a.streams[id] = new(backlog)
		a.addLocked(frameCost)
	}
	return a.streams[id]
}

func (a *account) arrivedLocked(id quic.StreamID, offset, length int64) {
	b, end := a.backlogLocked(id), offset+length
	if b == nil || length == 0 || end <= b.read {
		return
	}
	cost := frameCost + length
	if length >= pooledFrameBytes {
		cost = frameCost + pooledFrameCost
	}
	if len(b.spans) == 0 || end/spanBytes > b.spans[len(b.spans)-1].end/spanBytes {
		b.spans = append(b.spans, span{})
	}
	last := &b.spans[len(b.spans)-1]
	last.end, last.cost, b.cost = max(last.end, end), last.cost+cost, b.cost+cost
	a.addLocked(cost)
	a.advanceLocked(b, end-a.window) // all that is known of HTTP/3's reading
}

// serveHTTP3 counts the connection and its requests.
func (a *account) serveHTTP3() {
	a.update(func() {
		a.requestCost = http3RequestCost
		a.addLocked(http3ConnectionCost + a.opened*a.requestCost)
	})
}

// allowLocked drops the requests in whose place new ones are allowed. quic-go does
// not say which those are, so it takes the cheapest that have been answered.
func (a *account) allowLocked(allowed int64) {
	if allowed <= a.allowed {
		return
	}
	answered := slices.SortedFunc(maps.Keys(a.answered), func(x, y quic.StreamID) int { return cmp.Compare(a.streams[x].cost, a.streams[y].cost) })
	for _, id := range answered[:min(int64(len(answered)), allowed-a.allowed)] {
		a.addLocked(-a.requestCost - a.streams[id].cost)
		delete(a.streams, id)
		delete(a.answered, id)
	}
	a.allowed = allowed
}

func (a *account) answer(id quic.StreamID) {
	a.update(func() {
		if id%4 == 0 && a.streams[id] != nil {
			a.answered[id] = struct{}{}
		}
	})
}
