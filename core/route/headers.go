package route

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/warrenmq/warren/core/message"
)

// headers matches binding arguments against message headers.
//
// Each distinct condition has an id. An "all" binding is a path of rising ids in
// a trie, and an "any" binding a path of one id for each of its conditions. A
// match finds the conditions that the message meets, with one look-up a header,
// and follows only paths made of those.
type headers[T comparable] struct {
	conditions conditions
	root       headersNode[T]
	paths      map[*Binding[T]][]headersPath
}

type headersNode[T comparable] struct {
	next    map[uint64]*headersNode[T]
	targets bag[T]
}

type headersPath struct {
	steps []*condition
	slot  int
}

// matchMode reads x-match.
func matchMode(args message.Table) (all, withX bool, err error) {
	v, ok := args.Get("x-match")
	if !ok {
		return true, false, nil
	}
	text, _ := v.Text()
	mode, withX := strings.CutSuffix(string(text), "-with-x")
	if mode != "all" && mode != "any" {
		return false, false, fmt.Errorf("invalid x-match %.64q: use all, any, all-with-x or any-with-x", v.String())
	}
	return mode == "all", withX, nil
}

func (h *headers[T]) Add(b *Binding[T]) error {
	all, withX, err := matchMode(b.Args)
	if err != nil {
		return err
	}
	var steps []*condition
	for field, v := range message.Table(b.Args.Canonical()).All() { // each name once
		if name := string(field); name != "x-match" && (withX || !strings.HasPrefix(name, "x-")) {
			steps = append(steps, h.conditions.acquire(name, v))
		}
	}
	var paths []headersPath
	if all {
		slices.SortFunc(steps, func(a, b *condition) int { return cmp.Compare(a.id, b.id) })
		paths = []headersPath{{steps: steps}}
	} else {
		for i := range steps {
			paths = append(paths, headersPath{steps: steps[i : i+1]})
		}
	}
	for i := range paths {
		h.root.add(&paths[i], b.Target)
	}
	put(&h.paths, b, paths)
	return nil
}

func (h *headers[T]) Remove(b *Binding[T]) {
	paths := h.paths[b]
	for i := range paths {
		h.root.remove(paths[i].steps, &paths[i].slot)
		for _, c := range paths[i].steps {
			h.conditions.release(c)
		}
	}
	drop(&h.paths, b)
}

func (h *headers[T]) Match(_ []byte, props message.Properties, out []T) []T {
	var room [64]uint64 // a message that meets more conditions than this allocates
	return h.root.collect(h.conditions.metBy(props.Headers(), room[:0]), out)
}

func (*headers[T]) KeyOnly() bool { return false }

func (n *headersNode[T]) add(path *headersPath, target T) {
	for _, c := range path.steps {
		if n.next[c.id] == nil {
			put(&n.next, c.id, new(headersNode[T]))
		}
		n = n.next[c.id]
	}
	n.targets.add(target, &path.slot)
}

func (n *headersNode[T]) remove(steps []*condition, slot *int) {
	if len(steps) == 0 {
		n.targets.remove(slot)
		return
	}
	child := n.next[steps[0].id]
	if child.remove(steps[1:], slot); child.targets.empty() && child.next == nil {
		drop(&n.next, steps[0].id)
	}
}

// collect appends the targets at n, and those below it by way of the ids in met.
func (n *headersNode[T]) collect(met []uint64, out []T) []T {
	out = append(out, n.targets.items...)
	for i, unseen := 0, len(n.next); i < len(met) && unseen > 0; i++ {
		if child := n.next[met[i]]; child != nil {
			out = child.collect(met[i+1:], out)
			unseen--
		}
	}
	return out
}
