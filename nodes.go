package warren

import (
	"context"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/warrenmq/warren/cluster"
	"github.com/warrenmq/warren/core/store/vfs"
	"github.com/warrenmq/warren/httpapi/management"
	"github.com/warrenmq/warren/httpapi/metrics"
)

func (c *Config) nodeName() string {
	if c.Node != "" {
		return c.Node
	}
	host, _ := os.Hostname() // the name is only shown
	return "warren@" + host
}

// describe says how this node is, and asks no other.
func (s *Server) describe() management.Node {
	n := management.Node{
		Name: s.config.nodeName(), Running: true, Role: "single", Version: Version(), Uptime: time.Since(s.started),
		MemUsed: residentBytes(), MemLimit: s.core.MemoryLimit,
		DiskFreeLimit: s.core.Log.MinFreeBytes, FDUsed: s.limit.Open(), FDTotal: s.limit.Max(), Processors: runtime.NumCPU(),
	}
	disk := s.core.Log.FS
	if disk == nil {
		disk = vfs.OS
	}
	if free, err := disk.Free(s.core.Log.Dir); err == nil {
		n.DiskFree, n.DiskAlarm = free, free < n.DiskFreeLimit
	}
	if broker := s.broker(); broker != nil {
		health := broker.Health()
		n.MemAlarm, n.DiskAlarm = health.MemoryAlarm, health.DiskAlarm
	}
	if s.member != nil {
		status := s.member.node.Status()
		n.Role = "learner" // it has not been added yet
		for _, m := range status.Members {
			if m.Name == n.Name {
				n = inCluster(n, m, status)
			}
		}
	}
	return n
}

func inCluster(n management.Node, m cluster.MemberStatus, status cluster.Status) management.Node {
	voters, others := 0, 0
	for _, other := range status.Members {
		if other.Role != "learner" {
			if voters++; other.Reachable && other.Name != m.Name {
				others++
			}
		}
	}
	n.Name, n.Addr, n.Role, n.Lag, n.QuorumCritical = m.Name, m.Addr, m.Role, m.Lag, others <= voters/2
	return n
}

// describeTimeout keeps a node that hangs from holding up the list of all.
const describeTimeout = time.Second

// describeAll asks each node of the cluster, if there is one.
func (s *Server) describeAll(ctx context.Context) []management.Node {
	if s.member == nil {
		return []management.Node{s.describe()}
	}
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	status := s.member.node.Status()
	nodes := make([]management.Node, len(status.Members))
	var asking sync.WaitGroup
	for i, m := range status.Members {
		asking.Go(func() {
			var n management.Node
			if m.Name == status.Node {
				n = s.describe()
			} else if m.Reachable {
				n, _ = describeService.call(ctx, s.member.dialer(m.Name), struct{}{}) // if that fails, it is not running
			}
			nodes[i] = inCluster(n, m, status)
		})
	}
	asking.Wait()
	return nodes
}

func (s *Server) describeCluster() metrics.Cluster {
	status := s.member.node.Status()
	c := metrics.Cluster{Name: status.Cluster, Term: status.Term}
	for _, m := range status.Members {
		if !m.Reachable && m.Name != status.Node {
			c.Unreachable++
		}
	}
	return c
}
