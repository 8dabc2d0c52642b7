package tunnel

import (
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren/transports"
)

func TestForwardingToADeadClientEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, gone := net.Pipe()
		broker, delivering := net.Pipe()
		_ = gone.Close()
		go func() {
			for err := error(nil); err == nil; time.Sleep(time.Millisecond) {
				_, err = delivering.Write([]byte("delivery"))
			}
		}()
		start := time.Now()
		_ = forward(client, broker)
		if took := time.Since(start); took > transports.CloseTimeout {
			t.Errorf("it went on for %s of fake time", took)
		}
		_ = broker.Close()
		time.Sleep(time.Second)
	})
}
