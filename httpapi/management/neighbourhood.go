package management

import (
	"strings"

	"github.com/warrenmq/warren/core"
)

// neighbourhood is where the messages of a queue or an exchange come from and go to.
type neighbourhood struct {
	centre         core.Queue
	centreExchange string
	queues         []core.Queue
	exchanges      map[string]bool

	call     *call
	limit    int // of exchanges to visit in each direction
	hasQueue map[string]bool
}

func (c *call) neighbourhoodOf(focus string, limit int) (*neighbourhood, error) {
	n := &neighbourhood{exchanges: make(map[string]bool), call: c, limit: limit, hasQueue: make(map[string]bool)}
	var above, below []string
	switch kind, name, _ := strings.Cut(focus, ":"); kind {
	case "q":
		if n.addQueue(name); n.queues == nil {
			return nil, errNotFound
		}
		n.centre = n.queues[0]
		s := n.centre.Status()
		for _, b := range feeding(n.centre, &s) {
			above = append(above, b.Source)
		}
		if s.DeadLetterExchange != nil && *s.DeadLetterExchange != "" { // the default one leads to every queue
			below = append(below, *s.DeadLetterExchange)
		}
	case "e":
		if name == "amq.default" {
			name = ""
		}
		if _, ok := c.broker.Exchange(c.vhost, name); !ok {
			return nil, errNotFound
		}
		n.centreExchange, above, below = name, []string{name}, []string{name}
	default:
		return nil, badRequest("the parameter focus must be q:QUEUE or e:EXCHANGE")
	}
	n.walk(above, n.sources)
	n.walk(below, n.destinations)
	return n, nil
}

func (n *neighbourhood) addQueue(name string) {
	if q, ok := n.call.broker.Queue(n.call.vhost, name); ok && !n.hasQueue[name] {
		n.queues, n.hasQueue[name] = append(n.queues, q), true
	}
}

// walk visits exchanges, the nearest first.
func (n *neighbourhood) walk(waiting []string, next func(exchange string) []string) {
	for seen := make(map[string]bool); len(waiting) > 0 && len(seen) < n.limit; waiting = waiting[1:] {
		if name := waiting[0]; !seen[name] {
			seen[name], n.exchanges[name] = true, true
			waiting = append(waiting, next(name)...)
		}
	}
}

func (n *neighbourhood) sources(exchange string) (names []string) {
	for _, b := range n.call.broker.BindingsTo(n.call.vhost, exchange) {
		names = append(names, b.Source)
	}
	return names
}

// destinations adds an exchange's queues, and returns the exchanges that it leads to.
func (n *neighbourhood) destinations(exchange string) (names []string) {
	broker, vhost := n.call.broker, n.call.vhost
	if exchange == "" {
		for _, q := range broker.Queues(vhost) {
			if q.Traffic().Count[core.Published] > 0 {
				n.addQueue(q.Name())
			}
		}
	}
	for _, b := range broker.BindingsFrom(vhost, exchange) {
		if b.ToExchange {
			names = append(names, b.Destination)
		} else {
			n.addQueue(b.Destination)
		}
	}
	if x, _ := broker.Exchange(vhost, exchange); x.Alternate != nil && *x.Alternate != "" {
		names = append(names, *x.Alternate)
	}
	return names
}
