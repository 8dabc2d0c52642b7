package messaging_test

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/internal/brokertest"
)

// hammer repeats a POST on many connections, with a client that costs next to nothing.
func hammer(b *testing.B, connectionsPerCore int, path, body string) {
	broker := brokertest.Start(b, warren.Config{HTTP: "0"})
	broker.Channel().Queue("q", nil)
	request := fmt.Appendf(nil, "POST /v1%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Basic Z3Vlc3Q6Z3Vlc3Q=\r\nContent-Length: %d\r\n\r\n%s", path, len(body), body)
	b.SetParallelism(connectionsPerCore)
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		conn, err := net.Dial("tcp", broker.Addr("http"))
		if err != nil {
			b.Error(err)
			return
		}
		defer func() { _ = conn.Close() }()
		in := bufio.NewReaderSize(conn, 64<<10)
		for err == nil && pb.Next() {
			var line []byte
			for _, err = conn.Write(request); err == nil && !bytes.HasPrefix(line, []byte("{")); {
				line, err = in.ReadSlice('\n')
			}
			if err != nil || !bytes.Contains(line, []byte(`"id"`)) {
				b.Errorf("got %s: %v", line, err)
				return
			}
		}
	})
}

func BenchmarkPublish(b *testing.B) { hammer(b, 32, "/queues/q/messages", strings.Repeat("x", 1024)) }

func BenchmarkPublishBatchOf100(b *testing.B) {
	items := strings.Repeat(`,{"queue":"q","body":"`+strings.Repeat("x", 1024)+`"}`, 100)
	hammer(b, 2, "/publish", `{"messages":[`+items[1:]+`]}`)
}
