package transports

import "github.com/warrenmq/warren/core"

// CertifiedUser logs in the user that the peer's certificate names, by its whole
// subject or else by its common name.
func (p Peer) CertifiedUser(broker *core.Broker) (core.Identity, bool) {
	for _, name := range []string{p.CertSubject, p.CertName} {
		if name == "" {
			continue
		}
		if identity, err := broker.Login(core.Credentials{User: name, Certified: true, From: p.GuestFrom()}); err == nil {
			return identity, true
		}
	}
	return core.Identity{}, false
}
