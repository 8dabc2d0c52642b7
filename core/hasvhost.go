package core

// HasVHost reports whether there is a vhost of this name.
func (b *Broker) HasVHost(name string) bool {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.vhosts[name] != nil
}
