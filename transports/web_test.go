package transports

import (
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
)

func TestWebRules(t *testing.T) {
	rules := WebRules{AllowOrigins: []string{"https://App.example:443/"}, TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}}
	for _, c := range []struct {
		from, host, headers string
		allowed, direct     bool
		client              string
	}{
		{"127.0.0.1", "localhost:15672", "", true, true, ""},
		{"::1", "[::1]:15672", "Origin=http://127.0.0.1:3000", true, true, ""},
		{"127.0.0.1", "localhost", "Origin=https://other.example", false, false, ""},
		{"127.0.0.1", "localhost", "Origin=http://localhost.other.example", false, false, ""},
		{"127.0.0.1", "localhost", "Origin=null", false, false, ""},
		{"127.0.0.1", "localhost", "Sec-Fetch-Site=cross-site", true, false, ""},
		{"127.0.0.1", "rebound.example", "Origin=http://rebound.example", true, false, ""},
		{"127.0.0.1", "localhost", "Origin=https://app.example", true, false, ""},
		{"127.0.0.1", "localhost", "Origin=http://app.example", false, false, ""},
		{"127.0.0.1", "localhost", "Forwarded=for", true, false, ""},
		{"192.0.2.1", "mq.example", "Origin=http://mq.example:81", false, false, ""},
		{"192.0.2.1", "mq.example", "Origin=https://mq.example X-Forwarded-Proto=https X-Forwarded-For=127.0.0.1", false, false, ""},
		{"10.0.0.1", "mq.example", "Origin=https://mq.example X-Forwarded-Proto=https", true, false, ""},
		{"10.0.0.1", "localhost", "X-Forwarded-For=127.0.0.1,192.0.2.7,10.0.0.2", true, false, "192.0.2.7"},
		{"10.0.0.1", "localhost", "X-Forwarded-For=127.0.0.1", true, false, "127.0.0.1"},
	} {
		from := netip.MustParseAddr(c.from)
		req := httptest.NewRequestWithContext(WithPeer(t.Context(), Peer{Remote: netip.AddrPortFrom(from, 1)}), "GET", "http://"+c.host+"/ws", nil)
		for header := range strings.FieldsSeq(c.headers) {
			name, value, _ := strings.Cut(header, "=")
			req.Header.Add(name, value)
		}
		if c.client != "" {
			from = netip.MustParseAddr(c.client)
		}
		if peer := rules.Peer(req); rules.Allows(req) != c.allowed || peer.GuestFrom().IsValid() != c.direct || peer.Remote.Addr() != from {
			t.Errorf("%+v: allowed %v, peer %+v", c, rules.Allows(req), peer)
		}
	}
}

func TestOnlyAKnownPageUsesTheCertificate(t *testing.T) {
	rules := WebRules{AllowOrigins: []string{"*", "https://app.example"}}
	ctx := WithPeer(t.Context(), Peer{Transport: "tls", CertName: "app", CertSubject: "CN=app"})
	for page, known := range map[string]bool{"": true, "https://mq.example": true, "https://app.example": true, "https://other.example": false, "null": false} {
		req := httptest.NewRequestWithContext(ctx, "GET", "https://mq.example/ws", nil)
		req.Header.Set("Origin", page)
		if peer := rules.Peer(req); !rules.Allows(req) || (peer.CertName != "") != known || (peer.CertSubject != "") != known {
			t.Errorf("%q: allowed %v, peer %+v", page, rules.Allows(req), peer)
		}
	}
}
