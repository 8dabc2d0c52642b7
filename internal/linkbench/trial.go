package main

import (
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/quicamqp"
)

// These addresses exist only inside a trial's two namespaces.
const (
	clientHost = "10.77.0.1"
	brokerHost = "10.77.0.2"
)

// trial is one transport under one condition. It has a process to itself, whose end
// removes all that it set up.
type trial struct {
	condition
	Transport transport
	Duration  time.Duration
	Seed      uint64
	DataDir   string
}

func (t trial) run() (figures, error) {
	if devices, err := net.Interfaces(); err != nil || len(devices) == 0 || devices[0].Flags&net.FlagUp != 0 {
		return figures{}, errors.Join(errors.New("a trial runs only in a new network namespace"), err)
	}
	clientSide, err := openDevice(clientHost, brokerHost, t.Transport.congestion())
	if err != nil {
		return figures{}, err
	}
	var (
		brokerSide *os.File
		broker     *warren.Server
		local      *amqp091.Connection
	)
	err = inNewNamespace(func() (err error) {
		if brokerSide, err = openDevice(brokerHost, clientHost, t.Transport.congestion()); err != nil {
			return err
		}
		if broker, err = t.startBroker(); err != nil {
			return err
		}
		local, err = amqp091.Dial("amqp://" + broker.Addr("amqp"))
		return err
	})
	if err != nil {
		return figures{}, err
	}
	var seen traffic
	go func() { log.Fatal(newWire(t.Link, t.Seed, 0).carry(brokerSide, clientSide, &seen)) }()
	go func() { log.Fatal(newWire(t.Link, t.Seed, 1).carry(clientSide, brokerSide, &seen)) }()

	remote, err := t.dial(broker)
	if err != nil {
		return figures{}, err
	}
	publisher, consumer := remote, local
	if t.Down {
		publisher, consumer = local, remote
	}
	load, err := newLoad(publisher, consumer)
	if err != nil {
		return figures{}, err
	}
	seen.lossy.Store(true)
	var result figures
	if t.Rate == bulk {
		result, err = load.flood(t.Duration)
	} else {
		result, err = load.pace(t.Rate, t.Duration, t.Link.Delay*3/2)
	}
	result.Bytes = seen.bytes.Load()
	result.Slipped = float64(seen.slipped.Load()) / float64(seen.carried.Load())
	return result, err
}

func (t trial) startBroker() (*warren.Server, error) {
	return warren.Start(warren.Config{
		DataDir: t.DataDir, Bind: brokerHost, AMQP: "5672", QUIC: "5671", MinFreeDisk: new(warren.Size(0)),
		AllowGuest: []warren.Network{warren.Network(netip.MustParsePrefix(clientHost + "/24").Masked())},
		Logger:     slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
}

// dial connects across the link.
func (t trial) dial(broker *warren.Server) (*amqp091.Connection, error) {
	if t.Transport == cubic || t.Transport == bbr {
		return amqp091.DialConfig("amqp://"+broker.Addr("amqp"), amqp091.Config{Dial: t.dialTCP})
	}
	identity, err := quicamqp.LoadIdentity(t.DataDir)
	if err != nil {
		return nil, err
	}
	dialer := quicamqp.Dialer{Pins: []string{identity.Pin()}, NoFallback: true, NoSpareCopies: t.Transport == quicBare}
	return amqp091.DialConfig("amqp://"+broker.Addr("quic"), amqp091.Config{Dial: dialer.Dial})
}

func (t trial) dialTCP(network, addr string) (net.Conn, error) {
	conn, err := net.Dial(network, addr)
	if err != nil {
		return nil, err
	}
	name, err := congestionControl(conn.(*net.TCPConn))
	if err == nil && name != t.Transport.congestion() {
		err = fmt.Errorf("the socket uses %s", name)
	}
	return conn, err
}
