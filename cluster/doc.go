// Package cluster replicates warren's log with go.etcd.io/raft/v3, and says on
// which node the core runs. The leader's core appends to a Log that lasts one
// term; each of its batches is one Raft entry.
//
// # Connections
//
// Every connection to the peer port is mutual TLS 1.3 with a key derived from
// the secret, then a hello each way (hello.go), then whatever its purpose asks.
// Handshakes are bounded in number (lobby.go), in size and in time.
// A node sends to each other node over two links, one for entries and one for
// the rest, so that a heartbeat never waits behind data.
//
// # Membership
//
// A Raft id names one life of one data directory: it is drawn at random and
// never given out again. A node that has lost its data therefore cannot vote or
// acknowledge under promises that it has forgotten.
//
// A change of membership is an entry that holds the whole of the next one. A
// node's saved membership is always a committed one. It may be ahead of the
// node's log, which is safe: every majority of that membership has a member
// with the entry, who will not vote for a node without it.
//
// # Goroutines
//
// A Node's supervisor forms or joins a cluster and then runs a group, which is
// one life of Raft on an open Replica. The group's loop owns the Raft state and
// never waits for a disk or a socket. The appender and the applier (disk.go),
// the links and the snapshot streams write for it, fetches (fetch.go) read, and
// all report through group.post. No lock is held with another.
package cluster
