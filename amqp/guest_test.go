package amqp_test

import (
	"io"
	"net"
	"net/netip"
	"testing"

	"github.com/pires/go-proxyproto"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/amqp/wire"
	bt "github.com/warrenmq/warren/internal/brokertest"
)

func networks(cidr string) []warren.Network {
	return []warren.Network{warren.Network(netip.MustParsePrefix(cidr))}
}

// dialAsProxy connects over loopback, and says that it speaks for a client at that address.
func dialAsProxy(t *testing.T, b *bt.Broker, client string) *bt.Raw {
	t.Helper()
	addr := netip.MustParseAddr(client)
	end := net.TCPAddrFromAddrPort(netip.AddrPortFrom(addr, 40000))
	header := proxyproto.Header{Version: 2, Command: proxyproto.PROXY, TransportProtocol: proxyproto.TCPv6, SourceAddr: end, DestinationAddr: end}
	if addr.Is4() {
		header.Version, header.TransportProtocol = 1, proxyproto.TCPv4
	}
	encoded, err := header.Format()
	bt.Check(t, err)
	r := b.For(t).DialRaw()
	r.SendBytes(encoded)
	return r
}

func TestGuestOnlyFromLoopbackOrAllowedNetworks(t *testing.T) {
	b := startWith(t, warren.Config{TrustedProxy: networks("127.0.0.0/8"), AllowGuest: networks("198.51.100.0/24")})
	addUser(t, b, "app", allowAll)
	for client, allowed := range map[string]bool{
		"127.0.0.1": true, "::1": true, "::ffff:127.0.0.1": true,
		"198.51.100.7": true, "::ffff:198.51.100.7": true,
		"192.0.2.1": false, "::ffff:192.0.2.1": false, "2001:db8::1": false,
	} {
		t.Run(client, func(t *testing.T) {
			for _, login := range []bt.Login{bt.Plain("guest", "guest"), {Mechanism: "ANONYMOUS"}} {
				if r := dialAsProxy(t, b, client); allowed {
					r.Handshake(login)
				} else {
					loginRefused(t, r, login, "--allow-guest")
				}
			}
			dialAsProxy(t, b, client).Handshake(bt.Plain("app", quickPassword))
		})
	}
	b.DialRaw().Handshake(bt.Login{}) // a trusted address need not send a header
}

func TestUntrustedProxyHeaderIsNotBelieved(t *testing.T) {
	for name, trusted := range map[string][]warren.Network{"none is trusted": nil, "another is trusted": networks("192.0.2.0/24")} {
		t.Run(name, func(t *testing.T) {
			r := dialAsProxy(t, startWith(t, warren.Config{TrustedProxy: trusted}), "127.0.0.1")
			r.SendBytes(bt.Login{}.Bytes())
			answer, err := io.ReadAll(r)
			bt.Check(t, err)
			bt.Equal(t, "answer", string(answer), wire.ProtocolHeader)
		})
	}
}
