//go:build !linux && !darwin

package transports

import (
	"errors"
	"net"
	"syscall"
)

// Here sockets are used only through net.Conn, so readNow and writeNow are never reached.
func rawSocket(net.Conn) syscall.RawConn { return nil }

func readNow(uintptr, []byte, []byte) (int, error) { return 0, errors.ErrUnsupported }

func writeNow(uintptr, [][]byte) int { return 0 }

// Windows limits sockets by memory alone.
func descriptorLimit() int { return 1 << 20 }
