package webhook

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/core"
)

var loopbackOnly = guard{netip.MustParsePrefix("127.0.0.1/32")}

func TestGuardJudgesAddresses(t *testing.T) {
	tests := []struct {
		guard            guard
		permits, refuses string
	}{
		{
			permits: "1.1.1.1 172.32.0.1 100.128.0.1 2606:4700::1111 ::ffff:1.1.1.1 64:ff9b::1.1.1.1 2002:101:101::1",
			refuses: `0.0.0.0 0.1.2.3 127.0.0.1 127.9.9.9 10.0.0.1 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200
				168.63.129.16 192.0.0.192 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1 fe80::1%eth0 fec0::1
				fd00:ec2::254 ff02::1 ::127.0.0.1 ::ffff:0:10.0.0.1 64:ff9b:1::1 2001::1 2001:db8::1%eth0 2606:4700::5efe:10.0.0.1`,
		},
		{
			guard:   guard{netip.MustParsePrefix("10.1.0.0/16"), netip.MustParsePrefix("fe80::/10")},
			permits: "10.1.2.3 ::ffff:10.1.2.3 fe80::1%eth0 1.1.1.1",
			refuses: "10.2.0.1 127.0.0.1 ::1",
		},
		{guard: guard{netip.MustParsePrefix("::/0")}, permits: "::1", refuses: "127.0.0.1 ::ffff:127.0.0.1"},
	}
	for _, test := range tests {
		for want, list := range map[bool]string{true: test.permits, false: test.refuses} {
			for text := range strings.FieldsSeq(list) {
				if got := test.guard.permits(netip.MustParseAddr(text)); got != want {
					t.Errorf("%v permits %s = %t", test.guard, text, got)
				}
			}
		}
	}
}

func TestWrappedAddressIsJudgedAsTheOneWithin(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := [4]byte{rapid.SampledFrom([]byte{0, 1, 10, 100, 127, 169, 172, 192, 224}).Draw(t, "first")}
		copy(b[1:], rapid.SliceOfN(rapid.Byte(), 3, 3).Draw(t, "rest"))
		inner := netip.AddrFrom4(b)
		for _, wrapped := range []netip.Addr{
			netip.MustParseAddr("::ffff:" + inner.String()),
			netip.MustParseAddr("64:ff9b::" + inner.String()),
			netip.MustParseAddr("2606:4700::200:5efe:" + inner.String()),
			netip.AddrFrom16([16]byte{0x20, 0x02, b[0], b[1], b[2], b[3], 15: 1}),
		} {
			if got := guard(nil).permits(wrapped); got != guard(nil).permits(inner) {
				t.Fatalf("permits %s = %t, unlike %s", wrapped, got, inner)
			}
		}
	})
}

func TestCheck(t *testing.T) {
	for url, want := range map[string]string{
		"https://example.com/in?a=b":  "",
		"HTTP://u:p@example.com:8080": "",
		"":                            "https://HOST",
		"example.com/in":              "https://HOST",
		"ftp://example.com":           "https://HOST",
		"http://:80/":                 "https://HOST",
		"http://example.com/\r\nA: b": "https://HOST",
		"http://example.com/?a b":     "percent-encoded",
		"http://example.com:70000":    "port",
		"http://127.0.0.1:8080":       "--webhook-allow",
		"http://LocalHost":            "--webhook-allow",
		"http://[::ffff:10.0.0.1]/":   "--webhook-allow",
	} {
		if err := guard(nil).checkURL(url); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("checkURL(%q) = %v, want %q", url, err, want)
		}
	}
	if err := loopbackOnly.checkURL("http://localhost:8080"); err != nil {
		t.Error(err)
	}
}

func (r *rig) firstOutcome() Status {
	r.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if s := r.status(); s.Delivered+s.Failed > 0 {
			return s
		}
	}
	r.t.Fatal("no attempt was made")
	return Status{}
}

func TestGuardOnRealSockets(t *testing.T) {
	tests := []struct {
		name, host string
		allow      guard
		tls        bool
		failure    string
	}{
		{name: "address refused", host: "127.0.0.1", failure: "--webhook-allow"},
		{name: "name refused once resolved", host: "localhost", failure: "--webhook-allow"},
		{name: "mapped address refused", host: "[::ffff:127.0.0.1]", failure: "--webhook-allow"},
		{name: "allowed", host: "localhost", allow: loopbackOnly},
		{name: "certificate checked", host: "127.0.0.1", allow: loopbackOnly, tls: true, failure: "certificate"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var connected atomic.Bool
			server := httptest.NewUnstartedServer(new(target))
			server.Config.ConnState = func(net.Conn, http.ConnState) { connected.Store(true) }
			server.Config.ErrorLog = log.New(io.Discard, "", 0)
			if test.tls {
				server.StartTLS()
			} else {
				server.Start()
			}
			t.Cleanup(server.Close)
			r := newRig(t, Options{Allow: test.allow})
			r.put(core.Webhook{URL: strings.Replace(server.URL, "127.0.0.1", test.host, 1)})
			r.send("q", "a")
			s := r.firstOutcome()
			if (s.Delivered == 1) != (test.failure == "") || s.Failed > 0 && !strings.Contains(s.Failures[0].Error, test.failure) {
				t.Errorf("status = %+v, want the failure %q", s, test.failure)
			}
			equal(t, "connected", connected.Load(), test.allow != nil)
		})
	}
}
