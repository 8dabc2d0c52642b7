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

	address, user, password, vhost string
	secure                         bool

	properties message.Table // as the broker announced them
	process    *process
	processErr error // why there is no process
}

// ParseTarget reads "URL" or "NAME=URL", where the URL is amqp:// or amqps://.
// Its errors leave the URL out, since that may hold a password.
func ParseTarget(arg string) (Target, error) {
	t := Target{user: "guest", password: "guest"}
	if name, rest, ok := strings.Cut(arg, "="); ok && !strings.Contains(name, "://") {
		t.Name, arg = name, rest
	}
	u, err := url.Parse(arg)
	if err != nil || u.Scheme != "amqp" && u.Scheme != "amqps" || u.Opaque != "" {
		return Target{}, errors.New("a broker is [NAME=]amqp[s]://[USER:PASSWORD@]HOST[:PORT][/VHOST], with special characters percent-encoded")
	}
	port := "5672"
	if t.secure = u.Scheme == "amqps"; t.secure {
		port = "5671"
	}
	t.address = net.JoinHostPort(cmp.Or(u.Hostname(), "localhost"), cmp.Or(u.Port(), port))
	t.Name = cmp.Or(t.Name, t.address)
	t.vhost = cmp.Or(strings.TrimPrefix(u.Path, "/"), "/")
	if u.User != nil {
		t.user = u.User.Username()
		t.password, _ = u.User.Password()
	}
	return t, nil
}

// probe logs in once, to fail early and to learn what the broker is.
func (t *Target) probe(ctx context.Context, opts *Options) error {
	ctx, cancel := context.WithTimeout(ctx, opts.Patience)
	defer cancel()
	c, err := dial(ctx, t, opts.TLS, nil)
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
