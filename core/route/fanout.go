package route

import "github.com/warrenmq/warren/core/message"

// fanout matches every binding.
type fanout[T comparable] struct {
	targets bag[T]
}

func (f *fanout[T]) Add(b *Binding[T]) error {
	f.targets.add(b.Target, &b.slot)
	return nil
}

func (f *fanout[T]) Remove(b *Binding[T]) { f.targets.remove(&b.slot) }

func (f *fanout[T]) Match(_ []byte, _ message.Properties, out []T) []T {
	return append(out, f.targets.items...)
}

func (*fanout[T]) KeyOnly() bool { return true }
