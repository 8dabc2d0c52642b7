package quicamqp

import (
	"net"
	"net/netip"
)

var AppendFence = appendFence

// ListenOn is Listen on a simulated socket.
func ListenOn(socket net.PacketConn, cfg ListenConfig) (*Listener, error) {
	cfg.NoFallback = true
	if err := cfg.complete(); err != nil {
		return nil, err
	}
	return listenOn(socket, cfg)
}

// Network is a simulated machine.
type Network interface {
	Socket() net.PacketConn
	Source() netip.Addr
}

type simulated struct{ Network }

func (s simulated) socket(*net.UDPAddr) (net.PacketConn, error) { return s.Socket(), nil }
func (s simulated) source(*net.UDPAddr) (netip.Addr, error)     { return s.Source(), nil }

// On keeps the dialer off the real network.
func (d *Dialer) On(n Network) *Dialer {
	d.network, d.NoFallback = simulated{n}, true
	return d
}
