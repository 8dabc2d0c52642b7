package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/warrenmq/warren/core/store/journal"
)

// maxMembers keeps a membership within a slot of the state file.
const maxMembers = 15

var (
	namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._@-]{0,62}$`)
	hostPattern = regexp.MustCompile(`^[A-Za-z0-9._:%-]{1,253}$`)
)

// Member is a node's name and the address of its peer port.
type Member struct{ Name, Addr string }

func (m Member) text() string { return m.Name + "=" + m.Addr }

func (m Member) check() error {
	if !namePattern.MatchString(m.Name) {
		return fmt.Errorf("the node name %q must be 1 to 63 letters, digits and . _ @ -, starting with a letter or digit", m.Name)
	}
	host, port, err := net.SplitHostPort(m.Addr)
	number, _ := strconv.ParseUint(port, 10, 32)
	if err != nil || !hostPattern.MatchString(host) || len(port) > 5 || number == 0 || number > 65535 {
		return fmt.Errorf("the address %q of node %s must be HOST:PORT", m.Addr, m.Name)
	}
	return nil
}

// ParsePeers reads a list such as a=HOST:PORT,b=HOST:PORT.
func ParsePeers(list string) ([]Member, error) {
	var members []Member
	for item := range strings.SplitSeq(list, ",") {
		name, addr, ok := strings.Cut(strings.TrimSpace(item), "=")
		if !ok {
			return nil, fmt.Errorf("the peer %q must be NAME=HOST:PORT", item)
		}
		members = append(members, Member{name, addr})
	}
	if err := checkMembers(members); err != nil {
		return nil, err
	}
	return members, nil
}

func checkMembers(members []Member) error {
	if len(members) > maxMembers {
		return fmt.Errorf("a cluster has at most %d nodes", maxMembers)
	}
	for i, m := range members {
		if err := m.check(); err != nil {
			return err
		}
		for _, earlier := range members[:i] {
			if earlier.Name == m.Name {
				return fmt.Errorf("two nodes are named %s", m.Name)
			}
			if earlier.Addr == m.Addr {
				return fmt.Errorf("nodes %s and %s both have the address %s", earlier.Name, m.Name, m.Addr)
			}
		}
	}
	return nil
}

// formatPeers gives equal text for lists that differ only in order.
func formatPeers(members []Member) string {
	items := make([]string, len(members))
	for i, m := range members {
		items[i] = m.text()
	}
	slices.Sort(items)
	return strings.Join(items, ",")
}

// Config describes one node.
type Config struct {
	Node   string
	Peers  []Member // includes Node; once a cluster is formed only its own entry matters
	Secret string
	Log    journal.Options
	Logger *slog.Logger // nil discards

	// Bind is where to listen in place of the node's own entry in Peers.
	Bind string
	// Dial and Listener replace TCP. The node closes the listener.
	Dial     func(ctx context.Context, addr string) (net.Conn, error)
	Listener net.Listener
}

// self checks the peers and finds this node among them.
func (c *Config) self() (Member, error) {
	if err := checkMembers(c.Peers); err != nil {
		return Member{}, fmt.Errorf("--peers: %w", err)
	}
	i := slices.IndexFunc(c.Peers, func(m Member) bool { return m.Name == c.Node })
	if i < 0 {
		return Member{}, fmt.Errorf("the node name %q (--node) is not in --peers (%s)", c.Node, formatPeers(c.Peers))
	}
	return c.Peers[i], nil
}
