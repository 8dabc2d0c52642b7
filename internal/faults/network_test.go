//go:build linux

package faults

import (
	"encoding/binary"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/warrenmq/warren/internal/brokertest"
)

// network relays all that nodes send to each other. A cut holds bytes back without a
// word, as a dead link does, and they arrive late if their connection outlasts it.
type network struct {
	t *testing.T

	mu      sync.Mutex
	changed *sync.Cond
	cuts    map[route]bool
	pids    map[*node]int
}

type route struct{ from, to *node }

func newNetwork(t *testing.T) *network {
	n := &network{t: t, cuts: map[route]bool{}, pids: map[*node]int{}}
	n.changed = sync.NewCond(&n.mu)
	t.Cleanup(n.heal)
	return n
}

func (n *network) started(member *node) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.pids[member] = member.pid()
}

// cut stops what any of the first nodes sends to any of the second, whoever dialled.
func (n *network) cut(from, to []*node) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, a := range from {
		for _, b := range to {
			n.cuts[route{a, b}] = true
		}
	}
}

func (n *network) heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.cuts)
	n.changed.Broadcast()
}

// relayTo returns an address that leads to a node's peer port.
func (n *network) relayTo(callee *node) string {
	l, err := net.Listen("tcp", callee.ip+":0")
	for err == nil && slices.Contains([]string{callee.amqp, callee.amqps, callee.stomp, callee.http, callee.quic, callee.peers}, l.Addr().String()) {
		defer func(taken net.Listener) { _ = taken.Close() }(l)
		l, err = net.Listen("tcp", callee.ip+":0")
	}
	brokertest.Check(n.t, err)
	n.t.Cleanup(func() { _ = l.Close() })
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go n.relay(conn.(*net.TCPConn), callee)
		}
	}()
	return l.Addr().String()
}

func (n *network) relay(in *net.TCPConn, callee *node) {
	defer func() { _ = in.Close() }()
	conn, err := net.Dial("tcp", callee.peers)
	if err != nil {
		return
	}
	out := conn.(*net.TCPConn)
	defer func() { _ = out.Close() }()
	caller := n.owner(in)
	var both sync.WaitGroup
	both.Go(func() { n.carry(out, in, route{caller, callee}) })
	n.carry(in, out, route{callee, caller})
	both.Wait()
}

func (n *network) carry(to, from *net.TCPConn, way route) {
	buf := make([]byte, 64<<10)
	for {
		size, readErr := from.Read(buf)
		n.mu.Lock()
		for n.cuts[way] {
			n.changed.Wait()
		}
		n.mu.Unlock()
		if _, err := to.Write(buf[:size]); err != nil {
			_ = from.Close()
			return
		}
		if readErr != nil {
			_ = to.CloseWrite()
			return
		}
	}
}

// owner returns the node that dialled conn, or nil for anyone else. All nodes dial the
// same address and speak TLS, so only the kernel can tell.
func (n *network) owner(conn net.Conn) *node {
	socket := fmt.Sprintf("socket:[%d]", inode(conn.RemoteAddr().(*net.TCPAddr), conn.LocalAddr().(*net.TCPAddr)))
	n.mu.Lock()
	pids := maps.Clone(n.pids)
	n.mu.Unlock()
	for member, pid := range pids {
		proc, _ := procfs.NewProc(pid)
		files, _ := proc.FileDescriptorTargets() // none, if it has ended
		if slices.Contains(files, socket) {
			return member
		}
	}
	return nil
}

// inode finds a socket by its two ends, as in sock_diag(7); /proc/net/tcp is too slow to
// read for each connection. If it fails nothing is cut, and the test of a minority says so.
func inode(local, remote *net.TCPAddr) uint32 {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return 0
	}
	defer func() { _ = unix.Close(fd) }()
	const requestBytes, inodeAt = unix.SizeofNlMsghdr + 56, unix.SizeofNlMsghdr + 68
	request, _ := binary.Append(nil, binary.NativeEndian, unix.NlMsghdr{Len: requestBytes, Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST})
	request, _ = binary.Append(request, binary.BigEndian, struct {
		Family, Protocol, _, _ uint8
		States                 int32
		LocalPort, RemotePort  uint16
		Local                  [4]byte
		_                      [12]byte
		Remote                 [4]byte
		_                      [16]byte
		Cookie                 int64
	}{
		Family: unix.AF_INET, Protocol: unix.IPPROTO_TCP, States: -1, Cookie: -1,
		LocalPort: uint16(local.Port), RemotePort: uint16(remote.Port), Local: [4]byte(local.IP.To4()), Remote: [4]byte(remote.IP.To4()),
	})
	if _, err := unix.Write(fd, request); err != nil {
		return 0
	}
	answer := make([]byte, 1024)
	if _, err := unix.Read(fd, answer); err != nil || binary.NativeEndian.Uint16(answer[4:]) != unix.SOCK_DIAG_BY_FAMILY {
		return 0
	}
	return binary.NativeEndian.Uint32(answer[inodeAt:])
}
