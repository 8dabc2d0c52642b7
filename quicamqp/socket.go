package quicamqp

import (
	"errors"
	"net"
	"net/netip"
	"slices"
)

// network is the machine's side of a client's paths.
type network interface {
	// socket opens one that is bound to no address, and so outlives any.
	socket(server *net.UDPAddr) (net.PacketConn, error)
	// source returns the address that packets to server would leave from now.
	source(server *net.UDPAddr) (netip.Addr, error)
}

type hostNetwork struct{}

func (hostNetwork) socket(server *net.UDPAddr) (net.PacketConn, error) {
	family := "udp6"
	if server.IP.To4() != nil {
		family = "udp4"
	}
	socket, err := net.ListenUDP(family, nil)
	if err != nil {
		return nil, err
	}
	return wrapSocket(socket, 1), nil
}

func (hostNetwork) source(server *net.UDPAddr) (netip.Addr, error) {
	socket, err := net.DialUDP("udp", nil, server) // it sends nothing
	if err != nil {
		return netip.Addr{}, err
	}
	return socket.LocalAddr().(*net.UDPAddr).AddrPort().Addr(), socket.Close()
}

// patientSocket counts a packet that has no route as lost. quic-go would end the
// connection, though a device has no route whenever it is between two networks.
// Embedding the concrete type keeps GSO and batched reads.
type patientSocket struct{ *net.UDPConn }

func (s patientSocket) WriteMsgUDP(p, oob []byte, to *net.UDPAddr) (int, int, error) {
	n, oobn, err := s.UDPConn.WriteMsgUDP(p, oob, to)
	if unroutable(err) {
		return len(p), len(oob), nil
	}
	return n, oobn, err
}

func (s patientSocket) WriteTo(p []byte, to net.Addr) (int, error) {
	n, err := s.UDPConn.WriteTo(p, to)
	if unroutable(err) {
		return len(p), nil
	}
	return n, err
}

func unroutable(err error) bool {
	return err != nil && slices.ContainsFunc(routeErrors, func(e error) bool { return errors.Is(err, e) })
}
