package route

import "github.com/warrenmq/warren/core/message"

// direct matches the bindings whose key equals the message's.
type direct[T comparable] struct {
	byKey map[string]*bag[T]
}

func (d *direct[T]) Add(b *Binding[T]) error {
	targets := d.byKey[b.Key]
	if targets == nil {
		targets = new(bag[T])
		put(&d.byKey, b.Key, targets)
	}
	targets.add(b.Target, &b.slot)
	return nil
}

func (d *direct[T]) Remove(b *Binding[T]) {
	if targets := d.byKey[b.Key]; targets != nil {
		if targets.remove(&b.slot); targets.empty() {
			drop(&d.byKey, b.Key)
		}
	}
}

func (d *direct[T]) Match(key []byte, _ message.Properties, out []T) []T {
	if targets := d.byKey[string(key)]; targets != nil {
		return append(out, targets.items...)
	}
	return out
}

func (*direct[T]) KeyOnly() bool { return true }
