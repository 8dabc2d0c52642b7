package route

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"sync/atomic"

	"github.com/warrenmq/warren/core/message"
)

const (
	maxWeight = 1_000_000
	// hashSlots is part of the placement: changing it moves keys.
	hashSlots = 1 << 16
	// maxUncached is how many members are quicker to ask than to keep a table for.
	maxUncached = 4
)

// consistentHash sends each message to one target, with a chance in proportion
// to the weight in its binding key.
//
// A message hashes to a slot, and the slot goes to the member that scores best
// for it (weighted rendezvous hashing). A score depends only on the slot and the
// member's name and weight, so the order of binding does not matter, and a change
// moves only the slots of the member that came or went. Of a target's several
// bindings the heaviest counts.
type consistentHash[T comparable] struct {
	hashProps func(message.Properties) uint64 // nil to hash the key
	members   bag[member[T]]

	// owners remembers each slot's member, as its index plus one. Concurrent
	// matches fill it in, and would all write the same.
	owners    *[hashSlots]atomic.Uint32
	hasOwners atomic.Bool
}

type member[T comparable] struct {
	seed    uint64
	weight  float64
	binding *Binding[T]
}

func newConsistentHash[T comparable](args message.Table) (Index[T], error) {
	hashProps, err := propertyHash(args)
	if err != nil {
		return nil, err
	}
	return &consistentHash[T]{hashProps: hashProps}, nil
}

// propertyHash returns nil if args name neither a header nor a property.
// Messages that lack what is named all hash alike.
func propertyHash(args message.Table) (func(message.Properties) uint64, error) {
	header, byHeader := args.Get("hash-header")
	property, byProperty := args.Get("hash-property")
	switch {
	case byHeader && byProperty:
		return nil, errors.New("hash-header and hash-property are mutually exclusive")
	case byHeader:
		if _, ok := header.Text(); !ok {
			return nil, fmt.Errorf("invalid hash-header of type %s: use a header's name, as a string", header.TypeName())
		}
		name := header.String()
		return func(p message.Properties) uint64 {
			v, _ := p.Headers().Get(name)
			return hashValue(v)
		}, nil
	case !byProperty:
		return nil, nil
	}
	switch property.String() {
	case "correlation_id":
		return textHash(message.CorrelationID), nil
	case "message_id":
		return textHash(message.MessageID), nil
	case "timestamp":
		return func(p message.Properties) uint64 {
			seconds, _ := p.Timestamp()
			return mix(seconds)
		}, nil
	}
	return nil, fmt.Errorf("invalid hash-property %.64q: use correlation_id, message_id or timestamp", property.String())
}

func textHash(f message.Field) func(message.Properties) uint64 {
	return func(p message.Properties) uint64 {
		text, _ := p.Text(f)
		return hashBytes(text)
	}
}

func (c *consistentHash[T]) Add(b *Binding[T]) error {
	weight, err := strconv.Atoi(b.Key)
	if err != nil || weight < 1 || weight > maxWeight {
		return fmt.Errorf("invalid binding key %.64q: use a weight, an integer from 1 to %d", b.Key, maxWeight)
	}
	c.members.add(member[T]{seed: hashBytes([]byte(b.Name)), weight: float64(weight), binding: b}, &b.slot)
	c.forgetOwners()
	return nil
}

func (c *consistentHash[T]) Remove(b *Binding[T]) {
	c.members.remove(&b.slot)
	c.forgetOwners()
}

func (c *consistentHash[T]) forgetOwners() {
	used := c.hasOwners.Swap(false)
	switch {
	case len(c.members.items) <= maxUncached:
		c.owners = nil
	case c.owners == nil:
		c.owners = new([hashSlots]atomic.Uint32)
	case used:
		clear(c.owners[:])
	}
}

func (c *consistentHash[T]) KeyOnly() bool { return c.hashProps == nil }

func (c *consistentHash[T]) Match(key []byte, props message.Properties, out []T) []T {
	if c.members.empty() {
		return out
	}
	var hash uint64
	if c.hashProps == nil {
		hash = hashBytes(key)
	} else {
		hash = c.hashProps(props)
	}
	return append(out, c.members.items[c.owner(hash%hashSlots)].binding.Target)
}

func (c *consistentHash[T]) owner(slot uint64) int {
	if c.owners == nil {
		return c.elect(slot)
	}
	if known := c.owners[slot].Load(); known != 0 {
		return int(known - 1)
	}
	i := c.elect(slot)
	c.hasOwners.Store(true)
	c.owners[slot].Store(uint32(i + 1))
	return i
}

// elect draws an exponential variable for each member, with its weight as the
// rate. The least wins, which it does in proportion to that rate.
func (c *consistentHash[T]) elect(slot uint64) (winner int) {
	salt, best := mix(slot), math.Inf(1)
	for i, m := range c.members.items {
		u := (float64(mix(m.seed^salt)>>12) + 0.5) / (1 << 52)
		if 1-u > best*m.weight { // -ln u ≥ 1-u, so most members need no logarithm
			continue
		}
		if score := -math.Log(u) / m.weight; score < best {
			winner, best = i, score
		}
	}
	return winner
}
