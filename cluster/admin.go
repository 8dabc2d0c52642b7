package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"
)

const (
	// adminPatience is how long an Admin goes on looking for a leader.
	adminPatience = 15 * time.Second
	adminRetry    = 100 * time.Millisecond
	// statusGrace is how long Status waits for a better answer than the first.
	statusGrace = 500 * time.Millisecond
)

// Admin operates a cluster through its peer ports. It needs no user.
type Admin struct {
	Addrs  []string // of any of the nodes
	Secret string

	dial dialFunc // nil is TCP
}

// NewAdmin returns an Admin for the nodes of a list that ParsePeers reads.
func NewAdmin(peers, secret string) (Admin, error) {
	members, err := ParsePeers(peers)
	admin := Admin{Secret: secret}
	for _, m := range members {
		admin.Addrs = append(admin.Addrs, m.Addr)
	}
	return admin, err
}

// Status returns the leader's view, or if there is none another node's.
func (a Admin) Status(ctx context.Context) (Status, error) {
	r, _, err := a.survey(ctx)
	return r.Status, err
}

// Add lets a node join. It is a learner until it has started and caught up.
func (a Admin) Add(ctx context.Context, m Member) error {
	if err := m.check(); err != nil {
		return err
	}
	return a.command(ctx, request{Op: opAdd, Member: m})
}

// Remove takes a node out of the cluster for good. A leader hands over first.
func (a Admin) Remove(ctx context.Context, name string) error {
	return a.command(ctx, request{Op: opRemove, Member: Member{Name: name}})
}

// Transfer moves the lead to the named node, or to the best if to is empty.
func (a Admin) Transfer(ctx context.Context, to string) error {
	return a.command(ctx, request{Op: opTransfer, Member: Member{Name: to}})
}

// DialLeader opens a stream to a service on the leader, once that is serving.
func (a Admin) DialLeader(ctx context.Context, service string) (conn net.Conn, err error) {
	err = a.withLeader(ctx, func(ctx context.Context, addr string, r reply) error {
		if !r.Serving {
			return later{fmt.Errorf("the leader, node %s, is not serving yet", r.Status.Node)}
		}
		c, err := a.connect(ctx, addr, forService, service)
		if err != nil {
			return later{err}
		}
		conn, err = openService(ctx, c)
		return err
	})
	return conn, err
}

func (a Admin) command(ctx context.Context, req request) error {
	return a.withLeader(ctx, func(ctx context.Context, addr string, seen reply) error {
		r, err := a.exchange(ctx, addr, req)
		// Only a member that was there can have been removed by this try.
		for _, m := range seen.Status.Members {
			req.Again = req.Again || m.Name == req.Name
		}
		if err != nil {
			return later{err}
		}
		return r.err()
	})
}

// withLeader repeats use while there is no leader, or it says to try later.
func (a Admin) withLeader(ctx context.Context, use func(ctx context.Context, addr string, r reply) error) error {
	ctx, cancel := context.WithTimeout(ctx, adminPatience)
	defer cancel()
	var last error
	for {
		r, addr, err := a.survey(ctx)
		switch {
		case err != nil && last == nil:
			return err
		case err != nil:
		case r.Status.Leader == "":
			last = errors.New("the cluster has no leader: a majority of its nodes must be running and in touch")
		case r.Status.Leader != r.Status.Node:
			last = fmt.Errorf("the leader, node %s, cannot be reached from here", r.Status.Leader)
		default:
			if last = use(ctx, addr, r); !errors.As(last, new(later)) {
				return last
			}
		}
		// The node that was asked first may be the one that is leaving.
		if len(r.Status.Members) > 0 && len(a.Addrs) == 1 {
			a.Addrs = []string{a.Addrs[0]}
			for _, m := range r.Status.Members {
				a.Addrs = append(a.Addrs, m.Addr)
			}
		}
		if !pause(ctx, adminRetry, nil) {
			return fmt.Errorf("%w (%w)", last, ctx.Err())
		}
	}
}

// survey asks all the nodes at once, and any leader that they name. It returns
// the best answer and who gave it.
func (a Admin) survey(ctx context.Context) (best reply, from string, err error) {
	if len(a.Addrs) == 0 {
		return best, "", errors.New("no address of a cluster node is given")
	}
	if _, err := credentialsFor(a.Secret); err != nil {
		return best, "", err
	}
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	type answer struct {
		reply
		addr string
		err  error
	}
	answers, asked, pending := make(chan answer), map[string]bool{}, 0
	ask := func(addr string) {
		if !asked[addr] {
			asked[addr], pending = true, pending+1
			go func() {
				r, err := a.exchange(ctx, addr, request{Op: opStatus})
				answers <- answer{r, addr, err}
			}()
		}
	}
	for _, addr := range a.Addrs {
		ask(addr)
	}
	var failures []error
	for ; pending > 0; pending-- {
		got := <-answers
		if got.err != nil {
			failures = append(failures, got.err)
			continue
		}
		if from == "" {
			defer time.AfterFunc(statusGrace, cancel).Stop()
		}
		if from == "" || got.Status.outranks(best.Status) {
			best, from = got.reply, got.addr
		}
		if best.Status.Leader == best.Status.Node {
			cancel()
		}
		for _, m := range got.Status.Members {
			if m.Name == got.Status.Leader && ctx.Err() == nil {
				ask(m.Addr)
			}
		}
	}
	if from == "" {
		return best, "", fmt.Errorf("no cluster node answered: %w", errors.Join(failures...))
	}
	return best, from, nil
}

func (s Status) outranks(other Status) bool {
	if s.Term != other.Term {
		return s.Term > other.Term
	}
	return s.Leader == s.Node || other.Leader == ""
}

func (a Admin) connect(ctx context.Context, addr string, p purpose, service string) (*peerConn, error) {
	creds, err := credentialsFor(a.Secret)
	if err != nil {
		return nil, err
	}
	if a.dial == nil {
		a.dial = dialTCP
	}
	mine := hello{Version: protocolVersion, Purpose: p, Service: service}
	c, err := call(ctx, creds, a.dial, addr, &mine)
	if err != nil {
		return nil, err
	}
	if r := judge(&mine, &c.theirs); r != nil {
		c.abort()
		return nil, r
	}
	return c, nil
}

func (a Admin) exchange(ctx context.Context, addr string, req request) (r reply, err error) {
	c, err := a.connect(ctx, addr, forAdmin, "")
	if err != nil {
		return r, err
	}
	defer c.until(ctx)()
	if err = writeNote(c, &req); err == nil {
		err = readNote(c, &r)
	}
	return r, err
}
