package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/warrenmq/warren/quicamqp"
	"github.com/warrenmq/warren/quicamqp/tunnel"
	"github.com/warrenmq/warren/transports"
)

type tunnelCmd struct {
	Listen        tunnelAddr   `required:"" placeholder:"ADDR" help:"HOST:PORT to take plain AMQP beside clients, or quic://HOST:PORT to take QUIC beside a broker."`
	To            []tunnelAddr `required:"" placeholder:"ADDR" help:"Where it leads: quic://HOST:PORT from plain AMQP, HOST:PORT from QUIC. Repeat it for failover."`
	NoSpareCopies bool         `help:"Never repeat small writes as datagrams."`
	LogLevel      slog.Level   `default:"info" placeholder:"LEVEL" help:"debug, info, warn or error (default ${default})."`

	Pin        []string      `group:"With --to quic://" placeholder:"PIN" help:"Trust the server with this key, which 'warren pin' prints. Repeatable."`
	CA         []byte        `group:"With --to quic://" name:"ca" type:"filecontent" placeholder:"FILE" help:"Trust these PEM certificates instead of the system's."`
	Cert       string        `group:"With --to quic://" and:"cert" placeholder:"FILE" help:"Client certificate, PEM."`
	Key        string        `group:"With --to quic://" and:"cert" placeholder:"FILE" help:"Its private key, PEM."`
	Patience   time.Duration `group:"With --to quic://" default:"1m" placeholder:"TIME" help:"How long the server may be silent, whatever heartbeat a client has chosen (default ${default})."`
	NoFallback bool          `group:"With --to quic://" help:"Fail where UDP is blocked, instead of using TLS over TCP."`

	DataDir     string `group:"With --listen quic://" default:"warren-data" placeholder:"DIR" help:"Where the tunnel's key is kept (default ${default})."`
	TLSCert     string `group:"With --listen quic://" name:"tls-cert" and:"tls" placeholder:"FILE" help:"Certificate chain to present instead of a self-signed one, PEM."`
	TLSKey      string `group:"With --listen quic://" name:"tls-key" and:"tls" placeholder:"FILE" help:"Its private key, PEM."`
	TLSClientCA string `group:"With --listen quic://" name:"tls-client-ca" placeholder:"FILE" help:"Require client certificates signed by this CA; needs --tls-cert."`
}

// tunnelAddr is [quic://]HOST[:PORT].
type tunnelAddr struct {
	quic     bool
	hostPort string
}

func (a *tunnelAddr) UnmarshalText(text []byte) error {
	scheme, rest, ok := strings.Cut(string(text), "://")
	if !ok {
		scheme, rest = "amqp", scheme
	}
	if strings.Trim(rest, "0123456789") == "" && rest != "" {
		rest = ":" + rest
	}
	port := map[string]string{"amqp": "5672", "quic": "5671"}[scheme]
	u, err := url.Parse("//" + strings.TrimSuffix(rest, "/"))
	if err != nil || port == "" || u.Host == "" || *u != (url.URL{Host: u.Host}) {
		// The text is left out, since it may hold a password.
		return errors.New("an address is HOST:PORT or quic://HOST:PORT; the user and vhost belong in the client's own URL")
	}
	*a = tunnelAddr{scheme == "quic", net.JoinHostPort(cmp.Or(u.Hostname(), "127.0.0.1"), cmp.Or(u.Port(), port))}
	return nil
}

func (c *tunnelCmd) Run() error {
	ctx, stop := interruptible()
	defer stop()
	var to []string
	for _, addr := range c.To {
		if addr.quic == c.Listen.quic {
			return errors.New("either --listen or every --to must begin with quic://, and not both")
		}
		to = append(to, addr.hostPort)
	}
	start := c.near
	if c.Listen.quic {
		start = c.far
	}
	t, err := start(to, settings{LogLevel: c.LogLevel}.logger())
	if err != nil {
		return err
	}
	<-ctx.Done()
	return t.Close()
}

func (c *tunnelCmd) near(to []string, log *slog.Logger) (_ *tunnel.Tunnel, err error) {
	if c.TLSCert != "" || c.TLSClientCA != "" {
		return nil, errors.New("--tls-cert and --tls-client-ca need --listen quic://; a client certificate is --cert")
	}
	if c.Patience <= 0 {
		return nil, errors.New("--patience must be more than 0; 1s leaves it to each client's heartbeat")
	}
	for _, pin := range c.Pin {
		if err := quicamqp.CheckPin(pin); err != nil {
			return nil, fmt.Errorf("--pin: %w", err)
		}
	}
	dialer := &quicamqp.Dialer{Pins: c.Pin, NoSpareCopies: c.NoSpareCopies, NoFallback: c.NoFallback, Patience: c.Patience, Logger: log}
	if dialer.RootCAs, err = certPool(c.CA); err != nil {
		return nil, err
	}
	if c.Cert != "" {
		cert, err := tls.LoadX509KeyPair(c.Cert, c.Key)
		if err != nil {
			return nil, fmt.Errorf("--cert and --key: %w", err)
		}
		dialer.Certificates = []tls.Certificate{cert}
	}
	t, err := tunnel.Near(tunnel.NearConfig{Listen: c.Listen.hostPort, To: to, Dialer: dialer, Logger: log})
	if err == nil {
		fmt.Printf("warren tunnel is ready\n  listen amqp://%s/\n  to     quic://%s\n", t.Addr(), strings.Join(to, ", quic://"))
	}
	return t, err
}

func (c *tunnelCmd) far(to []string, log *slog.Logger) (_ *tunnel.Tunnel, err error) {
	switch {
	case len(c.Pin) > 0 || c.CA != nil || c.Cert != "":
		return nil, errors.New("--pin, --ca and --cert need --to quic://; this end takes --tls-cert and --tls-client-ca")
	case c.TLSClientCA != "" && c.TLSCert == "":
		return nil, errors.New("--tls-client-ca needs --tls-cert")
	}
	config := quicamqp.ListenConfig{Addr: c.Listen.hostPort, NoSpareCopies: c.NoSpareCopies, Logger: log}
	if c.TLSCert != "" {
		if config.TLS, err = transports.LoadTLS(c.TLSCert, c.TLSKey, c.TLSClientCA, log); err != nil {
			return nil, err
		}
	}
	if config.Identity, err = quicamqp.LoadIdentity(c.DataDir); err != nil {
		return nil, err
	}
	pin, err := pinCmd{DataDir: c.DataDir, TLSCert: c.TLSCert}.pin()
	if err != nil {
		return nil, err
	}
	t, err := tunnel.Far(config, to)
	if err == nil {
		fmt.Printf("warren tunnel is ready\n  listen quic://%s\n  to     %s\n  pin    %s\n", t.Addr(), strings.Join(to, ", "), pin)
	}
	return t, err
}

// certPool reads the contents of --ca. Without that flag it returns nil, which means the system's roots.
func certPool(pem []byte) (*x509.CertPool, error) {
	if pem == nil {
		return nil, nil
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		return nil, errors.New("--ca: the file holds no PEM certificate")
	}
	return pool, nil
}
