package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/message"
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
	Matched, Missed []Verdict // at most maxMissed of the latter
	Note            string
}

// Verdict says why a binding matches, or why not.
type Verdict struct {
	BindingSpec
	Why string
}

const maxMissed = 50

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
	v.mu.RLock()
	defer v.mu.RUnlock()
	x := v.exchanges[r.name]
	if x == nil {
		return Explanation{}, r.missing()
	}
	if _, err := explorer.match(v, x, m); err != nil {
		return Explanation{}, err
	}
	for _, q := range explorer.matched {
		if q.relay == nil && !q.inbox {
			e.Queues = append(e.Queues, q.spec.Name)
		}
	}
	slices.Sort(e.Queues)
	for _, x := range explorer.path {
		e.Hops = append(e.Hops, explorer.explain(v, x, m))
	}
	return e, nil
}

func (r *router) explain(v *vhost, x *exchange, m message.Message) Hop {
	hop := Hop{Exchange: x.spec.Name, Kind: x.spec.Kind, Bindings: len(x.bindings)}
	keys := [][]byte{m.Key()}
	if x.readsAllKeys() {
		keys = append(keys, r.keys...)
	}
	r.found = r.found[:0]
	for _, key := range keys {
		r.lookUp(v, x, key, m)
	}
	reached := make(map[destination]bool)
	for _, d := range r.found {
		if reached[d] = true; x.index == nil {
			spec := BindingSpec{Destination: d.queue.spec.Name, Key: d.queue.spec.Name}
			hop.Matched = append(hop.Matched, Verdict{spec, "the default exchange sends to the queue that the key names"})
		}
	}
	for _, b := range slices.SortedFunc(maps.Values(x.bindings), func(a, b *binding) int { return compareBindings(a.spec(), b.spec()) }) {
		if key, ok := b.matchingKey(keys, m, reached); ok {
			hop.Matched = append(hop.Matched, Verdict{b.spec(), b.why(key, m, true)})
		} else if len(hop.Missed) < maxMissed {
			hop.Missed = append(hop.Missed, Verdict{b.spec(), b.why(m.Key(), m, false)})
		}
	}
	switch delay := pluginDelay(m.Properties()); {
	case x.delayed != nil && delay > 0:
		hop.Note = fmt.Sprintf("It waits here for %d ms, and is then routed by the bindings of that time.", delay)
	case len(r.found) > 0:
	case x.index == nil:
		hop.Note = fmt.Sprintf("No queue is named '%s'.", m.Key())
	case x.alternate == nil:
		hop.Note = "No binding matches, and there is no alternate exchange."
	case v.exchanges[*x.alternate] == nil:
		hop.Note = fmt.Sprintf("No binding matches, and the alternate exchange '%s' does not exist.", *x.alternate)
	default:
		hop.Note = fmt.Sprintf("No binding matches, so it goes to the alternate exchange '%s'.", *x.alternate)
	}
	return hop
}

// matchingKey tells b from the other bindings to the same destination.
func (b *binding) matchingKey(keys [][]byte, m message.Message, reached map[destination]bool) ([]byte, bool) {
	if !reached[b.Target] {
		return nil, false
	}
	index, _ := b.alone() // it is in its source's index
	for _, key := range keys {
		if len(index.Match(key, m.Properties(), nil)) > 0 {
			return key, true
		}
	}
	return nil, false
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
