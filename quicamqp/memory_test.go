package quicamqp_test

import (
	"crypto/tls"
	"net"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core"
	bt "github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/quicamqp"
)

const (
	memoryLimit = 32 << 20
	share       = memoryLimit / 4
	overShare   = "their share of --memory-limit"
)

var limited = setup{conditions: clean, memoryLimit: memoryLimit, core: core.Options{MemoryLimit: memoryLimit}}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // for the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// flood publishes as much as the server takes, on new channels.
func (b bare) flood(channels uint16, publishes func(channel uint16) []byte) {
	for channel := uint16(2); channel < 2+channels; channel++ {
		if stream, err := b.OpenStream(); err == nil {
			go func() { _, _ = stream.Write(publishes(channel)) }() // until the connection ends
		}
	}
}

// publishes returns what opens a channel and publishes so many bytes on it. Connections share it.
func publishes(channels uint16, bytes int) func(uint16) []byte {
	all := map[uint16][]byte{}
	for channel := uint16(2); channel < 2+channels; channel++ {
		message := wire.AppendContent(bt.Frames(channel, wire.BasicPublish{RoutingKey: "nowhere"}), channel, nil, make([]byte, 1<<10), 128<<10)
		all[channel] = append(bt.Frames(channel, wire.ChannelOpen{}), slices.Repeat(message, bytes>>10)...)
	}
	return func(channel uint16) []byte { return all[channel] }
}

// dropEnded checks that some connections, but not all, were ended for their memory, and returns the rest.
func dropEnded(t *testing.T, conns []bare, code quic.ApplicationErrorCode) []bare {
	t.Helper()
	left := slices.DeleteFunc(conns, func(b bare) bool {
		ended := b.Context().Err() != nil
		if ended {
			b.expectEnd(code, overShare)
		}
		return ended
	})
	if len(left) == 0 || len(left) == len(conns) {
		t.Fatalf("%d of %d connections are left", len(left), len(conns))
	}
	return left
}

func TestBlockedPublishersStayWithinTheMemoryLimit(t *testing.T) {
	eachBroker(t, limited, func(t *testing.T, w *world) {
		connections, channels := 6, uint16(24)
		if w.role == follower {
			connections, channels = 4, 8 // a relayed stream's window is larger
		}
		load := publishes(channels, 1<<20)
		_, _, modest := w.logIn()
		w.broker.Charge(memoryLimit)
		before, counted := liveHeap(), w.broker.Health().MemoryCounted
		var floods []bare
		for range connections {
			b, _, _ := w.logIn()
			b.flood(channels, load)
			floods = append(floods, b)
			time.Sleep(8 * time.Second)
			charged := w.broker.Health().MemoryCounted - counted
			if charged < share/8 && b.Context().Err() == nil || charged > share {
				t.Errorf("%d bytes are charged, of a share of %d", charged, share)
			}
		}
		floods = dropEnded(t, floods, 3)
		// The heap has the clients too, and what each connection parks.
		grown := liveHeap() - before
		t.Logf("%d connections are left, and the heap has grown by %d kB", len(floods), grown>>10)
		if runtime.KeepAlive(load); grown > 2*share {
			t.Errorf("the heap has grown by %d bytes, with a share of %d", grown, share)
		}
		modest.Sync(1)
	})
}

func TestUnreadBytesDoNotKeepTheAlarmOn(t *testing.T) {
	eachBroker(t, limited, func(t *testing.T, w *world) {
		b, _, one := w.logIn()
		time.Sleep(time.Second)
		idle := w.broker.Health().MemoryCounted
		w.broker.Charge(memoryLimit)
		b.flood(8, publishes(8, 1<<20))
		time.Sleep(10 * time.Second)
		unread := w.broker.Health().MemoryCounted - idle - memoryLimit
		// The alarm ends at two fifths of the limit.
		const rest = memoryLimit*2/5 - 100<<10
		w.broker.Charge(rest - memoryLimit)
		bt.Equal(t, "alarm with the unread bytes", unread > 100<<10 && w.broker.Health().MemoryAlarm, true)
		time.Sleep(20 * time.Second)
		one.Sync(1)
		bt.Equal(t, "alarm", w.broker.Health().MemoryAlarm, false)
		bt.Equal(t, "charged once all is read", w.broker.Health().MemoryCounted-rest, idle)
	})
}

