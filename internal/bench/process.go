package bench

import (
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/prometheus/procfs"
)

// process is a local process, read through Linux's /proc.
type process struct {
	procfs.Proc
	name string
}

// forwarders listen on a port on behalf of a process in a container or on another machine.
var forwarders = []string{"docker-proxy", "rootlessport", "rootlesskit", "pasta", "slirp4netns", "ssh", "socat", "kubectl", "haproxy"}

// findProcess returns the process pid or, for 0, the one that accepted a connection.
func findProcess(pid int, local, remote net.Addr) (*process, error) {
	if runtime.GOOS != "linux" {
		return nil, errors.New("they are read from /proc, which only Linux has")
	}
	given := pid != 0
	if !given {
		var err error
		if pid, err = findListener(asTCP(local), asTCP(remote)); err != nil {
			return nil, err
		}
	}
	if pid == os.Getpid() {
		return nil, errors.New("the broker shares its process with the load")
	}
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return nil, err
	}
	name, err := proc.Comm()
	if err != nil {
		return nil, err
	}
	if !given && slices.Contains(forwarders, name) {
		return nil, fmt.Errorf("its port is held by %s; name the broker's own process with --pid", name)
	}
	return &process{proc, name}, nil
}

// asTCP also takes the address of a QUIC server, which listens on the same port over TCP.
func asTCP(addr net.Addr) *net.TCPAddr {
	if udp, ok := addr.(*net.UDPAddr); ok {
		return net.TCPAddrFromAddrPort(udp.AddrPort())
	}
	return addr.(*net.TCPAddr)
}

func findListener(local, remote *net.TCPAddr) (pid int, err error) {
	if !remote.IP.IsLoopback() && !remote.IP.Equal(local.IP) {
		return 0, errors.New("the broker is on another machine or in a container; --pid can name a local process")
	}
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return 0, err
	}
	// A kernel may lack either family.
	v4, _ := fs.NetTCP()  //nolint:staticcheck // netlink is faster, but this runs once
	v6, _ := fs.NetTCP6() //nolint:staticcheck // likewise
	const listening = 10
	var sockets []string
	for _, s := range append(v4, v6...) {
		if s.St == listening && s.LocalPort == uint64(remote.Port) && (s.LocalAddr.IsUnspecified() || s.LocalAddr.Equal(remote.IP)) {
			sockets = append(sockets, fmt.Sprintf("socket:[%d]", s.Inode))
		}
	}
	procs, err := fs.AllProcs()
	if err != nil {
		return 0, err
	}
	for _, p := range procs {
		files, _ := p.FileDescriptorTargets() // other users' processes are closed to us
		if slices.ContainsFunc(files, func(file string) bool { return slices.Contains(sockets, file) }) {
			return p.PID, nil
		}
	}
	return 0, fmt.Errorf("no process that this user can inspect listens on port %d; name it with --pid", remote.Port)
}

// self returns this process, or nil where there is no /proc.
func self() *process {
	proc, err := procfs.Self()
	if err != nil {
		return nil
	}
	return &process{Proc: proc}
}

// cpuTick is the resolution of cpu.
const cpuTick = 10 * time.Millisecond

// cpu returns the user and system time of all threads, or 0 for a nil process.
func (p *process) cpu() (time.Duration, error) {
	if p == nil {
		return 0, nil
	}
	stat, err := p.Stat()
	return time.Duration(stat.CPUTime() * float64(time.Second)), err
}
