package warren

import (
	"context"
	"net"

	"github.com/warrenmq/warren/cluster"
)

// UsePeerNetwork replaces the network between nodes.
func (c *Config) UsePeerNetwork(l net.Listener, dial func(ctx context.Context, addr string) (net.Conn, error)) {
	c.peerListener, c.peerDial = l, dial
}

// Retire keeps a node from leading.
func (s *Server) Retire(ctx context.Context) error { return s.member.node.HandOver(ctx) }

func (s *Server) Ready() bool                   { return s.ready() }
func (s *Server) ClusterStatus() cluster.Status { return s.member.node.Status() }
