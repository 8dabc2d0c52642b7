package cluster

import (
	"fmt"
	"io"
)

const protocolVersion = 1

// purpose says what follows the hellos.
type purpose string

const (
	forMeeting  purpose = "meet"     // nothing: a node without a cluster is looking for one
	forControl  purpose = "control"  // frames without entries
	forEntries  purpose = "entries"  // frames with them
	forSnapshot purpose = "snapshot" // an offer, a snapshot and a receipt
	forService  purpose = "service"  // a reply, then the service's own bytes
	forAdmin    purpose = "admin"    // a request and a reply
)

// hello says who is at one end of a connection. The caller's comes first.
type hello struct {
	Version int
	Member         // empty for an operator
	ID      uint64 // its Raft id, or the one it would join under

	// A node that belongs to a cluster:
	Cluster string
	Members membership
	Running bool // its storage works
	// One that does not:
	Peers   string
	HasData bool

	// The caller:
	Purpose purpose
	Service string
	Wants   seat // whom it expects, as far as it knows
}

func readHello(r io.Reader, h *hello) error {
	if err := readNote(r, h); err != nil || h.Version != protocolVersion {
		return err // judge names the version
	}
	if h.Cluster != "" {
		if err := h.Members.check(); err != nil {
			return err
		}
	}
	if h.ID != 0 {
		return membership{Seats: []seat{{h.Member, h.ID, true}}}.check()
	}
	return nil
}

// refusal is why two ends will not talk.
type refusal struct {
	error
	ends    []uint64 // the ids of the nodes that must stop for good
	passing bool     // it will mend by itself, and is not worth logging
}

func refuse(format string, args ...any) *refusal { return &refusal{error: fmt.Errorf(format, args...)} }

func (r *refusal) ending(ids ...uint64) *refusal {
	r.ends = ids
	return r
}

func errRemoved(node, cluster string) error {
	return fmt.Errorf("node %s was removed from cluster %s, or replaced by a node of the same name: "+
		"to bring it back, wipe its data directory and run `warren cluster add`", node, cluster)
}

// judge is run by both ends on the same two hellos, so both know the cause.
func judge(caller, callee *hello) *refusal {
	switch {
	case caller.Version != callee.Version:
		return refuse("the cluster protocol's versions differ (%d and %d): run the same warren everywhere", caller.Version, callee.Version)
	case caller.ID == 0 && (caller.Purpose == forAdmin || caller.Purpose == forService):
		return nil
	case caller.Cluster != "" && callee.Cluster != "" && caller.Cluster != callee.Cluster:
		return refuse("node %s belongs to another cluster (%s) than node %s (%s)", caller.Name, caller.Cluster, callee.Name, callee.Cluster)
	case caller.Wants.Name != callee.Name:
		return refuse("node %s looked for node %s at %s, but found node %s", caller.Name, caller.Wants.Name, caller.Wants.Addr, callee.Name)
	case caller.Purpose == forMeeting:
		return judgeMeeting(caller, callee)
	case caller.Cluster == "" || callee.Cluster == "":
		return &refusal{error: fmt.Errorf("nodes %s and %s are not yet in one cluster", caller.Name, callee.Name), passing: true}
	}
	for _, pair := range [][2]*hello{{caller, callee}, {callee, caller}} {
		// A node starts from a membership that has it, and its id is never added again.
		if h, other := pair[0], pair[1]; other.Members.Index >= h.Members.Index && !other.Members.has(h.ID) {
			return &refusal{error: errRemoved(h.Name, h.Cluster), ends: []uint64{h.ID}}
		}
	}
	if caller.Purpose != forService && (!callee.Running || caller.Wants.ID != callee.ID) {
		return &refusal{error: fmt.Errorf("node %s is restarting or was replaced", callee.Name), passing: true}
	}
	return nil
}

func judgeMeeting(caller, callee *hello) *refusal {
	_, known := callee.Members.named(caller.Name)
	switch formed := callee.Cluster != ""; {
	case formed && caller.HasData:
		return refuse("node %s holds data of its own, and node %s is in cluster %s already: wipe the data directory of %[1]s to let it join",
			caller.Name, callee.Name, callee.Cluster).ending(caller.ID)
	case formed && !known:
		return refuse("node %s is not a member of cluster %s, and waits: run `warren cluster add %s`", caller.Name, callee.Cluster, caller.text())
	case formed:
		return nil
	case caller.Peers != callee.Peers:
		return refuse("the peer lists disagree, so no cluster can form: node %s has --peers %s, and node %s has %s",
			caller.Name, caller.Peers, callee.Name, callee.Peers)
	case caller.HasData && callee.HasData:
		return refuse("nodes %s and %s both hold data, and a cluster can grow from only one: wipe the data directory of the other",
			caller.Name, callee.Name).ending(caller.ID, callee.ID)
	}
	return nil
}
