package migrate

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/httpapi/api"
	"github.com/warrenmq/warren/internal/client"
)

// source is the broker that is being left.
type source struct {
	api *client.Client
	overview
	amqp endpoint
}

type overview struct {
	Node      string
	Cluster   string `json:"cluster_name"`
	Version   string `json:"rabbitmq_version"`
	Warren    string `json:"warren_version"`
	Listeners []struct {
		Node, Protocol string
		Port           int
	}
}

func openSource(ctx context.Context, o Options) (s *source, err error) {
	s = new(source)
	s.api, err = client.New(client.Config{URL: o.From, CA: o.FromCA, URLFlag: "--from", CAFlag: "--from-ca", RetryFor: o.RetryFor, Notes: o.Progress})
	if err != nil {
		return nil, err
	}
	if from, to := s.api.URL(), o.To.URL(); from.Host == to.Host && from.Path == to.Path {
		return nil, errors.New("it is the same broker as --url, which should be warren's address")
	}
	s.overview, err = client.Ask[overview](ctx, s.api, client.Call{Path: client.Path("overview")})
	return s, err
}

func (s *source) findAMQP(o Options) error {
	from := s.api.URL()
	address := &url.URL{Scheme: strings.Replace(from.Scheme, "http", "amqp", 1)}
	if o.FromAMQP != "" {
		var err error
		if address, err = url.Parse(o.FromAMQP); err != nil || address.Scheme != "amqp" && address.Scheme != "amqps" || address.Port() == "" || len(address.Path) > 1 {
			return errors.New("--from-amqp must be amqp[s]://[USER:PASSWORD@]HOST:PORT")
		}
	} else {
		port := s.port(address.Scheme)
		if port == 0 {
			address.Scheme, port = "amqps", s.port("amqps") // never the other way: that would bare the password
		}
		if port == 0 {
			return fmt.Errorf("the source reports no AMQP port to match %s: give one with --from-amqp", from.Scheme)
		}
		address.Host = net.JoinHostPort(from.Hostname(), strconv.Itoa(port))
	}
	s.amqp = endpoint{address: address.Host, login: cmp.Or(address.User, from.User), recognise: s.recognise}
	if address.Scheme == "amqps" {
		s.amqp.tls = &tls.Config{ServerName: address.Hostname(), Certificates: o.FromIdentity}
		if o.FromCA != nil {
			s.amqp.tls.RootCAs = x509.NewCertPool()
			s.amqp.tls.RootCAs.AppendCertsFromPEM(o.FromCA) // the HTTP client has checked them
		}
	}
	return nil
}

// port prefers the node that answered, as that is the host in --from.
func (s *source) port(scheme string) (port int) {
	for _, l := range s.Listeners {
		if strings.Replace(l.Protocol, "/ssl", "s", 1) == scheme && (port == 0 || l.Node == s.Node) {
			port = l.Port
		}
	}
	return port
}

// recognise keeps a port that is mapped elsewhere, as Docker's often are, from
// leading to another broker: perhaps to warren, where the same login now works.
func (s *source) recognise(properties message.Table) error {
	_, isWarren := properties.Get("warren_version")
	cluster, _ := properties.Get("cluster_name")
	if isWarren != (s.Warren != "") || !isWarren && cluster.String() != s.Cluster {
		return fmt.Errorf("this is the broker %q, and --from is %q", cluster.String(), s.Cluster)
	}
	return nil
}

// queue is a queue at the source, and what became of it. One worker has it at a time.
type queue struct {
	place
	Type      string
	Durable   bool
	Exclusive bool
	Arguments settings
	Policy    settings `json:"effective_policy_definition"`
	Ready     int      `json:"messages_ready"`
	Unacked   int      `json:"messages_unacknowledged"`
	Delayed   int      `json:"messages_delayed"`
	Consumers int

	moved     int
	doubtful  int // moved, or perhaps moved, and perhaps still at the source
	expiring  int
	transient int
	fault     error
	raised    bool // the source has its limitPolicy
}

type place struct{ VHost, Name string }

func (p place) String() string { return fmt.Sprintf("queue '%s' in vhost '%s'", p.Name, p.VHost) }

// settings are arguments or a policy's definition.
type settings struct{ message.Table }

// UnmarshalJSON also takes the [] that RabbitMQ writes for some empty objects.
func (s *settings) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return nil
	}
	return json.Unmarshal(data, (*api.Table)(&s.Table))
}

func (q *queue) isStream() bool { return q.Type == "stream" }

// setting is the lower of an argument and a policy's key, where a negative one is none.
func (q *queue) setting(key string) (lowest int64, set bool) {
	argument, _ := q.Arguments.Get("x-" + key)
	policy, _ := q.Policy.Get(key)
	lowest = -1
	for _, value := range []message.Value{argument, policy} {
		if n, ok := value.Int(); ok {
			if set = true; n >= 0 && (lowest < 0 || n < lowest) {
				lowest = n
			}
		}
	}
	return lowest, set
}

func (s *source) queues(ctx context.Context, vhost string) (all []*queue, err error) {
	const columns = "vhost,name,type,durable,exclusive,arguments,effective_policy_definition,messages_ready,messages_unacknowledged,messages_delayed,consumers"
	err = client.Each(ctx, s.api, listOf("queues", vhost, columns), func(q *queue) error {
		all = append(all, q)
		return nil
	})
	slices.SortFunc(all, func(a, b *queue) int { return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Name, b.Name)) })
	return all, err
}

func listOf(kind, vhost, columns string) client.Call {
	call := client.Call{Path: client.Path(kind), Query: url.Values{"columns": {columns}}}
	if vhost != "" {
		call.Path = client.Path(kind, vhost)
	}
	return call
}
