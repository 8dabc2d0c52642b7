package proxy

import (
	"context"
	"io"
	"net"
	"sync"
	"time"

	"github.com/warrenmq/warren/transports"
)

// splice copies both ways until the leader has finished, and closes both ends. Errors
// are of no use here: each means that an end has gone, which the other is then told.
func splice(client net.Conn, leader *pipe) {
	// A client that does not read would otherwise outlast its leader.
	defer context.AfterFunc(leader.cut, func() { abort(client) })()
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		if readFailed := pump(leader, client); readFailed {
			_ = leader.CloseWrite()
		} else {
			// Closing a socket with unread input would reset it, and lose the leader's last words.
			_, _ = io.Copy(io.Discard, client)
		}
	}()
	pump(client, leader)

	giveUp := time.AfterFunc(transports.CloseTimeout, func() {
		abort(client)
		abort(leader.Conn)
	})
	defer giveUp.Stop()
	_ = closeWrite(client)
	<-sent
	_, _ = client.Close(), leader.Close()
}

const (
	waitingBytes = 4 << 10
	bulkBytes    = 64 << 10
)

var bulkBuffers = sync.Pool{New: func() any { return new([bulkBytes]byte) }}

// pump copies until either end fails, and reports whether that was the source. It
// waits with a small buffer, and borrows a large one while reads would fill that.
func pump(to io.Writer, from io.Reader) (readFailed bool) {
	waiting := make([]byte, waitingBytes)
	var bulk *[bulkBytes]byte
	for buf := waiting; ; {
		n, err := from.Read(buf)
		if n > 0 {
			if _, err := to.Write(buf[:n]); err != nil {
				return false
			}
		}
		switch busy := n >= waitingBytes && err == nil; {
		case busy && bulk == nil:
			bulk = bulkBuffers.Get().(*[bulkBytes]byte)
			buf = bulk[:]
		case !busy && bulk != nil:
			bulkBuffers.Put(bulk)
			buf, bulk = waiting, nil
		}
		if err != nil {
			return true
		}
	}
}
