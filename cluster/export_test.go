package cluster

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"net"

	pb "go.etcd.io/raft/v3/raftpb"
)

const LobbySize, LobbyGrace, MaxOpening = lobbySize, lobbyGrace, maxOpening

// Over makes an Admin use another network.
func (a Admin) Over(dial func(context.Context, string) (net.Conn, error)) Admin {
	a.dial = dial
	return a
}

// RaftID is the id that the node has, or would join under.
func (n *Node) RaftID() uint64 { return n.hello().ID }

// ForgeAcks has a leader believe that all the others hold all of its log, which
// takes away the wait for a majority.
func (n *Node) ForgeAcks() {
	g := n.group.Load()
	g.post(func() {
		for id := range g.peers {
			g.send(&pb.Message{Type: pb.MsgAppResp.Enum(), From: new(id), To: new(g.id), Term: g.status.Term, Index: new(g.storage.last)})
		}
	})
}

// Cheapen spares a secret the slow derivation, and leaves its connections one key
// exchange, which is in assembly and so is not slowed by the race detector.
func Cheapen(secret string) {
	digest := sha256.Sum256([]byte(secret))
	creds, _ := newCredentials(digest[:])
	creds.config.CurvePreferences = []tls.CurveID{tls.CurveP256}
	derived.Store(digest, creds)
}
