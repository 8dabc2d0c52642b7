package core

import (
	"hash/maphash"

	"github.com/warrenmq/warren/core/store"
)

// keyList holds dedup keys, each with a number, in order of arrival, and finds
// them by key. It takes about 36 bytes a key, where a map beside a list takes up
// to 80 and never shrinks. The zero value is empty.
type keyList struct {
	list  paged[keyed]
	first uint32    // the position of the list's front; positions wrap around
	index []keySlot // a hash table with linear probing, never full
}

type keyed struct {
	key   store.Key
	value int64
}

type keySlot struct {
	hash     uint32 // 0 if the slot is free
	position uint32
}

const leastKeySlots = 8

// Keys are digests already, but without a secret a publisher could pick ones that crowd together.
var keySeed = maphash.MakeSeed()

func (l *keyList) len() int { return l.list.len() }

func (l *keyList) at(slot int) *keyed { return l.list.at(int(l.index[slot].position - l.first)) }

func (l *keyList) home(hash uint32) int { return int(uint64(hash) * uint64(len(l.index)) >> 32) }

func (l *keyList) after(slot int) int {
	if slot+1 == len(l.index) {
		return 0
	}
	return slot + 1
}

// locate returns the slot that has key, or else the free one that it would get.
func (l *keyList) locate(key store.Key) (slot int, hash uint32) {
	hash = uint32(maphash.Comparable(keySeed, key)) | 1
	for slot = l.home(hash); l.index[slot].hash != 0; slot = l.after(slot) {
		if l.index[slot].hash == hash && l.at(slot).key == key {
			break
		}
	}
	return slot, hash
}

// find returns the latest element with this key, or nil.
func (l *keyList) find(key store.Key) *keyed {
	if l.len() > 0 {
		if slot, _ := l.locate(key); l.index[slot].hash != 0 {
			return l.at(slot)
		}
	}
	return nil
}

// push adds an element at the back. It hides any earlier one with the same key.
func (l *keyList) push(key store.Key, value int64) {
	if l.len() >= len(l.index)*4/5 {
		l.resize()
	}
	slot, hash := l.locate(key)
	l.index[slot] = keySlot{hash, l.first + uint32(l.len())}
	*l.list.extend() = keyed{key, value}
}

// dropFront removes the oldest element.
func (l *keyList) dropFront() {
	if slot, _ := l.locate(l.list.at(0).key); l.index[slot].position == l.first {
		l.free(slot)
	}
	l.advance()
}

// remove takes out a key that is there, and moves the front to its place. So it is
// only for a list whose order does not matter, and in which no key is hidden.
func (l *keyList) remove(key store.Key) {
	slot, _ := l.locate(key)
	if position := l.index[slot].position; position != l.first {
		front, _ := l.locate(l.list.at(0).key)
		*l.at(slot), l.index[front].position = *l.list.at(0), position
	}
	l.free(slot)
	l.advance()
}

func (l *keyList) advance() {
	l.list.popFront()
	if l.first++; len(l.index) > leastKeySlots && l.len() < len(l.index)/8 {
		l.resize()
	}
}

// free empties a slot, and moves back those that a search could reach only through it.
func (l *keyList) free(hole int) {
	distance := func(from, to int) int {
		if to < from {
			to += len(l.index)
		}
		return to - from
	}
	for slot := l.after(hole); l.index[slot].hash != 0; slot = l.after(slot) {
		if distance(l.home(l.index[slot].hash), slot) >= distance(hole, slot) {
			l.index[hole], hole = l.index[slot], slot
		}
	}
	l.index[hole] = keySlot{}
}

// resize reads no key, and goes through both tables in order, so it is quick.
func (l *keyList) resize() {
	old := l.index
	l.index = make([]keySlot, max(l.len()*7/4, leastKeySlots))
	for _, s := range old {
		if s.hash == 0 {
			continue
		}
		slot := l.home(s.hash)
		for l.index[slot].hash != 0 {
			slot = l.after(slot)
		}
		l.index[slot] = s
	}
}
