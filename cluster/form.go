package cluster

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	firstMeetWait   = 50 * time.Millisecond
	longestMeetWait = time.Second
	// formPatience is how long a node waits before it logs what for, and for the last founding nodes.
	formPatience = 3 * time.Second
)

// form returns once the directory belongs to a cluster.
//
// The node calls everyone it knows of, again and again. It joins when it finds
// its id in a membership; a leader that is called sees to that (group.admit).
// It founds a cluster only if ALL its peers say that they have none, so a wiped
// node cannot found a second one.
func (n *Node) form(dir *dataDir) error {
	others := map[string]Member{}
	for _, m := range n.config.Peers {
		others[m.Name] = m
	}
	began, existing := time.Now(), ""
	for wait := firstMeetWait; ; wait = min(2*wait, longestMeetWait) {
		delete(others, n.self.Name)
		met := n.meet(others)
		for _, h := range met {
			if h.Members.has(n.newcomer.ID) {
				n.logger.Info("joining the cluster", "cluster", h.Cluster)
				return dir.enrol(state{Cluster: h.Cluster, Node: n.self.Name, ID: n.newcomer.ID, Members: h.Members})
			}
			for _, s := range h.Members.Seats {
				others[s.Name], existing = s.Member, h.Cluster // the leader may be one that --peers lacks
			}
		}
		if existing == "" && len(met) == len(others) && n.founds(met) {
			return n.found(dir, met)
		}
		if time.Since(began) > formPatience {
			n.explainWait(existing, others, met)
		}
		if !pause(n.ctx, wait, n.met) {
			return context.Cause(n.ctx)
		}
	}
}

// meet returns the hellos of the nodes that answer and agree.
func (n *Node) meet(others map[string]Member) map[string]hello {
	ctx, cancel := context.WithTimeout(n.ctx, dialTimeout)
	defer cancel()
	var mu sync.Mutex
	var calls sync.WaitGroup
	met := map[string]hello{}
	for _, m := range others {
		calls.Go(func() {
			if c, err := n.connect(ctx, seat{Member: m}, forMeeting, ""); err == nil {
				c.abort()
				mu.Lock()
				defer mu.Unlock()
				met[m.Name] = c.theirs
			}
		})
	}
	calls.Wait()
	return met
}

// founds picks the node with data, or else the first by name.
func (n *Node) founds(met map[string]hello) bool {
	for _, h := range met {
		if h.HasData || !n.newcomer.HasData && h.Name < n.self.Name {
			return false
		}
	}
	return true
}

// found starts with the others as learners, so that they cannot outvote its data.
func (n *Node) found(dir *dataDir, met map[string]hello) error {
	s := state{Cluster: strings.ToLower(rand.Text()[:12]), Node: n.self.Name, ID: n.newcomer.ID}
	s.Members.Forming = len(met) > 0
	for _, m := range n.config.Peers {
		if m == n.self {
			s.Members = s.Members.with(seat{m, s.ID, true})
		} else {
			s.Members = s.Members.with(seat{m, met[m.Name].ID, false})
		}
	}
	n.logger.Info("founding a cluster", "cluster", s.Cluster, "with_data", n.newcomer.HasData)
	return dir.enrol(s)
}

func (n *Node) explainWait(existing string, others map[string]Member, met map[string]hello) {
	missing := slices.DeleteFunc(slices.Sorted(maps.Keys(others)), func(name string) bool { return met[name].ID != 0 || name == n.self.Name })
	if existing != "" {
		n.complaints.warn("waiting to join the cluster", "cluster "+existing+" needs a leader, and no running node named "+n.self.Name+", to admit this one")
	} else if len(missing) > 0 {
		n.complaints.warn("waiting to form or join a cluster", "not yet met: "+strings.Join(missing, ", "))
	}
}
