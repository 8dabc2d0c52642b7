//go:build !linux

package transports

import "net"

// keepAliveConfig leaves it to Go, which turns keep-alive on for each accepted socket.
func keepAliveConfig() net.ListenConfig { return net.ListenConfig{} }
