package warren

import (
	"io"
	"net"
	"net/http"
	"time"

	"github.com/warrenmq/warren/httpapi"
	"github.com/warrenmq/warren/httpapi/management"
	"github.com/warrenmq/warren/httpapi/metrics"
	"github.com/warrenmq/warren/httpapi/ui"
	"github.com/warrenmq/warren/stomp"
	"github.com/warrenmq/warren/transports"
)

func (s *Server) makeWebServers(serveSTOMP transports.Handler) {
	c := &s.config
	figures := metrics.Options{Version: Version(), Broker: s.broker, Node: s.describe, Logger: c.Logger}
	local := ofEngine(s, func(e *engine) http.Handler { return e })
	var apis http.Handler = httpapi.WhenReady(local)
	if s.member != nil {
		figures.Cluster = s.describeCluster
		apis = s.member.proxy.HTTP(local, func(conn net.Conn, peer transports.Peer) { s.http.Serve(conn, peer) })
	}
	s.metrics = metrics.New(figures)

	o := httpapi.Options{Logger: c.Logger, Ready: s.ready, Pages: s.metrics}
	s.scrapes = httpapi.NewServer(o)
	o.Pages, o.WebSocket = nil, stomp.WebSocket.Handler(c.webRules(), serveSTOMP)
	s.webSTOMP = httpapi.NewServer(o)
	o.Pages, o.APIs = ui.Handler(), apis
	s.http = httpapi.NewServer(o)
}

func (s *Server) managementOptions(e *engine) management.Options {
	c := &s.config
	o := management.Options{
		Logger: c.Logger, Version: Version(), NodeName: c.nodeName(), Web: c.webRules(), MaxNesting: c.MaxNesting,
		Nodes: s.describeAll, Metrics: s.metrics, Changed: e.messaging.SyncWebhooks,
		Backup: func(w io.Writer) error { return s.writeBackup(e.broker, w) },
	}
	if s.member != nil {
		o.ClusterID = s.describeCluster().Name
	}
	for _, endpoint := range s.Endpoints() {
		o.Listeners = append(o.Listeners, management.Listener(endpoint))
	}
	if s.certificate != nil {
		o.CertificateExpiry = func() time.Time {
			current, _ := s.certificate.GetCertificate(nil) // it gives the last that could be loaded
			return current.Leaf.NotAfter
		}
	}
	return o
}
