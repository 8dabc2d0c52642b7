package webhook

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// guard keeps webhooks from reaching into the broker's own network. It is the
// list of networks that are allowed though they are not public.
type guard []netip.Prefix

type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour  = netip.MustParsePrefix("2002::/16")

	// special holds what netip counts as global unicast and not private, yet is not public.
	special = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),        // this host
		netip.MustParsePrefix("100.64.0.0/10"),    // carrier-grade NAT
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's host agent
		netip.MustParsePrefix("192.0.0.0/24"),     // protocol assignments
		netip.MustParsePrefix("192.0.2.0/24"),     // documentation
		netip.MustParsePrefix("192.88.99.0/24"),   // 6to4 relays
		netip.MustParsePrefix("198.18.0.0/15"),    // benchmarking
		netip.MustParsePrefix("198.51.100.0/24"),  // documentation
		netip.MustParsePrefix("203.0.113.0/24"),   // documentation
		netip.MustParsePrefix("240.0.0.0/4"),      // reserved
		netip.MustParsePrefix("2001::/23"),        // protocol assignments, Teredo among them
		netip.MustParsePrefix("2001:db8::/32"),    // documentation
		netip.MustParsePrefix("3fff::/20"),        // documentation
	}
)

type refusedAddress netip.Addr

func (a refusedAddress) Error() string {
	return fmt.Sprintf("%s is not a public address; to send webhooks there, start the broker with --webhook-allow and its network",
		netip.Addr(a))
}

func (g guard) permits(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	contains := func(p netip.Prefix) bool { return p.Contains(addr) }
	if slices.ContainsFunc(g, contains) {
		return true
	}
	// A gateway or a tunnel would carry these on to the IPv4 address within.
	b := addr.As16()
	inner := func(at int) bool { return g.permits(netip.AddrFrom4([4]byte(b[at:]))) }
	isatap := addr.Is6() && b[8]&^3 == 0 && b[9] == 0 && b[10] == 0x5e && b[11] == 0xfe
	switch {
	case nat64.Contains(addr):
		return inner(12)
	case sixToFour.Contains(addr) && !inner(2), isatap && !inner(12):
		return false
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && (addr.Is4() || globalIPv6.Contains(addr)) &&
		!slices.ContainsFunc(special, contains)
}

// dial judges each address after the name is resolved and before a packet is
// sent, so no answer from DNS can get around the guard.
func (g guard) dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Control: func(_, resolved string, _ syscall.RawConn) error {
		to, err := netip.ParseAddrPort(resolved)
		if err == nil && !g.permits(to.Addr()) {
			return refusedAddress(to.Addr())
		}
		return err
	}}
	return dialer.DialContext(ctx, network, address)
}

const maxURLBytes = 8 << 10

// checkURL leaves the URL out of its errors, since it may hold a password.
func (g guard) checkURL(text string) error {
	if len(text) > maxURLBytes {
		return fmt.Errorf("the url is longer than %d bytes", maxURLBytes)
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.Contains(u.RawQuery, " ") {
		return errors.New("the url must be of the form https://HOST/PATH or http://HOST/PATH, with special characters percent-encoded")
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return errors.New("the url's port must be from 1 to 65535")
	}
	if addr, err := netip.ParseAddr(u.Hostname()); err == nil && !g.permits(addr) {
		return refusedAddress(addr)
	}
	loopback := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	if strings.EqualFold(u.Hostname(), "localhost") && !g.permits(loopback) && !g.permits(netip.IPv6Loopback()) {
		return refusedAddress(loopback)
	}
	return nil
}
