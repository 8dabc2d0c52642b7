package quicamqp_test

import (
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/quic-go/quic-go/testutils/simnet"
)

// conditions apply to each direction of a link.
type conditions struct {
	delay                    time.Duration // one way
	loss, reorder, duplicate float64
	// drop, if set, sees the size of each packet, and whether it goes to the server.
	drop func(up bool, size int) bool
}

var (
	clean = conditions{delay: 25 * time.Millisecond}
	rough = conditions{delay: 25 * time.Millisecond, loss: 0.05, reorder: 0.05, duplicate: 0.05}

	serverAddr = netip.MustParseAddrPort("127.0.0.1:5671")
)

const perByte = 400 * time.Nanosecond // 20 Mbit/s

// link joins a server to a client machine behind a NAT, on a synctest clock.
type link struct {
	mu sync.Mutex
	conditions
	random  *rand.Rand
	nodes   map[uint16]simnet.PacketReceiver // by port
	free    map[bool]time.Time               // when each direction has sent its queue
	source  netip.Addr                       // the client machine's own address
	outside netip.Addr                       // what the NAT makes of it
	sockets uint16
}

func newLink(seed uint64, c conditions) *link {
	return &link{
		conditions: c, random: rand.New(rand.NewPCG(seed, 0)),
		nodes: map[uint16]simnet.PacketReceiver{}, free: map[bool]time.Time{},
		source: netip.MustParseAddr("127.1.0.1"), outside: netip.MustParseAddr("127.2.0.1"),
	}
}

func (l *link) change(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
}

func (l *link) set(c conditions) { l.change(func() { l.conditions = c }) }

// rebind changes the client's address unknown to it, and roam with its knowledge.
func (l *link) rebind() { l.change(func() { l.outside = l.outside.Next() }) }
func (l *link) roam()   { l.change(func() { l.outside, l.source = l.outside.Next(), l.source.Next() }) }

func (l *link) Source() (addr netip.Addr) {
	l.change(func() { addr = l.source })
	return addr
}

func (l *link) Socket() net.PacketConn {
	var port uint16
	l.change(func() { l.sockets++; port = l.sockets })
	return simnet.NewBlockingSimConn(&net.UDPAddr{IP: net.IPv4zero, Port: int(port)}, l)
}

func (l *link) serverSocket() net.PacketConn {
	return simnet.NewBlockingSimConn(net.UDPAddrFromAddrPort(serverAddr), l)
}

func (l *link) AddNode(addr net.Addr, node simnet.PacketReceiver) {
	l.change(func() { l.nodes[addr.(*net.UDPAddr).AddrPort().Port()] = node })
}

func (l *link) SendPacket(p simnet.Packet) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	to := p.To.(*net.UDPAddr).AddrPort()
	up, node := to.Port() == serverAddr.Port(), l.nodes[to.Port()]
	if up {
		p.From = net.UDPAddrFromAddrPort(netip.AddrPortFrom(l.outside, p.From.(*net.UDPAddr).AddrPort().Port()))
	}
	if node == nil || !up && to.Addr().Unmap() != l.outside || l.drop != nil && l.drop(up, len(p.Data)) || l.random.Float64() < l.loss {
		return nil
	}
	wait := max(time.Until(l.free[up]), 0) + time.Duration(len(p.Data))*perByte
	l.free[up] = time.Now().Add(wait)
	if l.random.Float64() < l.reorder {
		wait += time.Duration(l.random.Int64N(int64(l.delay)))
	}
	time.AfterFunc(wait+l.delay, func() { node.RecvPacket(p) })
	if l.random.Float64() < l.duplicate {
		time.AfterFunc(wait+l.delay+time.Millisecond, func() { node.RecvPacket(p) })
	}
	return nil
}
