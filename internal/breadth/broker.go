package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"log"
	"net"
	"net/url"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/bench"
)

// broker is one to measure.
type broker struct {
	name                  string
	hosts                 map[string]string // HOST:PORT by scheme
	user, password, vhost string
	clock                 bench.Clock
}

var (
	errBroker = errors.New("a broker is NAME=amqp://[USER:PASSWORD@]HOST:PORT[/VHOST], and then, after commas, any of amqps, stomp, ws and http, each as SCHEME://[HOST]:PORT")
	errNoURL  = errors.New("the broker has no URL for this protocol")
)

func parseBroker(arg string) (*broker, error) {
	name, list, _ := strings.Cut(arg, "=")
	urls := strings.Split(list, ",")
	first, err := amqp.ParseURI(urls[0])
	if err != nil || first.Scheme != "amqp" {
		return nil, errBroker
	}
	b := &broker{name: name, hosts: map[string]string{}, user: first.Username, password: first.Password, vhost: first.Vhost}
	for _, text := range urls {
		u, err := url.Parse(text)
		if err != nil || u.Port() == "" || !slices.Contains([]string{"amqp", "amqps", "stomp", "ws", "http"}, u.Scheme) {
			return nil, errBroker
		}
		b.hosts[u.Scheme] = net.JoinHostPort(cmp.Or(u.Hostname(), first.Host), u.Port())
	}
	return b, nil
}

func (b *broker) host(scheme string) (string, error) {
	if b.hosts[scheme] == "" {
		return "", errNoURL
	}
	return b.hosts[scheme], nil
}

func (b *broker) dial(scheme string, config *tls.Config) (*amqp.Connection, error) {
	host, err := b.host(scheme)
	if err != nil {
		return nil, err
	}
	u := url.URL{Scheme: scheme, User: url.UserPassword(b.user, b.password), Host: host}
	return amqp.DialConfig(u.String(), amqp.Config{Vhost: b.vhost, TLSClientConfig: config.Clone()})
}

// probe logs in once, to fail early and to find the broker's process.
func (b *broker) probe(config *tls.Config) error {
	conn, err := b.dial("amqp", config)
	if err != nil {
		return err
	}
	if b.clock, err = bench.BrokerClock(conn.LocalAddr(), conn.RemoteAddr()); err != nil {
		log.Printf("%s: no CPU figures: %v", b.name, err)
	}
	return conn.Close()
}
