package transports

import (
	"bufio"
	"errors"
	"io"
	"net/netip"
	"slices"

	"github.com/pires/go-proxyproto"
)

// proxyReadBytes holds a whole version 1 header, which must come in one read.
const proxyReadBytes = 256

func trusts(proxies []netip.Prefix, addr netip.Addr) bool {
	addr = addr.WithZone("") // no prefix contains an address with a zone
	return slices.ContainsFunc(proxies, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// readProxyHeader updates peer from the PROXY header, if r starts with one that
// names a TCP client. It returns the client's bytes that it read as well.
func readProxyHeader(r io.Reader, peer *Peer) (early []byte, err error) {
	buffered := bufio.NewReaderSize(r, proxyReadBytes)
	header, err := proxyproto.Read(buffered)
	switch {
	case errors.Is(err, proxyproto.ErrNoProxyProtocol):
	case err != nil:
		return nil, err
	case header.Command.IsProxy():
		if remote, local, ok := header.TCPAddrs(); ok {
			peer.Remote, peer.Local = addrPort(remote), addrPort(local)
		}
	}
	if buffered.Buffered() == 0 {
		return nil, nil
	}
	return buffered.Peek(buffered.Buffered())
}
