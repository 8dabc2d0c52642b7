package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/warrenmq/warren/core/message"
)

// Target is a broker to measure.
type Target struct {
	Name string
	PID  int // of the broker; 0 looks for the process that listens on its port

	endpoint                     // of AMQP, over which every scenario declares
	others   map[string]endpoint // by the scheme without TLS
	nodes    []Target            // the rest of its cluster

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
	"and then, after commas, at most one URL each of stomp[s], ws[s] and http[s], and an AMQP URL for each other node of its cluster")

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
		if i == 0 && scheme != "amqp" || t.serves(scheme) {
			return Target{}, errTarget
		}
		e := t.endpoint
		e.address = net.JoinHostPort(cmp.Or(u.Hostname(), host), cmp.Or(u.Port(), defaultPorts[u.Scheme]))
		e.secure, e.quic, e.path = scheme != u.Scheme, u.Scheme == "quic", strings.TrimSuffix(u.EscapedPath(), "/")
		if u.User != nil {
			e.user = u.User.Username()
			e.password, _ = u.User.Password()
		}
		switch {
		case i == 0:
			e.vhost = cmp.Or(strings.TrimPrefix(u.Path, "/"), "/")
			t.endpoint, host = e, cmp.Or(u.Hostname(), host)
		case scheme == "amqp":
			t.nodes = append(t.nodes, Target{Name: e.address, endpoint: e})
		default:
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

// lacks says what t needs to run s, or "" if it can.
func (t *Target) lacks(s scenario) string {
	switch {
	case !t.serves(s.scheme):
		return fmt.Sprintf("no %s:// URL was given", s.scheme)
	case s.clustered && len(t.nodes) < 2:
		return "it takes the AMQP URLs of three nodes"
	}
	return ""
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
	t.nodes = slices.Clone(t.nodes)
	for i := range t.nodes {
		node := &t.nodes[i]
		if err := node.probe(ctx, opts); err != nil {
			return errors.Join(fmt.Errorf("%s: %w", node.Name, err), c.close())
		}
		// A figure for only some of the nodes would mislead.
		if t.processErr = cmp.Or(t.processErr, node.processErr); t.processErr != nil {
			t.process = nil
		}
	}
	return c.close()
}

// processes returns those of all its nodes, or none.
func (t *Target) processes() (all []*process) {
	if t.process == nil {
		return nil
	}
	all = append(all, t.process)
	for _, node := range t.nodes {
		if !slices.ContainsFunc(all, func(p *process) bool { return p.PID == node.process.PID }) {
			all = append(all, node.process)
		}
	}
	return all
}

// cpu returns the time that all its nodes have used.
func (t *Target) cpu() (sum time.Duration, err error) {
	for _, p := range t.processes() {
		used, readErr := p.cpu()
		sum, err = sum+used, cmp.Or(err, readErr)
	}
	return sum, err
}

func (t *Target) describe() Broker {
	text := func(name string) string {
		v, _ := t.properties.Get(name)
		b, _ := v.Text()
		return string(b)
	}
	b := Broker{Name: t.Name, Address: t.address, Announces: strings.TrimSpace(text("product") + " " + text("version"))}
	var processes []string
	for _, p := range t.processes() {
		processes = append(processes, fmt.Sprintf("%s, pid %d", p.name, p.PID))
	}
	b.Process = strings.Join(processes, " and ")
	return b
}
