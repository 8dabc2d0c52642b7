package management

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/httpapi/internal/rabbitjson"
)

// topology is the part of a vhost that a map shows.
type topology struct {
	Exchanges      []mapExchange `json:"exchanges"`
	Queues         []mapQueue    `json:"queues"`
	Edges          []mapEdge     `json:"edges"`
	TotalExchanges int           `json:"total_exchanges"`
	TotalQueues    int           `json:"total_queues"`
}

type mapExchange struct {
	Name      string  `json:"name"`
	Type      string  `json:"type"`
	Internal  bool    `json:"internal"`
	Alternate *string `json:"alternate"`
	In        rate    `json:"rate_in"`
	Out       rate    `json:"rate_out"`
	Dropped   rate    `json:"rate_dropped"`
}

type mapQueue struct {
	Name               string  `json:"name"`
	Type               string  `json:"type"`
	Messages           int     `json:"messages"`
	Consumers          int     `json:"consumers"`
	In                 rate    `json:"rate_in"`
	Out                rate    `json:"rate_out"`
	DeadLetterExchange *string `json:"dead_letter_exchange"`
}

// mapEdge stands for all the bindings between two ends.
type mapEdge struct {
	Source          string   `json:"source"`
	Destination     string   `json:"destination"`
	DestinationType string   `json:"destination_type"`
	Keys            []string `json:"keys"`
	Bindings        int      `json:"bindings"`
	Rate            *rate    `json:"rate"`
}

const (
	defaultMapLimit = 60
	maxMapLimit     = 300
	maxEdgeKeys     = 5
)

func getMap(c *call) error {
	limit, err := c.number("limit", defaultMapLimit, 1, maxMapLimit)
	if err != nil {
		return err
	}
	exchanges, queues := c.broker.Exchanges(c.vhost), c.broker.Queues(c.vhost)
	t := topology{Exchanges: []mapExchange{}, Queues: []mapQueue{}, Edges: []mapEdge{}, TotalExchanges: len(exchanges), TotalQueues: len(queues)}
	text := c.query.Get("name")
	var near *neighbourhood
	if focus := c.query.Get("focus"); focus != "" {
		if near, err = c.neighbourhoodOf(focus, limit); err != nil {
			return err
		}
		queues = near.queues
	} else if queues, err = filter(c, "name", false, queues, core.Queue.Name); err != nil {
		return err
	}
	now, moves := time.Now(), append([]core.Event{core.Published}, handedOut...)
	queues = arrange(queues, func(q core.Queue) sortKey {
		if near != nil && q == near.centre {
			return byNumber(1e30)
		}
		depth := q.Depth()
		// Any traffic counts for more than any backlog.
		return byNumber(q.Rate(now, moves...)*1e12 + float64(depth.Ready+depth.Unacked+depth.Consumers))
	}, true, 0, min(limit, len(queues)))

	linked := make(map[string]bool) // exchanges that the queues have to do with
	for _, q := range queues {
		t.addQueue(q, linked)
	}
	holds := holding(text)
	t.addExchanges(c, exchanges, limit, func(x *core.ExchangeStatus) (shown, first bool) {
		if near != nil {
			return near.exchanges[x.Name], near.centre == core.Queue{} && x.Name == near.centreExchange
		}
		idle := (x.Name == "" || strings.HasPrefix(x.Name, "amq.")) && x.Traffic.Count[core.Published] == 0
		return linked[x.Name] || holds(x.Name) && (!idle || text != ""), linked[x.Name]
	})
	return answer(c, t)
}

func (t *topology) addQueue(q core.Queue, linked map[string]bool) {
	s := q.Status()
	t.Queues = append(t.Queues, mapQueue{
		s.Name, s.Type, s.Ready + s.Unacked, s.Consumers, rateOf(&s.Traffic, core.Published), rateOf(&s.Traffic, handedOut...), s.DeadLetterExchange,
	})
	if s.DeadLetterExchange != nil {
		linked[*s.DeadLetterExchange] = true
	}
	for _, edge := range edgesOf(feeding(q, &s)) {
		in, _ := first(s.Inflows, func(in core.Inflow) bool { return in.Exchange == edge.Source })
		edge.Rate, linked[edge.Source] = new(rate(in.Rate)), true
		t.Edges = append(t.Edges, edge)
	}
}

// feeding lists a queue's bindings, with the implicit one if it has been used.
func feeding(q core.Queue, s *core.QueueStatus) []core.BindingSpec {
	if slices.ContainsFunc(s.Inflows, func(in core.Inflow) bool { return in.Exchange == "" }) {
		return append(q.Bindings(), implicit(q))
	}
	return q.Bindings()
}

// edgesOf gathers by source the bindings to one destination.
func edgesOf(bindings []core.BindingSpec) (edges []mapEdge) {
	slices.SortStableFunc(bindings, func(a, b core.BindingSpec) int { return cmp.Compare(a.Source, b.Source) })
	for i, b := range bindings {
		if i == 0 || b.Source != bindings[i-1].Source {
			edges = append(edges, mapEdge{Source: b.Source, Destination: b.Destination, DestinationType: rabbitjson.DestinationType(b.ToExchange)})
		}
		edge := &edges[len(edges)-1]
		if edge.Bindings++; len(edge.Keys) < maxEdgeKeys {
			edge.Keys = append(edge.Keys, b.Key)
		}
	}
	return edges
}

// addExchanges takes the busiest of those to be shown, and drops the edges of the rest.
// choose says whether one is, and whether it comes before busier ones.
func (t *topology) addExchanges(c *call, all []core.ExchangeStatus, limit int, choose func(*core.ExchangeStatus) (shown, first bool)) {
	fed := make(map[string]bool) // by other exchanges
	var candidates []*core.ExchangeStatus
	for i := range all {
		if shown, _ := choose(&all[i]); shown {
			candidates = append(candidates, &all[i])
		}
		if all[i].Alternate != nil {
			fed[*all[i].Alternate] = true
		}
	}
	kept := make(map[string]bool)
	for _, x := range arrange(candidates, func(x *core.ExchangeStatus) sortKey {
		if _, first := choose(x); first {
			return byNumber(1e12 + x.Traffic.Rate[core.Published])
		}
		return byNumber(x.Traffic.Rate[core.Published])
	}, true, 0, min(limit, len(candidates))) {
		t.Exchanges = append(t.Exchanges, mapExchange{
			x.Name, x.Kind, x.Internal, x.Alternate, rateOf(&x.Traffic, core.Published), rateOf(&x.Traffic, core.Routed), rateOf(&x.Traffic, core.Dropped),
		})
		to := c.broker.BindingsTo(c.vhost, x.Name)
		t.Edges, kept[x.Name], fed[x.Name] = append(t.Edges, edgesOf(to)...), true, fed[x.Name] || len(to) > 0
	}
	t.Edges = slices.DeleteFunc(t.Edges, func(e mapEdge) bool { return !kept[e.Source] })
	// A queue counts its messages by where they were published, not by their last hop.
	for i, e := range t.Edges {
		if fed[e.Source] {
			t.Edges[i].Rate = nil
		}
	}
}
