//go:build !linux

package quicamqp

import "net"

func wrapSocket(socket *net.UDPConn, _ int) net.PacketConn { return patientSocket{socket} }
