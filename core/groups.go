package core

import (
	"container/heap"

	"github.com/warrenmq/warren/core/store"
)

// groups keeps order per key. One member of a group, its leader, moves through
// the queue like any message; the rest wait here until it is gone.
type groups struct {
	byKey map[uint64]group
	// oldest orders the waiting lists by their front, for expiry and length limits.
	oldest waitLists
	// The waiting members, not counting scheduled ones, and how many those are.
	count, scheduled int
	bytes            int64
}

type group struct {
	leader  store.Seq
	waiting *waitList // nil when empty
}

type waitList struct {
	lane
	key   uint64
	index int // in groups.oldest, or -1 while its front is a scheduled message
}

// join returns the list that it must wait in, or nil if it leads its group.
func (g *groups) join(it *item) *waitList {
	key := it.group()
	members, ok := g.byKey[key]
	if !ok {
		if g.byKey == nil {
			g.byKey = make(map[uint64]group)
		}
		g.byKey[key] = group{leader: it.Seq}
		return nil
	}
	if members.waiting == nil {
		members.waiting = &waitList{key: key, index: -1}
		g.byKey[key] = members
	}
	return members.waiting
}

func (g *groups) wait(list *waitList, it *item) {
	list.push(it)
	g.tally(it, +1)
	if list.len() == 1 && it.Due == 0 {
		heap.Push(&g.oldest, list)
	}
}

func (g *groups) tally(it *item, sign int) {
	if it.Due != 0 {
		g.scheduled += sign
		return
	}
	g.count += sign
	g.bytes += int64(sign) * int64(it.Size)
}

// take removes the front of a waiting list.
func (g *groups) take(list *waitList) item {
	if list.index >= 0 {
		heap.Remove(&g.oldest, list.index)
	}
	it := list.pop()
	g.tally(&it, -1)
	if list.len() == 0 {
		g.byKey[list.key] = group{leader: g.byKey[list.key].leader}
	} else if list.front().Due == 0 {
		heap.Push(&g.oldest, list)
	}
	return it
}

// leave notes that it is gone for good, and returns the member that takes over.
func (g *groups) leave(it *item) (next item, ok bool) {
	key := it.group()
	members := g.byKey[key]
	switch {
	case members.leader != it.Seq:
		return item{}, false
	case members.waiting == nil:
		if delete(g.byKey, key); len(g.byKey) == 0 {
			g.byKey = nil // maps never shrink
		}
		return item{}, false
	}
	next = g.take(members.waiting)
	g.byKey[key] = group{leader: next.Seq, waiting: g.byKey[key].waiting}
	return next, true
}

// detach takes away every waiting member and leaves the leaders.
func (g *groups) detach() (lists []*waitList) {
	if g.count+g.scheduled == 0 {
		return nil
	}
	for key, members := range g.byKey {
		if members.waiting != nil {
			lists = append(lists, members.waiting)
			g.byKey[key] = group{leader: members.leader}
		}
	}
	*g = groups{byKey: g.byKey}
	return lists
}

// waitLists is a heap.Interface.
type waitLists []*waitList

func (h waitLists) Len() int           { return len(h) }
func (h waitLists) Less(i, j int) bool { return h[i].front().Seq < h[j].front().Seq }

func (h waitLists) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *waitLists) Push(x any) {
	list := x.(*waitList)
	list.index = len(*h)
	*h = append(*h, list)
}

func (h *waitLists) Pop() any {
	last := len(*h) - 1
	list := (*h)[last]
	(*h)[last], list.index = nil, -1
	*h = (*h)[:last]
	return list
}
