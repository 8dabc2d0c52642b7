package transports

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"

	"github.com/coder/websocket"
)

// WebSocket says how a byte stream is carried in WebSocket messages.
//
// The messages that arrive, text or binary, read as one stream. What is written
// goes as text where that is valid UTF-8, and otherwise as binary: a browser
// drops the connection over a text message that is not.
type WebSocket struct {
	// Subprotocols are in order of preference. A client need not offer any.
	Subprotocols []string
	// Cut returns the size, above 0, of the first message to make of what is
	// written. If it is nil, each write is one message.
	Cut func(data []byte) int
}

// Handler upgrades the requests that rules allow, and passes them to serve.
func (o WebSocket) Handler(rules WebRules, serve Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if !rules.Allows(req) {
			http.Error(w, fmt.Sprintf("pages from %.100q are not allowed: see --allow-origin", req.Header.Get("Origin")), http.StatusForbidden)
			return
		}
		peer, socket := rules.Peer(req), new(webSocketBase)
		// Compression stays off, so a message is never larger than the bytes that came.
		ws, err := websocket.Accept(hijacker{w, socket}, req, &websocket.AcceptOptions{Subprotocols: o.Subprotocols, InsecureSkipVerify: true})
		if err != nil {
			return // Accept has answered
		}
		if peer.Transport == "tls" {
			peer.Transport = "wss"
		} else {
			peer.Transport = "ws"
		}
		serve(o.open(ws, socket, false), peer)
	})
}

// Client makes the opening handshake for url on conn, which already has TLS if
// the url asks for it. It owns conn from then on.
func (o WebSocket) Client(ctx context.Context, conn net.Conn, url string, header http.Header) (net.Conn, error) {
	socket := &webSocketBase{Conn: conn}
	dial := func(context.Context, string, string) (net.Conn, error) { return socket, nil }
	ws, _, err := websocket.Dial(ctx, url, &websocket.DialOptions{ //nolint:bodyclose // the library closes it
		Subprotocols: o.Subprotocols,
		HTTPHeader:   header,
		HTTPClient:   &http.Client{Transport: &http.Transport{DialContext: dial, DialTLSContext: dial, ReadBufferSize: webReadBytes}},
	})
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return o.open(ws, socket, true), nil
}

// webSocketBase is the connection beneath the library, which does the handshakes,
// the reading and the control frames.
type webSocketBase struct {
	net.Conn
	beforeRead func()
	writing    sync.Mutex // keeps a control frame, which is one write, out of a message
}

func (b *webSocketBase) Read(p []byte) (int, error) {
	if b.beforeRead != nil {
		b.beforeRead()
	}
	return b.Conn.Read(p)
}

func (b *webSocketBase) Write(p []byte) (int, error) {
	b.writing.Lock()
	defer b.writing.Unlock()
	return b.Conn.Write(p)
}

// hijacker puts a webSocketBase between the library and the connection.
type hijacker struct {
	http.ResponseWriter
	base *webSocketBase
}

// webReadBytes is the size of each of the two buffers that a connection reads through.
const webReadBytes = 32 << 10

func (h hijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(h.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	h.base.Conn = conn
	// The library takes what is in the reader's buffer, and reads on from the connection.
	reader := bufio.NewReaderSize(buffered.Reader, webReadBytes)
	_, _ = reader.Peek(buffered.Reader.Buffered()) // these bytes are in memory
	buffered.Writer.Reset(h.base)
	return h.base, bufio.NewReadWriter(reader, buffered.Writer), nil
}
