package proxy

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
	"time"

	"github.com/warrenmq/warren/transports"
)

// The requests of all clients share a pool of pipes, so each names its own Peer in a
// header. That header is believed only on a pipe, whose own Peer is nodePeer.
const (
	httpService = "http"
	peerHeader  = "Warren-Peer"
	viaHeader   = "Warren-Via"
)

var nodePeer = transports.Peer{Transport: "node", Indirect: true}

// hopHeaders are about one connection. Those that Connection merely lists are kept,
// or a client could have Origin or a forwarding header dropped on the way.
var hopHeaders = []string{"Connection", "Keep-Alive", "Proxy-Connection", "Te", "Upgrade", "Http2-Settings"}

var errServesHere = errors.New("this node has become the leader")

// unsent is why no pipe could be opened; the leader has seen nothing of the request.
type unsent struct{ error }

func (p *Proxy) newTransport() *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			conn, err := p.Pipe(ctx, httpService, nodePeer)
			switch {
			case err != nil:
				return nil, unsent{err}
			case conn == nil:
				return nil, errServesHere
			}
			return conn, nil
		},
		DisableCompression:    true,
		MaxIdleConnsPerHost:   256,
		IdleConnTimeout:       30 * time.Second, // well before the leader would close one under a request
		ExpectContinueTimeout: time.Second,
	}
}

// HTTP serves a request with local while this node leads, and otherwise streams it to
// the leader and the answer back. With no leader the answer is 503. serve takes the
// pipes from other nodes, and must lead their requests to the handler returned here.
func (p *Proxy) HTTP(local func() http.Handler, serve transports.Handler) http.Handler {
	p.serveHTTP.Do(func() {
		p.node.Handle(httpService, func(conn net.Conn) {
			p.accept(conn, func() transports.Handler {
				if local() == nil {
					return nil
				}
				return serve
			})
		})
	})
	errorLog := slog.NewLogLogger(p.logger.Handler(), slog.LevelDebug)
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if transports.ConnectionPeer(req) == nodePeer {
			servePiped(w, req, local())
			return
		}
		h := local()
		if h == nil {
			err := p.forward(w, req, httputil.ReverseProxy{ErrorLog: errorLog})
			if err == nil {
				return
			}
			if h = local(); h == nil || !errors.Is(err, errServesHere) {
				p.fail(w, req, err)
				return
			}
		}
		h.ServeHTTP(w, req)
	})
}

func servePiped(w http.ResponseWriter, req *http.Request, h http.Handler) {
	var peer transports.Peer
	text, err := base64.StdEncoding.DecodeString(req.Header.Get(peerHeader))
	switch {
	case err != nil || json.Unmarshal(text, &peer) != nil:
		problem(w, http.StatusBadGateway, "the node that passed this request on did not say who made it")
	case h == nil:
		w.Header().Set("Connection", "close")
		problem(w, http.StatusServiceUnavailable, "the cluster's leader is changing: try again shortly")
	default:
		req.Header.Del(peerHeader)
		h.ServeHTTP(w, req.WithContext(transports.WithPeer(req.Context(), peer)))
	}
}

// forward returns an error only if it has written no answer.
func (p *Proxy) forward(w http.ResponseWriter, req *http.Request, reverse httputil.ReverseProxy) (failure error) {
	c := newCall(w, req)
	reverse.Transport, reverse.BufferPool = p.requests, copyBuffers{}
	reverse.ErrorHandler = func(_ http.ResponseWriter, _ *http.Request, err error) { failure = err }
	reverse.Rewrite = func(r *httputil.ProxyRequest) {
		out := r.Out
		out.URL.Scheme, out.URL.Host, out.URL.RawQuery = "http", "leader", req.URL.RawQuery
		out.Header = req.Header.Clone()
		for _, name := range hopHeaders {
			delete(out.Header, name)
		}
		out.Header.Set(peerHeader, base64.StdEncoding.EncodeToString(encodePeer(transports.ConnectionPeer(req))))
		out.Header.Set(viaHeader, p.self)
		if out.Body != nil {
			out.Body = (*callBody)(c)
		}
	}
	defer c.finish()
	inbound := *req
	inbound.Body = http.NoBody // so that ReverseProxy does not close the real one
	reverse.ServeHTTP(c, &inbound)
	return failure
}

func (p *Proxy) fail(w http.ResponseWriter, req *http.Request, err error) {
	detail := "the cluster's leader was lost during this request, which may or may not have taken effect"
	if _, ok := errors.AsType[unsent](err); ok || errors.Is(err, errServesHere) {
		p.refused(transports.ConnectionPeer(req), err)
		detail = "this node cannot reach a leader of the cluster: try again shortly, or try another node"
	}
	if req.ProtoMajor == 1 && req.ContentLength != 0 {
		w.Header().Set("Connection", "close") // rather than wait for the rest of the body
	}
	problem(w, http.StatusServiceUnavailable, detail)
}

// problem answers with an RFC 9457 document, as the rest of the HTTP API does.
func problem(w http.ResponseWriter, status int, detail string) {
	w.Header().Set("Retry-After", "1")
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(struct { // nothing to do for a client that has gone
		Title  string `json:"title"`
		Status int    `json:"status"`
		Detail string `json:"detail"`
	}{http.StatusText(status), status, detail})
}

// answerBytes is one TLS record, the most that a read from a pipe brings.
const answerBytes = 16 << 10

var answerBuffers = sync.Pool{New: func() any { return new([answerBytes]byte) }}

type copyBuffers struct{}

func (copyBuffers) Get() []byte  { return answerBuffers.Get().(*[answerBytes]byte)[:] }
func (copyBuffers) Put(b []byte) { answerBuffers.Put((*[answerBytes]byte)(b)) }
