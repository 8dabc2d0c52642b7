package cluster

import (
	"errors"
	"fmt"
	"time"
)

type operation string

const (
	opStatus   operation = "status"
	opAdd      operation = "add"
	opRemove   operation = "remove"
	opTransfer operation = "transfer"
)

// request is an operator's.
type request struct {
	Op operation
	Member
	Again bool // an earlier try may have worked
}

// reply answers a request, a snapshot or the opening of a service.
type reply struct {
	Error   string
	Later   bool
	Status  Status
	Serving bool
}

func replyFor(err error) *reply {
	if err == nil {
		return new(reply)
	}
	return &reply{Error: err.Error(), Later: errors.As(err, new(later))}
}

func (r *reply) err() error {
	switch {
	case r.Error == "":
		return nil
	case r.Later:
		return later{errors.New(r.Error)}
	}
	return errors.New(r.Error)
}

func (n *Node) answerAdmin(c *peerConn) {
	var req request
	if c.SetReadDeadline(time.Now().Add(helloTimeout)) != nil || readNote(c, &req) != nil {
		return
	}
	r := replyFor(n.perform(req))
	r.Status, r.Serving = n.Status(), n.Ready()
	_ = writeNote(steady{c}, r) // the operator asks again
}

func (n *Node) perform(req request) error {
	g := n.group.Load()
	switch {
	case req.Op == opStatus:
		return nil
	case g == nil || n.Status().Leader != n.self.Name:
		return later{fmt.Errorf("node %s does not lead", n.self.Name)}
	case req.Op == opAdd:
		return g.add(req.Member)
	case req.Op == opRemove:
		err := g.remove(req.Name, req.Again)
		if err == errRemovesLeader {
			return errors.Join(g.transfer(n.ctx, ""), err)
		}
		return err
	case req.Op != opTransfer:
		return fmt.Errorf("unknown operation %q", req.Op)
	case req.Name == n.self.Name:
		return nil
	}
	if err := g.transfer(n.ctx, req.Name); err != nil {
		return err
	}
	if leader := n.Status().Leader; req.Name != "" && leader != req.Name {
		return later{fmt.Errorf("node %s took the lead instead", leader)}
	}
	return nil
}
