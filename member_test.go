package warren_test

import (
	"context"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/cluster"
	bt "github.com/warrenmq/warren/internal/brokertest"
)

// The kept directories have these names and addresses. Each address stands for a free port.
var (
	nodeNames = []string{"a", "b", "c"}
	nodeAddrs = []string{"127.0.77.1:25672", "127.0.77.2:25672", "127.0.77.3:25672"}
)

// startCluster runs a node on each of dir/a, dir/b and dir/c, and returns once all
// vote and one serves as the leader. Only that one gets the settings of config.
func startCluster(t *testing.T, dir, leader string, config warren.Config) map[string]*bt.Broker {
	var peers []string
	listeners := map[string]net.Listener{}
	for i, addr := range nodeAddrs {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		bt.Check(t, err)
		peers, listeners[addr] = append(peers, nodeNames[i]+"="+addr), l
	}
	dial := func(ctx context.Context, addr string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", listeners[addr].Addr().String())
	}
	nodes := map[string]*bt.Broker{}
	for i, name := range nodeNames {
		var c warren.Config
		if name == leader {
			c = config
		}
		c.Node, c.Peers, c.ClusterSecret = name, strings.Join(peers, ","), "a secret of some length"
		c.DataDir, c.HTTP = filepath.Join(dir, name), "0"
		c.UsePeerNetwork(listeners[nodeAddrs[i]], dial)
		if nodes[name] = bt.Start(t, c); name != leader {
			bt.Check(t, nodes[name].Retire(t.Context()))
		}
	}
	bt.Eventually(t, "a whole cluster that "+leader+" leads", func() bool {
		for _, b := range nodes {
			status := b.ClusterStatus()
			if !b.Ready() || status.Leader != leader ||
				slices.ContainsFunc(status.Members, func(m cluster.MemberStatus) bool { return m.Role == "learner" || !m.Reachable }) {
				return false
			}
		}
		return true
	})
	return nodes
}
