package warren

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/store/journal"
	"github.com/warrenmq/warren/transports"
)

// Off as an address turns its listener off.
const Off = "off"

// Config holds every setting. Its tags define the flags, variables and file keys
// of `warren serve`.
//
// The zero Config works, with the command's defaults but for the addresses: AMQP
// takes a free port, and the other listeners are off.
type Config struct {
	DataDir     string `default:"warren-data" placeholder:"DIR" help:"Where messages and definitions are kept (default ${default})."`
	Definitions string `placeholder:"FILE" help:"Import this definitions file, as RabbitMQ exports it, at each start."`

	Bind   string `group:"Listeners" default:"127.0.0.1" placeholder:"HOST" help:"Host of every address that names none (default ${default})."`
	AMQP   string `group:"Listeners" name:"amqp" default:"5672" placeholder:"ADDR" help:"AMQP 0-9-1: PORT, HOST:PORT or off (default ${default})."`
	STOMP  string `group:"Listeners" name:"stomp" default:"61613" placeholder:"ADDR" help:"STOMP (default ${default})."`
	HTTP   string `group:"Listeners" name:"http" default:"15672" placeholder:"ADDR" help:"HTTP, with STOMP over WebSocket at /ws (default ${default})."`
	QUIC   string `group:"Listeners" name:"quic" default:"5671" placeholder:"ADDR" help:"AMQP over QUIC and HTTP/3 on this UDP port, and AMQP over TLS on the same TCP port (default ${default})."`
	AMQPS  string `group:"Listeners" name:"amqps" placeholder:"ADDR" help:"AMQP over TLS (default 5671 with --tls-cert)."`
	STOMPS string `group:"Listeners" name:"stomps" placeholder:"ADDR" help:"STOMP over TLS (default 61614 with --tls-cert)."`
	HTTPS  string `group:"Listeners" name:"https" placeholder:"ADDR" help:"HTTP over TLS (default 15671 with --tls-cert)."`

	WebSTOMP string `group:"Listeners" name:"web-stomp" placeholder:"ADDR" help:"Also serve /ws here, for pages that expect port 15674."`
	Metrics  string `group:"Listeners" placeholder:"ADDR" help:"Serve Prometheus metrics here without a login; RabbitMQ's port is 15692."`

	QUICNoSpareCopies bool `group:"Listeners" name:"quic-no-spare-copies" help:"Do not repeat small writes as datagrams on lossy QUIC connections."`

	TLSCert      string `group:"Security" name:"tls-cert" placeholder:"FILE" help:"Certificate chain, PEM; reloaded when it changes."`
	TLSKey       string `group:"Security" name:"tls-key" placeholder:"FILE" help:"Its private key, PEM."`
	TLSClientCA  string `group:"Security" name:"tls-client-ca" placeholder:"FILE" help:"Require client certificates signed by this CA."`
	DefaultUser  string `group:"Security" default:"guest" placeholder:"NAME" help:"Administrator made at first start (default ${default})."`
	DefaultPass  string `group:"Security" placeholder:"PASSWORD" help:"Its password; only guest has a default, which is guest."`
	DefaultVHost string `group:"Security" name:"default-vhost" placeholder:"NAME" help:"Vhost made at first start (default /)."`

	AllowGuest   []Network `group:"Security" placeholder:"CIDR" help:"Networks besides loopback that guest may log in from."`
	TrustedProxy []Network `group:"Security" placeholder:"CIDR" help:"Proxies whose PROXY protocol and forwarding headers are believed."`
	AllowOrigin  []string  `group:"Security" placeholder:"ORIGIN" help:"Web pages that may connect, besides those from the broker or loopback: https://HOST[:PORT], or * for all."`
	WebhookAllow []Network `group:"Security" placeholder:"CIDR" help:"Loopback, private or link-local networks that webhooks may post to."`

	MemoryLimit        MemorySize    `group:"Limits" default:"40%" placeholder:"SIZE" help:"Memory to stay within: a size, or a share of the machine or container (default ${default})."`
	MinFreeDisk        *Size         `group:"Limits" default:"1GiB" placeholder:"SIZE" help:"Block persistent publishes below this much free disk (default ${default})."`
	MaxMessageSize     Size          `group:"Limits" default:"128MiB" placeholder:"SIZE" help:"Largest message body (default ${default})."`
	MaxTransactionSize Size          `group:"Limits" default:"256MiB" placeholder:"SIZE" help:"Most that the open transactions of a channel or STOMP connection hold (default ${default})."`
	MaxLoginFrameSize  Size          `group:"Limits" default:"64KiB" placeholder:"SIZE" help:"Largest frame before login (default ${default})."`
	MaxSTOMPHeaderSize Size          `group:"Limits" name:"max-stomp-header-size" default:"64KiB" placeholder:"SIZE" help:"Largest header block of a STOMP frame (default ${default})."`
	LoginTimeout       time.Duration `group:"Limits" default:"10s" placeholder:"TIME" help:"Time allowed for logging in (default ${default})."`
	MaxNesting         int           `group:"Limits" default:"64" placeholder:"N" help:"Deepest nesting of field tables (default ${default})."`
	MaxChannels        uint16        `group:"Limits" default:"2047" placeholder:"N" help:"Most open channels on a connection (default ${default})."`
	QUICMaxChannels    uint16        `group:"Limits" name:"quic-max-channels" default:"255" placeholder:"N" help:"Most channels on a QUIC connection (default ${default})."`
	QUICMaxLogins      int           `group:"Limits" name:"quic-max-logins" default:"256" placeholder:"N" help:"Most QUIC connections that have not logged in yet (default ${default})."`
	MaxConnections     int           `group:"Limits" placeholder:"N" help:"Most open connections (default: by the descriptor and memory limits)."`
	Heartbeat          time.Duration `group:"Limits" default:"60s" placeholder:"TIME" help:"Heartbeat interval proposed to clients (default ${default})."`

	Node          string `group:"Cluster" placeholder:"NAME" help:"This node's name in --peers."`
	Peers         string `group:"Cluster" placeholder:"a=ADDR,..." help:"The cluster's nodes, each as NAME=HOST:PORT."`
	ClusterBind   string `group:"Cluster" placeholder:"HOST:PORT" help:"Listen for other nodes here, rather than at this node's address in --peers."`
	ClusterSecret string `group:"Cluster" placeholder:"SECRET" help:"What the nodes know each other by. Prefer the variable or a file: others can read a command line."`

	// Logger defaults to slog.Default().
	Logger *slog.Logger `kong:"-"`
	// Storage tunes the log or replaces its file system, for tests. Its Dir and
	// MinFreeBytes come from the settings above.
	Storage journal.Options `kong:"-"`

	// Tests replace the network between nodes, whose addresses a kept data directory fixes.
	peerListener net.Listener
	peerDial     func(ctx context.Context, addr string) (net.Conn, error)
}

