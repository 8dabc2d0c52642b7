package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/warrenmq/warren/core/message"
)

// Target is a broker to measure.
type Target struct {
	Name string
	PID  int // of the broker; 0 looks for the process that listens on its port

	endpoint                     // of AMQP, over which every scenario declares
	others   map[string]endpoint // by the scheme without TLS

	properties message.Table // as the broker announced them
	process    *process
	processErr error // why there is no process
}

// endpoint is where a broker serves one protocol.
type endpoint struct {
	address, user, password, vhost string
	path                           string
	secure, quic                   bool
}

const (
	schemeSTOMP     = "stomp"
	schemeWebSocket = "ws"
	schemeHTTP      = "http"
)

var defaultPorts = map[string]string{
	"amqp": "5672", "amqps": "5671", "quic": "5671", "stomp": "61613", "stomps": "61614",
	"ws": "15672", "wss": "15671", "http": "15672", "https": "15671",
}

// withoutTLS maps each scheme that has TLS to the one that does not.
var withoutTLS = map[string]string{"amqps": "amqp", "quic": "amqp", "stomps": schemeSTOMP, "wss": schemeWebSocket, "https": schemeHTTP}

// errTarget leaves the URL out, since that may hold a password.
var errTarget = errors.New("a broker is [NAME=]amqp|amqps|quic://[USER:PASSWORD@]HOST[:PORT][/VHOST], with special characters percent-encoded, " +
	"and then, after commas, at most one URL each of stomp[s], ws[s] and http[s]")

// ParseTarget reads "[NAME=]URL[,URL...]". The first URL is AMQP's. The others take its vhost
// and, unless they name their own, its host and user.
func ParseTarget(arg string) (Target, error) {
	t := Target{endpoint: endpoint{user: "guest", password: "guest"}, others: map[string]endpoint{}}
	if name, rest, ok := strings.Cut(arg, "="); ok && !strings.Contains(name, "://") {
		t.Name, arg = name, rest
	}
	host := "localhost"
	for i, text := range strings.Split(arg, ",") {
		u, err := url.Parse(text)
		if err != nil || defaultPorts[u.Scheme] == "" || u.Opaque != "" {
			return Target{}, errTarget
		}
		scheme := cmp.Or(withoutTLS[u.Scheme], u.Scheme)
		if (scheme == "amqp") != (i == 0) || t.serves(scheme) {
			return Target{}, errTarget
		}
		e := t.endpoint
		e.address = net.JoinHostPort(cmp.Or(u.Hostname(), host), cmp.Or(u.Port(), defaultPorts[u.Scheme]))
		e.secure, e.quic, e.path = scheme != u.Scheme, u.Scheme == "quic", strings.TrimSuffix(u.EscapedPath(), "/")
		if u.User != nil {
			e.user = u.User.Username()
			e.password, _ = u.User.Password()
		}
		if i == 0 {
			e.vhost = cmp.Or(strings.TrimPrefix(u.Path, "/"), "/")
			t.endpoint, host = e, cmp.Or(u.Hostname(), host)
		} else {
			t.others[scheme] = e
		}
	}
	t.Name = cmp.Or(t.Name, t.address)
	return t, nil
}

// serves reports whether t has the URL that a scenario of this scheme needs.
func (t *Target) serves(scheme string) bool {
	_, ok := t.others[scheme]
	return ok || scheme == ""
}

// probe logs in once, to fail early and to learn what the broker is.
func (t *Target) probe(ctx context.Context, opts *Options) error {
	ctx, cancel := context.WithTimeout(ctx, opts.Patience)
	defer cancel()
	c, err := dial(ctx, t, opts, nil)
	if err != nil {
		return err
	}
	t.properties = c.serverProperties
	t.process, t.processErr = findProcess(t.PID, c.sock.LocalAddr(), c.sock.RemoteAddr())
	return c.close()
}

func (t *Target) describe() Broker {
	text := func(name string) string {
		v, _ := t.properties.Get(name)
		b, _ := v.Text()
		return string(b)
	}
	b := Broker{Name: t.Name, Address: t.address, Announces: strings.TrimSpace(text("product") + " " + text("version"))}
	if t.process != nil {
		b.Process = fmt.Sprintf("%s, pid %d", t.process.name, t.process.PID)
	}
	return b
}
