package transports

import (
	"syscall"
	"testing"
)

func TestAcceptedSocketOptions(t *testing.T) {
	server, _ := tcpPair(t)
	err := must(server.(syscall.Conn).SyscallConn()).Control(func(fd uintptr) {
		for _, o := range []struct{ level, option, want int }{
			{syscall.IPPROTO_TCP, syscall.TCP_NODELAY, 1},
			{syscall.SOL_SOCKET, syscall.SO_KEEPALIVE, 1},
			{syscall.IPPROTO_TCP, syscall.TCP_KEEPIDLE, 15},
		} {
			if got := must(syscall.GetsockoptInt(int(fd), o.level, o.option)); got != o.want {
				t.Errorf("option %+v is %d", o, got)
			}
		}
	})
	if err != nil {
		t.Fatal(err)
	}
}
