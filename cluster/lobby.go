package cluster

import (
	"net"
	"slices"
	"sync"
	"time"
)

const (
	// lobbySize bounds the callers that have yet to prove that they know the secret.
	lobbySize = 256
	// lobbyGrace is ample for a handshake. A caller that takes longer gives way to any other.
	lobbyGrace = time.Second
	// maxOpening bounds a node's calls for its clients, so that a crowd of them
	// queues there and does not fill the leader's lobby.
	maxOpening = 32
)

// lobby holds the callers whose handshake is under way. When it is full, the host
// with the most of them makes room, so strangers crowd out only themselves.
type lobby struct {
	mu      sync.Mutex
	callers []caller // oldest first
	byHost  map[string]int
}

type caller struct {
	conn net.Conn
	host string
	came time.Time
}

func hostOf(conn net.Conn) string {
	host, _, _ := net.SplitHostPort(conn.RemoteAddr().String()) // those with none count as one host
	return host
}

// enter returns the connection that must be closed for want of room: none,
// another, or conn itself.
func (l *lobby) enter(conn net.Conn) (unwanted net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	host := hostOf(conn)
	if len(l.callers) == lobbySize {
		i := l.yieldsToLocked(host)
		if i < 0 {
			return conn
		}
		unwanted = l.callers[i].conn
		l.removeLocked(i)
	}
	if l.byHost == nil {
		l.byHost = map[string]int{}
	}
	l.callers = append(l.callers, caller{conn, host, time.Now()})
	l.byHost[host]++
	return unwanted
}

// yieldsToLocked returns which caller gives its place to one from host, or -1. A
// host does not displace its own fresh calls, or in a burst none would finish.
func (l *lobby) yieldsToLocked(host string) int {
	if time.Since(l.callers[0].came) > lobbyGrace {
		return 0
	}
	found, most := -1, l.byHost[host]
	for i, c := range l.callers {
		if n := l.byHost[c.host]; n > most {
			found, most = i, n
		}
	}
	return found
}

// leave does nothing if conn has had to give way.
func (l *lobby) leave(conn net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.IndexFunc(l.callers, func(c caller) bool { return c.conn == conn }); i >= 0 {
		l.removeLocked(i)
	}
}

func (l *lobby) removeLocked(i int) {
	host := l.callers[i].host
	if l.byHost[host]--; l.byHost[host] == 0 {
		delete(l.byHost, host)
	}
	l.callers = slices.Delete(l.callers, i, i+1)
}
