package management

import (
	"cmp"
	"net/netip"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/httpapi/api"
)

type peer struct {
	PeerHost string `json:"peer_host"`
	PeerPort uint16 `json:"peer_port"`
}

func showPeer(addr netip.AddrPort) peer { return peer{hostOf(addr), addr.Port()} }

func hostOf(addr netip.AddrPort) string {
	if !addr.IsValid() {
		return "unknown"
	}
	return addr.Addr().String()
}

type connectionForm struct {
	Name  string `json:"name"`
	User  string `json:"user"`
	VHost string `json:"vhost"`
	Node  string `json:"node"`
	peer
	Host        string       `json:"host"`
	Port        uint16       `json:"port"`
	Type        string       `json:"type"`
	State       string       `json:"state"`
	Protocol    string       `json:"protocol"`
	Transport   string       `json:"transport"`
	Encrypted   bool         `json:"ssl"`
	Mechanism   string       `json:"auth_mechanism"`
	Channels    int          `json:"channels"`
	ChannelMax  int          `json:"channel_max"`
	FrameMax    int          `json:"frame_max"`
	Heartbeat   int          `json:"timeout"`
	ConnectedAt int64        `json:"connected_at"`
	GivenName   string       `json:"user_provided_name,omitempty"`
	Properties  api.Table    `json:"client_properties"`
	Stats       messageStats `json:"message_stats"`
}

func (c *call) showConnection(s core.ConnectionStatus) connectionForm {
	form := connectionForm{
		Name: s.Name, User: s.User, VHost: s.VHost, Node: c.options.NodeName, peer: showPeer(s.Remote), Host: hostOf(s.Local), Port: s.Local.Port(),
		Type: "network", State: "running", Protocol: s.Protocol, Transport: s.Transport, Mechanism: s.Mechanism,
		Encrypted: s.Transport == "tls" || s.Transport == "wss" || s.Transport == "quic",
		Channels:  s.Channels, ChannelMax: s.ChannelMax, FrameMax: s.FrameMax, Heartbeat: int(s.Heartbeat.Seconds()),
		ConnectedAt: s.Since.UnixMilli(), GivenName: clientProperty(&s, "connection_name"), Properties: api.Table(s.Properties), Stats: showStats(&s.Traffic),
	}
	if s.Blocked {
		form.State = "blocked"
	}
	return form
}

func clientProperty(s *core.ConnectionStatus, name string) string {
	if value, ok := s.Properties.Get(name); ok {
		return value.String()
	}
	return ""
}

var errNotOwner = notAuthorised("these connections are another user's")

// connections lists those of the path's vhost and user, as far as the caller may see them.
func (c *call) connections() ([]core.ConnectionStatus, error) {
	user := c.name("user")
	if user != "" && !c.owns(user) {
		return nil, errNotOwner
	}
	return only(c.broker.Connections(c.vhost), func(s core.ConnectionStatus) bool { return c.owns(s.User) && (user == "" || s.User == user) }), nil
}

func listConnections(c *call) error {
	list, err := c.connections()
	if err != nil {
		return err
	}
	name := func(s core.ConnectionStatus) string { return s.Name }
	search := func(s core.ConnectionStatus) string {
		return s.Name + "\n" + s.User + "\n" + clientProperty(&s, "connection_name") + "\n" + clientProperty(&s, "product")
	}
	return listing[core.ConnectionStatus, connectionForm]{name: name, search: search, show: c.showConnection}.send(c, list)
}

func (c *call) connection() (core.ConnectionStatus, error) {
	s, ok := c.broker.Connection(c.name("connection"))
	if !ok {
		return s, errNotFound
	} else if !c.owns(s.User) {
		return s, errNotOwner
	}
	return s, nil
}

func getConnection(c *call) error {
	s, err := c.connection()
	if err != nil {
		return err
	}
	return answer(c, c.showConnection(s))
}

// mayClose is narrower than owns: monitoring only looks.
func (c *call) mayClose(user string) bool { return user == c.id.Name || c.has(administrator) }

func (c *call) closeReason() string {
	return cmp.Or(c.R.Header.Get("X-Reason"), "Closed via management plugin")
}

func closeConnection(c *call) error {
	s, err := c.connection()
	if err != nil {
		return err
	} else if !c.mayClose(s.User) {
		return errNotOwner
	}
	return c.done(gone(c.broker.CloseConnection(s.Name, c.closeReason())))
}

func closeConnectionsOf(c *call) error {
	if !c.mayClose(c.name("user")) {
		return errNotOwner
	}
	list, err := c.connections()
	for _, s := range list {
		_ = c.broker.CloseConnection(s.Name, c.closeReason()) // it has just closed by itself
	}
	return c.done(err)
}
