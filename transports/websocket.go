package transports

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"

	"github.com/gobwas/ws"
)

// WebSocket says how a byte stream is carried in WebSocket messages.
//
// The messages that arrive, text or binary, read as one stream. What is written
// goes as text where that is valid UTF-8, and otherwise as binary: a browser
// drops the connection over a text message that is not.
type WebSocket struct {
	// Subprotocols are those spoken. A client need not offer any.
	Subprotocols []string
	// Cut returns the size, above 0, of the first message to make of what is
	// written. If it is nil, each write is one message.
	Cut func(data []byte) int
}

// Handler upgrades the requests that rules allow, and passes them to serve.
func (o WebSocket) Handler(rules WebRules, serve Handler) http.Handler {
	// No extension is accepted, so a message is never larger than the bytes that came.
	upgrader := ws.HTTPUpgrader{Protocol: func(offered string) bool { return slices.Contains(o.Subprotocols, offered) }}
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if !rules.Allows(req) {
			http.Error(w, fmt.Sprintf("pages from %.100q are not allowed: see --allow-origin", req.Header.Get("Origin")), http.StatusForbidden)
			return
		}
		if req.Header.Get("Upgrade") == "" {
			w.Header().Set("Upgrade", "websocket")
			http.Error(w, "this path takes a WebSocket connection, over HTTP/1.1", http.StatusUpgradeRequired)
			return
		}
		peer := rules.Peer(req)
		conn, buffered, _, err := upgrader.Upgrade(req, w)
		if err != nil { // Upgrade has answered
			if conn != nil {
				_ = conn.Close()
			}
			return
		}
		if peer.Transport == "tls" {
			peer.Transport = "wss"
		} else {
			peer.Transport = "ws"
		}
		serve(o.open(conn, buffered.Reader, ws.StateServerSide), peer)
	})
}

// Client makes the opening handshake for address on conn, which already has TLS
// if the address asks for it. It owns conn from then on.
func (o WebSocket) Client(ctx context.Context, conn net.Conn, address string, header http.Header) (net.Conn, error) {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	u, err := url.Parse(address)
	var buffered *bufio.Reader
	if err == nil {
		buffered, _, err = ws.Dialer{Protocols: o.Subprotocols, Header: ws.HandshakeHeaderHTTP(header)}.Upgrade(conn, u)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return o.open(conn, buffered, ws.StateClientSide), nil
}

// open starts with what the handshake has read ahead, if anything.
func (o WebSocket) open(conn net.Conn, buffered *bufio.Reader, side ws.State) net.Conn {
	c := &webSocketConn{Conn: conn, cut: o.Cut, masks: side.ClientSide()}
	c.decoder = webSocketDecoder{state: side, onPing: c.pong}
	if buffered != nil {
		c.early = make([]byte, buffered.Buffered())
		_, _ = io.ReadFull(buffered, c.early) // these bytes are in memory
	}
	return c
}
