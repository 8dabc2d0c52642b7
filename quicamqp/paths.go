package quicamqp

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/netip"
	"time"

	"github.com/quic-go/quic-go"
)

const (
	pathCheckPeriod = time.Second
	// silentChecks without a packet mean that a keep-alive has gone unanswered.
	silentChecks = int(clientKeepAlive/pathCheckPeriod) + 3
	// probeTime restarts a probe before its own back-off grows long.
	probeTime = 3 * time.Second
)

// paths owns a client's sockets, and moves its connection when the machine's
// network changes or the path falls silent. A move also clears both ends'
// retransmission back-off, which after a blackout is as long as that was.
type paths struct {
	network network
	server  *net.UDPAddr
	logger  *slog.Logger

	// Closing a transport would end the connection, so two take turns.
	active, standby *quic.Transport
	path            *quic.Path // of active; nil for the first
}

func (p *paths) dial(ctx context.Context, tlsConfig *tls.Config, config *quic.Config) (*quic.Conn, error) {
	source, err := p.network.source(p.server)
	if err != nil {
		return nil, err
	}
	if p.active, err = p.open(); err != nil {
		return nil, err
	}
	conn, err := p.active.Dial(ctx, p.server, tlsConfig, config)
	if err != nil {
		p.close()
		return nil, err
	}
	go p.watch(conn, source)
	return conn, nil
}

func (p *paths) open() (*quic.Transport, error) {
	socket, err := p.network.socket(p.server)
	if err != nil {
		return nil, err
	}
	return &quic.Transport{Conn: socket}, nil
}

func (p *paths) close() {
	for _, t := range []*quic.Transport{p.active, p.standby} {
		if t != nil {
			_, _ = t.Close(), t.Conn.Close() // nothing is left to lose
		}
	}
}

func (p *paths) watch(conn *quic.Conn, source netip.Addr) {
	defer p.close()
	ticker := time.NewTicker(pathCheckPeriod)
	defer ticker.Stop()
	var received uint64
	for silent := 0; ; silent++ {
		select {
		case <-conn.Context().Done():
			return
		case <-ticker.C:
		}
		if n := conn.ConnectionStats().PacketsReceived; n != received {
			received, silent = n, 0
		}
		now, err := p.network.source(p.server)
		if err != nil || now == source && silent < silentChecks {
			continue
		}
		if err := p.move(conn); err != nil {
			p.logger.Debug("cannot move the QUIC connection to a new path", "server", p.server, "error", err)
			continue
		}
		p.logger.Info("the QUIC connection has moved to a new path", "server", p.server, "from", now)
		source, silent = now, 0
	}
}

// move probes a new path until that works or the connection ends, and switches to it.
func (p *paths) move(conn *quic.Conn) (err error) {
	if p.standby == nil {
		if p.standby, err = p.open(); err != nil {
			return err
		}
	}
	path, err := conn.AddPath(p.standby)
	if err != nil {
		return err
	}
	for again := true; again; {
		ctx, cancel := context.WithTimeout(conn.Context(), probeTime)
		err = path.Probe(ctx)
		again = err != nil && ctx.Err() != nil && conn.Context().Err() == nil
		cancel()
	}
	if err == nil {
		err = path.Switch()
	}
	if err != nil {
		_ = path.Close() // it fails only for the active path
		return err
	}
	if p.path != nil {
		_ = p.path.Close() // likewise
	}
	p.active, p.standby, p.path = p.standby, p.active, path
	return nil
}
