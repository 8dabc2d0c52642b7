package stomp_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/warrenmq/warren"
	bt "github.com/warrenmq/warren/internal/brokertest"
)

// BenchmarkFlow passes 1 KiB messages from one client to another, all in this process.
func BenchmarkFlow(b *testing.B) {
	for _, transport := range []string{"tcp", "ws"} {
		b.Run(transport, func(b *testing.B) {
			server := broker{bt.Start(b, warren.Config{STOMP: "0", HTTP: "0"}), b}
			connect := map[string]func() *client{"tcp": func() *client { return server.connect() }, "ws": func() *client { return server.web("http").login() }}[transport]
			const perWrite, window = 60, 32
			sender, receiver := connect(), connect().subscribe("/queue/q")
			batch := []byte(strings.Repeat(text("SEND", strings.Repeat("x", 1024), "destination:/queue/q", "content-length:1024", "own:header"), perWrite))
			writes, credit := b.N/perWrite+1, make(chan struct{}, window)
			b.ReportAllocs()
			b.ResetTimer()
			go func() {
				for range writes {
					credit <- struct{}{}
					if _, err := sender.Write(batch); err != nil {
						return
					}
				}
			}()
			buf := make([]byte, 64<<10)
			for ends := 0; writes > ends/perWrite; {
				n, err := receiver.Read(buf)
				bt.Check(b, err)
				before := ends / perWrite
				ends += bytes.Count(buf[:n], []byte{0})
				for range ends/perWrite - before {
					<-credit
				}
			}
		})
	}
}
