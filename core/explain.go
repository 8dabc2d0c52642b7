package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/route"
)

// Explanation says where a message would go, and why.
type Explanation struct {
	Hops   []Hop
	Queues []string
	// Refusal says why this user could not publish it, if so.
	Refusal string
}

// Hop is what one exchange does with a message.
type Hop struct {
	Exchange, Kind  string
	Bindings        int
	Matched, Missed []Verdict // the first maxMatched and maxMissed
	Note            string
}

// Verdict says why a binding matches, or why not.
type Verdict struct {
	BindingSpec
	Why string
}

const maxMatched, maxMissed = 100, 50

// Explain routes a message and publishes nothing. It takes the right to write to
// its exchange, or to read it.
func (s *Session) Explain(m message.Message) (e Explanation, err error) {
	w, c, v := s.sync(), s.conn, s.conn.vhost
	r := v.exchangeNamed(string(m.Exchange()))
	if err := c.check(auth.Write, r); err != nil && c.check(auth.Read, r) != nil {
		return e, err
	}
	if _, err := s.route(w, new(batch), m, new(publication)); err != nil {
		e.Refusal = err.Error()
	}
	explorer := router{keys: slices.Clone(w.keys)}
	visits, err := explorer.explore(v, r, m)
	if err != nil {
		return Explanation{}, err
	}
	for _, q := range explorer.matched {
		if q.relay == nil && !q.inbox {
			e.Queues = append(e.Queues, q.spec.Name)
		}
	}
	slices.Sort(e.Queues)
	for _, at := range visits {
		e.Hops = append(e.Hops, at.judge(m))
	}
	return e, nil
}

// visit is what has to be noted of a hop under vhost.mu. The slow part comes after.
type visit struct {
	exchange *exchange
	note     string
	keys     [][]byte
	bindings []*binding
	found    []destination
}

func (r *router) explore(v *vhost, first resource, m message.Message) (visits []visit, err error) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if v.exchanges[first.name] == nil {
		return nil, first.missing()
	}
	if _, err := r.match(v, v.exchanges[first.name], m); err != nil {
		return nil, err
	}
	for _, x := range r.path {
		keys := [][]byte{m.Key()}
		if r.found = nil; x.readsAllKeys() {
			keys = append(keys, r.keys...)
		}
		for _, key := range keys {
			r.lookUp(v, x, key, m)
		}
		visits = append(visits, visit{x, x.remark(v, m, len(r.found) > 0), keys, slices.Collect(maps.Values(x.bindings)), r.found})
	}
	return visits, nil
}

// remark needs vhost.mu.
func (x *exchange) remark(v *vhost, m message.Message, matched bool) string {
	switch delay := pluginDelay(m.Properties()); {
	case x.delayed != nil && delay > 0:
		return fmt.Sprintf("It waits here for %d ms, and is then routed by the bindings of that time.", delay)
	case matched:
		return ""
	case x.index == nil:
		return fmt.Sprintf("No queue is named '%s'.", m.Key())
	case x.alternate == nil:
		return "No binding matches, and there is no alternate exchange."
	case v.exchanges[*x.alternate] == nil:
		return fmt.Sprintf("No binding matches, and the alternate exchange '%s' does not exist.", *x.alternate)
	}
	return fmt.Sprintf("No binding matches, so it goes to the alternate exchange '%s'.", *x.alternate)
}

func (at visit) judge(m message.Message) Hop {
	x := at.exchange
	hop := Hop{Exchange: x.spec.Name, Kind: x.spec.Kind, Bindings: len(at.bindings), Note: at.note}
	if x.index == nil {
		for _, d := range at.found[:min(len(at.found), maxMatched)] {
			spec := BindingSpec{Destination: d.queue.spec.Name, Key: d.queue.spec.Name}
			hop.Matched = append(hop.Matched, Verdict{spec, "the default exchange sends to the queue that the key names"})
		}
		return hop
	}
	slices.SortFunc(at.bindings, func(a, b *binding) int { return compareBindings(a.spec(), b.spec()) })
	matching := at.matchingKeys(m)
	for _, b := range at.bindings {
		if key, ok := matching[b]; ok && len(hop.Matched) < maxMatched {
			hop.Matched = append(hop.Matched, Verdict{b.spec(), b.why(key, m, true)})
		} else if !ok && len(hop.Missed) < maxMissed {
			hop.Missed = append(hop.Missed, Verdict{b.spec(), b.why(m.Key(), m, false)})
		}
	}
	return hop
}

// matchingKeys tells the bindings that match from others to the same destinations.
func (at visit) matchingKeys(m message.Message) map[*binding][]byte {
	reached := make(map[destination]bool)
	for _, d := range at.found {
		reached[d] = true
	}
	// The exchange has an index like it, which took these bindings.
	index, _ := route.New[*binding](at.exchange.matching, at.exchange.spec.Args)
	for _, b := range at.bindings {
		if reached[b.Target] {
			_ = index.Add(&route.Binding[*binding]{Key: b.Key, Args: b.Args, Target: b, Name: b.Name})
		}
	}
	matching := make(map[*binding][]byte)
	for _, key := range slices.Backward(at.keys) {
		for _, b := range index.Match(key, m.Properties(), nil) {
			matching[b] = key
		}
	}
	return matching
}

func (b *binding) why(key []byte, m message.Message, matched bool) string {
	either := func(yes, no string) string {
		if matched {
			return yes
		}
		return no
	}
	switch b.source.matching {
	case "fanout":
		return "a fanout exchange sends to all"
	case "direct":
		return fmt.Sprintf("the key '%s' %s '%s'", key, either("is", "is not"), b.Key)
	case "topic":
		return fmt.Sprintf("the key '%s' %s the pattern '%s'", key, either("fits", "does not fit"), b.Key)
	case "headers":
		return b.compareHeaders(m.Properties().Headers())
	}
	return "the message's hash falls " + either("to", "outside") + " this binding's share"
}

func (b *binding) compareHeaders(headers message.Table) string {
	mode := cmp.Or(textOf(b.Args, "x-match"), "all")
	var parts []string
	for field, want := range b.Args.All() {
		name := string(field)
		switch got, present := headers.Get(name); {
		case name == "x-match" || strings.HasPrefix(name, "x-") && !strings.HasSuffix(mode, "-with-x"):
		case !present:
			parts = append(parts, fmt.Sprintf("'%s' is missing", name))
		case want.IsVoid() || want.Equal(got):
			parts = append(parts, fmt.Sprintf("'%s' matches", name))
		default:
			parts = append(parts, fmt.Sprintf("'%s' is the %s %s, not the %s %s", name, got.TypeName(), brief(got.String()), want.TypeName(), brief(want.String())))
		}
	}
	return fmt.Sprintf("it needs %s of its headers: %s", strings.TrimSuffix(mode, "-with-x"), cmp.Or(strings.Join(parts, "; "), "it has none"))
}
