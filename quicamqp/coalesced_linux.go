package quicamqp

import (
	"encoding/binary"
	"net"

	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"
)

// coalescedSocket lets the kernel hand over a run of one sender's packets in one
// piece (UDP GRO), which quic-go does not ask for, and cuts the run up for it.
type coalescedSocket struct {
	patientSocket
	batches *ipv4.PacketConn // for either family

	runs   []ipv4.Message
	unread []ipv4.Message // a part of runs
	offset int            // in the first of those
}

// wrapSocket prepares a socket for quic-go. One read takes up to so many runs, at 64 KiB each.
func wrapSocket(socket *net.UDPConn, runs int) net.PacketConn {
	if raw, err := socket.SyscallConn(); err == nil {
		// Where the kernel refuses, every run is one packet.
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_UDP, unix.UDP_GRO, 1) })
	}
	s := &coalescedSocket{patientSocket: patientSocket{socket}, batches: ipv4.NewPacketConn(socket)}
	for range runs {
		s.runs = append(s.runs, ipv4.Message{Buffers: [][]byte{make([]byte, 1<<16)}, OOB: make([]byte, 128)})
	}
	return s
}

// ReadBatch is how quic-go reads, from one goroutine and into one buffer a packet.
func (s *coalescedSocket) ReadBatch(packets []ipv4.Message, flags int) (n int, err error) {
	if len(s.unread) == 0 {
		count, err := s.batches.ReadBatch(s.runs, flags)
		if err != nil {
			return 0, err
		}
		s.unread = s.runs[:count]
	}
	for ; n < len(packets) && len(s.unread) > 0; n++ {
		run, p := &s.unread[0], &packets[n]
		end := min(s.offset+packetSize(run), run.N)
		p.N, p.NN, p.Addr = copy(p.Buffers[0], run.Buffers[0][s.offset:end]), copy(p.OOB, run.OOB[:run.NN]), run.Addr
		if s.offset = end; end == run.N {
			s.unread, s.offset = s.unread[1:], 0
		}
	}
	return n, nil
}

// packetSize returns the size of each packet of a run but the last.
func packetSize(run *ipv4.Message) int {
	for rest := run.OOB[:run.NN]; len(rest) >= unix.SizeofCmsghdr; {
		header, body, next, err := unix.ParseOneSocketControlMessage(rest)
		if err != nil {
			break
		}
		if header.Level == unix.IPPROTO_UDP && header.Type == unix.UDP_GRO && len(body) == 4 {
			return int(binary.NativeEndian.Uint32(body))
		}
		rest = next
	}
	return run.N
}
