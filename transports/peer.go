// Package transports accepts connections and moves bytes on them in batches.
//
// A Listener hands each connection to a front end together with a Peer. Reader
// and Writer work on any net.Conn; on plain TCP an idle connection holds no
// buffer and no writing goroutine.
package transports

import (
	"crypto/tls"
	"crypto/x509/pkix"
	"encoding/asn1"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/quic-go/quic-go"
)

// Peer says who is at the other end of a connection.
type Peer struct {
	// Remote and Local are the ends of the client's own connection, even behind
	// a trusted proxy. IPv4 addresses are never in their IPv6-mapped form.
	Remote, Local netip.AddrPort
	// Transport is "tcp", "tls", "quic", "ws" or "wss".
	Transport string
	// MaxChannels is how many AMQP channels the transport can carry, or 0 for any number.
	MaxChannels uint16
	// Indirect says that an HTTP request came through a proxy, or that its Host
	// or Origin is not loopback, so that it may be made on anyone's behalf.
	Indirect bool
	// CertName is the common name of a verified client certificate, else "".
	CertName string
	// CertSubject is that certificate's distinguished name in RFC 4514 form,
	// which RabbitMQ by default takes as the user name for EXTERNAL.
	CertSubject string
}

// QUICPeer describes a QUIC connection as its handshake left it.
func QUICPeer(conn *quic.Conn) Peer {
	peer := Peer{Remote: addrPort(conn.RemoteAddr()), Local: addrPort(conn.LocalAddr()), Transport: "quic"}
	peer.identify(conn.ConnectionState().TLS)
	return peer
}

func addrPort(addr net.Addr) netip.AddrPort {
	var ap netip.AddrPort
	if ip, ok := addr.(interface{ AddrPort() netip.AddrPort }); ok {
		ap = ip.AddrPort()
	}
	return netip.AddrPortFrom(ap.Addr().Unmap(), ap.Port())
}

// identify records the client's certificate, if it was verified.
func (p *Peer) identify(state tls.ConnectionState) {
	if len(state.VerifiedChains) == 0 {
		return
	}
	cert := state.VerifiedChains[0][0]
	p.CertName = cert.Subject.CommonName
	var subject pkix.RDNSequence // cert.Subject has lost the order of the attributes
	if _, err := asn1.Unmarshal(cert.RawSubject, &subject); err == nil {
		p.CertSubject = distinguishedName(subject)
	}
}

// attributeNames holds RabbitMQ's names for the attributes that pkix prints as numbers.
var attributeNames = map[string]string{
	"0.9.2342.19200300.100.1.1":  "UID",
	"0.9.2342.19200300.100.1.25": "DC",
	"1.2.840.113549.1.9.1":       "EMAILADDRESS",
	"2.5.4.4":                    "SN",
	"2.5.4.12":                   "TITLE",
	"2.5.4.42":                   "GIVENNAME",
	"2.5.4.43":                   "INITIALS",
	"2.5.4.44":                   "GENERATIONQUALIFIER",
	"2.5.4.65":                   "PSEUDONYM",
}

func distinguishedName(subject pkix.RDNSequence) string {
	var parts []string
	for _, set := range slices.Backward(subject) {
		var attributes []string
		for _, a := range set {
			attributes = append(attributes, formatAttribute(a))
		}
		parts = append(parts, strings.Join(attributes, "+"))
	}
	return strings.Join(parts, ",")
}

func formatAttribute(a pkix.AttributeTypeAndValue) string {
	name, ok := attributeNames[a.Type.String()]
	if !ok {
		return pkix.RDNSequence{{a}}.String()
	}
	// pkix escapes a value as text only under a name that it knows.
	a.Type = asn1.ObjectIdentifier{2, 5, 4, 3}
	return name + strings.TrimPrefix(pkix.RDNSequence{{a}}.String(), "CN")
}
