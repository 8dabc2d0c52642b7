package transports

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// WebRules say which pages may call the broker, and who is behind a request.
type WebRules struct {
	// AllowOrigins are allowed besides the broker's own origin and loopback. Each
	// is SCHEME://HOST[:PORT], or "*" for all.
	AllowOrigins []string
	// TrustedProxies are believed when they send X-Forwarded-For and X-Forwarded-Proto.
	TrustedProxies []netip.Prefix
}

type peerKey struct{}

// WithPeer returns the context for the requests of one connection.
func WithPeer(ctx context.Context, peer Peer) context.Context {
	return context.WithValue(ctx, peerKey{}, peer)
}

// ConnectionPeer returns what WithPeer was given, before any header is considered.
func ConnectionPeer(req *http.Request) Peer {
	peer, _ := req.Context().Value(peerKey{}).(Peer)
	return peer
}

// GuestFrom returns the address for core.Credentials.From. It is the zero Addr
// if the connection's own address does not say who is asking.
func (p Peer) GuestFrom() netip.Addr {
	if p.Indirect {
		return netip.Addr{}
	}
	return p.Remote.Addr()
}

// origin is in lower case, and has its port even if that is the scheme's.
type origin struct{ scheme, host, port string }

func parseOrigin(text string) (origin, bool) {
	u, err := url.Parse(strings.ToLower(text))
	if err != nil || u.Scheme == "" || u.Hostname() == "" || u.User != nil || u.RequestURI() != "/" || u.Fragment != "" {
		return origin{}, false
	}
	o := origin{u.Scheme, u.Hostname(), u.Port()}
	switch {
	case o.port != "":
	case o.scheme == "http":
		o.port = "80"
	case o.scheme == "https":
		o.port = "443"
	}
	return o, true
}

func isLoopbackOrigin(text string) bool {
	o, _ := parseOrigin(text)
	return isLoopbackHost(o.host)
}

func isLoopbackHost(host string) bool {
	if strings.EqualFold(host, "localhost") {
		return true
	}
	addr, _ := netip.ParseAddr(host)
	return addr.Unmap().IsLoopback()
}

// Check refuses an entry of AllowOrigins that could never match.
func (r WebRules) Check() error {
	for _, text := range r.AllowOrigins {
		if o, ok := parseOrigin(text); text != "*" && (!ok || strings.Contains(o.host, "*")) {
			return fmt.Errorf("%q is not an origin, such as https://app.example.com, nor *", text)
		}
	}
	return nil
}

// Allows reports whether the request's Origin, if it has one, is allowed.
func (r WebRules) Allows(req *http.Request) bool {
	return slices.Contains(r.AllowOrigins, "*") || r.Knows(req)
}

// Knows is Allows without "*". Only such a page may use what a browser adds by
// itself: a client certificate, or a password that it remembers.
func (r WebRules) Knows(req *http.Request) bool {
	text := req.Header.Get("Origin")
	if text == "" || isLoopbackOrigin(text) {
		return true
	}
	page, ok := parseOrigin(text)
	same := func(other string) bool {
		o, _ := parseOrigin(other)
		return o == page
	}
	return ok && (same(r.scheme(req)+"://"+req.Host) || slices.ContainsFunc(r.AllowOrigins, same))
}

// scheme returns the one that the client used.
func (r WebRules) scheme(req *http.Request) string {
	peer := ConnectionPeer(req)
	if first, _, _ := strings.Cut(req.Header.Get("X-Forwarded-Proto"), ","); first != "" && trusts(r.TrustedProxies, peer.Remote.Addr()) {
		return strings.TrimSpace(first)
	}
	if req.TLS != nil || peer.Transport == "tls" || peer.Transport == "quic" {
		return "https"
	}
	return "http"
}

var forwardingHeaders = []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip", "Via"}

// Peer returns who sent a request: the peer of its connection or, if that is a
// trusted proxy, the client that it names.
func (r WebRules) Peer(req *http.Request) Peer {
	peer, page := ConnectionPeer(req), req.Header.Get("Origin")
	peer.Indirect = !isLoopbackHost((&url.URL{Host: req.Host}).Hostname()) ||
		page != "" && !isLoopbackOrigin(page) ||
		// An image or a link on another site's page comes with no Origin.
		page == "" && req.Header.Get("Sec-Fetch-Site") == "cross-site" ||
		slices.ContainsFunc(forwardingHeaders, func(name string) bool { return req.Header[name] != nil })
	if !r.Knows(req) {
		peer.CertName, peer.CertSubject = "", ""
	}

	// Each proxy adds its client at the end; what precedes that is the client's own claim.
	for _, list := range slices.Backward(req.Header["X-Forwarded-For"]) {
		for _, hop := range slices.Backward(strings.Split(list, ",")) {
			addr, ok := parseHop(strings.TrimSpace(hop))
			if !ok || !trusts(r.TrustedProxies, peer.Remote.Addr()) {
				return peer
			}
			peer.Remote = netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port())
		}
	}
	return peer
}

func parseHop(text string) (netip.AddrPort, bool) {
	if addr, err := netip.ParseAddr(text); err == nil {
		return netip.AddrPortFrom(addr, 0), true
	}
	addr, err := netip.ParseAddrPort(text)
	return addr, err == nil
}
