package core

import "github.com/warrenmq/warren/core/message"

// Reconfigure replaces the settings of a running queue in the default vhost.
func (b *Broker) Reconfigure(name string, args message.Table) error {
	q := b.vhosts[DefaultVHost].queue(name)
	s, err := parseSettings(q.resource(), args)
	if err == nil {
		b.background(func(w *work) {
			q.mu.Lock()
			q.configure(s)
			w.unlock(q)
		})
	}
	return err
}

// MemoryCounted returns what back-pressure counts.
func (b *Broker) MemoryCounted() int64 { return b.pressure.used.Load() }