const (
	defaultMemoryShare = 40
	defaultMinFreeDisk = 1 << 30
	deepestNesting     = 10_000
	leastHeaderBlock   = 1 << 10
	largestHeaderBlock = 1 << 20
)

func (c *Config) check() error {
	switch {
	case (c.TLSCert == "") != (c.TLSKey == ""):
		return errors.New("--tls-cert and --tls-key go together")
	case c.TLSCert == "" && (c.TLSClientCA != "" || isOn(c.AMQPS) || isOn(c.STOMPS) || isOn(c.HTTPS)):
		return errors.New("--amqps, --stomps, --https and --tls-client-ca need --tls-cert and --tls-key")
	case (c.Node == "") != (c.Peers == ""):
		return errors.New("--node and --peers go together")
	case c.MaxMessageSize > core.MaxMessageBytesCeiling:
		return fmt.Errorf("--max-message-size can be at most %s", Size(core.MaxMessageBytesCeiling))
	case c.MaxLoginFrameSize != 0 && c.MaxLoginFrameSize < wire.MinFrameMax:
		return fmt.Errorf("--max-login-frame-size must be at least %s", Size(wire.MinFrameMax))
	case c.MaxSTOMPHeaderSize != 0 && (c.MaxSTOMPHeaderSize < leastHeaderBlock || c.MaxSTOMPHeaderSize > largestHeaderBlock):
		return fmt.Errorf("--max-stomp-header-size must be between %s and %s", Size(leastHeaderBlock), Size(largestHeaderBlock))
	case c.MemoryLimit != 0 && c.MemoryLimit < leastMemory:
		return fmt.Errorf("--memory-limit is %s and must be at least %s", Size(c.MemoryLimit), Size(leastMemory))
	case c.MaxNesting < 0 || c.MaxNesting > deepestNesting:
		return fmt.Errorf("--max-nesting must be between 1 and %d", deepestNesting)
	case c.LoginTimeout < 0 || c.Heartbeat < 0 || c.MaxConnections < 0 || c.QUICMaxLogins < 0:
		return errors.New("--login-timeout, --heartbeat, --quic-max-logins and --max-connections cannot be negative")
	}
	if err := c.webRules().Check(); err != nil {
		return fmt.Errorf("--allow-origin: %w", err)
	}
	return nil
}

func (c *Config) webRules() transports.WebRules {
	return transports.WebRules{AllowOrigins: c.AllowOrigin, TrustedProxies: prefixes(c.TrustedProxy)}
}

func (c *Config) dataDir() string { return cmp.Or(c.DataDir, "warren-data") }

func isOn(addr string) bool { return addr != "" && !strings.EqualFold(addr, Off) }

// Address completes a listener's address with the Bind host.
func (c *Config) Address(addr string) (string, error) {
	host, port := "", addr
	if _, err := strconv.Atoi(addr); err != nil {
		if host, port, err = net.SplitHostPort(addr); err != nil {
			return "", fmt.Errorf("%q is not PORT, HOST:PORT or off", addr)
		}
	}
	return net.JoinHostPort(cmp.Or(host, strings.Trim(c.Bind, "[]"), "127.0.0.1"), port), nil
}

func (c *Config) coreOptions() core.Options {
	o := core.Options{
		Log:             c.Storage,
		Logger:          c.Logger,
		DefaultUser:     c.DefaultUser,
		DefaultPassword: c.DefaultPass,
		DefaultVHost:    c.DefaultVHost,
		GuestNetworks:   prefixes(c.AllowGuest),
		MemoryLimit:     int64(cmp.Or(c.MemoryLimit, memoryShare(defaultMemoryShare))),
		MaxMessageBytes: int64(c.MaxMessageSize),
		MaxTxBytes:      int64(c.MaxTransactionSize),
	}
	o.Log.Dir, o.Log.MinFreeBytes = c.dataDir(), defaultMinFreeDisk
	if c.MinFreeDisk != nil {
		o.Log.MinFreeBytes = int64(*c.MinFreeDisk)
	}
	return o
}

func prefixes(networks []Network) (list []netip.Prefix) {
	for _, n := range networks {
		list = append(list, netip.Prefix(n))
	}
	return list
}
