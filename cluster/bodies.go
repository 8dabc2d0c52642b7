package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/warrenmq/warren/core/store/journal"
)

const (
	bodyService = "body"
	bodyTimeout = 10 * time.Second
	// catchUpWait is how long a node that is asked for a body waits to have applied it.
	catchUpWait = time.Second
)

// wanted names a body. An id is one body's for good only once that is committed,
// so the node that answers must have applied as much as the one that asks.
type wanted struct {
	Body    journal.BodyID
	Applied journal.Mark
}

// found goes ahead of a body.
type found struct {
	Bytes int64
	Lost  bool // this node's copy is damaged too, or gone
	Error string
}

// FetchBody returns another node's copy of a committed body that is damaged here.
// The error wraps journal.ErrDamaged only if no voter has a whole one.
func (n *Node) FetchBody(id journal.BodyID) ([]byte, error) {
	g := n.group.Load()
	if g == nil {
		return nil, errClosed
	}
	var unanswered error
	for _, m := range n.Status().Members {
		if m.Name == n.self.Name {
			continue
		}
		body, err := n.fetchFrom(m, wanted{id, g.replica.Applied().Index})
		if err == nil {
			n.complaints.warn("messages are damaged on this node, and are read from others", "replace its disk, and start it with an empty data directory")
			return body, nil
		}
		if !errors.Is(err, journal.ErrDamaged) && m.Role != "learner" {
			unanswered = fmt.Errorf("it is damaged here, and node %s, which may have a copy, gives none: %w", m.Name, err)
		}
	}
	if unanswered != nil {
		return nil, unanswered
	}
	return nil, fmt.Errorf("%w on every node", journal.ErrDamaged)
}

func (n *Node) fetchFrom(m MemberStatus, want wanted) ([]byte, error) {
	if !m.Reachable {
		return nil, errors.New("it cannot be reached")
	}
	ctx, cancel := context.WithTimeout(n.ctx, bodyTimeout)
	defer cancel()
	conn, err := n.Dial(ctx, m.Name, bodyService)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() }) // all has been read by then, or never will be
	var answer found
	if err = writeNote(conn, &want); err == nil {
		err = readNote(conn, &answer)
	}
	switch {
	case err != nil:
		return nil, err
	case answer.Lost:
		return nil, journal.ErrDamaged
	case answer.Error != "":
		return nil, errors.New(answer.Error)
	}
	body, err := io.ReadAll(io.LimitReader(conn, answer.Bytes))
	if err == nil && int64(len(body)) != answer.Bytes {
		err = io.ErrUnexpectedEOF
	}
	return body, err
}

func (n *Node) serveBody(conn net.Conn) {
	defer func() { _ = conn.Close() }()
	var want wanted
	if conn.SetDeadline(time.Now().Add(bodyTimeout)) != nil || readNote(conn, &want) != nil {
		return
	}
	body, err := n.readBody(want)
	answer := found{Bytes: int64(len(body)), Lost: errors.Is(err, journal.ErrDamaged) || errors.Is(err, journal.ErrGone)}
	if err != nil {
		answer.Error = err.Error()
	}
	if writeNote(conn, &answer) == nil {
		_, _ = conn.Write(body) // whoever asked finds out
	}
}

func (n *Node) readBody(want wanted) ([]byte, error) {
	for deadline := time.Now().Add(catchUpWait); ; {
		if g := n.group.Load(); g != nil && g.replica.Applied().Index >= want.Applied {
			return g.replica.ReadBody(want.Body)
		}
		if time.Now().After(deadline) || !pause(n.ctx, transferPoll, nil) {
			return nil, errors.New("it is catching up")
		}
	}
}
