package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const device = "lossy0"

// isolate makes cmd start in a network namespace of its own. The namespace has no name, so
// it goes when the process does.
func isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET, Pdeathsig: unix.SIGKILL}
}

// inNewNamespace runs f on a thread in another new namespace, which lasts as long as the
// sockets that f opens.
func inNewNamespace(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // and never unlocked, so that the thread is not used again
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			done <- fmt.Errorf("make a network namespace: %w", err)
			return
		}
		done <- f()
	}()
	return <-done
}

// openDevice gives this thread's namespace a TUN device that leads to one peer, and whose
// TCP connections use the given congestion control.
func openDevice(local, peer, congestion string) (*os.File, error) {
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("open /dev/net/tun: %w", err)
	}
	request, _ := unix.NewIfreq(device) // it fails only for a long name
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
		return nil, fmt.Errorf("make a TUN device: %w", err)
	}
	ip := exec.Command("ip", "-batch", "-")
	ip.Stdin = strings.NewReader(fmt.Sprintf(`link set lo up
address add %[2]s/32 dev %[1]s
link set %[1]s mtu %[5]d up
route add %[3]s/32 dev %[1]s congctl %[4]s
`, device, local, peer, congestion, mtu))
	if output, err := ip.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("ip: %w: %s", err, output)
	}
	return os.NewFile(uintptr(fd), device), nil
}

// congestionControl asks a TCP socket what it uses.
func congestionControl(conn syscall.Conn) (name string, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return "", err
	}
	if err := raw.Control(func(fd uintptr) { name, err = unix.GetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION) }); err != nil {
		return "", err
	}
	return name, err
}
