//go:build linux || darwin

package transports

import (
	"io"
	"math"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

const maxIovecs = 1024 // IOV_MAX

// rawSocket returns direct access to conn if it is plain TCP, else nil.
func rawSocket(conn net.Conn) syscall.RawConn {
	tcp := plainTCP(conn)
	if tcp == nil {
		return nil
	}
	raw, _ := tcp.SyscallConn() // nil on error
	return raw
}

// readNow reads into p and then into more, which may be nil, without blocking.
// It returns 0 and no error if nothing has arrived.
func readNow(fd uintptr, p, more []byte) (n int, err error) {
	for {
		if more == nil {
			n, err = syscall.Read(int(fd), p)
		} else {
			n, err = unix.Readv(int(fd), [][]byte{p, more})
		}
		switch {
		case err == syscall.EINTR:
		case err == syscall.EAGAIN:
			return 0, nil
		case err != nil:
			return 0, os.NewSyscallError("read", err)
		case n == 0:
			return 0, io.EOF
		default:
			return n, nil
		}
	}
}

// writeNow returns how many bytes the socket took without blocking. An error
// counts as none: the blocking write that follows meets it again.
func writeNow(fd uintptr, pieces [][]byte) int {
	var n int
	if len(pieces) == 1 {
		n, _ = syscall.Write(int(fd), pieces[0])
	} else {
		n, _ = unix.Writev(int(fd), pieces[:min(len(pieces), maxIovecs)])
	}
	return max(n, 0)
}

func descriptorLimit() int {
	var limit syscall.Rlimit // Go has raised the soft limit to the hard one
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return 1024
	}
	return int(min(limit.Cur, math.MaxInt32))
}