func TestStrangersAreEndedBeforeThoseWhoLoggedIn(t *testing.T) {
	simulate(t, limited, func(t *testing.T, w *world) {
		w.broker.Charge(memoryLimit)
		member, _, one := w.logIn()
		member.flood(8, publishes(8, 1<<20))
		time.Sleep(5 * time.Second)
		load := publishes(12, 60<<10) // within the limit before a login
		var strangers []bare
		for range 12 {
			b, err := w.dialBare()
			bt.Check(t, err)
			b.stream().Greet()
			strangers = append(strangers, b)
		}
		for _, b := range strangers {
			b.flood(12, load)
		}
		time.Sleep(6 * time.Second)
		dropEnded(t, strangers, 3)
		one.Sync(1)
	})
}

// withHTTP3 serves h, which must not outlast its request.
func withHTTP3(s setup, h http.HandlerFunc) setup {
	s.listen.HTTP3 = func(conn *quic.Conn) { _ = (&http3.Server{Handler: h}).ServeQUICConn(conn) }
	return s
}

func (w *world) dialHTTP3() (bare, *http3.ClientConn) {
	transport := &quic.Transport{Conn: w.Socket()}
	w.t.Cleanup(func() { _, _ = transport.Close(), transport.Conn.Close() })
	conn, err := transport.Dial(w.t.Context(), net.UDPAddrFromAddrPort(serverAddr),
		&tls.Config{InsecureSkipVerify: true, NextProtos: []string{http3.NextProtoH3}}, &quic.Config{KeepAlivePeriod: time.Second})
	bt.Check(w.t, err)
	return bare{conn, w.t}, new(http3.Transport).NewClientConn(conn)
}

func post(client *http3.ClientConn, body string) error {
	resp, err := (&http.Client{Transport: client}).Post("https://localhost/", "text/plain", strings.NewReader(body))
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

func TestHTTP3ConnectionsAreCapped(t *testing.T) {
	s := withHTTP3(limited, func(http.ResponseWriter, *http.Request) {})
	s.listen.MaxLogins = 2
	simulate(t, s, func(t *testing.T, w *world) {
		first, client := w.dialHTTP3()
		bt.Check(t, post(client, ""))
		_, client = w.dialHTTP3()
		bt.Check(t, post(client, ""))
		third, _ := w.dialHTTP3()
		third.expectEnd(0x107, "too many HTTP/3 connections (--quic-max-logins)")
		w.dial().Channel()
		bt.Check(t, first.CloseWithError(0x100, ""))
		time.Sleep(time.Second)
		_, client = w.dialHTTP3()
		bt.Check(t, post(client, ""))
	})
}

func TestHTTP3StaysWithinTheMemoryLimit(t *testing.T) {
	neverReads := func(_ http.ResponseWriter, req *http.Request) { <-req.Context().Done() }
	simulate(t, withHTTP3(limited, neverReads), func(t *testing.T, w *world) {
		ch := w.dial().Channel()
		body, before := strings.Repeat("x", 1<<20), liveHeap()
		var conns []bare
		for range 10 {
			b, client := w.dialHTTP3()
			for range 30 {
				go func() { _ = post(client, body) }()
			}
			conns = append(conns, b)
			time.Sleep(3 * time.Second)
			if charged := w.broker.Health().MemoryCounted; charged < 2<<20 || charged > share {
				t.Errorf("%d bytes are charged, of a share of %d", charged, share)
			}
		}
		conns = dropEnded(t, conns, 0x107)
		grown := liveHeap() - before
		t.Logf("%d connections are left, and the heap has grown by %d kB", len(conns), grown>>10)
		if grown > 2*share { // it has the clients too
			t.Errorf("the heap has grown by %d bytes, with a share of %d", grown, share)
		}
		ch.Sync()
	})
}

func TestAnsweredRequestsAreNoLongerCounted(t *testing.T) {
	s := withHTTP3(limited, func(http.ResponseWriter, *http.Request) {})
	s.conditions = rough
	s.listen = quicamqp.ListenConfig{HTTP3: s.listen.HTTP3, MaxChannels: 15}
	simulate(t, s, func(t *testing.T, w *world) {
		_, client := w.dialHTTP3()
		var posting sync.WaitGroup
		for range 10 {
			posting.Go(func() {
				for range 40 {
					if err := post(client, strings.Repeat("x", 2000)); err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		posting.Wait()
		time.Sleep(5 * time.Second)
		if charged := w.broker.Health().MemoryCounted; charged < 64<<10 || charged > 70<<10 {
			t.Errorf("%d bytes are charged for an idle connection", charged)
		}
	})
}
