package quicamqp

import (
	"net"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"
)

func TestRunsAreCutIntoTheirPackets(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(err)
	defer socket.Close()
	must(socket.SetDeadline(time.Now().Add(30 * time.Second)))
	receiver := wrapSocket(socket, 2).(*coalescedSocket)
	sender, err := net.DialUDP("udp", nil, socket.LocalAddr().(*net.UDPAddr))
	must(err)
	defer sender.Close()
	raw, err := sender.SyscallConn()
	must(err)
	must(raw.Control(func(fd uintptr) { must(unix.SetsockoptInt(int(fd), unix.IPPROTO_UDP, unix.UDP_SEGMENT, 3)) }))
	for _, run := range []string{"aaabbbcccd", "", "ee", "fffggg"} {
		_, err := sender.Write([]byte(run))
		must(err)
	}

	packets := make([]ipv4.Message, 3)
	for i := range packets {
		packets[i] = ipv4.Message{Buffers: [][]byte{make([]byte, 16)}, OOB: make([]byte, 128)}
	}
	var got []string
	for len(got) < 8 {
		n, err := receiver.ReadBatch(packets, 0)
		must(err)
		for _, p := range packets[:n] {
			got = append(got, string(p.Buffers[0][:p.N]))
		}
	}
	if text := strings.Join(got, ","); text != "aaa,bbb,ccc,d,,ee,fff,ggg" {
		t.Errorf("packets = %s", text)
	}
}
